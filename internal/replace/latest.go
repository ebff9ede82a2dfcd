package replace

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
)

// see notes a later state of the old object. It may have only its metadata, and it may be nil.
func (r *Replacement) see(old *unstructured.Unstructured) {
	// A copy needs all of the object, so metadata alone does not take the place of that.
	if old != nil && old.GetUID() == r.entry.Old.GetUID() && (!r.entry.Shared || old.GetKind() != "" || r.entry.Latest == nil) {
		r.latest = old
	}
}

// upToDate returns entry with the replicas, labels and annotations that others have changed on the
// old object since the rehearsal. It returns nil if there are none.
func upToDate(entry *Entry, latest *unstructured.Unstructured) *Entry {
	if latest == nil {
		return nil
	}
	if entry.Shared && latest.GetKind() != "" {
		return caughtUp(entry, latest)
	}
	var paths []fieldpath.Path
	if ownership.Has(entry.New, replicasPath) && ownership.Has(latest, replicasPath) {
		paths = append(paths, replicasPath)
	}
	for _, object := range []*unstructured.Unstructured{entry.Old, latest} {
		for field, values := range map[string]map[string]string{"labels": object.GetLabels(), "annotations": object.GetAnnotations()} {
			for _, key := range slices.Collect(maps.Keys(values)) {
				if !kinds.IsBookkeeping(key) && key != corev1.LastAppliedConfigAnnotation {
					paths = append(paths, ownership.FieldPath("metadata", field, key))
				}
			}
		}
	}
	paths = where(paths, func(path fieldpath.Path) bool {
		return !ownership.Same(entry.Old, latest, path) && !ownership.Has(entry.Declared, path)
	})
	if len(paths) == 0 {
		return nil
	}
	fresh := *entry
	fresh.New, fresh.Old = entry.New.DeepCopy(), entry.Old.DeepCopy()
	// The fields go back to those who own them now.
	fresh.Old.SetManagedFields(latest.GetManagedFields())
	for _, path := range paths {
		if value, found := ownership.Get(latest, path); found {
			ownership.Put(fresh.New, path, value)
		} else {
			ownership.Remove(fresh.New, path)
		}
	}
	return &fresh
}

// caughtUp is upToDate for a copy of the old object, which takes along every change. latest is whole.
func caughtUp(entry *Entry, latest *unstructured.Unstructured) *Entry {
	latest = withoutDeletion(latest, entry.Old)
	changes := differences(entry.Old, latest)
	definition, err := Definition(latest)
	table, unparsed := ownership.Of(entry.Old)
	if len(changes) == 0 || err != nil || unparsed != nil {
		return nil
	}
	fresh := *entry
	fresh.Old, fresh.New = latest, withPartOf(entry.New, definition, changes).DeepCopy()
	// What could be changed just now can be patched in place later, once the new value has been saved.
	fresh.overtaken = true
	fresh.Declared = ownership.Without(entry.Declared, ownership.Filter(table.Fields(table.Owners()...).Leaves(), func(path fieldpath.Path) bool {
		return !ownership.Same(entry.Old, latest, path)
	}))
	return &fresh
}

// takeUpdate journals what others write to an object that a patch is recreating, and reports whether there is any.
func (a *advance) takeUpdate() bool {
	if !a.entry.Shared || a.latest == nil || a.latest.GetKind() == "" {
		return false
	}
	latest := withoutDeletion(a.latest, a.entry.Old)
	if len(differences(cmp.Or(a.entry.Latest, a.entry.Old), latest)) == 0 {
		return false
	}
	a.entry.Latest = latest
	a.Entry, a.Reason, a.Message = new(a.entry), v1alpha1.ReasonWaitingForDeletion, "taking along a change to the old object."
	return true
}

// withoutDeletion returns latest with the finalizers and owners of old: those come and go because of the delete.
func withoutDeletion(latest, old *unstructured.Unstructured) *unstructured.Unstructured {
	latest = latest.DeepCopy()
	latest.SetFinalizers(old.GetFinalizers())
	latest.SetOwnerReferences(old.GetOwnerReferences())
	return latest
}

package replace

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
)

// see notes a later state of the old object. It may have only its metadata, and it may be nil.
func (r *Replacement) see(old *unstructured.Unstructured) {
	if old != nil && old.GetUID() == r.entry.Old.GetUID() {
		r.latest = old
	}
}

// upToDate returns entry with the replicas, labels and annotations that others have changed on the
// old object since the rehearsal. It returns nil if there are none.
func upToDate(entry *Entry, latest *unstructured.Unstructured) *Entry {
	if latest == nil {
		return nil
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

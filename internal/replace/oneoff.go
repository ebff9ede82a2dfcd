package replace

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// A one-off run has no record of earlier ones. What it creates carries its revision instead, so that
// the next run knows the object for its own, and does not recreate it for the same manifest.

// stamped returns the target with its revision in the manifest, as the operator's always has it.
func (t *Target) stamped() *Target {
	if !t.OneOff {
		return t
	}
	stamped := *t
	stamped.Manifest = withStamp(t.Manifest, t.Revision)
	return &stamped
}

func withStamp(object *unstructured.Unstructured, revision string) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), map[string]string{v1alpha1.AnnotationRevision: revision}))
	return object
}

// StampOf returns the revision that an object was created or last changed from, if it says.
func StampOf(live *unstructured.Unstructured) string {
	return live.GetAnnotations()[v1alpha1.AnnotationRevision]
}

// createField stands in the history for the cause of a forced create.
const createField = "metadata.name"

// CreateAnew plans the replacement of whatever has a manifest's name.
func CreateAnew(ctx context.Context, lookups *kinds.Lookups, target *Target, live *unstructured.Unstructured) (Plan, error) {
	return planRecreate(ctx, lookups, target, live, askedFor([]string{createField}))
}

// ErrForged is for a journal that no run would have written for its record.
var ErrForged = refusal.New(v1alpha1.ReasonDenied, "the journal of its interrupted replacement is about another object, and is not followed. Find out who wrote it, and delete it.")

// Rebuild returns the entry that target leads to. Whoever may write Secrets can write a one-off run's
// journal, so only the old object is taken from there, and for a patch what was made of that.
func Rebuild(ctx context.Context, client *tenant.Client, stored Entry, target *Target) (Entry, error) {
	ref := tenant.RefOf(target.Manifest)
	isOther := func(object *unstructured.Unstructured) bool {
		return object == nil || tenant.GroupKind(tenant.RefOf(object)) != tenant.GroupKind(ref) || object.GetNamespace() != ref.Namespace || object.GetName() != ref.Name
	}
	if isOther(stored.Old) || isOther(stored.New) || stored.Declared == nil || stored.Latest != nil && isOther(stored.Latest) || !OwnLeftovers(ref, stored.Orphans) {
		return Entry{}, ErrForged
	}
	if stored.Edit = nil; target.Patch != nil {
		return stored, nil
	}
	entry, err := entryFor(ctx, &kinds.Lookups{Client: client}, target, stored.Old)
	entry.Orphaned, entry.Orphans, entry.AwaitsPods, entry.Usage, entry.earlier = stored.Orphaned, stored.Orphans, stored.AwaitsPods, stored.Usage, &stored
	return entry, err
}

// OwnLeftovers reports whether a workload's controller could have made all of these.
func OwnLeftovers(workload tenant.Ref, leftovers []v1alpha1.Leftover) bool {
	return !slices.ContainsFunc(leftovers, func(leftover v1alpha1.Leftover) bool {
		// The controller shortens a long name to make room for its suffix.
		return !kinds.MayLeave(workload, leftover) || !strings.HasPrefix(leftover.Name, workload.Name[:min(len(workload.Name), 50)])
	})
}

// Carried names what the new object gets from the old one, and not from the manifest.
func (e *Entry) Carried() []string {
	if e.Shared {
		return nil
	}
	return ChangedFields(e.Declared, e.New)
}

package replace

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
)

// This file says what a change in place takes off the live object.

// dropped returns the fields that the manifest no longer has, and that nobody else wants.
func (e *edit) dropped() *fieldpath.Set {
	others, bindings := e.others(), kinds.Of(e.live).Bindings
	return ownership.Filter(e.table.Fields(e.us).Union(e.emptyLists()), func(path fieldpath.Path) bool {
		return !ownership.Has(e.body, path) && !ownership.Touches(others, path) && !ownership.IsKey(path) && !slices.ContainsFunc(bindings, path.Equals)
	})
}

// emptyLists returns the empty lists among our fields of a custom resource. Nobody owns one that an
// apply has written, so no later apply removes it.
func (e *edit) emptyLists() *fieldpath.Set {
	found := fieldpath.NewSet()
	if !e.known() || !kinds.IsCustom(e.live) {
		return found
	}
	var search func(at fieldpath.Path, value any)
	search = func(at fieldpath.Path, value any) {
		if items, isList := value.([]any); isList && len(items) == 0 {
			found.Insert(at)
		}
		fields, _ := value.(map[string]any)
		for name, child := range fields {
			search(append(at.Copy(), fieldpath.FieldNameElement(name)), child)
		}
	}
	disposable := without(e.live, slices.Concat([]manifest.Pointer{{"metadata"}, {"status"}}, e.target.Ignored)...)
	search(nil, disposable.Object)
	e.table.Fields(e.us).Iterate(func(path fieldpath.Path) {
		if path[len(path)-1].Key != nil {
			search(path, valueAt(disposable, path))
		}
	})
	return found
}

// desired does here what the server does for an apply, and also removes the stale fields.
func (e *edit) desired(schema ownership.Schema) (*unstructured.Unstructured, error) {
	dropped := e.dropped()
	return schema.Merge(ownership.Without(e.live, e.stale.Union(dropped).Union(e.droppable(dropped, e.others()))), e.body)
}

// obstacles returns the sets of fields outside the manifest that may be in the way of the change,
// the likeliest first.
func (e *edit) obstacles(present *fieldpath.Set) []*fieldpath.Set {
	present = ownership.Filter(present, func(path fieldpath.Path) bool { return !ownership.InMetadata(path) })
	changed := ownership.Filter(e.declared.Leaves(), func(path fieldpath.Path) bool { return !ownership.Same(e.live, e.body, path) }).Union(e.dropped())
	besideChange := func(path fieldpath.Path) bool { return len(path) > 1 && ownership.Touches(changed, path[:len(path)-1]) }
	extras, others := e.droppable(present, fieldpath.NewSet()), e.others()

	// What an injector filled in goes with the part that holds it, as a caBundle does with its webhook.
	disposable, whole := without(e.live, slices.Concat(lasting(e.live), e.target.Ignored)...), fieldpath.NewSet()
	present.Iterate(func(path fieldpath.Path) {
		if part := ownership.FirstMissing(e.body, path); besideChange(part) && ownership.Has(disposable, part) {
			whole.Insert(part)
		}
	})
	return []*fieldpath.Set{
		ownership.Filter(extras, besideChange),
		ownership.Filter(extras, func(path fieldpath.Path) bool { return ownership.Touches(others, path) }),
		extras, whole,
	}
}

// droppable returns the largest parts of the live object that hold candidates, are not in the
// body, and contain nothing that is spared or that outlives every change in place.
func (e *edit) droppable(candidates, spared *fieldpath.Set) *fieldpath.Set {
	parts := fieldpath.NewSet()
	if candidates.Empty() {
		return parts
	}
	disposable := without(e.live, slices.Concat(lasting(e.live), e.target.Ignored)...)
	for _, path := range ownership.Paths(candidates) {
		depth := len(ownership.FirstMissing(e.body, path))
		if depth == 0 || !ownership.Has(disposable, path) {
			continue
		}
		if ownership.InMetadata(path) {
			// Labels and annotations go one by one: some in the same map may have no owner.
			depth = max(depth, 3)
		}
		for ; depth <= len(path); depth++ {
			if part := path[:depth]; ownership.Same(e.live, disposable, part) && !ownership.Touches(spared, part) && !ownership.IsKey(part) {
				parts.Insert(part)
				break
			}
		}
	}
	return parts
}

// lasting lists what no change in place removes on behalf of another manager.
func lasting(live *unstructured.Unstructured) []manifest.Pointer {
	pointers := slices.Concat(kinds.Of(live).Assigned, bookkeeping(live), []manifest.Pointer{
		replicasPointer, {"status"}, {"metadata", "finalizers"}, {"metadata", "ownerReferences"},
	})
	for _, guard := range []string{v1alpha1.AnnotationForce, v1alpha1.AnnotationPrune, v1alpha1.AnnotationPausedUntil, manifest.HelmResourcePolicy} {
		pointers = append(pointers, manifest.Pointer{"metadata", "annotations", guard})
	}
	return pointers
}

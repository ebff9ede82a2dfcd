package patch

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// extend adds the fields that the patch is about to take, and forgets those that it has let go of.
// s has observed the target, and result is what the patch makes of it.
func (s Saved) extend(sight Sight, f footprint, declared *fieldpath.Set, result *unstructured.Unstructured) (_ Saved, err error) {
	v := newSaver(sight, f.table, s, declared)
	v.next.Fields = map[string]Earlier{}
	paths, added := f.held.Union(declared), fieldpath.NewSet()
	for _, path := range ownership.Paths(paths) {
		earlier, found := s.Fields[path.String()]
		if !found {
			earlier, found, _ = v.fromSibling(path)
		}
		if !found {
			continue
		}
		earlier.Withdrawn = !declared.Has(path)
		v.next.Fields[path.String()] = earlier
		if earlier.AddedAt > 0 {
			added.Insert(path[:earlier.AddedAt])
		}
	}
	for _, path := range ownership.Paths(declared) {
		if _, found := v.next.Fields[path.String()]; found {
			v.observe(path)
		} else if !f.held.Has(path) {
			v.next.Fields[path.String()] = v.first(path, added)
		}
	}
	for _, path := range ownership.Paths(declared) {
		v.expect(path, result, f.held.Has(path))
	}
	v.next.Paths, err = v.next.among(paths).ToJSON()
	return v.next, err
}

// first returns a field that no patch has saved. added are the parts that patches have brought.
func (v *saver) first(path fieldpath.Path, added *fieldpath.Set) Earlier {
	earlier := v.replaced(path, Earlier{}, v.holders(path))
	earlier.LastApplied = v.lastApplied.digest(path)
	for depth := earlier.AddedAt - 1; depth > 0; depth-- {
		if added.Has(path[:depth]) {
			earlier.AddedAt = depth
		}
	}
	return earlier
}

// expect notes what the patch's write will do to a field. It is stored before that write is made.
func (v *saver) expect(path fieldpath.Path, result *unstructured.Unstructured, held bool) {
	earlier, found := v.next.Fields[path.String()]
	if !found {
		return
	}
	earlier.Joint = slices.ContainsFunc(v.holders(path), func(holder ownership.Owner) bool {
		return slices.Contains(earlier.Owners, holder) && !slices.Contains(earlier.Copiers, holder)
	})
	now, _ := ownership.Get(v.Live, path)
	after, _ := ownership.Get(result, path)
	if v.leaves.Has(path) {
		earlier = earlier.withPatched(digestOf(after)).withItems(path, now, after, held)
	}
	if v.replacesWhole(path, now) && !ownership.SameValue(now, after) {
		earlier.Joint = false
	}
	v.next.Fields[path.String()] = earlier
}

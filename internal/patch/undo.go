package patch

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
)

// undo takes back one thing that a patch did: a value that it overwrote, or all that it added at one place.
type undo struct {
	root fieldpath.Path
	// remove includes the defaults that came with the patch.
	remove []fieldpath.Path
	// overwritten means that root had the value earlier, which restore puts back.
	overwritten, restore bool
	earlier              any
}

// undos lists what withdrawing paths comes to, under Restore or Unpatch. A field that another
// manager also sets is left alone, and so is one that was changed since: it is no longer held.
func (f footprint) undos(paths *fieldpath.Set, ending v1alpha1.PatchEnding) []undo {
	var undos []undo
	staying, implied := f.others.Union(f.held.Difference(paths)), ownership.Paths(parsed(f.saved.Implied))
	for _, path := range ownership.Paths(paths) {
		earlier := f.saved.Fields[path.String()]
		next := undo{root: path}
		var found bool
		if earlier.AddedAt > 0 {
			next.root = path[:earlier.AddedAt]
			next.remove, found = f.addedPart(path, earlier.AddedAt, staying)
		} else {
			next.overwritten, next.restore = true, ending == v1alpha1.PatchRestore && !earlier.Dropped
			next.earlier, found = f.overwrittenValue(path, earlier, staying)
			if !next.restore {
				next.remove = []fieldpath.Path{path}
			}
		}
		if !found {
			continue
		}
		if at := slices.IndexFunc(undos, func(other undo) bool { return other.root.Equals(next.root) }); at >= 0 {
			undos[at].remove = append(undos[at].remove, next.remove...)
			continue
		}
		for _, extra := range implied {
			if ownership.Under(extra, next.root[:len(next.root)-1]) && !ownership.IsKey(extra) && !ownership.Touches(staying, extra) && !f.held.Has(extra) {
				next.remove = append(next.remove, extra)
			}
		}
		undos = append(undos, next)
	}
	return undos
}

// changesUnforeseeably reports whether withdrawing paths would bring back values that cannot be read.
func (f footprint) changesUnforeseeably(paths *fieldpath.Set) bool {
	return f.saved.Unreadable && !paths.Leaves().Difference(f.others).Empty()
}

// overwrittenValue returns the earlier value of a path, and whether there is anything to take back.
func (f footprint) overwrittenValue(path fieldpath.Path, earlier Earlier, staying *fieldpath.Set) (any, bool) {
	value, existed := earlier.value()
	// An empty map in a patch claims the map, and nothing in it.
	_, isMap := value.(map[string]any)
	current, _ := ownership.Get(f.live, path)
	return value, existed && !ownership.IsKey(path) && !ownership.Touches(staying, path) && (!isMap || !ownership.SameValue(current, value))
}

// addedPart returns what to remove for an added path. An added list item goes whole, unless the
// patch still has it; if somebody else has built on it, it stays whole.
func (f footprint) addedPart(path fieldpath.Path, addedAt int, staying *fieldpath.Set) ([]fieldpath.Path, bool) {
	for depth := addedAt; depth <= len(path); depth++ {
		if item := path[:depth]; item[depth-1].Key != nil {
			if !ownership.Touches(staying, item) {
				return []fieldpath.Path{item}, true
			}
			if !ownership.Touches(f.held.Intersection(staying), item) {
				return nil, false
			}
		}
	}
	return []fieldpath.Path{path}, !ownership.IsKey(path) && !ownership.Touches(staying, path)
}

// undone returns a copy of the live object with undos carried out.
func (f footprint) undone(undos []undo) *unstructured.Unstructured {
	object := f.live.DeepCopy()
	for _, u := range undos {
		if u.restore {
			ownership.Put(object, u.root, u.earlier)
		}
		for _, path := range u.remove {
			ownership.Remove(object, path)
		}
	}
	for _, u := range undos {
		for _, path := range u.remove {
			// The maps and lists that were made to hold an added field go with it.
			for depth := len(path) - 1; depth >= len(u.root) && ownership.Under(path, u.root); depth-- {
				if holder, _ := ownership.Get(object, path[:depth]); isEmpty(holder) {
					ownership.Remove(object, path[:depth])
				}
			}
		}
	}
	return object
}

func isEmpty(value any) bool {
	return ownership.SameValue(value, map[string]any{}) || ownership.SameValue(value, []any{})
}

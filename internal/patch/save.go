package patch

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// This file decides what to save, and makes no request. A saved value belongs to its field: it
// outlasts the target's UID, and passes from one patch to the next.

// Sight is a target as one patch finds it.
type Sight struct {
	Live    *unstructured.Unstructured
	Manager string
	// Synced is the target that the patch was last synced with.
	Synced types.UID
	// Siblings are the saved values of the other patches on the target, by their managers.
	Siblings map[string]Saved
}

// HasOtherPatch reports whether another patch has fields of the target.
func (s Sight) HasOtherPatch() bool {
	return s.Live != nil && slices.ContainsFunc(s.Live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return isPatch(ownership.Applier(entry.Manager)) && entry.Manager != s.Manager
	})
}

// saver works out the next Saved, parents before their children.
type saver struct {
	Sight
	table ownership.Table
	next  Saved
	// leaves are the saved paths that have a value.
	leaves *fieldpath.Set
	// dropped are the list items that the owner has let go of.
	dropped []fieldpath.Path
}

// Observe returns s brought up to date with what others have done to the target.
func (s Saved) Observe(sight Sight) (Saved, error) {
	table, err := ownership.Of(sight.Live)
	if err != nil {
		return s, err
	}
	paths := ownership.Filter(parsed(s.Paths).Union(table.Fields(table.Owners()...)), func(path fieldpath.Path) bool {
		_, found := s.Fields[path.String()]
		return found
	})
	v := &saver{Sight: sight, table: table, next: s, leaves: paths.Leaves()}
	if v.next.Fields = maps.Clone(s.Fields); s.Paths == nil || v.changedHands(s) {
		v.next.Managers = union(s.Managers, managersOf(table.Owners()))
	}
	ours := table.Fields(ownership.Applier(sight.Manager))
	for _, path := range ownership.Paths(paths) {
		earlier := s.Fields[path.String()]
		if s.Paths == nil {
			// The journal is from before these were saved.
			earlier.UID, earlier.Managers = cmp.Or(sight.Synced, sight.Live.GetUID()), v.ownersOr(earlier.Owners)
		}
		if ours.Has(path) && v.leaves.Has(path) {
			earlier = earlier.withPatched(digestAt(sight.Live, path))
		} else if theirs, holds := v.fromSibling(path); holds && !table.Fields(ownership.Entries(sight.Manager)...).Has(path) {
			// Whoever took the field back has seen what was there in between.
			earlier = theirs.withPatched(earlier.Patched...)
		}
		v.next.Fields[path.String()] = earlier
	}
	for _, path := range ownership.Paths(paths) {
		v.observe(path)
	}
	v.next.Paths, err = paths.ToJSON()
	return v.next, err
}

// changedHands reports a new target on which none of the earlier managers has a field.
func (v *saver) changedHands(s Saved) bool {
	for _, earlier := range s.Fields {
		if earlier.UID != v.Live.GetUID() {
			return !v.anyWrites(s.Managers)
		}
	}
	return false
}

func (v *saver) anyWrites(managers []string) bool {
	return slices.ContainsFunc(v.table.Owners(), func(owner ownership.Owner) bool { return slices.Contains(managers, owner.Manager) })
}

// ownersOr returns who owns a field: its holders or, without any, whoever had others before the patch.
func (v *saver) ownersOr(holders []ownership.Owner) []string {
	if len(holders) == 0 {
		return v.next.Managers
	}
	return managersOf(holders)
}

// fromSibling returns what another patch has saved of a field. It prefers one that holds the field.
func (v *saver) fromSibling(path fieldpath.Path) (earlier Earlier, holds bool) {
	holders := v.table.OwnersOf(path)
	for _, manager := range slices.Sorted(maps.Keys(v.Siblings)) {
		if theirs, found := v.Siblings[manager].Fields[path.String()]; found && !holds {
			earlier, holds = theirs, slices.ContainsFunc(holders, func(holder ownership.Owner) bool { return holder.Manager == manager })
		}
	}
	return earlier, holds
}

// observe decides for one field.
func (v *saver) observe(path fieldpath.Path) {
	earlier, holders := v.next.Fields[path.String()], withoutPatches(v.table.OwnersOf(path))
	patched, isNew := slices.ContainsFunc(v.table.OwnersOf(path), isPatch), earlier.UID != v.Live.GetUID()
	earlier.Copiers = v.copiers(path, earlier, holders, isNew && !patched)
	owners := slices.DeleteFunc(slices.Clone(holders), func(holder ownership.Owner) bool {
		return slices.Contains(earlier.Copiers, holder) || !earlier.isOwner(holder)
	})
	switch {
	case len(owners) > 0:
		earlier = v.replaced(path, earlier, owners)
	case isNew && !patched && len(earlier.Copiers) == 0 && (len(holders) == 0 || !v.anyWrites(earlier.Managers)):
		// Whoever makes a new target says what is in it.
		earlier = v.replaced(path, earlier, holders)
	case earlier.Joint && patched && len(holders) == 0:
		if earlier.Dropped = true; !v.leaves.Has(path) {
			v.dropped = append(v.dropped, path)
		}
	}
	earlier.UID, earlier.Joint = v.Live.GetUID(), patched && len(owners) > 0
	v.next.Fields[path.String()] = v.inItsItem(path, earlier)
}

// copiers returns the holders that have a field only because a patch's value came back with a new target.
func (v *saver) copiers(path fieldpath.Path, earlier Earlier, holders []ownership.Owner, cameBack bool) []ownership.Owner {
	switch {
	case !cameBack && len(earlier.Copiers) == 0, !v.hasPatchedValue(path):
		return nil
	case !cameBack:
		return earlier.Copiers
	case len(holders) == 0:
		return []ownership.Owner{nobody}
	}
	return slices.DeleteFunc(slices.Clone(holders), earlier.createsFromManifest)
}

// hasPatchedValue reports whether all that is saved at or below path has a value from a patch.
func (v *saver) hasPatchedValue(path fieldpath.Path) bool {
	return ownership.Has(v.Live, path) && !slices.ContainsFunc(ownership.Paths(ownership.Below(v.leaves, path)), func(leaf fieldpath.Path) bool {
		return !slices.Contains(v.next.Fields[leaf.String()].Patched, digestAt(v.Live, leaf))
	})
}

// replaced returns the field as owners have it now.
func (v *saver) replaced(path fieldpath.Path, before Earlier, owners []ownership.Owner) Earlier {
	now := Earlier{
		AddedAt: len(ownership.FirstMissing(v.Live, path)), Owners: owners, Managers: v.ownersOr(owners),
		UID: v.Live.GetUID(), Patched: before.Patched, Copiers: before.Copiers,
	}
	if len(owners) > 0 && slices.Contains(before.Managers, owners[0].Manager) {
		now.Managers = before.Managers
	}
	if value, exists := ownership.Get(v.Live, path); exists && v.leaves.Has(path) {
		// Decoded JSON always encodes.
		now.Value, _ = json.Marshal(value)
	}
	return now
}

// inItsItem makes a field follow its list item, which the owner may have added or dropped since.
func (v *saver) inItsItem(path fieldpath.Path, earlier Earlier) Earlier {
	if at := slices.IndexFunc(v.dropped, func(item fieldpath.Path) bool { return ownership.Under(path, item) }); at >= 0 {
		earlier.AddedAt, earlier.Value, earlier.Dropped = len(v.dropped[at]), nil, false
		return earlier
	}
	for depth := earlier.AddedAt; depth > 0 && depth < len(path); depth++ {
		if item, found := v.next.Fields[path[:depth].String()]; found && item.AddedAt == 0 {
			earlier.AddedAt = depth + 1
		}
	}
	return earlier
}

// extend adds the fields that the patch is about to take, and forgets those that it has let go of.
// s has observed the target, and result is what the patch makes of it.
func (s Saved) extend(sight Sight, f footprint, declared *fieldpath.Set, result *unstructured.Unstructured) (_ Saved, err error) {
	v := &saver{Sight: sight, table: f.table, next: s, leaves: declared.Leaves()}
	v.next.Fields = map[string]Earlier{}
	paths, added := f.held.Union(declared), fieldpath.NewSet()
	for _, path := range ownership.Paths(paths) {
		if earlier, found := s.Fields[path.String()]; found && earlier.UID != "" {
			v.next.Fields[path.String()] = earlier
		} else if theirs, _ := v.fromSibling(path); theirs.UID != "" {
			v.next.Fields[path.String()] = theirs
		}
		if earlier := v.next.Fields[path.String()]; earlier.AddedAt > 0 {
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
		v.expect(path, result)
	}
	v.next.Paths, err = ownership.Filter(paths, func(path fieldpath.Path) bool { return v.next.Fields[path.String()].UID != "" }).ToJSON()
	return v.next, err
}

// first returns a field that no patch has saved. added are the parts that patches have brought.
func (v *saver) first(path fieldpath.Path, added *fieldpath.Set) Earlier {
	earlier := v.replaced(path, Earlier{}, withoutPatches(v.table.OwnersOf(path)))
	for depth := earlier.AddedAt - 1; depth > 0; depth-- {
		if added.Has(path[:depth]) {
			earlier.AddedAt = depth
		}
	}
	return earlier
}

// expect notes what the patch's write will do to a field. It is stored before that write is made.
func (v *saver) expect(path fieldpath.Path, result *unstructured.Unstructured) {
	earlier, found := v.next.Fields[path.String()]
	if !found {
		return
	}
	earlier.Joint = slices.ContainsFunc(v.table.OwnersOf(path), func(holder ownership.Owner) bool {
		return slices.Contains(earlier.Owners, holder) && !slices.Contains(earlier.Copiers, holder)
	})
	if v.leaves.Has(path) {
		earlier = earlier.withPatched(digestAt(result, path))
		earlier.Joint = earlier.Joint && ownership.Same(v.Live, result, path)
	}
	v.next.Fields[path.String()] = earlier
}

package patch

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// This file and extend.go decide what to save, and make no request. A saved value belongs to its field: it
// outlasts the target's UID, and passes from one patch to the next.

// Sight is a target as one patch finds it.
type Sight struct {
	Live    *unstructured.Unstructured
	Manager string
	// Manifest is nil once the patch has left its ForceSync.
	Manifest *unstructured.Unstructured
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
	table       ownership.Table
	lastApplied lastApplied
	next        Saved
	// leaves are the saved paths that have a value.
	leaves *fieldpath.Set
	// dropped are the list items that the owner has let go of.
	dropped []fieldpath.Path
}

func newSaver(sight Sight, table ownership.Table, saved Saved, paths *fieldpath.Set) *saver {
	saved.Fields, sight.Siblings = maps.Clone(saved.Fields), maps.Clone(sight.Siblings)
	for manager, theirs := range sight.Siblings {
		sight.Siblings[manager] = theirs.upgraded(Sight{Live: sight.Live}, table)
	}
	return &saver{Sight: sight, table: table, lastApplied: lastAppliedOn(sight.Live, table), next: saved, leaves: paths.Leaves()}
}

// Observe returns s brought up to date with what others have done to the target.
func (s Saved) Observe(sight Sight) (Saved, error) {
	table, err := ownership.Of(sight.Live)
	if err != nil {
		return s, err
	}
	s = s.upgraded(sight, table)
	paths := s.among(parsed(s.Paths))
	v := newSaver(sight, table, s, paths)
	if v.changedHands(s) {
		v.next.Managers = union(s.Managers, toolsOf(table.Owners()))
	}
	ours := table.Fields(ownership.Entries(sight.Manager)...)
	for _, path := range ownership.Paths(paths) {
		v.next.Fields[path.String()] = v.withWhatPatchesDid(path, ours.Has(path))
	}
	for _, path := range ownership.Paths(paths) {
		v.observe(path)
	}
	for _, path := range ownership.Paths(paths) {
		if v.next.Fields[path.String()].isOver(ours.Has(path)) {
			delete(v.next.Fields, path.String())
		}
	}
	v.next.Paths, err = v.next.among(paths).ToJSON()
	return v.next, err
}

// withWhatPatchesDid returns a field with the value that admission made of the patch's, or as
// another patch that has it now knows it.
func (v *saver) withWhatPatchesDid(path fieldpath.Path, held bool) Earlier {
	earlier := v.next.Fields[path.String()]
	if theirs, _, theyHold := v.fromSibling(path); theyHold && !held {
		// Whoever took the field back has seen what was there in between.
		theirs.Withdrawn = earlier.Withdrawn
		return theirs.withPatched(earlier.Patched...)
	}
	if held && v.Manifest != nil && ownership.Has(v.Manifest, path) {
		// The edit that dropped it was undone before it was made.
		earlier.Withdrawn = false
	}
	applied := slices.Contains(v.table.OwnersOf(path), ownership.Applier(v.Manager))
	if applied && v.leaves.Has(path) && (len(earlier.Patched) == 0 || len(v.stringDataHolders(path)) == 0) {
		return earlier.withPatched(digestAt(v.Live, path))
	}
	return earlier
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
	return slices.ContainsFunc(v.table.Owners(), func(owner ownership.Owner) bool { return slices.Contains(managers, toolOf(owner)) })
}

// holders returns who has a field, patches aside.
func (v *saver) holders(path fieldpath.Path) []ownership.Owner {
	return withoutPatches(v.table.OwnersOf(path))
}

// ownersOr returns who owns a field: its holders or, without any, whoever had others before the patch.
func (s Saved) ownersOr(holders []ownership.Owner) []string {
	if len(holders) == 0 {
		return s.Managers
	}
	return toolsOf(holders)
}

// fromSibling returns what another patch has saved of a field. It prefers one that holds the field.
func (v *saver) fromSibling(path fieldpath.Path) (earlier Earlier, found, holds bool) {
	for _, manager := range slices.Sorted(maps.Keys(v.Siblings)) {
		held := slices.ContainsFunc(v.table.OwnersOf(path), func(holder ownership.Owner) bool { return holder.Manager == manager })
		theirs, saved := v.Siblings[manager].Fields[path.String()]
		if saved && !theirs.isOver(held) && !holds {
			earlier, found, holds = theirs, true, held
		}
	}
	return earlier, found, holds
}

// observe decides for one field.
func (v *saver) observe(path fieldpath.Path) {
	earlier, holders := v.next.Fields[path.String()], v.holders(path)
	patched := slices.ContainsFunc(v.table.OwnersOf(path), isPatch)
	// No patch has been to a new target yet, nor to one whose managedFields were cleared.
	isNew := !patched && earlier.UID != v.Live.GetUID()
	cleared := !patched && !slices.ContainsFunc(holders, func(holder ownership.Owner) bool { return holder != nobody })
	earlier.Copiers = v.copiers(path, earlier, holders, isNew || cleared)
	owners := slices.DeleteFunc(slices.Clone(holders), func(holder ownership.Owner) bool {
		return slices.Contains(earlier.Copiers, holder) || !earlier.isOwner(holder)
	})
	switch {
	case len(owners) > 0:
		earlier = v.replaced(path, earlier, owners)
	case isNew && v.madeAfresh(earlier, holders):
		earlier = v.replaced(path, earlier, holders)
	case v.ownerWroteUnrecorded(path, earlier):
		earlier = v.replaced(path, earlier, earlier.Owners)
	case earlier.Joint && patched && len(holders) == 0:
		earlier.Dropped = true
		if !v.leaves.Has(path) {
			v.dropped = append(v.dropped, path)
		}
	}
	earlier.UID, earlier.Joint, earlier.LastApplied = v.Live.GetUID(), patched && len(owners) > 0, v.lastApplied.digest(path)
	v.next.Fields[path.String()] = v.inItsItem(path, earlier)
}

// madeAfresh reports whether whoever made a new target has the say over a field: it is no copy of
// the patch's value, and no stray writer has come after the owner.
func (v *saver) madeAfresh(earlier Earlier, holders []ownership.Owner) bool {
	return len(earlier.Copiers) == 0 && (len(holders) == 0 || !v.anyWrites(earlier.Managers))
}

// copiers returns the holders that have a field only because a patch's value came back without its manager.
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
		AddedAt: len(ownership.FirstMissing(v.Live, path)), Owners: owners, Managers: v.next.ownersOr(owners),
		UID: v.Live.GetUID(), Patched: before.Patched, Copiers: before.Copiers, OwnItems: before.OwnItems, Withdrawn: before.Withdrawn,
	}
	if len(owners) > 0 && slices.Contains(before.Managers, toolOf(owners[0])) {
		now.Managers = before.Managers
	}
	if value, exists := ownership.Get(v.Live, path); exists && v.replacesWhole(path, value) {
		now.Value = encoded(value)
	}
	return now
}

// replacesWhole reports whether the patch takes the place of a value, and does not reach into it.
// Where there is no schema, it can put a map in the place of anything else.
func (v *saver) replacesWhole(path fieldpath.Path, value any) bool {
	_, isMap := value.(map[string]any)
	return slices.ContainsFunc(ownership.Paths(ownership.Below(v.leaves, path)), func(leaf fieldpath.Path) bool {
		return len(leaf) == len(path) || !isMap && leaf[len(path)].FieldName != nil
	})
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

package replace

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
)

// A field stays for as long as any manager has it. So whoever deployed the object before has to
// give up the manifest's fields, or dropping one would change nothing.

// takeover is what each such manager gives up.
type takeover map[ownership.Owner]*fieldpath.Set

func (t takeover) apply(table ownership.Table) ownership.Table {
	for owner, fields := range t {
		table = table.Release(fields, owner)
	}
	return table
}

// takeOver goes on as if the takeover had been made. A repair makes none: a tool that has applied
// the object since the last edit may be about to get it. Nor does a one-off run, which is a plain apply.
func (e *edit) takeOver(ctx context.Context) error {
	if e.target.OneOff || e.known() && e.last.Revision == e.target.Revision {
		return nil
	}
	e.taken = takeover{}
	for _, owner := range e.table.Owners() {
		if owner == e.us || owner.Subresource != "" || owner.IsPatch() || kinds.IsControlPlane(owner.Manager) || slices.Contains(e.predecessors, owner) {
			continue
		}
		fields, err := e.sharedWith(ctx, owner)
		if err != nil {
			return err
		}
		if !fields.Empty() {
			e.taken[owner] = fields
		}
	}
	dropped := e.dropped()
	e.table = e.taken.apply(e.table)
	e.dropsTaken = !e.dropped().Equals(dropped)
	return nil
}

// sharedWith returns what owner gives up. One that has no value of the manifest has not deployed the
// object, and keeps even a field that the manifest drops.
func (e *edit) sharedWith(ctx context.Context, owner ownership.Owner) (*fieldpath.Set, error) {
	theirs, declared, held := e.table.Fields(owner), e.target.Declared(), e.held()
	values := ownership.Filter(theirs, func(path fieldpath.Path) bool { return !ownership.IsKey(path) }).Leaves()
	taken := ownership.Filter(values, func(path fieldpath.Path) bool {
		return ownership.Has(declared, ownership.StoredAt(path))
	})
	if taken.Empty() {
		return taken, nil
	}
	// What the body has beyond the manifest is ignored, injected or scaled by others.
	rest := ownership.Filter(values, func(path fieldpath.Path) bool { return !ownership.Has(e.body, path) })
	taken = taken.Union(rest.Intersection(held))
	if owner.Operation == metav1.ManagedFieldsOperationUpdate {
		defaults, err := e.defaultsAmong(ctx, rest.Difference(held))
		if err != nil {
			return nil, err
		}
		taken = taken.Union(defaults)
	}
	return withEmptiedParents(theirs, taken, values.Difference(taken)), nil
}

// defaultsAmong returns the fields that only the server has set. A plain create or update is given those too.
func (e *edit) defaultsAmong(ctx context.Context, fields *fieldpath.Set) (*fieldpath.Set, error) {
	disposable, held := without(e.live, slices.Concat(lasting(e.live), e.target.Ignored)...), e.held()
	fields = ownership.Filter(fields, func(path fieldpath.Path) bool { return !ownership.InMetadata(path) && ownership.Has(disposable, path) })
	if fields.Empty() {
		return fields, nil
	}
	twin, err := e.twin.get(ctx)
	return ownership.Filter(fields, func(path fieldpath.Path) bool {
		part := ownership.FirstMissing(e.body, path)
		inDroppedItem := part[len(part)-1].Key != nil && held.Has(part)
		return inDroppedItem || twin != nil && ownership.Same(e.live, twin, path)
	}), err
}

// withEmptiedParents adds to taken the maps, list items and keys of theirs in which nothing is kept.
func withEmptiedParents(theirs, taken, kept *fieldpath.Set) *fieldpath.Set {
	return ownership.Filter(theirs, func(path fieldpath.Path) bool {
		if ownership.IsKey(path) {
			path = path[:len(path)-1]
		}
		return ownership.Touches(taken, path) && !ownership.Touches(kept, path)
	})
}

package replace

import (
	"context"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/policy"
)

// guardedChanges returns the recreate-on pointers at which the manifest differs from the live object.
// It compares with the object, not with the last revision, because the annotation is often added
// only after the change was refused.
func (e *edit) guardedChanges(ctx context.Context) ([]string, error) {
	var changed []string
	for _, pointer := range e.target.RecreateOn {
		if e.known() && !e.mayHaveEdited(pointer) {
			continue
		}
		have := pointer.Values(e.live.Object)
		if covers(have, pointer.Values(e.body.Object)) && !e.dropsSomethingAt(pointer) {
			continue
		}
		twin, err := e.twin.get(ctx)
		if err != nil {
			return nil, err
		}
		if twin != nil {
			// What admission would do to the manifest is no change, and neither are generated values.
			assigned := kinds.Of(twin).Assigned
			fresh := pointer.Values(without(twin, assigned...).Object)
			if len(fresh) > 0 && ownership.SameValue(pointer.Values(without(e.live, assigned...).Object), fresh) {
				continue
			}
		}
		changed = append(changed, pointer.String())
	}
	return changed, nil
}

// mayHaveEdited is false where a difference from the live object can only be drift.
func (e *edit) mayHaveEdited(pointer manifest.Pointer) bool {
	sameValues := e.last.RecreateOn != "" && e.last.RecreateOn == e.target.RecreateOnHash
	return !sameValues && (e.last.Edit > policy.InPlaceOnly || e.last.Edit == policy.InPlaceOnly && pointer[0] == "metadata")
}

func (e *edit) dropsSomethingAt(pointer manifest.Pointer) bool {
	if len(pointer.Values(e.body.Object)) == 0 {
		return !e.heldAt(pointer).Empty()
	}
	return slices.ContainsFunc(ownership.Paths(e.heldAt(pointer).Intersection(e.table.Fields(e.us))), func(path fieldpath.Path) bool {
		want, declared := ownership.Get(e.body, path)
		have, _ := ownership.Get(e.live, path)
		return !declared || size(want) > 0 && size(want) < size(have)
	})
}

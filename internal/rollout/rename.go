package rollout

import (
	"context"
	"slices"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
)

// A renamed object can be refused for as long as the old one has its node port, its host or its quota.

const unrehearsed = " This cannot be rehearsed: if the new object is still refused, neither will be there."

// findObstacles returns, for each of the departed, the new objects that may have been refused because it is still there.
func (p *pass) findObstacles(ctx context.Context, departed []*item) map[*item][]*item {
	successors := map[*item][]*item{}
	for _, it := range where(p.items, func(it *item) bool { return it.collides && !p.isBlockedOtherwise(it) }) {
		suspects := where(departed, func(old *item) bool {
			return old.key.kind == it.key.kind && old.record.UID != "" && !old.record.Removal.Keep
		})
		if clashing := where(suspects, func(old *item) bool {
			return old.readLive(ctx, p.Client) == nil && old.live != nil && kinds.Clash(old.live, it.member.target.Manifest)
		}); len(clashing) > 0 {
			suspects = clashing
		}
		var names []string
		for _, old := range suspects {
			successors[old], names = append(successors[old], it), append(names, old.String())
		}
		if len(names) > 0 {
			it.record.Message = clip(it.record.Message + " Or the cause is what waits to be pruned: " + refusal.ShortList(names) + ". An approval deletes that first." + unrehearsed)
		}
	}
	return successors
}

// isBlockedOtherwise reports whether a new object would not be created even with the old one gone.
func (p *pass) isBlockedOtherwise(it *item) bool {
	return slices.ContainsFunc(p.items, func(other *item) bool {
		return other.member != nil && other.member.place.wave <= it.member.place.wave && other.phase >= Held && !other.collides && !other.holdsUpNothing
	})
}

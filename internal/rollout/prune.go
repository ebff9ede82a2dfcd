package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
)

// prune deals with the objects that have left the set, once the rest can do without them.
func (p *pass) prune(ctx context.Context) {
	departed := p.prunable(p.handOver(ctx, p.departedObjects()))
	var successors map[*item][]*item
	if awaited, mayHurry := p.awaitedMember(); p.options.Prune && awaited != "" {
		successors = p.findObstacles(ctx, departed)
		departed = p.hurried(departed, awaited, mayHurry, successors)
	}
	p.remove(ctx, departed, p.options.Prune)
	if slices.ContainsFunc(departed, func(it *item) bool { return it.dropped && successors[it] != nil }) {
		// What it held is set free a moment after it has gone.
		p.Cache.prerequisiteAt = time.Now()
		p.retryIn(time.Millisecond)
	}
}

// hurried returns the prunes that a person has let go now, and marks the others as waiting.
// New Pods may need the volume or the port of the old ones.
func (p *pass) hurried(departed []*item, awaited string, mayHurry bool, successors map[*item][]*item) []*item {
	var resourceWaits bool
	approved := where(departed, func(it *item) bool {
		switch hold := policy.Wait(it.record.UID, policy.Rules{Approvals: p.options.Approvals}); {
		case !mayHurry && successors[it] == nil || it.record.UID == "" || it.record.Removal.Keep:
			p.mark(it, v1alpha1.ReasonPending, "it is pruned once "+awaited+".")
		case hold != nil:
			p.mark(it, v1alpha1.ReasonPending, "it is pruned once "+awaited+". An approval lets it go now."+p.riskOfHurrying(it, successors[it]))
			it.record.Action, it.record.ApprovalID = v1alpha1.ActionDelete, hold.ApprovalID
			resourceWaits = resourceWaits || kinds.MayNeedOperator(it.key.kind)
		default:
			return true
		}
		return false
	})
	return where(approved, func(it *item) bool {
		waits := resourceWaits && kinds.MayBeOperator(it.key.kind)
		if waits {
			p.mark(it, v1alpha1.ReasonPending, afterDependents)
		}
		return !waits
	})
}

func (p *pass) riskOfHurrying(it *item, successors []*item) string {
	switch {
	case successors != nil:
		return " It may be what keeps " + successors[0].String() + " from being created." + unrehearsed
	case kinds.MayBeOperator(it.key.kind):
		return " Its Pods then stop, so what they serve is down until the new ones are ready."
	}
	return ""
}

// awaitedMember says what in the set a prune waits for, and whether only health stands in its way.
func (p *pass) awaitedMember() (awaited string, onlyHealth bool) {
	members := where(p.items, (*item).isMember)
	held := slices.ContainsFunc(members, func(it *item) bool { return it.phase >= Held })
	for _, it := range members {
		if !held && (it.health.Reason != "" && p.options.WaitForHealth || len(it.record.Leftovers) > 0 || it.record.Reason == v1alpha1.ReasonHandingOver) {
			return it.String() + " is healthy", true
		}
	}
	if slices.ContainsFunc(members, func(it *item) bool { return it.phase != Synced }) {
		return "everything else is synced", false
	}
	return "", false
}

func (p *pass) departedObjects() []*item { return where(p.departed(), (*item).isIdleObject) }

// prunable returns departed, unless a source may have been emptied by mistake.
func (p *pass) prunable(departed []*item) []*item {
	emptyKey := p.set.Manifests.EmptyKey
	if emptyKey == "" {
		return departed
	}
	for _, it := range departed {
		if p.options.Prune {
			p.mark(it, v1alpha1.ReasonSourceEmpty, "not pruned, because "+emptyKey+" holds no objects. Fill that key, or remove it.")
		} else {
			// The record stays, so that a Job does not run again when the key is filled.
			it.describe("", "")
			it.phase = Synced
		}
	}
	return nil
}

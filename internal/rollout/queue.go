package rollout

import (
	"context"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// takeTurns returns the changes that can go now: one for each object, as many recreates as there
// are slots, and as much as the quotas have room for.
func (p *pass) takeTurns(ctx context.Context, changes []*item) []*item {
	slots, busy, budgets := p.freeSlots(changes), p.beingReplaced(), p.budgets()
	return where(changes, func(it *item) bool {
		// One that is taken up again has its slot.
		needsSlot := it.plan.Recreate != nil && !it.underWay()
		switch {
		case busy[it.key.object()]:
			p.mark(it, v1alpha1.ReasonApplying, "waiting for another change to the same object.")
			return false
		case needsSlot && slots <= 0:
			p.queue(it)
			return false
		case !p.fitsBudget(ctx, budgets[it.key.namespace], it):
			return false
		case needsSlot:
			slots--
		}
		busy[it.key.object()] = true
		return true
	})
}

// beingReplaced returns the objects whose delete has been sent.
func (p *pass) beingReplaced() map[key]bool {
	objects := map[key]bool{}
	for _, it := range p.items {
		if it.record.InFlight() && !it.undeleted {
			objects[it.key.object()] = true
		}
	}
	return objects
}

// freeSlots returns how many replacements a stage may start. A handover in a later stage takes no
// slot from it: the edit that ends that handover has to wait for this stage.
func (p *pass) freeSlots(stage []*item) int {
	slots := p.replacementRoom()
	if limit := p.spec.Force.MaxInFlight; limit != nil {
		slots = min(slots, int(*limit))
	}
	return slots - len(where(p.items, func(it *item) bool {
		return it.record.InFlight() || it.underWay() && it.member != nil && len(stage) > 0 && it.member.place.compare(stage[0].member.place) <= 0
	}))
}

func (p *pass) queue(it *item) {
	planned := it.record.Replacement
	p.mark(it, v1alpha1.ReasonQueued, "its recreate waits for others to finish.")
	it.cached.queued = it.member.target.Revision
	if it.plan.Recreate != nil {
		it.showPlanned()
	} else {
		it.record.Action, it.record.Replacement = v1alpha1.ActionRecreate, planned
	}
}

// keepQueued leaves in the queue, without another rehearsal, those for whom there is no slot yet.
func (p *pass) keepQueued(items []*item) []*item {
	slots := p.freeSlots(items)
	return where(items, func(it *item) bool {
		if it.cached.queued != it.member.target.Revision || it.record.Reason != v1alpha1.ReasonQueued {
			return true
		}
		if slots--; slots < 0 {
			p.queue(it)
		}
		return slots >= 0
	})
}

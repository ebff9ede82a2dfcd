package rollout

import (
	"context"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
)

// takeTurns returns the changes that can go now: one for each object, as many recreates as there
// are slots, and as much as the quotas have room for.
func (p *pass) takeTurns(ctx context.Context, changes []*decision) []*decision {
	slots, busy, budgets := p.freeSlots(changes[0].member.place, changes), p.beingReplaced(), p.budgets(changes)
	return where(changes, func(d *decision) bool {
		// One that is taken up again has its slot.
		needsSlot := d.plan.Recreate != nil && !d.underWay()
		switch {
		case busy[d.key.object()]:
			p.mark(d.item, v1alpha1.ReasonApplying, "waiting for another change to the same object.")
			return false
		case needsSlot && slots <= 0:
			p.queue(d.item, d.planned())
			return false
		case !p.fitsBudget(ctx, budgets[d.key.namespace], d):
			return false
		case needsSlot:
			slots--
		}
		busy[d.key.object()] = true
		return true
	})
}

func (it *item) isDeleted() bool { return it.record.InFlight() && !it.undeleted() }

// beingReplaced returns the objects whose delete has been sent.
func (p *pass) beingReplaced() map[key]bool {
	objects := map[key]bool{}
	for _, it := range where(p.items, (*item).isDeleted) {
		objects[it.key.object()] = true
	}
	return objects
}

// freeSlots returns how many replacements a stage may start. A handover in a later stage takes no
// slot from it: the edit that ends that handover has to wait for this stage.
func (p *pass) freeSlots(stage place, planned []*decision) int {
	if p.createFailing.Load() {
		return 0
	}
	slots := p.replacementRoom(planned)
	if limit := p.options.Force.MaxInFlight; limit != nil {
		slots = min(slots, int(*limit))
	}
	return slots - len(where(p.items, func(it *item) bool {
		return it.record.InFlight() || it.underWay() && it.member != nil && it.member.place.compare(stage) <= 0
	}))
}

func (p *pass) queue(it *item, planned *v1alpha1.Replacement) {
	p.mark(it, v1alpha1.ReasonQueued, "its recreate waits for others to finish.")
	it.cached.queued = it.member.target.Revision
	if planned != nil {
		it.showPlanned(planned)
	}
}

// keepQueued leaves in the queue, without another rehearsal, those for whom there is no slot yet.
func (p *pass) keepQueued(stage []*item) []*item {
	if len(stage) == 0 {
		return nil
	}
	slots := p.freeSlots(stage[0].member.place, nil)
	return where(stage, func(it *item) bool {
		queued := it.cached.queued
		if it.cached.queued = ""; queued != it.member.target.Revision || it.record.InFlight() {
			return true
		}
		if slots--; slots < 0 {
			p.queue(it, it.record.Replacement)
			it.record.Action = v1alpha1.ActionRecreate
		}
		return slots >= 0
	})
}

// budgets returns one for each namespace with a replacement, planned or under way.
func (p *pass) budgets(changes []*decision) map[string]*kinds.Budget {
	lookups, budgets := p.lookups(), map[string]*kinds.Budget{}
	budgetOf := func(it *item) *kinds.Budget {
		if budgets[it.key.namespace] == nil {
			budgets[it.key.namespace] = &kinds.Budget{Lookups: lookups, Namespace: it.key.namespace}
		}
		return budgets[it.key.namespace]
	}
	for _, d := range where(changes, func(d *decision) bool { return d.plan.Recreate != nil }) {
		budgetOf(d.item)
	}
	for _, it := range where(p.items, func(it *item) bool { return it.isDeleted() && it.cached.replacement != nil }) {
		old, next := it.cached.replacement.Objects()
		if it.record.Replacement.Step != v1alpha1.StepWaitingForDeletion {
			old = nil
		}
		budgetOf(it).Reserve(old, next)
	}
	delete(budgets, "")
	return budgets
}

// fitsBudget reports whether a change leaves room for every replacement's create. If not, it waits
// and is rehearsed again.
func (p *pass) fitsBudget(ctx context.Context, budget *kinds.Budget, d *decision) bool {
	if d.cached.awaitsQuota = false; budget == nil {
		return true
	}
	fullQuota, err := budget.Grant(ctx, d.live, d.plan.Result)
	if err != nil {
		p.fail(d.item, err)
	} else if fullQuota != "" {
		d.cached.awaitsQuota = true
		p.mark(d.item, v1alpha1.ReasonApplying, "waiting for other changes to finish, because the quota "+fullQuota+" has no room for all at once.")
	}
	return err == nil && fullQuota == ""
}

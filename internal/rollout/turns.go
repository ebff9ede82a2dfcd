package rollout

import (
	"context"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// takeTurns returns the changes that can go now: one for each object, as many recreates as there
// are slots, and as much as the quotas have room for.
func (p *pass) takeTurns(ctx context.Context, changes []*decision) []*decision {
	slots, busy := p.freeSlots(changes[0].member.place, changes), p.beingReplaced()
	// One that is taken up again has its slot.
	needsSlot := func(d *decision) bool { return d.recreates() && !d.underWay() }
	mayGo := func(d *decision) bool {
		if busy[d.key.object()] {
			p.mark(d.item, v1alpha1.ReasonApplying, "waiting for another change to the same object.")
		} else if needsSlot(d) && slots <= 0 {
			p.queue(d.item, d.planned())
		}
		return d.phase == Pending
	}
	goes := func(d *decision) {
		if busy[d.key.object()] = true; needsSlot(d) {
			slots--
		}
	}
	var namespaces []string
	byNamespace := map[string][]*decision{}
	for _, d := range changes {
		if byNamespace[d.key.namespace] = append(byNamespace[d.key.namespace], d); len(byNamespace[d.key.namespace]) == 1 {
			namespaces = append(namespaces, d.key.namespace)
		}
	}
	for _, namespace := range namespaces {
		p.shareRoom(ctx, namespace, byNamespace[namespace], mayGo, goes)
	}
	return where(changes, func(d *decision) bool { return d.phase == Pending })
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
		return it.record.InFlight() || it.underWay() && !p.waitsForLaterService(it) && it.member != nil && it.member.place.compare(stage) <= 0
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

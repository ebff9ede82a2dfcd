package rollout

import (
	"cmp"
	"context"
	"slices"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

const afterDependents = "it is deleted after the objects that may depend on it."

// inReverse groups items into stages, the last first.
func inReverse(items []*item) [][]*item {
	placeOf := func(it *item) place {
		return place{wave: it.record.Removal.Wave, stage: kinds.RemovalStage(it.key.kind)}
	}
	slices.SortStableFunc(items, func(a, b *item) int { return placeOf(b).compare(placeOf(a)) })
	return groupBy(items, placeOf)
}

// remove deletes or releases items. Deletes go in reverse order, each stage gone before the next.
func (p *pass) remove(ctx context.Context, items []*item, deletes bool) {
	waiting := slices.ContainsFunc(p.items, func(it *item) bool { return it.record.InFlight() })
	var inUse bool
	var left survivors
	for _, stage := range inReverse(items) {
		// What waits only for Pods keeps no workload, because that may be the one that runs them.
		if deletes && (waiting || inUse && kinds.IsPrerequisite(stage[0].key.kind)) {
			for _, it := range stage {
				p.mark(it, v1alpha1.ReasonPending, afterDependents)
			}
			continue
		}
		if p.leaving && !deletes && slices.ContainsFunc(p.items, (*item).underWay) {
			stage = p.keepServices(stage)
		}
		e := p.examiner(stage)
		decisions := decide(stage, func(d *decision) (verdict, error) { return e.departure(ctx, d, deletes) })
		if p.leaving {
			decisions = left.spare(decisions)
		}
		p.depart(ctx, decisions)
		for _, d := range where(decisions, func(d *decision) bool { return !d.dropped }) {
			awaitsPods := d.hold != nil && d.hold.Cause == policy.Awaiting
			waiting, inUse = waiting || !awaitsPods, inUse || awaitsPods
		}
	}
	p.releaseSurvivors(ctx, left, waiting)
}

// endingPatches returns the patches among items that can end now, the last first.
func (p *pass) endingPatches(items []*item) []*item {
	// A target that is being recreated comes back with its patches' fields, so they end after that.
	absent := p.beingReplaced()
	ending := where(items, func(it *item) bool {
		return it.record.Patch != nil && !it.record.InFlight() && it.phase == Pending && !absent[it.key.object()]
	})
	slices.Reverse(ending)
	return ending
}

// endPatches ends the patches among items. Those on one target go in turn.
func (p *pass) endPatches(ctx context.Context, items []*item, keepValues bool) {
	for ending := p.endingPatches(items); len(ending) > 0; {
		taken := map[key]bool{}
		var now, later []*item
		for _, it := range ending {
			if taken[it.key.object()] {
				later = append(later, it)
			} else {
				now = append(now, it)
			}
			taken[it.key.object()] = true
		}
		e := p.examiner(nil)
		p.depart(ctx, decide(now, func(d *decision) (verdict, error) { return e.patchEnding(ctx, d, keepValues) }))
		ending = later
	}
}

// depart acts on the decisions about what has left the set. The set is confirmed anew, after the
// rehearsals: an edit that has been undone since must not cost an object.
func (p *pass) depart(ctx context.Context, decisions []*decision) {
	confirm := p.confirmation(ctx)
	each(p, decisions, func(d *decision) error {
		p.noteLostJournal(d)
		var err error
		switch d.verdict {
		case failed:
			return d.err
		case terminating:
			p.awaitLive(d.item, v1alpha1.ReasonPruning)
			return nil
		case prune:
			if gone, err := p.deleteDeparted(ctx, d, confirm); !gone {
				return err
			}
			err = p.retireLeftovers(ctx, d.item, confirm)
		case release:
			err = p.release(ctx, d, confirm)
		case endPatch:
			err = p.endPatch(ctx, d, confirm)
		}
		if err != nil {
			return err
		}
		// An item stays for as long as it has leftovers to look after.
		if d.dropped = len(d.record.Leftovers) == 0; !d.dropped {
			p.markHandingOver(d.item)
		}
		return nil
	})
}

func (p *pass) deleteDeparted(ctx context.Context, d *decision, confirm func() error) (gone bool, err error) {
	permit, hold := policy.Allow(d.request, d.rules, p.Clock.Now())
	d.record.UID = d.live.GetUID()
	if hold != nil {
		p.mark(d.item, hold.Reason(), p.explain(d, hold))
		if d.record.Action, d.record.ApprovalID = v1alpha1.ActionDelete, hold.ApprovalID; hold.Cause == policy.Awaiting {
			// Pods are not watched.
			p.retryIn(d.cached.trouble.pollDelay(hold.Reason()))
		}
		return false, nil
	}
	if err := confirm(); err != nil {
		return false, err
	}
	if d.live, err = replace.Delete(ctx, p.Client, permit, d.live.GetResourceVersion()); err != nil {
		return false, err
	}
	p.note(d.item, v1alpha1.EventPruned, d.record.UID, "deleted UID %s.", d.record.UID)
	p.rememberApproved(d.ref(), d.record.UID, v1alpha1.OutcomeDeleted, policy.ApprovalOf(d.request, d.rules))
	if d.live != nil {
		p.awaitLive(d.item, v1alpha1.ReasonPruning)
		d.record.Action = v1alpha1.ActionDelete
	}
	return d.live == nil, nil
}

// release leaves an object in place, free for another set or tool.
func (p *pass) release(ctx context.Context, d *decision, confirm func() error) error {
	if len(d.record.Leftovers) > 0 {
		return nil
	}
	err := confirm()
	if err != nil {
		return err
	}
	if d.heir != "" {
		// The fields stay owned, so that the heir removes those that its manifest lacks.
		err = p.Client.Annotate(ctx, tenant.RefOf(d.live), v1alpha1.AnnotationOwner, &d.heir, d.live.GetResourceVersion(), tenant.Write{Manager: p.options.FieldManager})
	} else {
		err = replace.LetGo(ctx, p.Client, d.live, p.options.FieldManager)
	}
	if refusal.Transient(err) {
		return err
	}
	if err != nil {
		d.remark, d.warns = cmp.Or(d.remark, ".")+" Its marks and its field manager stay: "+refusal.Cause(err, d.redactor())+".", true
	}
	if d.remark != "" {
		p.noteDeparture(d, v1alpha1.EventRetained, "left in place, and no longer managed")
	}
	return nil
}

func (p *pass) endPatch(ctx context.Context, d *decision, confirm func() error) error {
	if d.plan.Write != nil {
		if err := confirm(); err != nil {
			return err
		}
		if _, err := d.plan.Write(ctx); err != nil {
			return err
		}
	}
	p.noteDeparture(d, v1alpha1.EventPatchEnded, "ended")
	return nil
}

func (p *pass) noteDeparture(d *decision, reason, what string) {
	p.emit(Event{Warning: d.warns, Reason: reason, Object: d.ref(), UID: d.live.GetUID(), Message: clip(d.String() + ": " + what + d.remark)})
}

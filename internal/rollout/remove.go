package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

const afterDependents = "it is deleted after the objects that may depend on it."

// prune deals with the objects that have left the set.
func (p *pass) prune(ctx context.Context) {
	departed := p.prunable()
	if awaited, mayHurry := p.awaitedMember(); p.options.Prune && awaited != "" {
		departed = p.hurried(departed, awaited, mayHurry)
	}
	p.remove(ctx, departed, p.options.Prune)
	if slices.ContainsFunc(departed, func(it *item) bool { return it.dropped && len(p.successorsOf(it)) > 0 }) {
		// What it held is set free a moment after it has gone.
		p.Cache.prerequisiteAt = time.Now()
		p.retryIn(time.Millisecond)
	}
}

// successorsOf returns the new objects that may have been refused because old is still there.
func (p *pass) successorsOf(old *item) []*item {
	return where(p.items, func(it *item) bool { return it.collides && it.key.kind == old.key.kind })
}

// nameObstacles tells each refused new object which of the waiting prunes may be in its way.
func (p *pass) nameObstacles(departed []*item) {
	for _, it := range where(p.items, func(it *item) bool { return it.collides }) {
		var names []string
		for _, old := range where(departed, func(old *item) bool { return old.key.kind == it.key.kind && old.record.ApprovalID != "" }) {
			names = append(names, old.String())
		}
		if len(names) > 0 {
			it.record.Message = clip(it.record.Message + " If the cause is " + refusal.ShortList(names) + ", which waits to be pruned, an approval deletes that first." +
				" This cannot be rehearsed: if the new object is still refused, neither will be there.")
		}
	}
}

// hurried returns the prunes that a person has let go now, and marks the others as waiting.
// New Pods may need the volume or the port of the old ones.
func (p *pass) hurried(departed []*item, awaited string, mayHurry bool) []*item {
	var resourceWaits bool
	approved := where(departed, func(it *item) bool {
		switch hold := policy.Wait(it.record.UID, policy.Rules{Approvals: p.options.Approvals}); {
		case !mayHurry && len(p.successorsOf(it)) == 0 || it.record.UID == "" || it.record.Removal.Keep:
			p.mark(it, v1alpha1.ReasonPending, "it is pruned once "+awaited+".")
		case hold != nil:
			p.mark(it, v1alpha1.ReasonPending, "it is pruned once "+awaited+". An approval lets it go now.")
			it.record.Action, it.record.ApprovalID = v1alpha1.ActionDelete, hold.ApprovalID
			resourceWaits = resourceWaits || kinds.MayNeedOperator(it.key.kind)
		default:
			return true
		}
		return false
	})
	p.nameObstacles(departed)
	return where(approved, func(it *item) bool {
		waits := resourceWaits && kinds.MayBeOperator(it.key.kind)
		if waits {
			p.mark(it, v1alpha1.ReasonPending, afterDependents)
		}
		return !waits
	})
}

// awaitedMember says what in the set a prune waits for, and whether only health stands in its way.
func (p *pass) awaitedMember() (awaited string, onlyHealth bool) {
	members := where(p.items, (*item).isMember)
	held := slices.ContainsFunc(members, func(it *item) bool { return it.phase >= Held })
	for _, it := range members {
		if !held && (it.health.Reason != "" && p.options.WaitForHealth || len(it.record.Leftovers) > 0) {
			return it.String() + " is healthy", true
		}
	}
	if slices.ContainsFunc(members, func(it *item) bool { return it.phase != Synced }) {
		return "everything else is synced", false
	}
	return "", false
}

// prunable returns the objects that have left the set, unless a source may have been emptied by mistake.
func (p *pass) prunable() []*item {
	departed, emptyKey := where(p.departed(), (*item).isIdleObject), p.set.Manifests.EmptyKey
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
		e := p.examiner(stage)
		decisions := decide(stage, func(d *decision) (verdict, error) { return e.departure(ctx, d, deletes, p.leaving) })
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
		p.mark(d.item, hold.Reason(), d.explain(hold))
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
	if d.live != nil {
		p.awaitLive(d.item, v1alpha1.ReasonPruning)
		d.record.Action = v1alpha1.ActionDelete
	}
	return d.live == nil, nil
}

// release leaves an object in place, free for another set to adopt.
func (p *pass) release(ctx context.Context, d *decision, confirm func() error) error {
	if len(d.record.Leftovers) > 0 {
		return nil
	}
	if !p.leaving {
		if err := confirm(); err != nil {
			return err
		}
		err := p.Client.Annotate(ctx, tenant.RefOf(d.live), v1alpha1.AnnotationOwner, nil, d.live.GetResourceVersion(), tenant.Write{Manager: p.options.FieldManager})
		if refusal.Transient(err) {
			return err
		}
	}
	p.noteDeparture(d, v1alpha1.EventRetained, "left in place, and no longer managed")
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

package rollout

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

// settlingTime is how long the server may take to act on a new role, account or namespace, or to
// count a quota again.
const settlingTime = 3 * time.Second

// record puts a decision into its item. A change that may go ahead leaves the item Pending.
func (p *pass) record(ctx context.Context, lookups *kinds.Lookups, d *decision) error {
	p.noteLostJournal(d)
	p.noteLostStatus(d)
	switch d.verdict {
	case unchanged:
		d.notice = d.cached.seen.notice
		p.markSynced(d.item, d.cached.seen.health, d.cached.seen.notGrown)
	case matches:
		return p.settle(ctx, lookups, d.item)
	case hasRun:
		p.settleRun(d.item, d.run)
	case change:
		if d.hold != nil {
			p.holdChange(d, d.hold)
		} else if d.plan.Recreate == nil && d.plan.Action != v1alpha1.ActionNone && !d.isEdited() && !p.giveWay(d) {
			p.backOffFromFight(d)
		}
	case notYet:
		p.mark(d.item, v1alpha1.ReasonPending, "")
	case terminating:
		p.awaitLive(d.item, v1alpha1.ReasonWaitingForDeletion)
	default:
		if !p.mayBeLag(d) {
			return d.err
		}
		p.mark(d.item, v1alpha1.ReasonApplying, "waiting for the API server to act on the objects before it.")
	}
	return nil
}

func (p *pass) noteLostJournal(d *decision) {
	if d.journalLost {
		p.note(d.item, v1alpha1.EventCaution, d.record.UID, "its journal has been lost, so the earlier values cannot be restored.")
	}
}

// noteLostStatus warns once of a set that has come back from a backup without the records of its objects.
func (p *pass) noteLostStatus(d *decision) {
	if d.live == nil || d.stored != nil && (d.stored.UID == d.live.GetUID() || d.stored.Reason != "") {
		return
	}
	if d.live.GetCreationTimestamp().Time.Before(p.set.CreatedAt) && p.set.hasMarked(d.item) && !p.statusLost.Swap(true) {
		p.note(d.item, v1alpha1.EventCaution, d.live.GetUID(), "it has this ForceSync's mark, but is not the object on record, as after a restore from a backup. "+
			"What is not in the status is forgotten: objects to prune, replacements under way, Jobs that have run and the history. Check for objects that are missing or left over.")
	}
}

// mayBeLag reports whether an object that the set has just written may yet cure the failure.
func (p *pass) mayBeLag(d *decision) bool {
	reason := refusal.Explain(d.err, d.redactor()).Reason
	if reason == v1alpha1.ReasonInvalidManifest && time.Since(p.Cache.redefinedAt) < settlingTime && p.members.defines(d.key.kind) {
		return true
	}
	denied := reason == v1alpha1.ReasonDenied
	if (denied || refusal.MayCollide(d.err)) && time.Since(p.Cache.prerequisiteAt) < settlingTime {
		return true
	}
	return time.Since(p.Cache.lastCreateAt) < settlingTime &&
		(p.members.defines(d.key.kind) && meta.IsNoMatchError(d.err) || denied && (d.live == nil || d.cached.awaitsQuota))
}

func (p *pass) holdChange(d *decision, hold *policy.Hold) {
	if hold.Cause == policy.CreateFailing {
		p.queue(d.item, d.planned())
		return
	}
	if d.request.Displaced {
		// The revision was written for the object that has gone. Only a later edit is meant for this one.
		d.record.UID, d.record.Revision, d.record.Fingerprint = "", d.member.target.Revision, ""
	}
	if hold.ApprovalID != "" && hold.ApprovalID != d.record.ApprovalID {
		p.passOnWarnings(d)
	}
	p.mark(d.item, hold.Reason(), p.explain(d, hold))
	if d.record.ApprovalID, d.record.Action = hold.ApprovalID, d.plan.Action; d.recreates() {
		d.showPlanned(d.planned())
	}
	if hold.Cause == policy.OutsideWindow {
		p.retryAt(hold.Opens)
	}
}

// explain says why a change or a prune is held, what it would cost and how to do without it.
func (p *pass) explain(d *decision, hold *policy.Hold) string {
	findings, waysOut := replace.WithLosses(d.findings, hold)
	switch {
	case d.recreates():
		return d.plan.Recreate.Explain(hold, p.options.Remedies)
	case hold.Cause == policy.Awaiting:
		return "it is pruned once " + d.request.Awaits + ". An approval lets it go now."
	case d.verdict == prune:
		return "it has left the manifests, and its delete needs an approval." + findings.Describe() + replace.KeepPruned
	}
	return "the update would lose something." + findings.Describe() + waysOut
}

func (d *decision) planned() *v1alpha1.Replacement {
	return &v1alpha1.Replacement{OldUID: d.request.Deletion.UID, Step: v1alpha1.StepPlanned, Fields: d.plan.Recreate.Fields}
}

// showPlanned puts a rehearsed recreate in the record, unless an earlier one has yet to be called off.
func (it *item) showPlanned(planned *v1alpha1.Replacement) {
	if !it.record.InFlight() {
		it.record.Action, it.record.Replacement = v1alpha1.ActionRecreate, planned
	}
}

func (p *pass) passOnWarnings(d *decision) {
	for _, warning := range d.plan.Warnings {
		p.note(d.item, v1alpha1.EventCaution, d.record.UID, "the API server warns: %s", d.redactor().Text(warning))
	}
}

// carryOut writes the rehearsed changes of one stage.
func (p *pass) carryOut(ctx context.Context, changes []*decision) {
	changes = p.announce(ctx, p.takeTurns(ctx, changes))
	lookups, turns := p.lookups(), make(chan struct{}, replacers)
	each(p, changes, func(d *decision) error {
		if d.plan.Recreate != nil {
			turns <- struct{}{}
			defer func() { <-turns }()
			return p.startReplacement(ctx, d)
		}
		return p.writeInPlace(ctx, lookups, d)
	})
	var replaced []*item
	for _, d := range changes {
		if d.plan.Recreate != nil {
			replaced = append(replaced, d.item)
		}
	}
	p.saveAndAdvance(ctx, replaced)
	each(p, where(replaced, func(it *item) bool { return it.phase == Pending }), func(it *item) error { return p.settleReplaced(ctx, lookups, it) })
	p.afterWrites(changes)
}

func (p *pass) afterWrites(changes []*decision) {
	created := false
	for _, d := range changes {
		if kinds.For(d.key.kind).DefinesKinds {
			p.Client.ForgetKinds()
			if d.plan.Action == v1alpha1.ActionUpdate {
				p.Cache.redefinedAt = time.Now()
			}
		}
		if d.plan.Action == v1alpha1.ActionCreate && kinds.GoesFirst(d.key.kind) {
			p.Cache.prerequisiteAt = time.Now()
		}
		created = created || d.plan.Action == v1alpha1.ActionCreate || d.plan.Recreate != nil
	}
	if created {
		p.Cache.lastCreateAt = time.Now()
		// A kind that was unknown when the pass began can be watched now.
		p.follow()
	}
}

func (p *pass) writeInPlace(ctx context.Context, lookups *kinds.Lookups, d *decision) error {
	p.passOnWarnings(d)
	before := d.live
	if d.plan.Write != nil {
		live, err := d.plan.Write(ctx)
		if err != nil {
			// A create that fails did not happen, or its Job is found at once. That does not hold if the caller is stopping.
			if d.record.Launch != nil && ctx.Err() == nil {
				d.record.Launch, d.cached.launchFailed = nil, true
			}
			return err
		}
		d.live = live
	}
	d.describe("", "")
	if d.plan.Action != v1alpha1.ActionNone {
		d.record.Action = d.plan.Action
		p.noteWrite(d, before)
	}
	return p.settle(ctx, lookups, d.item)
}

// noteWrite reports a create or an update. before is nil for a create.
func (p *pass) noteWrite(d *decision, before *unstructured.Unstructured) {
	reason, message := v1alpha1.EventUpdated, "updated in place"
	if before == nil {
		reason, message = v1alpha1.EventCreated, "created"
	} else if d.member.patch != nil {
		reason, message = v1alpha1.EventPatched, "applied"
	}
	if !d.isRepair() {
		d.cached.fight = fight{}
	} else {
		message += p.noteRepair(d, before)
	}
	p.note(d.item, reason, d.live.GetUID(), "%s.", message)
	if len(d.request.Losses) > 0 {
		p.rememberApproved(d.ref(), d.live.GetUID(), v1alpha1.OutcomeUpdated, policy.ApprovalOf(d.request, d.rules))
	}
}

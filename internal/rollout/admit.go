package rollout

import (
	"context"
	"strings"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

// admit decides whether a rehearsed plan may be carried out now.
func (p *pass) admit(ctx context.Context, lookups *kinds.Lookups, it *item) error {
	switch {
	case it.plan.Recreate != nil:
		p.admitRecreate(it)
	case it.plan.Action == v1alpha1.ActionNone && (p.dryRun || it.plan.Write == nil && it.saved == nil):
		return p.settle(ctx, lookups, it)
	case p.dryRun:
		p.markPlanned(it, "")
	case it.plan.Action != v1alpha1.ActionNone && it.record.Revision == it.member.target.Revision:
		p.admitRepair(it)
	}
	return nil
}

func (p *pass) admitRecreate(it *item) {
	rehearsal, record, revision := it.plan.Recreate, &it.record, it.member.target.Revision
	approval, id := it.member.options.Approval, approvalID(it.live.GetUID(), revision)
	fields := replace.DescribeFields(rehearsal.Fields)

	reason, why, undo := "", "", "undo the change"
	switch spent := p.deleteSpent(it); {
	case p.approved(id):
	case spent && record.UID == it.live.GetUID():
		reason, why = v1alpha1.ReasonDrifted, "somebody changed "+fields+", and only a recreate can change it back"
		undo = "make the manifest agree"
	case spent:
		reason, why = v1alpha1.ReasonContested, "another object has taken the name, and only a recreate can change "+fields
		undo = "make the manifest agree"
	case rehearsal.Doubt != "":
		reason, why = v1alpha1.ReasonAwaitingApproval, "only a recreate can change "+fields+", but "+rehearsal.Doubt
	case approval == v1alpha1.ApprovalManual || approval == "" && p.spec.Force.Approval == v1alpha1.ApprovalManual:
		reason, why = v1alpha1.ReasonAwaitingApproval, "the change to "+fields+" needs a recreate, and approval is Manual"
	case rehearsal.Protected() && approval != v1alpha1.ApprovalAutomatic:
		reason, why = v1alpha1.ReasonAwaitingApproval, "the change to "+fields+" needs a recreate, and the object is protected"
	}
	open, opens := p.set.windows.Open(p.Clock.Now())
	switch {
	case p.dryRun && reason != "":
		p.markPlanned(it, "It needs an approval: "+why+"."+rehearsal.Quote()+rehearsal.WayOut(undo))
	case p.dryRun && !open:
		p.markPlanned(it, "It would wait for the window at "+opens.Format(time.RFC3339)+".")
	case p.dryRun:
		p.markPlanned(it, "")
	case reason != "":
		if record.ApprovalID != id {
			p.passOnWarnings(it)
		}
		p.mark(it, reason, why+"."+rehearsal.Quote()+rehearsal.Findings.Describe()+rehearsal.WayOut(undo)+ApprovalHint+": "+p.howToApprove(id))
	case !open:
		p.mark(it, v1alpha1.ReasonOutsideWindow, "the change to "+fields+" needs a recreate. The next window opens at "+opens.Format(time.RFC3339)+".")
		// A timer does not follow a clock that is set or a machine that sleeps.
		p.retryIn(min(opens.Sub(p.Clock.Now()), 10*time.Minute))
	default:
		return
	}
	if reason != "" {
		record.ApprovalID = id
	}
	it.showPlanned()
}

// deleteSpent reports whether a delete needs a person's word because no change of the manifest
// accounts for it. A revision earns one delete, so that no loop can start.
func (p *pass) deleteSpent(it *item) bool {
	record, target := &it.record, it.member.target
	if record.UID != "" && record.UID != it.live.GetUID() && (it.member.patch != nil || it.live.GetAnnotations()[v1alpha1.AnnotationOwner] != p.owner) {
		// The revision was written for the object that this one has displaced. Only a later edit is meant for it.
		if !p.dryRun {
			record.UID, record.Revision, record.Fingerprint = "", target.Revision, ""
		}
		return true
	}
	metadataCounts := target.Force.Policy == v1alpha1.ForceOnChange || len(target.RecreateOn) > 0
	return record.Revision == target.Revision || record.Attempt != nil && record.Attempt.Revision == target.Revision ||
		!metadataCounts && manifest.SameContent(record.Revision, target.Revision)
}

// showPlanned puts a rehearsed recreate in the record, unless an earlier one has yet to be called off.
func (it *item) showPlanned() {
	if rehearsal := it.plan.Recreate; !it.record.InFlight() {
		it.record.Action = v1alpha1.ActionRecreate
		it.record.Replacement = &v1alpha1.Replacement{OldUID: it.live.GetUID(), Step: v1alpha1.StepPlanned, Fields: rehearsal.Fields}
	}
}

func (p *pass) markPlanned(it *item, more string) {
	message := map[v1alpha1.Action]string{
		v1alpha1.ActionCreate: "would be created.", v1alpha1.ActionUpdate: "would be updated in place.",
	}[it.plan.Action]
	if rehearsal := it.plan.Recreate; rehearsal != nil {
		message = "would be recreated because of " + replace.DescribeFields(rehearsal.Fields) + "." + rehearsal.Findings.Describe()
	}
	for _, warning := range it.plan.Warnings {
		message += " Warning: " + strings.TrimSuffix(it.redactor().Text(warning), ".") + "."
	}
	p.mark(it, v1alpha1.ReasonDryRun, strings.TrimSpace(message+" "+more))
	it.record.Action = it.plan.Action
}

func (p *pass) passOnWarnings(it *item) {
	for _, warning := range it.plan.Warnings {
		p.note(it, v1alpha1.EventCaution, it.record.UID, "the API server warns: %s", it.redactor().Text(warning))
	}
}

func restored(attempt *v1alpha1.Attempt) error {
	return refusal.New(v1alpha1.ReasonRestored,
		"the create was refused after the delete, so the old definition was restored: %s. Change the manifest, or set a new %s on the ForceSync to try again.",
		attempt.Cause, v1alpha1.AnnotationRequestedAt)
}

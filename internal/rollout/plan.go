package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Change is what a sync would do to one object.
type Change struct {
	// ObjectStatus has the action, and the message, which is safe to show. A Reason other than
	// DryRun is a refusal, a hold, or with Retrying a failure to find out.
	v1alpha1.ObjectStatus
	// Live and Plan are not masked. Plan has no Result where none could be rehearsed.
	Live *unstructured.Unstructured
	Plan replace.Plan
	// FromSecret means that no string of them may be shown.
	FromSecret bool
	// Losses are what an approval would give up, and Notes what else is worth knowing. Message has both.
	Losses, Notes []string
	// Resumed is the interrupted replacement that a one-off run would finish.
	Resumed *replace.Entry
}

// plan examines everything as Sync does, and describes the decisions where Sync would act on them.
func (p *pass) plan(ctx context.Context) (all []*decision) {
	// planned are the objects that would have been created by now.
	planned := map[tenant.Ref]bool{}
	describe := func(decisions []*decision) {
		lookups := p.lookups()
		each(p, decisions, func(d *decision) error { return p.describePlan(ctx, lookups, d, planned) })
		for _, d := range where(decisions, func(d *decision) bool { return d.record.Action == v1alpha1.ActionCreate }) {
			planned[d.ref()] = true
		}
		for _, d := range where(decisions, func(d *decision) bool {
			return d.record.Action == v1alpha1.ActionUpdate && kinds.For(d.key.kind).DefinesKinds
		}) {
			kind, _ := kinds.Defined(d.live)
			p.redefined = append(p.redefined, kind)
		}
		all = append(all, decisions...)
	}
	e := p.examiner(nil)
	describe(decide(p.endingPatches(p.departed()), func(d *decision) (verdict, error) { return e.patchEnding(ctx, d, false) }))
	for _, stage := range p.stages() {
		open := where(stage, func(it *item) bool { return !it.record.InFlight() })
		e := p.examiner(open)
		e.lookups.Planned = planned
		describe(e.members(ctx, open, fullAccess))
	}
	heirs, _ := p.journal.heirs(ctx, p.set.Owner) // Each departure meets the error too.
	moving, rest := split(p.departedObjects(), func(it *item) bool { return heirs[it.key] != "" })
	for _, stage := range inReverse(append(moving, p.prunable(rest)...)) {
		e := p.examiner(stage)
		describe(decide(stage, func(d *decision) (verdict, error) { return e.departure(ctx, d, p.options.Prune) }))
	}
	return all
}

func (p *pass) describePlan(ctx context.Context, lookups *kinds.Lookups, d *decision, planned map[tenant.Ref]bool) error {
	action, message := v1alpha1.ActionNone, ""
	if d.wasDeletedByAnotherRun() {
		d.plan = replace.Plan{Result: d.resumed.New}
		p.markPlanned(d, v1alpha1.ActionRecreate, "was deleted by an interrupted run, and would be created again.")
		return nil
	}
	switch d.verdict {
	case failed:
		if action, message = p.describeUnrehearsed(d, planned); action == "" {
			return d.err
		}
	case terminating:
		p.awaitLive(d.item, v1alpha1.ReasonWaitingForDeletion)
		return nil
	case forget, release:
		d.dropped, message = d.record.UID == "", "would no longer be managed"+cmp.Or(d.remark, ".")
	case prune:
		action, message = v1alpha1.ActionDelete, p.describePrune(d)
	case endPatch:
		action, message = d.plan.Action, "would end"+d.remark
	case change:
		action, message = d.plan.Action, p.describeChange(d)
	}
	growth, err := p.describeGrowth(ctx, lookups, d)
	if err == nil {
		p.markPlanned(d, action, strings.TrimSpace(message+growth))
	}
	return err
}

// describeUnrehearsed returns no action unless the decision has failed for want of what an earlier stage would write.
func (p *pass) describeUnrehearsed(d *decision, planned map[tenant.Ref]bool) (v1alpha1.Action, string) {
	until := "what it needs has been created"
	if d.member != nil && slices.Contains(p.redefined, d.key.kind) && refusal.Explain(d.err, d.redactor()).Reason == v1alpha1.ReasonInvalidManifest {
		until = "its CRD has been updated"
	} else if !p.missesPlanned(d, planned) {
		return "", ""
	}
	action := v1alpha1.ActionUpdate
	if d.live == nil && d.member.patch == nil {
		action = v1alpha1.ActionCreate
	}
	if d.notes = append(d.notes, "it cannot be rehearsed until "+until); d.live == nil {
		d.plan.Result = d.member.target.Manifest
	}
	return action, wouldBe[action] + " It cannot be rehearsed until " + until + "."
}

func (p *pass) describePrune(d *decision) string {
	if d.hold != nil {
		return "would be deleted. For now " + p.explain(d, d.hold)
	}
	return "would be deleted." + d.findings.Describe()
}

// lacksKey reports whether the operator keys the item's hashes, and this plan cannot.
func (p *pass) lacksKey(it *item) bool {
	return it.member != nil && it.member.keyed && p.set.Key == nil && p.set.Owner != ""
}

func (p *pass) markPlanned(d *decision, action v1alpha1.Action, message string) {
	keyless := p.lacksKey(d.item)
	needsID := d.hold != nil && d.hold.ApprovalID != "" && d.verdict != release
	if keyless && needsID {
		message += " Only the operator can compute the approval ID of what comes from a Secret. To get it, apply the ForceSync with dryRun: true."
	} else if keyless && d.verdict == hasRun && d.isEdited() {
		message = "it is gone, and only the operator can see an edit of what comes from a Secret. To see whether it runs again, apply the ForceSync with dryRun: true."
	}
	d.describe(v1alpha1.ReasonDryRun, message)
	if d.phase, d.record.Action = Planned, action; action == v1alpha1.ActionNone && d.member != nil {
		d.phase = Synced
	}
	if d.recreates() {
		d.showPlanned(d.planned())
	}
	if needsID && !keyless {
		d.record.ApprovalID = d.hold.ApprovalID
	} else if d.run != nil {
		d.record.ApprovalID = d.run.ApprovalID
	}
}

var wouldBe = map[v1alpha1.Action]string{v1alpha1.ActionCreate: "would be created.", v1alpha1.ActionUpdate: "would be updated in place."}

func (p *pass) describeChange(d *decision) string {
	message := wouldBe[d.plan.Action]
	switch rehearsal := d.plan.Recreate; {
	case d.hold != nil && d.hold.ApprovalID != "":
		message = cmp.Or(message, "would be recreated.") + " It needs an approval: " + p.explain(d, d.hold)
	case rehearsal == nil:
	default:
		message = "would be recreated because of " + replace.DescribeFields(rehearsal.Fields) + "." + rehearsal.Describe()
	}
	for _, warning := range d.plan.Warnings {
		warning = strings.TrimSuffix(d.redactor().Text(warning), ".")
		message, d.notes = message+" Warning: "+warning+".", append(d.notes, "the API server warns: "+warning)
	}
	if d.hold != nil && d.hold.Cause == policy.OutsideWindow {
		message += " It would wait for the window at " + d.hold.Opens.Format(time.RFC3339) + "."
	}
	return message
}

// losses are all that a hold's approval would give up.
func (d *decision) losses() []string {
	if d.hold == nil {
		return nil
	}
	findings := d.findings
	if d.recreates() {
		findings = d.plan.Recreate.Findings
	}
	findings, _ = replace.WithLosses(findings, d.hold)
	for _, check := range findings.Unchecked {
		findings.Losses = append(slices.Clip(findings.Losses), "not checked: "+check)
	}
	return findings.Losses
}

// describeGrowth says what would become of a StatefulSet's claims.
func (p *pass) describeGrowth(ctx context.Context, lookups *kinds.Lookups, d *decision) (string, error) {
	if d.live == nil || d.verdict != matches && d.verdict != change {
		return "", nil
	}
	growth, err := p.growClaims(ctx, lookups, d.item, cmp.Or(d.plan.Result, d.live))
	var text string
	if len(growth.Expanded) > 0 {
		text, d.notes = " The claims "+refusal.ShortList(growth.Expanded)+" would be grown.", append(d.notes, "the claims "+refusal.ShortList(growth.Expanded)+" grow")
	}
	for _, note := range where([]string{growth.NotGrown, growth.Unlike}, func(note string) bool { return note != "" }) {
		text, d.notes = text+" Note: "+note, append(d.notes, strings.TrimSuffix(note, "."))
	}
	return text, err
}

// missesPlanned reports whether the decision failed only for want of what an earlier stage would create.
func (p *pass) missesPlanned(d *decision, planned map[tenant.Ref]bool) bool {
	switch {
	case d.live != nil || d.member == nil:
		return false
	case meta.IsNoMatchError(d.err):
		return p.members.defines(d.key.kind)
	}
	missing := d.key.name
	if status, ok := errors.AsType[*apierrors.StatusError](d.err); ok && apierrors.IsNotFound(d.err) && status.ErrStatus.Details != nil {
		missing = status.ErrStatus.Details.Name
	} else if d.member.patch == nil || !d.read {
		return false
	}
	for ref := range planned {
		if ref.Name == missing {
			return true
		}
	}
	return false
}

// changesOf pairs the report's records with what was rehearsed for them.
func changesOf(decisions []*decision, report *Report) []Change {
	byKey := map[key]*decision{}
	for _, d := range decisions {
		byKey[d.key] = d
	}
	changes := make([]Change, len(report.Objects))
	for i, object := range report.Objects {
		changes[i].ObjectStatus = object.ObjectStatus
		if d := byKey[keyOf(&object.ObjectStatus)]; d != nil {
			// The report has room for only so many messages.
			changes[i] = Change{
				ObjectStatus: d.record, Live: d.live, Plan: d.plan, Losses: d.losses(), Notes: d.notes, Resumed: d.resumed,
				FromSecret: d.member != nil && d.member.fromSecret || d.member == nil && hashkey.IsKeyed(d.record.Revision),
			}
		}
	}
	return changes
}

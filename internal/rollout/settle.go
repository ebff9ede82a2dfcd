package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

// lastEventDelay is how long a vanished Job's last watch event may trail the read that missed it.
const lastEventDelay = 2 * time.Second

// settle records that it.live matches the member.
func (p *pass) settle(ctx context.Context, lookups *kinds.Lookups, it *item) error {
	live, record := it.live, &it.record
	synced, err := replace.RecordOf(it.member.target, live)
	if err != nil {
		return err
	}
	if record.Patch != nil {
		if record.Patch.ContestedBy = ""; it.isEdited() {
			record.Patch.Reverts = nil
		}
	}
	record.UID, record.Revision, record.Fingerprint = synced.UID, synced.Revision, synced.Fingerprint
	record.Admitted, record.RecreateOn, record.Launch = synced.Admitted, synced.RecreateOn, nil
	if it.member.options.CreateOnly {
		// Its manifest may have been edited since the create, so a difference is not the work of admission.
		record.Admitted = ""
	}
	if kinds.Of(live).RunsOnce && record.Patch == nil {
		record.Result = kinds.JobResult(live)
	}
	if !record.InFlight() {
		record.Attempt = nil
	}
	growth, err := p.growClaims(ctx, lookups, it, live)
	if len(growth.Expanded) > 0 {
		p.note(it, v1alpha1.EventClaimsExpanded, live.GetUID(), "asked for more storage for the claims %s.", refusal.ShortList(growth.Expanded))
	}
	if err != nil {
		return err
	}
	p.followStatefulSets(it, growth.StatefulSets)
	_, badPause := pausedUntil(live)
	it.claimsOverdue, it.notice = growth.Overdue, strings.TrimSpace(badPause+" "+growth.Unlike)
	p.markSynced(it, p.healthOf(ctx, it), growth.NotGrown)
	// Claims are not watched, so ones that could not be grown are looked at again.
	if growth.NotGrown == "" || growth.Unlisted || growth.Claims != v1alpha1.VolumeClaimsExpand {
		it.cached.seen = seen{live.GetResourceVersion(), record.Revision, it.health, growth.NotGrown, it.notice}
	} else {
		p.retryIn(it.cached.trouble.pollDelay(v1alpha1.ReasonClaimsNotExpanded) * 5)
	}
	return nil
}

// settleReplaced looks at what a replacement has left under the name, in a stage that has been examined already.
func (p *pass) settleReplaced(ctx context.Context, lookups *kinds.Lookups, it *item) error {
	record := replace.Record{UID: it.record.UID, Revision: it.record.Revision, Fingerprint: it.record.Fingerprint}
	if it.live != nil && !it.undeleted() && replace.Settled(it.member.target, it.live, record) {
		return p.settle(ctx, lookups, it)
	}
	p.mark(it, v1alpha1.ReasonApplying, "checking what is under its name now.")
	return nil
}

// settleRun records a Job that has run for its revision, and is gone.
func (p *pass) settleRun(it *item, run *replace.Run) {
	record, health := &it.record, run.Health()
	knewCause := record.Result == v1alpha1.JobFailed && run.Last == nil && record.Message != ""
	if run.ApprovalID != "" && run.ApprovalID != record.ApprovalID && it.cached.seen.revision != "" && it.cached.vanished.age(run.ApprovalID) < lastEventDelay {
		health = kinds.Health{Reason: v1alpha1.ReasonWaitingForHealth, Message: "it is gone; waiting to hear how it ended."}
		p.retryIn(lastEventDelay)
	}
	before := *record
	if before.Reason == v1alpha1.ReasonResultUnknown && slices.Contains(p.options.Approvals, before.ApprovalID) {
		p.rememberApproved(it.ref(), record.UID, v1alpha1.OutcomeAccepted, before.ApprovalID)
	}
	if before.Revision != "" && !manifest.Comparable(before.Revision, it.member.target.Revision) {
		p.note(it, v1alpha1.EventCaution, record.UID, "the operator's Secret forcesync-hash-key has been lost, so an edit cannot be seen, and it is taken as run. Change its spec to run it again.")
	}
	record.Revision, record.RecreateOn, record.Result = it.member.target.Revision, it.member.target.RecreateOnHash, run.Result
	p.markSynced(it, health, "")
	if knewCause && before.Reason == record.Reason {
		// The message from when the Job was there has the cause.
		record.Message = before.Message
	}
	if health.Reason == v1alpha1.ReasonResultUnknown {
		record.ApprovalID = run.ApprovalID
	}
}

func (p *pass) markSynced(it *item, health kinds.Health, notGrown string) {
	if !health.Expires.IsZero() {
		p.retryAt(health.Expires)
	}
	if it.health = health; len(it.record.Leftovers) > 0 {
		p.markHandingOver(it)
		return
	}
	waiting := health.Reason == v1alpha1.ReasonWaitingForHealth
	reason, message := health.Reason, health.Message
	if notGrown != "" {
		reason, message = v1alpha1.ReasonClaimsNotExpanded, notGrown
	} else if waiting && !p.options.WaitForHealth && !health.NeedsHelp {
		reason, message = "", ""
	}
	it.describe(reason, strings.TrimSpace(message+" "+it.notice))
	p.offerRerun(it)
	it.phase, it.record.Action = Synced, cmp.Or(it.record.Action, v1alpha1.ActionNone)
	if waiting && (p.options.WaitForHealth || kinds.For(it.key.kind).DefinesKinds) {
		p.lookAgain(it, health.Reason)
	} else if notGrown == "" {
		it.cached.trouble = backoff{}
	}
	p.warnOnce(it, reason)
}

// offerRerun gives a failed Job the approval ID that runs it again.
func (p *pass) offerRerun(it *item) {
	if it.record.Reason != v1alpha1.ReasonFailed || it.record.Result != v1alpha1.JobFailed {
		return
	}
	advice := " Change its spec to run it again."
	if it.member.target.Force.Policy != v1alpha1.ForceNever {
		it.record.ApprovalID, advice = policy.RerunID(it.record), " Change its spec, or approve another run as it is."
	}
	it.record.Message = clip(it.record.Message + advice)
}

func (p *pass) warnOnce(it *item, reason string) {
	if reason != "" && reason != v1alpha1.ReasonWaitingForHealth && (it.stored == nil || it.stored.Reason != reason) {
		p.emit(Event{Warning: true, Reason: reason, Message: it.record.Message, Object: it.ref(), UID: it.record.UID})
	}
}

package rollout

import (
	"context"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// settle records that it.live matches the member.
func (p *pass) settle(ctx context.Context, lookups *kinds.Lookups, it *item) (err error) {
	live, target, record := it.live, it.member.target, &it.record
	if !p.dryRun {
		synced, err := replace.RecordOf(target, live)
		if err != nil {
			return err
		}
		record.UID, record.Revision, record.Fingerprint, record.Admitted, record.Launch = synced.UID, synced.Revision, synced.Fingerprint, synced.Admitted, nil
		recordResult(it, live)
		if !record.InFlight() {
			record.Attempt = nil
		}
	}
	growth := &kinds.ClaimGrowth{Lookups: lookups, Object: live, Claims: p.spec.Force.VolumeClaims, Write: tenant.Write{Manager: p.spec.FieldManager, DryRun: p.dryRun}}
	if afterSync := kinds.Of(live).AfterSync; afterSync != nil {
		err = afterSync(ctx, growth)
	}
	if len(growth.Expanded) > 0 && p.dryRun {
		growth.NotGrown = "the claims " + refusal.ShortList(growth.Expanded) + " would be grown. " + growth.NotGrown
	} else if len(growth.Expanded) > 0 {
		p.note(it, v1alpha1.EventClaimsExpanded, live.GetUID(), "grew the claims %s.", refusal.ShortList(growth.Expanded))
	}
	if err != nil {
		return err
	}
	p.markSynced(it, kinds.HealthOf(live), growth.NotGrown)
	// Claims are not watched, so ones that could not be grown are looked at again.
	if seen := &it.cached.seen; growth.NotGrown == "" || growth.Claims != v1alpha1.VolumeClaimsExpand {
		seen.resourceVersion, seen.revision, seen.health, seen.notGrown = live.GetResourceVersion(), target.Revision, it.health, growth.NotGrown
	} else {
		p.retryIn(it.cached.trouble.pollDelay(it.record.Reason) * 5)
	}
	return nil
}

func (p *pass) markSynced(it *item, health kinds.Health, notGrown string) {
	it.health = health
	if len(it.record.Leftovers) > 0 && !p.dryRun {
		p.markHandingOver(it)
		return
	}
	reason, message := "", ""
	if health.Reason != "" && (p.spec.Readiness == v1alpha1.ReadinessHealthy || health.Reason != v1alpha1.ReasonWaitingForHealth || health.NeedsHelp) {
		reason, message = health.Reason, health.Message
	}
	if notGrown != "" {
		reason, message = v1alpha1.ReasonClaimsNotExpanded, notGrown
	}
	it.describe(reason, message)
	it.state = Synced
	if p.dryRun {
		it.describe(v1alpha1.ReasonDryRun, notGrown)
	}
	if p.dryRun || it.record.Action == "" {
		it.record.Action = v1alpha1.ActionNone
	}
	if health.Reason == v1alpha1.ReasonWaitingForHealth && (p.spec.Readiness == v1alpha1.ReadinessHealthy || kinds.For(it.key.kind).DefinesKinds) {
		p.lookAgain(it, health.Reason)
	} else if notGrown == "" {
		it.cached.trouble = backoff{}
	}
	if reason != "" && reason != v1alpha1.ReasonWaitingForHealth && !p.dryRun && (it.stored == nil || it.stored.Reason != reason) {
		p.emit(Event{Warning: true, Reason: reason, Message: it.record.Message, Object: it.ref(), UID: it.record.UID})
	}
}

package rollout

import (
	"context"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// settle records that it.live matches the member.
func (p *pass) settle(ctx context.Context, survey *kinds.Survey, it *item) (err error) {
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
	care := &kinds.Care{Survey: survey, Object: live, Claims: p.spec.Force.VolumeClaims, Write: tenant.Write{Manager: p.spec.FieldManager, DryRun: p.dryRun}}
	if tend := kinds.Of(live).Tend; tend != nil {
		err = tend(ctx, care)
	}
	if len(care.Expanded) > 0 && p.dryRun {
		care.Shortfall = "the claims " + kinds.Some(care.Expanded) + " would be grown. " + care.Shortfall
	} else if len(care.Expanded) > 0 {
		p.note(it, v1alpha1.EventClaimsExpanded, live.GetUID(), "grew the claims %s.", kinds.Some(care.Expanded))
	}
	if err != nil {
		return err
	}
	p.markSynced(it, kinds.HealthOf(live), care.Shortfall)
	// Claims are not watched, so ones that could not be grown are looked at again.
	if seen := &it.memo.seen; care.Shortfall == "" || care.Claims != v1alpha1.VolumeClaimsExpand {
		seen.resourceVersion, seen.revision, seen.health, seen.shortfall = live.GetResourceVersion(), target.Revision, it.health, care.Shortfall
	} else {
		p.retryIn(it.memo.trouble.pollDelay(it.record.Reason) * 5)
	}
	return nil
}

func (p *pass) markSynced(it *item, health kinds.Health, shortfall string) {
	it.health = health
	if len(it.record.Leftovers) > 0 && !p.dryRun {
		p.markHandingOver(it)
		return
	}
	reason, message := "", ""
	if health.Reason != "" && (p.spec.Readiness == v1alpha1.ReadinessHealthy || health.Reason != v1alpha1.ReasonWaitingForHealth || health.NeedsHelp) {
		reason, message = health.Reason, health.Message
	}
	if shortfall != "" {
		reason, message = v1alpha1.ReasonClaimsNotExpanded, shortfall
	}
	it.describe(reason, message)
	it.state = Synced
	if p.dryRun {
		it.describe(v1alpha1.ReasonDryRun, shortfall)
	}
	if p.dryRun || it.record.Action == "" {
		it.record.Action = v1alpha1.ActionNone
	}
	if health.Reason == v1alpha1.ReasonWaitingForHealth && (p.spec.Readiness == v1alpha1.ReadinessHealthy || kinds.For(it.key.kind).DefinesKinds) {
		p.lookAgain(it, health.Reason)
	} else if shortfall == "" {
		it.memo.trouble = streak{}
	}
	if reason != "" && reason != v1alpha1.ReasonWaitingForHealth && !p.dryRun && (it.stored == nil || it.stored.Reason != reason) {
		p.emit(Event{Warning: true, Reason: reason, Message: it.record.Message, Object: it.ref(), UID: it.record.UID})
	}
}

package rollout

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
)

// lastEventDelay is how long a vanished Job's last watch event may trail the read that missed it.
const lastEventDelay = 2 * time.Second

func recordResult(it *item, live *unstructured.Unstructured) {
	if kinds.Of(live).RunsOnce && it.record.Patch == nil && live.GetUID() == it.record.UID {
		it.record.Result = kinds.JobResult(live)
	}
}

// hasRun settles a Job that has run for this revision and is gone, or going. One that was seen to
// be deleted before it finished has drifted instead, and is created again.
func (p *pass) hasRun(it *item) bool {
	record := &it.record
	run := string(record.UID)
	if it.live == nil && p.mayHaveRun(it, it.member.target.Manifest) {
		run, record.Revision = record.Launch.At.UTC().String(), record.Launch.Revision
	}
	if !kinds.For(it.key.kind).RunsOnce || record.Patch != nil || run == "" {
		return false
	}
	last := it.live
	if last == nil {
		last = p.Cache.Follower.LastState(it.ref(), record.UID)
	}
	if last != nil && (record.Result == "" || it.live != nil) {
		recordResult(it, last)
	}
	// New metadata would not have rerun the Job had it still been there.
	target := it.member.target
	changed := record.Revision != target.Revision && manifest.CurrentVersion(record.Revision) &&
		(target.Force.Policy == v1alpha1.ForceOnChange || !manifest.SameContent(record.Revision, target.Revision))
	staying := it.live != nil && (it.live.GetDeletionTimestamp() == nil || it.live.GetUID() != record.UID)
	if changed || staying || last != nil && record.Result == "" {
		return false
	}

	if !p.dryRun {
		record.Revision = target.Revision
	}
	accept := approvalID(record.UID, "accept "+run)
	switch {
	case record.Result == v1alpha1.JobFailed && last != nil:
		p.markSynced(it, kinds.HealthOf(last), "")
	case record.Result == v1alpha1.JobFailed:
		message := record.Message
		p.markSynced(it, kinds.Health{Reason: v1alpha1.ReasonFailed, Message: "it failed, and has been removed since. Change its spec to run it again."}, "")
		if it.stored.Reason == v1alpha1.ReasonFailed && record.Reason == v1alpha1.ReasonFailed && message != "" {
			// The message from when the Job was there has the cause.
			record.Message = message
		}
	case record.Result == v1alpha1.JobComplete || p.approved(accept):
		record.Result = v1alpha1.JobComplete
		p.markSynced(it, kinds.Health{}, "")
	case record.Reason != v1alpha1.ReasonResultUnknown && it.cached.vanished.age(run) < lastEventDelay && it.cached.seen.revision != "":
		p.markSynced(it, kinds.Health{Reason: v1alpha1.ReasonWaitingForHealth, Message: "it is gone; waiting to hear how it ended."}, "")
		p.retryIn(lastEventDelay)
	default:
		p.markSynced(it, kinds.Health{
			Reason:  v1alpha1.ReasonResultUnknown,
			Message: "it is gone, and its result was never seen. Change its spec to run it again, or accept it as complete: " + p.howToApprove(accept),
		}, "")
		record.ApprovalID = accept
	}
	return true
}

// A Job with a TTL can run and be removed between its create and the record of it, if the operator
// crashes there. So its launch is stored first, and in doubt it is not run again.

func expires(object *unstructured.Unstructured) bool {
	_, set := kinds.TimeToLive(object)
	return set
}

func (p *pass) announceLaunch(it *item, revision string) {
	it.record.Launch, it.cached.unlaunched = &v1alpha1.Launch{Revision: revision, At: p.now()}, true
}

// launched notes how the create of an announced launch went. A create that fails did not happen, or its Job is
// found at once by the next pass. That does not hold if the operator is stopping.
func (it *item) launched(ctx context.Context, created bool) {
	it.cached.unlaunched = !created && ctx.Err() == nil
}

// mayHaveRun reports whether a missing job was launched long enough ago to have been removed.
func (p *pass) mayHaveRun(it *item, job *unstructured.Unstructured) bool {
	ttl, set := kinds.TimeToLive(job)
	return set && it.record.Launch != nil && !it.cached.unlaunched && p.Clock.Since(it.record.Launch.At.Time) >= ttl
}

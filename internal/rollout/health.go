package rollout

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/internal/kinds"
)

// inquiry is the search for the cause of one object's wait. Pods and Events are not watched, so it asks now and then.
type inquiry struct {
	uid            types.UID
	revision       string
	since, askedAt time.Time
	cause          kinds.Cause
	forbidden      bool
}

// healthOf judges it.live.
func (p *pass) healthOf(ctx context.Context, it *item) kinds.Health {
	health, checked := p.judgeHealth(it)
	if health.Reason != "" && p.options.WaitForHealth && (kinds.RunsPods(it.live) || kinds.Of(it.live).Cause != nil && !checked) {
		health = p.withCause(ctx, it, health)
	} else {
		it.cached.inquiry = inquiry{}
	}
	if it.member.fromSecret && !health.NeedsHelp {
		health.Message = it.redactor().Text(health.Message)
	}
	return health
}

// judgeHealth needs no request. checked means that the verdict is that of the set's own health check.
func (p *pass) judgeHealth(it *item) (health kinds.Health, checked bool) {
	until := p.firstStatusBy(it)
	if p.options.HealthCheck != nil {
		health, checked = p.options.HealthCheck(it.live)
	}
	switch {
	case checked:
	case !until.IsZero():
		health = kinds.Waiting("its controller has not given it a status yet.")
		health.Expires = until
	default:
		health = kinds.HealthOf(it.live)
	}
	return health, checked
}

// firstStatusBy returns until when a new custom resource is waited for, or zero.
func (p *pass) firstStatusBy(it *item) time.Time {
	if p.Cache.FirstStatus == nil || !kinds.IsCustom(it.live) {
		return time.Time{}
	}
	until := p.Cache.FirstStatus.awaitedUntil(it.live, p.Clock.Now())
	// What has been reported healthy stays so, although a restart has lost why.
	wasHealthy := it.stored != nil && it.stored.UID == it.live.GetUID() && it.stored.Reason == ""
	if resource, err := p.Client.Resource(it.ref()); wasHealthy || err == nil && !resource.HasStatus {
		return time.Time{}
	}
	return until
}

func (p *pass) withCause(ctx context.Context, it *item, health kinds.Health) kinds.Health {
	q, now, ahead := &it.cached.inquiry, p.Clock.Now(), p.workloadsAhead(it)
	if q.uid != it.record.UID || q.revision != it.record.Revision {
		*q = inquiry{uid: it.record.UID, revision: it.record.Revision, since: now}
		// A workload that has just begun to wait may be done in a moment. One whose wait is on record must not lose its cause.
		if kinds.RunsPods(it.live) && (it.stored == nil || it.stored.UID != q.uid || it.stored.Revision != q.revision || it.stored.Reason == "") {
			q.askedAt = now
		}
	}
	if !q.cause.Harmless && !now.Before(q.next(ahead)) {
		cause, err := kinds.CauseOf(ctx, p.wideLookups, it.live, now)
		// After an error that may pass, the last answer stands.
		if q.askedAt, q.forbidden = now, apierrors.IsForbidden(err); err == nil || q.forbidden {
			q.cause = kinds.Cause{Message: it.redactor().Text(cause.Message), Harmless: cause.Harmless}
		}
	}
	if q.cause.Harmless {
		return kinds.Health{}
	}
	if q.cause.Message != "" {
		health.Message = strings.TrimSuffix(health.Message, ".") + ". " + strings.TrimSuffix(q.cause.Message, ".") + "."
	}
	if !q.forbidden {
		health.Expires = q.next(ahead)
	}
	return health
}

// next is when to ask again: less often as the wait goes on, and far less behind many others, so
// that a set of any size asks about some 30 workloads a minute in the end. Whole seconds let them share a pass.
func (q *inquiry) next(ahead int) time.Time {
	if q.askedAt.IsZero() {
		return q.since
	}
	tier, pause := 1+ahead/20, min(max(q.askedAt.Sub(q.since)/2, 3*time.Second), time.Minute)
	return q.askedAt.Add(time.Duration(tier*tier) * pause).Truncate(time.Second)
}

// workloadsAhead counts the workloads before it that may be waiting too. It reads only what no worker changes.
func (p *pass) workloadsAhead(it *item) (count int) {
	for _, other := range p.items {
		if other == it || other.member == nil {
			break
		}
		if stored := other.stored; kinds.For(other.key.kind).PodSpec != nil && (stored == nil || stored.Reason != "" || stored.Revision != other.member.target.Revision) {
			count++
		}
	}
	return count
}

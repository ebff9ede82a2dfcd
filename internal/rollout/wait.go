package rollout

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// createAtOnce returns what to do the moment the old UID goes. A Job with a TTL is left to advance.
func (it *item) createAtOnce() func(context.Context) {
	if next, _ := it.cached.replacement.Next(); expires(next) {
		return func(context.Context) {}
	}
	return it.cached.replacement.Create
}

// awaitOldUID leaves the wait to the watch, which makes the create itself the moment the UID goes.
func (p *pass) awaitOldUID(it *item, old tenant.Sighting) {
	p.noteDelete(it)
	it.record.Replacement.Step = v1alpha1.StepWaitingForDeletion
	p.Cache.Follower.OnGone(it.ref(), old.UID, it.createAtOnce())
	p.awaitDeletion(it, v1alpha1.ReasonWaitingForDeletion, old, it.record.Replacement.StartedAt.Time)
}

func (p *pass) awaitDeletion(it *item, reason string, old tenant.Sighting, since time.Time) {
	holder := "it is shutting down"
	if len(old.Finalizers) > 0 {
		holder = "it is held by the finalizers " + refusal.ShortList(old.Finalizers)
	}
	// Stored times are rounded down to the second.
	if left := p.blockedAfter() + time.Second - p.Clock.Since(since); left > 0 {
		p.mark(it, reason, "waiting for UID "+string(old.UID)+" to go: "+holder+".")
		p.retryIn(left)
		return
	}
	p.mark(it, v1alpha1.ReasonDeletionBlocked, "UID "+string(old.UID)+" is still there after "+p.blockedAfter().String()+": "+holder+
		". The wait goes on; check the controller that is responsible.")
}

// deletedAt returns when the delete of a terminating object was sent.
func deletedAt(live *unstructured.Unstructured) time.Time {
	return live.GetDeletionTimestamp().Add(-time.Duration(ptr.Deref(live.GetDeletionGracePeriodSeconds(), 0)) * time.Second)
}

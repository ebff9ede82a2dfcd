package rollout

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// retireLeftovers deletes the orphans that the new object can do without, and stops tracking those that it adopted.
func (p *pass) retireLeftovers(ctx context.Context, it *item) error {
	if len(it.record.Leftovers) == 0 {
		return nil
	}
	if err := errors.Join(p.readLive(ctx, it), p.confirm()); err != nil {
		return err
	}
	var remaining []v1alpha1.Leftover
	var failure error
	for _, leftover := range it.record.Leftovers {
		done, err := p.retire(ctx, it, leftover)
		if !done {
			remaining = append(remaining, leftover)
		}
		if err != nil {
			failure = err
		}
	}
	it.record.Leftovers = remaining
	if failure != nil && it.member != nil && !p.deleting() {
		// An edit must still reach the new object, so the failure is told with the handover.
		it.stuck = failure
		return nil
	}
	return failure
}

func (p *pass) retire(ctx context.Context, it *item, leftover v1alpha1.Leftover) (done bool, err error) {
	ref := kinds.OrphanRef(it.record.Namespace, leftover)
	orphan, err := p.Client.Get(ctx, ref)
	if err != nil || orphan == nil || orphan.GetUID() != leftover.UID || orphan.GetDeletionTimestamp() != nil {
		return err == nil, err
	}
	fate, err := kinds.FateOf(it.live, orphan)
	if err != nil || fate == kinds.Adopted {
		return err == nil, err
	}
	// An owner that is gone and not coming back needs nobody to serve in its place.
	if abandoned := it.live == nil && (p.deleting() || p.set != nil && it.member == nil); fate == kinds.Serving && !abandoned {
		return false, nil
	}
	// The resourceVersion guards against an adoption since the read.
	_, err = p.Client.Delete(ctx, ref, tenant.Deletion{
		UID: leftover.UID, ResourceVersion: orphan.GetResourceVersion(),
		Propagation: metav1.DeletePropagationBackground, GracePeriodSeconds: p.spec.Force.GracePeriodSeconds,
	})
	if err == nil {
		p.emit(Event{Reason: v1alpha1.EventDeleted, Object: ref, UID: leftover.UID, Message: clip(ref.String() + ": deleted, as a leftover of " + it.ref().String() + ".")})
	}
	if refusal.Denial(err) && kinds.MayStayBehind(leftover) {
		p.note(it, v1alpha1.EventCaution, it.record.UID, "its old %s is left behind, because %s may not delete it.", ref, p.Client.Account)
		return true, nil
	}
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return err == nil, err
}

func (p *pass) markHandingOver(it *item) {
	if it.stuck != nil {
		p.fail(it, it.stuck)
		return
	}
	var names []string
	for _, leftover := range it.record.Leftovers {
		names = append(names, leftover.Kind+" "+leftover.Name)
	}
	message := refusal.ShortList(names) + " of the old object will go on serving until the new one is available."
	if it.health.Reason == v1alpha1.ReasonFailed {
		message += " That has failed: " + it.health.Message
	}
	p.mark(it, v1alpha1.ReasonHandingOver, message)
}

package replace

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// findLeftovers records the old object's dependents that Live has not adopted.
func (a *advance) findLeftovers(ctx context.Context) error {
	if !a.entry.Orphaned {
		return nil
	}
	leftovers, err := kinds.Orphans(ctx, a.client, a.entry.Old, a.Live, a.entry.Orphans, a.status.StartedAt.Time)
	if a.addLeftovers(leftovers); apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Handover is the time after a workload's replacement in which its old Pods go on serving.
type Handover struct {
	Client *tenant.Client
	Record v1alpha1.ObjectStatus
	// Owner is the workload now. It is nil if there is none, and Final then says that none will come.
	Owner              *unstructured.Unstructured
	Final              bool
	GracePeriodSeconds *int64
	Now                time.Time

	Events []Event
}

// Retire deletes the leftovers that the owner can do without, and returns those that are neither gone nor adopted.
func (h *Handover) Retire(ctx context.Context) (remaining []v1alpha1.Leftover, failure error) {
	for _, leftover := range h.Record.Leftovers {
		done, err := h.retire(ctx, leftover)
		if !done {
			remaining = append(remaining, leftover)
		}
		if err != nil {
			failure = err
		}
	}
	return remaining, failure
}

func (h *Handover) retire(ctx context.Context, leftover v1alpha1.Leftover) (done bool, err error) {
	orphan, err := h.Client.Get(ctx, kinds.OrphanRef(h.Record.Namespace, leftover))
	if err != nil || orphan == nil || orphan.GetUID() != leftover.UID || orphan.GetDeletionTimestamp() != nil {
		return err == nil, err
	}
	switch fate, err := kinds.FateOf(h.Owner, orphan); {
	case err != nil || fate == kinds.Adopted:
		return err == nil, err
	case fate == kinds.Serving && (h.Owner != nil || !h.Final):
		return false, nil
	}
	err = h.delete(ctx, orphan)
	if refusal.Denial(err) && kinds.MayStayBehind(leftover) {
		message := fmt.Sprintf("its old %s is left behind, because %s may not delete it.", tenant.RefOf(orphan), h.Client.Account)
		h.Events, err = append(h.Events, Event{Reason: v1alpha1.EventCaution, UID: h.Record.UID, Message: message}), nil
	}
	return err == nil, err
}

func (h *Handover) delete(ctx context.Context, orphan *unstructured.Unstructured) error {
	ref := tenant.RefOf(orphan)
	permit, _ := policy.Allow(policy.Delete{Purpose: policy.Leftover, Object: ref, Record: h.Record, Deletion: tenant.Deletion{
		UID: orphan.GetUID(), Propagation: metav1.DeletePropagationBackground, GracePeriodSeconds: h.GracePeriodSeconds,
	}}, policy.Rules{}, h.Now)
	// The resourceVersion guards against an adoption since the read.
	switch _, err := Delete(ctx, h.Client, permit, orphan.GetResourceVersion()); {
	case err == nil:
		h.Events = append(h.Events, Event{
			Reason: v1alpha1.EventDeleted, UID: orphan.GetUID(), Leftover: ref, Message: "deleted, as a leftover of " + h.Record.String() + ".",
		})
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}

package replace

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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
	Owner *unstructured.Unstructured
	Final bool
	// Edited means that a newer manifest has yet to reach Owner. It may undo the change, so no Pod goes meanwhile.
	Edited bool
	// FindMoves returns those that Services have yet to make. Leaving means that they never will.
	FindMoves          func(context.Context) ([]*kinds.Move, error)
	Leaving            bool
	Manager            string
	Approvals          []string
	GracePeriodSeconds *int64
	Now                time.Time

	Wait   Wait
	Events []Event

	moves []*kinds.Move
}

// Wait is what leftovers wait for. The zero value stands for the new Pods.
type Wait struct {
	Message string
	// Service is the name of one whose move is all that is missing.
	Service string
	// ApprovalID is set if an approval would delete Pod now.
	ApprovalID, Pod string
}

// Retire deletes the leftovers that the owner can do without, and returns those to keep on record.
func (h *Handover) Retire(ctx context.Context) (remaining []v1alpha1.Leftover, failure error) {
	if h.moves, failure = h.FindMoves(ctx); failure != nil {
		return h.Record.Leftovers, failure
	}
	var rolled []v1alpha1.Leftover
	for _, leftover := range h.Record.Leftovers {
		if leftover.Kind == "Pod" && kinds.Rolls(h.Owner) {
			rolled = append(rolled, leftover)
			continue
		}
		done, err := h.retire(ctx, leftover)
		if failure = cmp.Or(err, failure); !done {
			remaining = append(remaining, leftover)
		}
	}
	if len(rolled) == 0 {
		return remaining, failure
	}
	rolled, err := h.roll(ctx, rolled)
	return append(remaining, rolled...), cmp.Or(err, failure)
}

func (h *Handover) retire(ctx context.Context, leftover v1alpha1.Leftover) (done bool, err error) {
	orphan, err := h.Client.Get(ctx, kinds.OrphanRef(h.Record.Namespace, leftover))
	if err != nil || orphan == nil || orphan.GetUID() != leftover.UID || orphan.GetDeletionTimestamp() != nil {
		return err == nil, err
	}
	switch fate, err := kinds.FateOf(h.Owner, orphan); {
	case err != nil || fate == kinds.Adopted:
		return err == nil, err
	case h.Leaving && h.selectedBy(orphan) != nil && kinds.Serves(orphan):
		h.leaveBehind(orphan, h.selectedBy(orphan).Service.String()+" still sends traffic there")
		return true, nil
	case fate == kinds.Serving && (h.Owner != nil || !h.Final), h.isNeeded(orphan):
		return false, nil
	}
	err = h.delete(ctx, leftover, orphan.GetResourceVersion())
	if refusal.Denial(err) && kinds.MayStayBehind(leftover) {
		h.leaveBehind(orphan, h.Client.Account.String()+" may not delete it")
		return true, nil
	}
	return err == nil, err
}

func (h *Handover) leaveBehind(orphan *unstructured.Unstructured, why string) {
	message := fmt.Sprintf("its old %s is left behind, because %s.", tenant.RefOf(orphan), why)
	h.Events = append(h.Events, Event{Reason: v1alpha1.EventCaution, UID: h.Record.UID, Message: message})
}

// isNeeded reports whether an orphan goes on serving, although the new Pods are available.
func (h *Handover) isNeeded(orphan *unstructured.Unstructured) bool {
	switch move := h.selectedBy(orphan); {
	case !kinds.Serves(orphan):
		return false
	case h.Edited:
		h.Wait = Wait{Message: "its old Pods go on serving until the newest manifest has been applied."}
	case move != nil:
		h.Wait = Wait{Service: move.Service.Name, Message: "its old Pods go on serving until " + move.Service.String() + " has its new selector."}
	default:
		return false
	}
	return true
}

func (h *Handover) selectedBy(orphan *unstructured.Unstructured) *kinds.Move {
	if at := slices.IndexFunc(h.moves, func(move *kinds.Move) bool { return move.Selects(orphan) }); at >= 0 {
		return h.moves[at]
	}
	return nil
}

func (h *Handover) permit(leftover v1alpha1.Leftover) policy.Permit {
	permit, _ := policy.Allow(policy.Delete{Purpose: policy.Leftover, Object: kinds.OrphanRef(h.Record.Namespace, leftover), Record: h.Record, Deletion: tenant.Deletion{
		UID: leftover.UID, Propagation: metav1.DeletePropagationBackground, GracePeriodSeconds: h.GracePeriodSeconds,
	}}, policy.Rules{}, h.Now)
	return permit
}

// The resourceVersion guards against an adoption since the read.
func (h *Handover) delete(ctx context.Context, leftover v1alpha1.Leftover, resourceVersion string) error {
	_, err := Delete(ctx, h.Client, h.permit(leftover), resourceVersion)
	if err == nil {
		h.noteRetired(leftover, "deleted")
	} else if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (h *Handover) noteRetired(leftover v1alpha1.Leftover, how string) {
	hurried := policy.Delete{Purpose: policy.Prune, Deletion: tenant.Deletion{UID: leftover.UID}}
	h.Events = append(h.Events, Event{
		Reason: v1alpha1.EventDeleted, UID: leftover.UID, Leftover: kinds.OrphanRef(h.Record.Namespace, leftover),
		ApprovalID: policy.ApprovalOf(hurried, policy.Rules{Approvals: h.Approvals}),
		Message:    how + ", as a leftover of " + h.Record.String() + ".",
	})
}

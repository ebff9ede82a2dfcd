package replace

import (
	"context"
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// roll takes one turn at replacing a StatefulSet's unfit Pods, and returns those to keep on record.
func (h *Handover) roll(ctx context.Context, pods []v1alpha1.Leftover) ([]v1alpha1.Leftover, error) {
	roll, err := kinds.RollOf(ctx, h.Client, h.Owner, pods)
	if err == nil && len(h.moves) > 0 {
		// A Pod that the roll has just seen become ready can have made a move due.
		h.moves, err = h.FindMoves(ctx)
	}
	if err != nil {
		return pods, err
	}
	gone, vacant := roll.Gone()
	if vacant {
		// The end of an orphan does not wake the controller, which may be backing off for minutes.
		if err := h.markRoll(ctx, strconv.Itoa(gone)); err != nil {
			return pods, err
		}
	}
	if gone == len(roll.Leftovers) {
		if err := h.markRoll(ctx, ""); err != nil {
			return pods, err
		}
		return nil, nil
	}
	h.Wait.Message = fmt.Sprintf("its Pods are being replaced one at a time (%d of %d gone)", gone, len(roll.Leftovers))
	err = h.takeTurn(ctx, roll, roll.Next(h.Now))
	h.Wait.Message += "."
	return roll.Leftovers, err
}

func (h *Handover) takeTurn(ctx context.Context, roll *kinds.Roll, turn kinds.Turn) error {
	if h.Edited {
		turn = kinds.Turn{Wait: "the next goes once the newest manifest has been applied"}
	}
	if turn.Wait != "" && (!turn.Stuck || !h.askFor(turn.Pods[0])) {
		h.waitFor(turn.Wait)
		return nil
	}
	for _, leftover := range turn.Pods {
		pod := &unstructured.Unstructured{}
		pod.SetKind("Pod")
		pod.SetLabels(roll.Pod(leftover).Labels)
		if move := h.selectedBy(pod); move != nil && move.Due() && !turn.AtOnce {
			// Until then the Service would lose a Pod with each turn, and gain none.
			h.Wait.Service = move.Service.Name
			h.waitFor(leftover.Name + " goes once " + move.Service.String() + " has its new selector")
			return nil
		}
		if err := h.remove(ctx, leftover, roll.Pod(leftover).ResourceVersion, !turn.AtOnce && !turn.Stuck && !leftover.Unbudgeted); err != nil {
			return err
		}
	}
	return nil
}

// remove evicts a Pod if its budgets are to have a say, and else deletes it.
func (h *Handover) remove(ctx context.Context, pod v1alpha1.Leftover, resourceVersion string, evict bool) error {
	if !evict {
		return h.delete(ctx, pod, resourceVersion)
	}
	err := Evict(ctx, h.Client, h.permit(pod))
	switch budget, refused := refusal.ByBudget(err); {
	case err == nil:
		h.noteRetired(pod, "evicted")
	case refused && !h.askFor(pod):
		h.waitFor(pod.Name + " cannot be evicted: " + budget)
	case refused, refusal.LacksRight(err):
		// An account that may delete Pods but not evict them still gets through, one Pod at a time.
		return h.delete(ctx, pod, resourceVersion)
	case !apierrors.IsNotFound(err):
		return err
	}
	return nil
}

// askFor reports whether a person has let a Pod go now, and else offers that approval.
func (h *Handover) askFor(pod v1alpha1.Leftover) (approved bool) {
	hold := policy.Wait(pod.UID, policy.Rules{Approvals: h.Approvals})
	if hold != nil {
		h.Wait.ApprovalID, h.Wait.Pod = hold.ApprovalID, pod.Name
	}
	return hold == nil
}

func (h *Handover) waitFor(what string) {
	if h.Wait.Message += ": " + what; h.Wait.ApprovalID != "" {
		h.Wait.Message += ". An approval deletes " + h.Wait.Pod + " now"
	}
}

// markRoll writes to the StatefulSet, unless it has the mark already. An empty one is taken off.
func (h *Handover) markRoll(ctx context.Context, mark string) error {
	if h.Owner.GetAnnotations()[v1alpha1.AnnotationRolled] == mark {
		return nil
	}
	value := &mark
	if mark == "" {
		value = nil
	}
	if err := h.Client.Annotate(ctx, tenant.RefOf(h.Owner), v1alpha1.AnnotationRolled, value, "", tenant.Write{Manager: h.Manager}); err != nil {
		if refusal.Transient(err) {
			return err
		}
		// Where a policy refuses the write, the roll is only slower.
		return nil
	}
	h.Owner = h.Owner.DeepCopy()
	return unstructured.SetNestedField(h.Owner.Object, mark, "metadata", "annotations", v1alpha1.AnnotationRolled)
}

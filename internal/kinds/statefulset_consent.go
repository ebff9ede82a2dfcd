package kinds

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

// reviewRoll finds what makes it unsafe to replace the unfit Pods unasked.
func (c *Change) reviewRoll(ctx context.Context, unfit []v1alpha1.Leftover) error {
	roll, err := RollOf(ctx, c.Lookups.Client, c.New, nil)
	if err != nil {
		return err
	}
	old, err := decode[appsv1.StatefulSet](c.Old)
	if err != nil {
		return err
	}
	// Without this right, a budget shows when it refuses an eviction.
	budgets, err := listed[policyv1.PodDisruptionBudget](ctx, c.Lookups, "policy/v1", "PodDisruptionBudget", old.Namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	findings := roll.review(int(ptr.Deref(old.Spec.Replicas, 1)), unfit, budgets)
	c.Losses, c.Cautions, c.approved = append(c.Losses, findings.Losses...), append(c.Cautions, findings.Cautions...), map[types.UID]v1alpha1.Leftover{}
	c.Scope = findings.Scope
	for _, leftover := range unfit {
		c.approved[leftover.UID] = leftover
	}
	return nil
}

// review also marks in unfit what an approval of its losses stands for.
func (r *Roll) review(oldReplicas int, unfit []v1alpha1.Leftover, budgets []policyv1.PodDisruptionBudget) (findings Findings) {
	var names, down, blind []string
	ready := r.ready()
	for i := range unfit {
		names = append(names, unfit[i].Name)
		if pod := r.Pod(unfit[i]); pod != nil && ready > 0 {
			found := r.blindBudgets(pod, budgets)
			unfit[i].Unready, unfit[i].Unbudgeted, blind = !isAvailable(pod, 0, time.Time{}), len(found) > 0, append(blind, found...)
			if unfit[i].Unready {
				down = append(down, pod.Name)
			}
		}
	}
	pace := "one at a time"
	if ready == 0 {
		pace = "together, as none is ready"
	}
	findings.Cautions = []string{"the Pods that do not fit the new spec (" + refusal.ShortList(names) + ") are replaced " + pace + "; their claims stay"}
	if r.set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType || partition(r.set) > 0 {
		findings.Losses = append(findings.Losses, "Pods restart that its updateStrategy (OnDelete, or a partition) leaves to you")
	}
	if ready > 0 && ready < oldReplicas && len(down) < len(unfit) {
		findings.Losses = append(findings.Losses, "only some of its Pods are ready, so the restart of another may take the application down")
		findings.Scope = fmt.Sprint(ready, " ready, and down: ", down)
	}
	if blind = slices.Compact(slices.Sorted(slices.Values(blind))); len(blind) > 0 {
		findings.Scope += fmt.Sprint("past ", blind)
		findings.Losses = append(findings.Losses, "its Pods are deleted past the disruption budget "+refusal.ShortList(blind)+
			", because Kubernetes evicts no Pod that is under two budgets, and no orphan under maxUnavailable or a percentage")
	}
	return findings
}

// blindBudgets names the budgets that would never let a Pod be evicted, however healthy the others are.
func (r *Roll) blindBudgets(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) (names []string) {
	var needsOwner bool
	for _, budget := range budgets {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			names = append(names, budget.Name)
			needsOwner = budget.Spec.MaxUnavailable != nil || budget.Spec.MinAvailable != nil && budget.Spec.MinAvailable.Type == intstr.String
		}
	}
	if len(names) > 1 || needsOwner && !r.adopts(pod) {
		return names
	}
	return nil
}

package kinds

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

// PodsOf names the Pods of a workload, or of its ReplicaSets or Jobs, which may all be gone already.
func PodsOf(ctx context.Context, lookups *Lookups, workload *unstructured.Unstructured) ([]string, error) {
	pods, err := listed[metav1.PartialObjectMetadata](ctx, lookups, "v1", "Pod", workload.GetNamespace())
	var names []string
	for _, pod := range pods {
		controller := metav1.GetControllerOf(&pod)
		if controller == nil {
			continue
		}
		owned := controller.UID == workload.GetUID()
		if controller.Kind == podMakers[workload.GetKind()] && strings.HasPrefix(controller.Name, workload.GetName()+"-") {
			maker, err := lookups.Owner(ctx, pod.Namespace, *controller)
			if err != nil {
				return nil, err
			}
			owned = maker == nil || metav1.IsControlledBy(maker, workload)
		}
		if owned {
			names = append(names, pod.Name)
		}
	}
	return names, err
}

func (c *Change) findOwnedClaims(ctx context.Context) error {
	if c.Propagation == metav1.DeletePropagationOrphan && len(c.Retiring) == 0 {
		return nil
	}
	claims, err := listed[corev1.PersistentVolumeClaim](ctx, c.Lookups, "v1", "PersistentVolumeClaim", c.Old.GetNamespace())
	if err != nil {
		return err
	}
	var lost []string
	for _, claim := range claims {
		if isEphemeral(&claim) {
			continue
		}
		owned, err := c.isCollected(ctx, claim.Namespace, claim.OwnerReferences, map[types.UID]bool{})
		if err != nil {
			return err
		}
		if owned {
			lost = append(lost, claim.Name)
		}
	}
	if len(lost) > 0 {
		c.Losses = append(c.Losses, "it owns the claims "+refusal.ShortList(lost)+", which go with it")
	}
	return nil
}

// An ephemeral volume's claim is named after the Pod that controls it, and is meant to go with it.
func isEphemeral(claim *corev1.PersistentVolumeClaim) bool {
	owner := metav1.GetControllerOf(claim)
	return owner != nil && owner.Kind == "Pod" && strings.HasPrefix(claim.Name, owner.Name+"-")
}

func (c *Change) isCollected(ctx context.Context, namespace string, owners []metav1.OwnerReference, seen map[types.UID]bool) (bool, error) {
	if slices.ContainsFunc(owners, c.deletes) {
		return true, nil
	}
	for _, reference := range owners {
		// A leftover reaches a claim only through a Pod. Other owners, which the tenant may be unable to read, do not matter then.
		if seen[reference.UID] || c.Propagation == metav1.DeletePropagationOrphan && reference.Kind != "Pod" {
			continue
		}
		seen[reference.UID] = true
		owner, err := c.Lookups.Owner(ctx, namespace, reference)
		if err != nil {
			return false, err
		}
		if owner == nil {
			continue
		}
		if found, err := c.isCollected(ctx, namespace, owner.OwnerReferences, seen); found || err != nil {
			return found, err
		}
	}
	return false, nil
}

// deletes reports whether an owner is deleted together with its dependents.
func (c *Change) deletes(owner metav1.OwnerReference) bool {
	return owner.UID == c.Old.GetUID() && c.Propagation != metav1.DeletePropagationOrphan ||
		slices.ContainsFunc(c.Retiring, func(orphan v1alpha1.Leftover) bool { return orphan.UID == owner.UID })
}

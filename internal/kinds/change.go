package kinds

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// Change is a delete under review.
type Change struct {
	Survey *Survey
	Old    *unstructured.Unstructured
	// New takes the place of Old. It is nil for a prune.
	New *unstructured.Unstructured
	// Ours is what the one who deletes owns of Old.
	Ours *fieldpath.Set

	// Propagation is empty under Auto, until Review chooses.
	Propagation metav1.DeletionPropagation
	// Retiring are the orphans that New does not adopt, and that have to be deleted.
	Retiring []v1alpha1.Leftover
	Findings

	// orphans are the dependents that are looked after once New exists.
	orphans []*unstructured.Unstructured
}

// Findings are clauses for a message about a delete.
type Findings struct {
	// Losses make the object protected.
	Losses []string
	// Unchecked are the checks that the tenant has no right to make. They hold the delete too.
	Unchecked []string
	// Takes says what else goes with the object, by design.
	Takes []string
	// Cautions are side effects to warn of.
	Cautions []string
}

// Protected reports whether the delete needs an approval.
func (f Findings) Protected() bool { return len(f.Losses)+len(f.Unchecked) > 0 }

// Review chooses the propagation and finds out what the delete would cost. It returns a refusal
// for a delete that must not be sent at all.
func (c *Change) Review(ctx context.Context) error {
	kind, auto := Of(c.Old), c.Propagation == ""
	if auto {
		c.Propagation = metav1.DeletePropagationBackground
		if c.New == nil && kind.HasDependents {
			// What a Pod uses is pruned after its workload, and must not go while the Pod runs.
			c.Propagation = metav1.DeletePropagationForeground
		}
	}
	if auto && c.New != nil && kind.Handover != nil {
		if err := kind.Handover(ctx, c); err != nil {
			return err
		}
		if err := c.findRetiring(); err != nil {
			return err
		}
	}
	if loss, err := Forfeit(c.Old, c.New); err != nil {
		return err
	} else if loss != "" {
		c.Losses = append(c.Losses, loss)
	}
	if kind.Check != nil {
		if err := kind.Check(ctx, c); err != nil {
			return err
		}
	}
	if finalizers := c.foreignFinalizers(); isCustom(c.Old) && len(finalizers) > 0 {
		c.Losses = append(c.Losses, "its finalizer "+Some(finalizers)+" may destroy what it stands for")
	}
	if isCustom(c.Old) && c.Propagation != metav1.DeletePropagationOrphan {
		c.Takes = append(c.Takes, "whatever its controller made for it")
	}
	err := c.findOwnedClaims(ctx)
	if auto && apierrors.IsForbidden(err) && !kind.HasDependents && !isCustom(c.Old) {
		// Orphaning takes nothing along, so there is nothing left to check.
		c.Propagation, err = metav1.DeletePropagationOrphan, nil
	}
	return c.unlessForbidden(err, "list persistentvolumeclaims and read their owners, to see whether claims go with it")
}

func isCustom(object *unstructured.Unstructured) bool {
	group := object.GroupVersionKind().Group
	return !scheme.Scheme.IsGroupRegistered(group) && group != "apiextensions.k8s.io" && group != "apiregistration.k8s.io"
}

func (c *Change) foreignFinalizers() []string {
	return slices.DeleteFunc(c.Old.GetFinalizers(), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents
	})
}

func (c *Change) findOwnedClaims(ctx context.Context) error {
	if c.Propagation == metav1.DeletePropagationOrphan && len(c.Retiring) == 0 {
		return nil
	}
	claims, err := listed[corev1.PersistentVolumeClaim](ctx, c.Survey, "v1", "PersistentVolumeClaim", c.Old.GetNamespace())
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
		c.Losses = append(c.Losses, "it owns the claims "+Some(lost)+", which go with it")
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
		owner, err := c.Survey.Owner(ctx, namespace, reference)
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

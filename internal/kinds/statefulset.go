package kinds

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

func init() {
	register("apps", "StatefulSet", Kind{
		PodSpec:       templateSpec,
		HasDependents: true,
		Handover:      handOverStatefulSet,
		Check:         noteLostPods,
		DataLoss:      claimsScaledAway,
		OrphanFate:    statefulOrphanFate,
	})
}

// Orphaning is the one propagation that keeps the claims under whenDeleted: Delete, so it is used
// even when the Pods have to go.
func handOverStatefulSet(ctx context.Context, change *Change) error {
	dependents, err := change.orphan(ctx)
	if err != nil {
		return err
	}
	if dropped := slices.DeleteFunc(claimTemplateNames(change.Old), func(name string) bool { return slices.Contains(claimTemplateNames(change.New), name) }); len(dropped) > 0 {
		change.Cautions = append(change.Cautions, "the claims of the template "+refusal.ShortList(dropped)+" stay, with their data, and new Pods do not mount them")
	}
	if len(claimTemplateNames(change.Old)) > 0 {
		change.Keeps = append(change.Keeps, "its claims, with their data")
	}
	var unfit []v1alpha1.Leftover
	for _, dependent := range dependents {
		fate, err := statefulOrphanFate(change.New, dependent)
		if err != nil {
			return err
		}
		if fate == Retired && dependent.GetKind() == "Pod" {
			unfit = append(unfit, leftover(dependent))
		}
	}
	if len(unfit) == 0 {
		return nil
	}
	return change.reviewRoll(ctx, unfit)
}

// A Pod that does not fit cannot serve beside its successor, whose name it holds. Roll gives such Pods their turns.
func statefulOrphanFate(owner, orphan *unstructured.Unstructured) (Fate, error) {
	if adopted, err := adopts(owner, orphan); !adopted {
		return Retired, err
	}
	if orphan.GetKind() != "Pod" {
		return Adopted, nil
	}
	set, setErr := decode[appsv1.StatefulSet](owner)
	pod, podErr := decode[corev1.Pod](orphan)
	if err := errors.Join(setErr, podErr); err != nil {
		return Serving, err
	}
	if !hasIdentity(set, pod) {
		return Retired, nil
	}
	return Adopted, nil
}

// hasIdentity reports whether a Pod has the DNS name and the claims that the set would give it.
func hasIdentity(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return pod.Spec.Subdomain == set.Spec.ServiceName && hasClaims(set, pod) && !awaitsDroppedClaim(set, pod)
}

// awaitsDroppedClaim reports a Pod that has not started, and has a claim from a template that is gone.
// After the undo of a mistyped template, it never would start.
func awaitsDroppedClaim(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodPending && slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == volume.Name+"-"+pod.Name &&
			!slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool { return template.Name == volume.Name })
	})
}

func hasClaims(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return !slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		return !slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.Name == template.Name && volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == template.Name+"-"+pod.Name
		})
	})
}

func claimsScaledAway(old, next *unstructured.Unstructured) (string, error) {
	before, after, err := decodeBoth[appsv1.StatefulSet](old, next)
	if err != nil {
		return "", err
	}
	oldFirst, oldEnd := ordinals(before)
	newFirst, newEnd := ordinals(after)
	kept := max(0, min(oldEnd, newEnd)-max(oldFirst, newFirst))
	policy := after.Spec.PersistentVolumeClaimRetentionPolicy
	if policy == nil || policy.WhenScaled != appsv1.DeletePersistentVolumeClaimRetentionPolicyType ||
		len(after.Spec.VolumeClaimTemplates) == 0 || kept == oldEnd-oldFirst {
		return "", nil
	}
	return fmt.Sprintf("it comes back with %d of its %d replicas, and whenScaled: Delete destroys the claims of the others", kept, oldEnd-oldFirst), nil
}

func ordinals(set *appsv1.StatefulSet) (first, end int32) {
	if set.Spec.Ordinals != nil {
		first = set.Spec.Ordinals.Start
	}
	return first, first + ptr.Deref(set.Spec.Replicas, 1)
}

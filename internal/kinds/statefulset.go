package kinds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

func init() {
	register("apps", "StatefulSet", Kind{
		PodSpec:       templateSpec,
		HasDependents: true,
		Handover:      handOverStatefulSet,
		Check:         noteLostPods,
		Forfeits:      claimsScaledAway,
		Judge:         judgeStatefulOrphan,
		Tend:          tendClaims,
	})
}

// Orphaning is the one propagation that keeps the claims under whenDeleted: Delete, so it is used
// even when the Pods have to go.
func handOverStatefulSet(ctx context.Context, change *Change) error {
	dependents, err := change.orphan(ctx)
	if err != nil {
		return err
	}
	var unfit []string
	for _, dependent := range dependents {
		fate, err := judgeStatefulOrphan(change.New, dependent)
		if err != nil {
			return err
		}
		if fate == Retired && dependent.GetKind() == "Pod" {
			unfit = append(unfit, dependent.GetName())
		}
	}
	if len(unfit) > 0 {
		change.Cautions = append(change.Cautions, "the Pods "+Some(unfit)+" do not fit the new spec, and restart together; their claims stay")
	}
	return nil
}

// A Pod that does not fit goes at once: it holds its successor's name, and the controller would
// keep failing on it and never reach the others.
func judgeStatefulOrphan(owner, orphan *unstructured.Unstructured) (Fate, error) {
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
	lacksVolume := func(template corev1.PersistentVolumeClaim) bool {
		return !slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.Name == template.Name && volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == template.Name+"-"+pod.Name
		})
	}
	if pod.Spec.Subdomain != set.Spec.ServiceName || slices.ContainsFunc(set.Spec.VolumeClaimTemplates, lacksVolume) {
		return Retired, nil
	}
	return Adopted, nil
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

// Care is the upkeep of a synced object.
type Care struct {
	Survey *Survey
	Object *unstructured.Unstructured
	Claims v1alpha1.VolumeClaims
	Write  tenant.Write

	// Expanded names the claims that were grown.
	Expanded []string
	// Shortfall says which claims are smaller than their template, and why.
	Shortfall string
}

// tendClaims compares sizes on every look, so a crash or a late switch to Expand needs no record.
func tendClaims(ctx context.Context, care *Care) error {
	set, err := decode[appsv1.StatefulSet](care.Object)
	if err != nil || len(set.Spec.VolumeClaimTemplates) == 0 {
		return err
	}
	expand := care.Claims == v1alpha1.VolumeClaimsExpand
	claims, err := listed[corev1.PersistentVolumeClaim](ctx, care.Survey, "v1", "PersistentVolumeClaim", set.Namespace)
	if apierrors.IsForbidden(err) && !expand {
		return nil
	}
	if err != nil {
		return err
	}
	var small []string
	for _, claim := range claims {
		size := templateSize(set, claim.Name)
		if claim.DeletionTimestamp != nil || claim.Spec.Resources.Requests.Storage().Cmp(size) >= 0 {
			continue
		}
		if !expand {
			small = append(small, claim.Name)
			continue
		}
		switch err := growClaim(ctx, care, &claim, size); {
		case err == nil:
			care.Expanded = append(care.Expanded, claim.Name)
		case refusal.Transient(err):
			return err
		case claim.Status.Phase != corev1.ClaimBound:
			small = append(small, claim.Name+" (it is not bound to a volume yet)")
		default:
			small = append(small, fmt.Sprintf("%s (%s)", claim.Name, refusal.Cause(err, redact.For())))
		}
	}
	if len(small) > 0 && expand {
		care.Shortfall = "these claims could not be grown: " + Some(small) + "."
	} else if len(small) > 0 {
		care.Shortfall = "the claims " + Some(small) + " kept their size. Set spec.force.volumeClaims: Expand to grow them."
	}
	return nil
}

// templateSize returns what the claim's template asks for, or zero if the claim is not the set's.
func templateSize(set *appsv1.StatefulSet, claim string) resource.Quantity {
	for _, template := range set.Spec.VolumeClaimTemplates {
		ordinal, matches := strings.CutPrefix(claim, template.Name+"-"+set.Name+"-")
		if _, err := strconv.ParseUint(ordinal, 10, 32); matches && err == nil {
			return *template.Spec.Resources.Requests.Storage()
		}
	}
	return resource.Quantity{}
}

func growClaim(ctx context.Context, care *Care, claim *corev1.PersistentVolumeClaim, size resource.Quantity) error {
	ref := tenant.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name}
	patch := map[string]any{
		"metadata": map[string]any{"resourceVersion": claim.ResourceVersion},
		"spec":     map[string]any{"resources": map[string]any{"requests": map[string]any{"storage": size.String()}}},
	}
	// The dry run keeps a claim that cannot grow from drawing a real write on every look.
	err := care.Survey.Client.Merge(ctx, ref, patch, tenant.Write{Manager: care.Write.Manager, DryRun: true})
	if err == nil && !care.Write.DryRun {
		err = care.Survey.Client.Merge(ctx, ref, patch, care.Write)
	}
	return err
}

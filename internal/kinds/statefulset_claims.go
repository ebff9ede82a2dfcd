package kinds

import (
	"context"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// ClaimGrowth is the work on a synced StatefulSet's claims.
type ClaimGrowth struct {
	Lookups *Lookups
	Object  *unstructured.Unstructured
	Claims  v1alpha1.VolumeClaims
	Manager string

	// Expanded names the claims that were grown.
	Expanded []string
	// NotGrown says which claims are smaller than their template, and why.
	NotGrown string
	// Unlike says which claims differ from their template in what no update can change.
	Unlike string
	// Overdue means that a bound claim is among those, although it was to grow. Unlisted means that claims cannot be seen.
	Overdue, Unlisted bool
}

// growClaims compares sizes on every look, so a crash or a late switch to Expand needs no record.
func growClaims(ctx context.Context, growth *ClaimGrowth) error {
	set, err := decode[appsv1.StatefulSet](growth.Object)
	if err != nil || len(set.Spec.VolumeClaimTemplates) == 0 {
		return err
	}
	expand := growth.Claims == v1alpha1.VolumeClaimsExpand
	claims, err := listed[corev1.PersistentVolumeClaim](ctx, growth.Lookups, "v1", "PersistentVolumeClaim", set.Namespace)
	if growth.Unlisted = apierrors.IsForbidden(err); growth.Unlisted {
		if expand {
			growth.NotGrown = growth.Lookups.Client.Account.String() + " may not list persistentvolumeclaims, so no claim is grown to its template's size."
		}
		return nil
	}
	if err != nil {
		return err
	}
	claims = slices.DeleteFunc(slices.Clone(claims), func(claim corev1.PersistentVolumeClaim) bool {
		return claim.DeletionTimestamp != nil || templateOf(set, &claim) == nil
	})
	growth.Unlike = describeUnlike(set, claims)
	var small []string
	for _, claim := range claims {
		size := *templateOf(set, &claim).Resources.Requests.Storage()
		if claim.Spec.Resources.Requests.Storage().Cmp(size) >= 0 {
			continue
		}
		if !expand {
			small = append(small, claim.Name)
			continue
		}
		why, err := growth.grow(ctx, &claim, size)
		if err != nil {
			return err
		}
		if why != "" {
			small = append(small, claim.Name+" ("+why+")")
		}
	}
	growth.NotGrown = describeSmall(small, expand)
	return nil
}

// grow says why a claim could not be grown.
func (g *ClaimGrowth) grow(ctx context.Context, claim *corev1.PersistentVolumeClaim, size resource.Quantity) (whyNot string, _ error) {
	switch err := growClaim(ctx, g, claim, size); {
	case err == nil:
		g.Expanded = append(g.Expanded, claim.Name)
		return "", nil
	case refusal.Transient(err):
		return "", err
	case claim.Status.Phase != corev1.ClaimBound:
		return "it is not bound to a volume yet", nil
	default:
		g.Overdue = true
		return refusal.Cause(err, redact.For()), nil
	}
}

func describeSmall(claims []string, expand bool) string {
	switch {
	case len(claims) == 0:
		return ""
	case expand:
		return "these claims could not be grown: " + refusal.ShortList(claims) + ". Remove the cause, or set spec.force.volumeClaims: Keep."
	}
	return "the claims " + refusal.ShortList(claims) + " kept their size. Set spec.force.volumeClaims: Expand to grow them."
}

func describeUnlike(set *appsv1.StatefulSet, claims []corev1.PersistentVolumeClaim) string {
	var names, aspects []string
	for _, claim := range claims {
		template, has := templateOf(set, &claim), &claim.Spec
		for aspect, differs := range map[string]bool{
			"storage class": template.StorageClassName != nil && *template.StorageClassName != ptr.Deref(has.StorageClassName, ""),
			"access modes":  !sets.New(template.AccessModes...).Equal(sets.New(has.AccessModes...)),
			"volume mode":   template.VolumeMode != nil && !ptr.Equal(template.VolumeMode, has.VolumeMode),
		} {
			if differs {
				names, aspects = append(names, claim.Name), append(aspects, aspect)
			}
		}
	}
	if slices.Sort(aspects); len(names) == 0 {
		return ""
	}
	return "the claims " + refusal.ShortList(slices.Compact(names)) + " keep their " + strings.Join(slices.Compact(aspects), " and ") +
		", and their data. The template holds only for new claims."
}

// templateOf returns what the claim's template asks for, or nil if the claim is not the set's. Beyond the set's
// replicas the name is not enough: data-db-20240101 is somebody's copy unless the controller has labelled it.
func templateOf(set *appsv1.StatefulSet, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaimSpec {
	first := int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	selected := ptr.Deref(set.Spec.Selector, metav1.LabelSelector{}).MatchLabels
	isLabelled := len(selected) > 0 && labels.SelectorFromSet(selected).Matches(labels.Set(claim.Labels))
	for _, template := range set.Spec.VolumeClaimTemplates {
		suffix, matches := strings.CutPrefix(claim.Name, template.Name+"-"+set.Name+"-")
		ordinal, err := strconv.Atoi(suffix)
		if matches && err == nil && (isLabelled || ordinal >= first && ordinal < first+int(ptr.Deref(set.Spec.Replicas, 1))) {
			return &template.Spec
		}
	}
	return nil
}

func growClaim(ctx context.Context, growth *ClaimGrowth, claim *corev1.PersistentVolumeClaim, size resource.Quantity) error {
	ref := tenant.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name}
	patch := map[string]any{
		"metadata": map[string]any{"resourceVersion": claim.ResourceVersion},
		"spec":     map[string]any{"resources": map[string]any{"requests": map[string]any{"storage": size.String()}}},
	}
	// The dry run keeps a claim that cannot grow from drawing a real write on every look.
	err := growth.Lookups.Client.Merge(ctx, ref, patch, tenant.Write{Manager: growth.Manager, DryRun: true})
	if err == nil {
		err = growth.Lookups.Client.Merge(ctx, ref, patch, tenant.Write{Manager: growth.Manager})
	}
	return err
}

package kinds

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// ClaimGrowth is the work on the claims of a synced StatefulSet, or of a custom resource's StatefulSets.
type ClaimGrowth struct {
	Now     time.Time
	Lookups *Lookups
	Object  *unstructured.Unstructured
	Claims  v1alpha1.VolumeClaims
	Manager string

	// StatefulSets are those of a custom resource.
	StatefulSets map[tenant.Ref]types.UID
	// Expanded names the claims that were grown.
	Expanded []string
	// NotGrown says which claims are smaller than their template, and why.
	NotGrown string
	// Unlike says which claims differ from their template in what no update can change.
	Unlike string
	// Overdue means that a bound claim is among those, although it was to grow. Unlisted means that claims cannot be seen.
	Overdue, Unlisted bool
}

// Run compares sizes on every look, so a crash or a late switch to Expand needs no record.
func (g *ClaimGrowth) Run(ctx context.Context) error {
	owners, err := g.statefulSets(ctx)
	if err != nil || len(owners) == 0 {
		return err
	}
	expand := g.Claims == v1alpha1.VolumeClaimsExpand
	claims, err := listed[corev1.PersistentVolumeClaim](ctx, g.Lookups, "v1", "PersistentVolumeClaim", g.Object.GetNamespace())
	if g.Unlisted = apierrors.IsForbidden(err); g.Unlisted {
		if expand {
			g.NotGrown = g.Lookups.Client.Account.String() + " may not list persistentvolumeclaims, so no claim is grown to its template's size."
		}
		return nil
	}
	// small has the names of the claims that stay so, by the cause.
	small := map[string][]string{}
	templated := withTemplates(owners, claims)
	for _, claim := range templated {
		size := *claim.template.Resources.Requests.Storage()
		if claim.Spec.Resources.Requests.Storage().Cmp(size) >= 0 {
			continue
		}
		if !expand {
			small[""] = append(small[""], claim.Name)
			continue
		}
		why, err := g.grow(ctx, claim.PersistentVolumeClaim, size)
		if err != nil {
			return err
		}
		if why != "" {
			small[why] = append(small[why], claim.Name)
		}
	}
	g.NotGrown, g.Unlike = describeSmall(small, expand, g.Lookups.Remedies), describeUnlike(templated)
	return err
}

// statefulSets returns Object itself or, if claims are to grow, those of a custom resource.
func (g *ClaimGrowth) statefulSets(ctx context.Context) ([]*appsv1.StatefulSet, error) {
	switch {
	case !IsCustom(g.Object) && g.Object.GetKind() == "StatefulSet":
		set, err := decode[appsv1.StatefulSet](g.Object)
		if len(set.Spec.VolumeClaimTemplates) == 0 {
			return nil, err
		}
		return []*appsv1.StatefulSet{set}, err
	case !IsCustom(g.Object) || g.Claims != v1alpha1.VolumeClaimsExpand:
		return nil, nil
	}
	owned, err := g.Lookups.statefulSetsOf(ctx, g.Object)
	g.StatefulSets = map[tenant.Ref]types.UID{}
	for _, set := range owned {
		g.StatefulSets[tenant.Ref{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: set.Namespace, Name: set.Name}] = set.UID
	}
	return owned, err
}

type templatedClaim struct {
	*corev1.PersistentVolumeClaim
	template *corev1.PersistentVolumeClaimSpec
}

func withTemplates(owners []*appsv1.StatefulSet, claims []corev1.PersistentVolumeClaim) (found []templatedClaim) {
	for _, set := range owners {
		for i := range claims {
			if template := templateOf(set, &claims[i]); template != nil && claims[i].DeletionTimestamp == nil {
				found = append(found, templatedClaim{&claims[i], template})
			}
		}
	}
	return found
}

// grow says why a claim could not be grown.
func (g *ClaimGrowth) grow(ctx context.Context, claim *corev1.PersistentVolumeClaim, size resource.Quantity) (whyNot string, _ error) {
	if until, _ := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationPausedUntil]); until.After(g.Now) {
		return "it is paused", nil
	}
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
		if refusal.CannotExpand(err) {
			return fmt.Sprintf("a resize needs allowVolumeExpansion: true in the StorageClass %q", ptr.Deref(claim.Spec.StorageClassName, "")), nil
		}
		return strings.TrimPrefix(refusal.Cause(err, redact.For()), fmt.Sprintf("persistentvolumeclaims %q is ", claim.Name)), nil
	}
}

func describeSmall(small map[string][]string, expand bool, remedies refusal.Remedies) string {
	switch {
	case len(small) == 0:
		return ""
	case !expand:
		return remedies.After("the claims "+refusal.ShortList(small[""])+" kept their size.", refusal.GrowClaims)
	}
	var causes []string
	for _, why := range slices.Sorted(maps.Keys(small)) {
		causes = append(causes, refusal.ShortList(small[why])+" ("+why+")")
	}
	return remedies.After("these claims cannot be grown: "+refusal.ShortList(causes)+".", refusal.KeepClaims)
}

func describeUnlike(claims []templatedClaim) string {
	var names, aspects []string
	for _, claim := range claims {
		template, has := claim.template, &claim.Spec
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

package kinds

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// CheckQuota settles a rehearsal that a quota refused. It returns nil if every quota has room once
// the old object's share is free. Quotas are the last check of a create, so none other is hidden.
func (c *Change) CheckQuota(ctx context.Context, refused error) error {
	refuser, requested, _ := refusal.OverQuota(refused)
	quotas, err := listed[corev1.ResourceQuota](ctx, c.Survey, "v1", "ResourceQuota", c.Old.GetNamespace())
	if err != nil {
		return c.unlessForbidden(err, "list resourcequotas, to see whether the new object fits once the old one is gone")
	}
	if !slices.ContainsFunc(quotas, func(quota corev1.ResourceQuota) bool { return quota.Name == refuser }) {
		return refused
	}
	freed, err := c.Survey.usage(c.Old)
	if err != nil {
		return err
	}
	needed, err := c.Survey.usage(c.New)
	if err != nil {
		return err
	}
	// The server's figures include what admission adds, such as a LimitRange's defaults.
	for _, pair := range requested {
		name, amount, _ := strings.Cut(pair, "=")
		if quantity, err := resource.ParseQuantity(amount); err == nil && quantity.Cmp(needed[corev1.ResourceName(name)]) > 0 {
			needed[corev1.ResourceName(name)] = quantity
		}
	}
	for _, quota := range quotas {
		if counts, sure := inScope(&quota, c.New); sure && !counts && quota.Name != refuser {
			continue
		}
		countedOld, _ := inScope(&quota, c.Old)
		for name, hard := range quota.Status.Hard {
			total, need := quota.Status.Used[name].DeepCopy(), needed[name]
			total.Add(need)
			if countedOld {
				total.Sub(freed[name])
			}
			if !need.IsZero() && total.Cmp(hard) > 0 {
				return refusal.New(v1alpha1.ReasonDenied, "exceeded quota %s: %s would come to %s of %s even once the old object is gone. Ask for less, or raise the quota.",
					quota.Name, name, total.String(), hard.String())
			}
		}
	}
	return nil
}

func (s *Survey) usage(object *unstructured.Unstructured) (corev1.ResourceList, error) {
	served, err := s.Client.Resource(tenant.RefOf(object))
	if err != nil {
		return nil, err
	}
	one := *resource.NewQuantity(1, resource.DecimalSI)
	usage := corev1.ResourceList{corev1.ResourceName("count/" + served.GroupResource().String()): one}
	if served.Group == "" {
		usage[corev1.ResourceName(served.Resource)] = one
	}
	if measure := Of(object).Usage; measure != nil {
		share, err := measure(object)
		if err != nil {
			return nil, err
		}
		for name, quantity := range share {
			usage[name] = quantity
		}
	}
	return usage, nil
}

// inScope reports whether a quota counts an object, and whether that could be told.
func inScope(quota *corev1.ResourceQuota, object *unstructured.Unstructured) (counts, sure bool) {
	var requirements []corev1.ScopedResourceSelectorRequirement
	if quota.Spec.ScopeSelector != nil {
		requirements = slices.Clone(quota.Spec.ScopeSelector.MatchExpressions)
	}
	for _, scope := range quota.Spec.Scopes {
		requirements = append(requirements, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	for _, requirement := range requirements {
		if counts, sure = meets(object, requirement); !counts {
			return false, sure
		}
	}
	return true, true
}

func meets(object *unstructured.Unstructured, requirement corev1.ScopedResourceSelectorRequirement) (met, sure bool) {
	pod, err := decode[corev1.Pod](object)
	if object.GetKind() != "Pod" || err != nil {
		return false, false
	}
	bestEffort := !slices.ContainsFunc(append(pod.Spec.InitContainers, pod.Spec.Containers...), func(container corev1.Container) bool {
		return len(container.Resources.Requests)+len(container.Resources.Limits) > 0
	})
	switch scope := requirement.ScopeName; scope {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (scope == corev1.ResourceQuotaScopeTerminating), true
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return bestEffort == (scope == corev1.ResourceQuotaScopeBestEffort), true
	case corev1.ResourceQuotaScopePriorityClass:
		class, operator := pod.Spec.PriorityClassName, requirement.Operator
		if operator == corev1.ScopeSelectorOpIn || operator == corev1.ScopeSelectorOpNotIn {
			return slices.Contains(requirement.Values, class) == (operator == corev1.ScopeSelectorOpIn), true
		}
		return (class != "") == (operator == corev1.ScopeSelectorOpExists), true
	default:
		return false, false
	}
}

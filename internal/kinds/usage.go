package kinds

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/tenant"
)

// usage estimates an object's share of a quota. The server tells it only when the quota is full.
func (s *Lookups) usage(object *unstructured.Unstructured) (corev1.ResourceList, error) {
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

// DefaultedUsage returns New's share of a quota with what admission adds, such as a LimitRange's
// defaults. twin is New as the server would make it, or nil if refused is its answer.
func (c *Change) DefaultedUsage(twin *unstructured.Unstructured, refused error) (corev1.ResourceList, error) {
	if twin != nil {
		return c.Lookups.usage(twin)
	}
	share, err := c.Lookups.shareOf(c.New, refused)
	return share.amounts, err
}

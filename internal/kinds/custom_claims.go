package kinds

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// maxOwnerDepth allows for an operator that puts custom resources of its own between the user's and the StatefulSet.
const maxOwnerDepth = 3

// statefulSetsOf returns the StatefulSets with claim templates that an operator runs for a custom
// resource. It returns none if the tenant may not look.
func (s *Lookups) statefulSetsOf(ctx context.Context, resource *unstructured.Unstructured) (owned []*appsv1.StatefulSet, _ error) {
	if resource.GetNamespace() == "" {
		return nil, nil
	}
	sets, err := listed[appsv1.StatefulSet](ctx, s, "apps/v1", "StatefulSet", resource.GetNamespace())
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	for i := range sets {
		if set := &sets[i]; len(set.Spec.VolumeClaimTemplates) > 0 {
			descends, err := s.descends(ctx, &set.ObjectMeta, resource.GetUID(), maxOwnerDepth)
			if err != nil {
				return nil, err
			}
			if descends {
				owned = append(owned, set)
			}
		}
	}
	return owned, err
}

func (s *Lookups) descends(ctx context.Context, object *metav1.ObjectMeta, ancestor types.UID, depth int) (bool, error) {
	for _, reference := range object.OwnerReferences {
		if reference.UID == ancestor {
			return true, nil
		}
	}
	controller := metav1.GetControllerOfNoCopy(object)
	if controller == nil || depth == 1 || !isCustomGroup(schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).Group) {
		return false, nil
	}
	owner, err := s.Owner(ctx, object.Namespace, *controller)
	if apierrors.IsForbidden(err) {
		return false, nil
	} else if owner == nil {
		return false, err
	}
	return s.descends(ctx, &owner.ObjectMeta, ancestor, depth-1)
}

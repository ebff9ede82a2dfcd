package kinds

import (
	"context"
	"slices"
	"strings"

	"github.com/forcesync/forcesync/internal/refusal"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// builtInGroups are Kubernetes' own among those that end in .k8s.io. Others, such as the Gateway
// API's, are made of CRDs.
var builtInGroups = []string{
	"admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization", "certificates", "coordination",
	"discovery", "events", "flowcontrol.apiserver", "internal.apiserver", "networking", "node", "rbac.authorization", "resource",
	"scheduling", "storage", "storagemigration",
}

// IsCustom reports whether object is a custom resource. The group of a CRD needs a dot.
func IsCustom(object *unstructured.Unstructured) bool {
	return isCustomGroup(object.GroupVersionKind().Group)
}

func isCustomGroup(group string) bool {
	name, isKubernetes := strings.CutSuffix(group, ".k8s.io")
	return strings.Contains(group, ".") && (!isKubernetes || !slices.Contains(builtInGroups, name))
}

// IsRunByController reports whether object is a custom resource with a status.
func IsRunByController(object *unstructured.Unstructured) bool {
	status, _ := object.Object["status"].(map[string]any)
	return len(status) > 0 && IsCustom(object)
}

func (c *Change) checkCustom() {
	finalizers := slices.DeleteFunc(c.Old.GetFinalizers(), func(name string) bool {
		return name == metav1.FinalizerDeleteDependents || name == metav1.FinalizerOrphanDependents
	})
	if len(finalizers) > 0 {
		c.Losses = append(c.Losses, "its finalizer "+refusal.ShortList(finalizers)+" may destroy what it stands for")
	}
	// Many that hold data have no finalizer. A prune goes ahead, since the user asked for that delete.
	if c.New != nil && IsRunByController(c.Old) {
		c.Losses = append(c.Losses, "it has a status, so a controller runs something for it, and any data there may go with it")
	}
	if c.Propagation != metav1.DeletePropagationOrphan {
		c.AlsoDeletes = append(c.AlsoDeletes, "whatever its controller made for it")
	}
}

var autoscalers = []schema.GroupVersionKind{
	{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"},
	{Group: "keda.sh", Version: "v1alpha1", Kind: "ScaledObject"},
}

// autoscaler is what those kinds have in common.
type autoscaler struct {
	Spec struct {
		ScaleTargetRef struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"scaleTargetRef"`
	} `json:"spec"`
}

// Autoscaled reports whether an autoscaler of the set, or one that the tenant can see in the
// namespace, names object.
func (s *Lookups) Autoscaled(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	var found []autoscaler
	for _, kind := range autoscalers {
		live, err := listed[autoscaler](ctx, s, kind.GroupVersion().String(), kind.Kind, object.GetNamespace())
		if err != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
			return false, err
		}
		found = append(found, live...)
		for _, manifest := range s.declared(kind.GroupKind(), object.GetNamespace()) {
			if declared, err := decode[autoscaler](manifest); err == nil {
				found = append(found, *declared)
			}
		}
	}
	return slices.ContainsFunc(found, func(a autoscaler) bool {
		return a.Spec.ScaleTargetRef.Kind == object.GetKind() && a.Spec.ScaleTargetRef.Name == object.GetName()
	}), nil
}

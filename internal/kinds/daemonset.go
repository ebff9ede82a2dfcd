package kinds

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func init() {
	register("apps", "DaemonSet", Kind{
		PodSpec:       templateSpec,
		HasDependents: true,
		Renew:         continueTemplateGeneration,
		Handover:      handOverDaemonSet,
		Check:         checkDaemonSet,
		OrphanFate: func(set, orphan *unstructured.Unstructured) (Fate, error) {
			return handOver(set, orphan, number(set, "status", "numberAvailable") >= number(set, "status", "desiredNumberScheduled"))
		},
	})
}

// The controller takes a Pod labelled with the set's template generation to be up to date. If the
// count began again at 1, adopted Pods would never get the new template.
func continueTemplateGeneration(old, body *unstructured.Unstructured) {
	if generation, err := strconv.Atoi(old.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]); err == nil {
		_ = unstructured.SetNestedField(body.Object, strconv.Itoa(generation+1), "metadata", "annotations", appsv1.DeprecatedTemplateGeneration)
	}
}

func handOverDaemonSet(ctx context.Context, change *Change) error {
	dependents, err := change.orphan(ctx)
	if err != nil {
		return err
	}
	pods := slices.DeleteFunc(dependents, func(dependent *unstructured.Unstructured) bool { return dependent.GetKind() != "Pod" })
	if adopted, err := adopts(change.New, pods...); adopted || err != nil {
		return err
	}
	next, err := decode[appsv1.DaemonSet](change.New)
	if err != nil {
		return err
	}
	if mayOverlap(next) {
		change.AlsoDeletes = append(change.AlsoDeletes, "its old Pods, once the new ones are available")
	} else {
		change.stopFirst("two on one node need maxSurge and no host ports")
	}
	return nil
}

// Its own rollouts go node by node, so nobody expects to lose it everywhere at once.
func checkDaemonSet(ctx context.Context, change *Change) error {
	ready := number(change.Old, "status", "numberReady")
	if change.New != nil && change.Propagation != metav1.DeletePropagationOrphan && ready > 0 {
		change.Losses = append(change.Losses, fmt.Sprintf("its %d ready Pods all stop at once, which is an outage on every node", ready))
	}
	return noteLostPods(ctx, change)
}

// A daemon often holds something that a node has only one of. maxSurge is its author's word that it does not.
func mayOverlap(set *appsv1.DaemonSet) bool {
	update, pod := set.Spec.UpdateStrategy.RollingUpdate, set.Spec.Template.Spec
	if update == nil || pod.HostNetwork {
		return false
	}
	surge, err := intstr.GetScaledValueFromIntOrPercent(update.MaxSurge, 100, true)
	return err == nil && surge > 0 && !slices.ContainsFunc(append(pod.InitContainers, pod.Containers...), func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
	})
}

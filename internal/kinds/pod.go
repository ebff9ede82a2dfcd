package kinds

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	podresource "k8s.io/component-helpers/resource"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
)

func init() {
	register("", "Pod", Kind{
		Assigned:      []manifest.Pointer{{"spec", "nodeName"}, {"spec", "ephemeralContainers"}},
		Bindings:      []fieldpath.Path{fieldpath.MakePathOrDie("spec", "nodeName")},
		Renew:         dropDebuggers,
		PodSpec:       []string{"spec"},
		Usage:         podUsage,
		HasDependents: true,
		Health:        podHealth,
		Finished:      podFinished,
	})
}

// No Pod can be created with ephemeral containers.
func dropDebuggers(_, body *unstructured.Unstructured) {
	unstructured.RemoveNestedField(body.Object, "spec", "ephemeralContainers")
}

func podFinished(pod *unstructured.Unstructured) bool {
	phase := corev1.PodPhase(text(pod.Object, "status", "phase"))
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// WithResourcesOf returns a copy of pod with all that a resize can change taken from model.
func WithResourcesOf(pod, model *unstructured.Unstructured) *unstructured.Unstructured {
	pod = pod.DeepCopy()
	for _, list := range []string{"containers", "initContainers"} {
		for _, field := range []string{"resources", "resizePolicy"} {
			manifest.Pointer{"spec", list, "*", field}.Copy(model.Object, pod.Object)
		}
	}
	return pod
}

// kstatus calls a failed Pod current, and one that lacks the resources that it has asked for.
func podHealth(object *unstructured.Unstructured) (Health, bool) {
	pod, err := decode[corev1.Pod](object)
	if err != nil || pod.Status.Phase != corev1.PodFailed {
		return resizeHealth(pod)
	}
	causes := []string{strings.Trim("the Pod failed: "+pod.Status.Reason+" "+pod.Status.Message, ": .")}
	for _, container := range append(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses...) {
		// The termination message is left out: it is the program's own output.
		if end := container.State.Terminated; end != nil && end.ExitCode != 0 {
			causes = append(causes, fmt.Sprintf("container %s exited with code %d (%s)", container.Name, end.ExitCode, end.Reason))
		}
	}
	return Health{Reason: v1alpha1.ReasonFailed, Message: strings.Join(causes, "; ") + "."}, true
}

func resizeHealth(pod *corev1.Pod) (Health, bool) {
	for _, condition := range pod.Status.Conditions {
		if (condition.Type == corev1.PodResizePending || condition.Type == corev1.PodResizeInProgress) && condition.Status == corev1.ConditionTrue {
			message := strings.Trim("its resize is not done: "+condition.Reason+" "+condition.Message, ": .") + "."
			return Health{Reason: v1alpha1.ReasonWaitingForHealth, Message: message, NeedsHelp: condition.Reason == corev1.PodReasonInfeasible}, true
		}
	}
	return Health{}, false
}

func podUsage(object *unstructured.Unstructured) (corev1.ResourceList, error) {
	pod, err := decode[corev1.Pod](object)
	if err != nil || podFinished(object) {
		return corev1.ResourceList{corev1.ResourcePods: {}}, err
	}
	usage := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(1, resource.DecimalSI)}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			defaultRequests(&containers[i].Resources)
		}
	}
	for name, quantity := range podresource.PodRequests(pod, podresource.PodResourcesOptions{}) {
		usage[name], usage["requests."+name] = quantity, quantity
	}
	for name, quantity := range podresource.PodLimits(pod, podresource.PodResourcesOptions{}) {
		usage["limits."+name] = quantity
	}
	return usage, nil
}

// A limit without a request is also the request.
func defaultRequests(resources *corev1.ResourceRequirements) {
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	for name, limit := range resources.Limits {
		if _, set := resources.Requests[name]; !set {
			resources.Requests[name] = limit
		}
	}
}

var templateSpec = []string{"spec", "template", "spec"}

// ClearAliases makes body drop a serviceAccountName that owned has and body does not. Merely leaving
// it out changes nothing: the server copies it back from the deprecated serviceAccount.
func ClearAliases(body *unstructured.Unstructured, owned *fieldpath.Set) {
	location := Of(body).PodSpec
	found, _, _ := unstructured.NestedFieldNoCopy(body.Object, location...)
	spec, _ := found.(map[string]any)
	if location == nil || spec == nil || spec["serviceAccountName"] != nil || spec["serviceAccount"] != nil {
		return
	}
	if owned.Has(append(ownership.FieldPath(location...), fieldpath.FieldNameElement("serviceAccountName"))) {
		spec["serviceAccountName"], spec["serviceAccount"] = "", ""
	}
}

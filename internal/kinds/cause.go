package kinds

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/tenant"
)

const (
	// causePods is how many Pods of a workload are looked at.
	causePods = 200
	// settledAfter is how long a restarted container has to run before its last exit no longer counts.
	settledAfter = time.Minute
)

// Cause is what an unhealthy object's surroundings say about it.
type Cause struct {
	// Message has not been redacted. It stays the same for as long as the cause does.
	Message string
	// Harmless means that nothing should wait for the object.
	Harmless bool
}

// RunsPods reports whether object is a workload that selects Pods, and has not finished.
func RunsPods(object *unstructured.Unstructured) bool {
	_, selects, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "selector")
	return selects && Of(object).PodSpec != nil && !HasFinished(object)
}

// CauseOf looks into an object that RunsPods, or whose kind has a Cause. It fails with Forbidden if
// the tenant may see nothing that would tell.
func CauseOf(ctx context.Context, lookups *Lookups, object *unstructured.Unstructured, now time.Time) (Cause, error) {
	if cause := Of(object).Cause; cause != nil {
		return cause(ctx, lookups, object)
	}
	// A Deployment has its ReplicaSet's FailedCreate as a condition.
	status, _ := object.Object["status"].(map[string]any)
	for _, c := range conditionsOf(status) {
		if c.kind == "ReplicaFailure" && c.isTrue() {
			return Cause{Message: withoutPodName(c.detail)}, nil
		}
	}
	pods, podsErr := someOfItsPods(ctx, lookups, object)
	if podsErr != nil && !apierrors.IsForbidden(podsErr) {
		return Cause{}, podsErr
	}
	if trouble := podsTrouble(pods, now); trouble != "" {
		return Cause{Message: trouble}, nil
	}
	about, explain := "reason=FailedCreate,involvedObject.uid="+string(object.GetUID()), func(events []corev1.Event) string { return failedCreate(object, pods, events) }
	if at := slices.IndexFunc(pods, isStarting); at >= 0 {
		about, explain = "reason=FailedMount,involvedObject.uid="+string(pods[at].UID), failedMount
	}
	events, err := lookups.events(ctx, object.GetNamespace(), about)
	if apierrors.IsForbidden(err) {
		err = podsErr
	}
	return Cause{Message: cmp.Or(explain(events), unreadyPod(pods))}, err
}

func someOfItsPods(ctx context.Context, lookups *Lookups, workload *unstructured.Unstructured) ([]corev1.Pod, error) {
	written, _, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	parsed, err := decode[metav1.LabelSelector](&unstructured.Unstructured{Object: written})
	if err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(parsed)
	if err != nil || selector.Empty() {
		return nil, err
	}
	return tenant.ListSome[corev1.Pod](ctx, lookups.Client, tenant.Ref{APIVersion: "v1", Kind: "Pod", Namespace: workload.GetNamespace()},
		metav1.ListOptions{LabelSelector: selector.String(), FieldSelector: "status.phase!=Succeeded", Limit: causePods})
}

func (s *Lookups) events(ctx context.Context, namespace, fields string) ([]corev1.Event, error) {
	collection := tenant.Ref{APIVersion: "v1", Kind: "Event", Namespace: namespace}
	return remember(s, question{fields, collection}, func() ([]corev1.Event, error) {
		return tenant.ListSome[corev1.Event](ctx, s.Client, collection, metav1.ListOptions{FieldSelector: fields})
	})
}

// podsTrouble says what keeps the first Pod that is in trouble from running.
func podsTrouble(pods []corev1.Pod, now time.Time) string {
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		for _, c := range pod.Status.Conditions {
			if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
				return fmt.Sprintf("Pod %s cannot be scheduled: %s", pod.Name, cmp.Or(c.Message, c.Reason))
			}
		}
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if trouble := containerTrouble(container, now); trouble != "" {
				return fmt.Sprintf("Container %s of Pod %s %s", container.Name, pod.Name, trouble)
			}
		}
	}
	return ""
}

// containerTrouble has one wording for all the states that a back-off goes through. It leaves out
// the runtime's and the program's messages, which can quote values that no manifest has.
func containerTrouble(container corev1.ContainerStatus, now time.Time) string {
	state, last := container.State, cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	switch waiting := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{}); waiting.Reason {
	case "", "ContainerCreating", "PodInitializing", "CrashLoopBackOff":
	case "ErrImagePull", "ImagePullBackOff":
		return "cannot pull its image"
	case "CreateContainerConfigError":
		return "cannot start: " + waiting.Message
	default:
		if last == nil {
			return "cannot start: " + waiting.Reason
		}
	}
	recovered := state.Running != nil && now.Sub(state.Running.StartedAt.Time) > settledAfter
	if last == nil || recovered || container.RestartCount == 0 || state.Terminated != nil && last.ExitCode == 0 && container.Ready {
		return ""
	}
	return fmt.Sprintf("keeps exiting, with code %d (%s)", last.ExitCode, last.Reason)
}

func unreadyPod(pods []corev1.Pod) string {
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionFalse
		}) {
			return "Pod " + pod.Name + " is running, but is not ready"
		}
	}
	return ""
}

func isStarting(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending
}

// missingObject is all that is quoted of a failed mount: a driver's error can have its credentials.
var missingObject = regexp.MustCompile(`: (secret|configmap) "[^"]*" not found$`)

func failedMount(events []corev1.Event) (message string) {
	missing := ""
	for _, event := range events {
		missing = cmp.Or(missingObject.FindString(event.Message), missing)
		message = "Pod " + event.InvolvedObject.Name + " cannot mount a volume" + missing
	}
	return message
}

// failedCreate returns the newest of a workload's FailedCreate Events. One from before its newest
// Pod is over. So is one from before its last edit, which could also quote a value that it no longer has.
func failedCreate(workload *unstructured.Unstructured, pods []corev1.Pod, events []corev1.Event) (message string) {
	times := []time.Time{{}}
	for _, pod := range pods {
		times = append(times, pod.CreationTimestamp.Time)
	}
	for _, entry := range workload.GetManagedFields() {
		if entry.Subresource == "" && entry.Time != nil {
			times = append(times, entry.Time.Time)
		}
	}
	since := slices.MaxFunc(times, time.Time.Compare)
	for _, event := range events {
		if !event.LastTimestamp.Time.Before(since) {
			since, message = event.LastTimestamp.Time, event.Reason+": "+withoutPodName(event.Message)
		}
	}
	return message
}

// eachTry matches what differs from one failed create to the next.
var eachTry = regexp.MustCompile(`\(combined from similar events\): |Error creating: |\b[Pp]ods? "[^"]*" is `)

func withoutPodName(message string) string { return eachTry.ReplaceAllString(message, "") }

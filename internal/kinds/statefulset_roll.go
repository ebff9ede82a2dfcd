package kinds

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Roll is a StatefulSet and the Pods that have its names. It decides whose turn it is among those
// that the StatefulSet's predecessor has left, and that do not fit.
type Roll struct {
	// Leftovers are those Pods. One that is gone stays listed, which tells it from a new replica.
	Leftovers []v1alpha1.Leftover

	set      *appsv1.StatefulSet
	selector labels.Selector
	pods     map[int]*corev1.Pod
}

// Turn is the next step of a roll.
type Turn struct {
	// Pods are to go now. AtOnce means that none is ready, so that there is nothing to protect.
	Pods   []v1alpha1.Leftover
	AtOnce bool
	// Wait says what has to happen first. Stuck means that it may never, and Pods then go on approval.
	Wait  string
	Stuck bool
}

// Rolls reports whether a workload's old Pods hold the names of its new ones.
func Rolls(workload *unstructured.Unstructured) bool {
	return workload != nil && workload.GetKind() == "StatefulSet" && workload.GetDeletionTimestamp() == nil
}

// RollOf reads the Pods of a StatefulSet.
func RollOf(ctx context.Context, client *tenant.Client, workload *unstructured.Unstructured, leftovers []v1alpha1.Leftover) (*Roll, error) {
	set, err := decode[appsv1.StatefulSet](workload)
	if err != nil {
		return nil, err
	}
	pods, err := tenant.List[corev1.Pod](ctx, client, tenant.Ref{APIVersion: "v1", Kind: "Pod", Namespace: set.Namespace}, appsv1.StatefulSetPodNameLabel)
	if err != nil {
		return nil, err
	}
	return newRoll(set, pods, leftovers)
}

func newRoll(set *appsv1.StatefulSet, pods []corev1.Pod, leftovers []v1alpha1.Leftover) (_ *Roll, err error) {
	r := &Roll{set: set, pods: map[int]*corev1.Pod{}}
	if r.selector, err = metav1.LabelSelectorAsSelector(set.Spec.Selector); err != nil {
		return nil, err
	}
	for i := range pods {
		if ordinal := r.ordinal(pods[i].Name); ordinal >= 0 {
			r.pods[ordinal] = &pods[i]
		}
	}
	for _, leftover := range leftovers {
		// A Pod fits again once the change is undone.
		if pod := r.Pod(leftover); pod == nil || !r.fits(pod) && !r.isAnothers(pod) {
			r.Leftovers = append(r.Leftovers, leftover)
		}
	}
	slices.SortStableFunc(r.Leftovers, func(a, b v1alpha1.Leftover) int { return cmp.Compare(r.ordinal(a.Name), r.ordinal(b.Name)) })
	return r, nil
}

// Pod returns nil for a leftover that is gone.
func (r *Roll) Pod(leftover v1alpha1.Leftover) *corev1.Pod {
	if pod := r.pods[r.ordinal(leftover.Name)]; pod != nil && pod.UID == leftover.UID {
		return pod
	}
	return nil
}

// Gone counts the leftovers that have gone, and reports whether one of them has no successor yet.
func (r *Roll) Gone() (count int, vacant bool) {
	for _, leftover := range r.Leftovers {
		if ordinal := r.ordinal(leftover.Name); r.Pod(leftover) == nil {
			count, vacant = count+1, vacant || r.pods[ordinal] == nil && r.wants(ordinal)
		}
	}
	return count, vacant
}

// Next picks the lowest ordinal, because the controller makes no Pod above one that it cannot fix.
func (r *Roll) Next(now time.Time) Turn {
	running := slices.DeleteFunc(slices.Clone(r.Leftovers), func(leftover v1alpha1.Leftover) bool {
		return r.Pod(leftover) == nil || r.Pod(leftover).DeletionTimestamp != nil
	})
	switch {
	case len(running) == 0:
		return Turn{Wait: "the last one is shutting down"}
	case r.ready() == 0:
		return Turn{Pods: running, AtOnce: true}
	case r.controllerRolls():
		return Turn{Wait: "the StatefulSet's own rollout goes first"}
	}
	next := running[0]
	switch ordinal := r.firstDown(r.ordinal(next.Name), now); {
	case ordinal < 0:
		return Turn{Pods: running[:1]}
	case ordinal < r.ordinal(next.Name):
		return Turn{Wait: fmt.Sprintf("%s goes once %s-%d is available", next.Name, r.set.Name, ordinal)}
	default:
		return Turn{Pods: running[:1], Stuck: true, Wait: fmt.Sprintf(
			"%s goes once %s-%d is ready, but Kubernetes may not replace that one before %[1]s", next.Name, r.set.Name, ordinal)}
	}
}

// firstDown returns the lowest Pod, other than next, that is not available, or -1.
func (r *Roll) firstDown(next int, now time.Time) int {
	for ordinal, end := r.first(), r.last(next); ordinal <= end; ordinal++ {
		at := slices.IndexFunc(r.Leftovers, func(leftover v1alpha1.Leftover) bool { return r.ordinal(leftover.Name) == ordinal })
		pod := r.pods[ordinal]
		switch {
		case ordinal == next, !r.wants(ordinal):
		case ordinal > next && at >= 0 && r.Leftovers[at].Unready:
			// It was down when the recreate was approved.
		case ordinal > next && at < 0 && pod == nil:
			// It is a new replica, which comes after the roll.
		case !isAvailable(pod, time.Duration(r.set.Spec.MinReadySeconds)*time.Second, now):
			return ordinal
		}
	}
	return -1
}

func (r *Roll) first() int {
	first, _ := ordinals(r.set)
	return int(first)
}

// last returns the highest ordinal that has or had a Pod, and at least next.
func (r *Roll) last(next int) int {
	for ordinal := range r.pods {
		if r.wants(ordinal) {
			next = max(next, ordinal)
		}
	}
	return max(next, r.ordinal(r.Leftovers[len(r.Leftovers)-1].Name))
}

// controllerRolls reports whether the controller is about to replace a Pod for its template, or may be.
func (r *Roll) controllerRolls() bool {
	outdated := r.set.Status.ObservedGeneration < r.set.Generation
	for ordinal, pod := range r.pods {
		if !r.wants(ordinal) {
			continue
		}
		if !r.adopts(pod) || !hasClaims(r.set, pod) {
			// It gets no further than this Pod.
			return false
		}
		outdated = outdated || ordinal >= r.first()+partition(r.set) && pod.Labels[appsv1.StatefulSetRevisionLabel] != r.set.Status.UpdateRevision
	}
	return outdated && r.set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType
}

func (r *Roll) ready() (count int) {
	for _, pod := range r.pods {
		if isAvailable(pod, 0, time.Time{}) {
			count++
		}
	}
	return count
}

func (r *Roll) wants(ordinal int) bool {
	first, end := ordinals(r.set)
	return ordinal >= int(first) && ordinal < int(end)
}

// ordinal returns -1 for a name that is not one of the set's.
func (r *Roll) ordinal(name string) int {
	suffix, found := strings.CutPrefix(name, r.set.Name+"-")
	if ordinal, err := strconv.ParseUint(suffix, 10, 31); found && err == nil {
		return int(ordinal)
	}
	return -1
}

func (r *Roll) adopts(pod *corev1.Pod) bool { return r.selector.Matches(labels.Set(pod.Labels)) }

func (r *Roll) fits(pod *corev1.Pod) bool { return r.adopts(pod) && hasIdentity(r.set, pod) }

func (r *Roll) isAnothers(pod *corev1.Pod) bool {
	return metav1.GetControllerOf(pod) != nil && !metav1.IsControlledBy(pod, r.set)
}

func partition(set *appsv1.StatefulSet) int {
	return int(ptr.Deref(ptr.Deref(set.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{}).Partition, 0))
}

// isAvailable reports whether a Pod, which may be nil, has been ready for some time.
func isAvailable(pod *corev1.Pod, atLeast time.Duration, now time.Time) bool {
	return pod != nil && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && (atLeast == 0 || now.Sub(c.LastTransitionTime.Time) >= atLeast)
	})
}

//go:build e2e

package e2e_test

import (
	"maps"
	"slices"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// serve takes a while to become ready and to stop, so that a gap or an overlap would be wide enough to see.
const serve = `trap '/bin/busybox sleep 3; exit 0' TERM
/bin/busybox sleep 2; : >/scratch/ready
while :; do /bin/busybox sleep 1; done`

func podTemplate(labels map[string]string, script string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{
				Name:         "main",
				Image:        *workloadImage,
				Command:      []string{"/bin/busybox", "sh", "-c", script},
				VolumeMounts: []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}},
				ReadinessProbe: &corev1.Probe{
					ProbeHandler:   corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"/bin/busybox", "test", "-e", "/scratch/ready"}}},
					PeriodSeconds:  1,
					TimeoutSeconds: 10,
				},
			}},
			Volumes: []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		},
	}
}

func serving(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// mayRun is true until the kubelet has reported that the Pod's containers have ended.
func mayRun(pod corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// A moment is all Pods of the namespace at one time.
type moment map[types.UID]corev1.Pod

func (m moment) count(matches func(corev1.Pod) bool) (count int) {
	for _, pod := range m {
		if matches(pod) {
			count++
		}
	}
	return count
}

// podsDuring returns every state that the Pods pass through while change runs.
func (n *tenant) podsDuring(change func()) (moments []moment) {
	n.t.Helper()
	// Its gate keeps it from running.
	marker := &corev1.Pod{Spec: podTemplate(nil, "").Spec}
	marker.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "forcesync.dev/never"}}
	for _, state := range statesDuring(n, &corev1.PodList{}, marker, change) {
		moments = append(moments, state)
	}
	return moments
}

// expectNoOverlap checks that the first moment's Pods stopped gracefully before any other existed.
func (n *tenant) expectNoOverlap(moments []moment) {
	n.t.Helper()
	old := moment{}
	maps.Copy(old, moments[0])
	n.Expect(old.count(serving)).To(BeNumerically(">", 0))
	newSeen := false
	for _, now := range moments {
		for uid := range old {
			if pod, exists := now[uid]; exists {
				old[uid] = pod
			}
		}
		if now.count(func(pod corev1.Pod) bool { _, isOld := old[pod.UID]; return !isOld }) > 0 {
			newSeen = true
			n.Expect(old.count(mayRun)).To(BeZero(), "old Pods were still running when a new one appeared")
		}
	}
	n.Expect(newSeen).To(BeTrue())
	for _, pod := range old {
		n.Expect(pod.Status.ContainerStatuses).To(ConsistOf(HaveField("State.Terminated.ExitCode", BeZero())))
	}
}

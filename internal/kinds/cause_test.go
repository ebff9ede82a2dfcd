package kinds

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestPodsTroubleHasOneWordingThroughABackOff(t *testing.T) {
	container := func(fields string) string { return "containerStatuses: [{name: app, " + fields + "}]" }
	const exit = "terminated: {exitCode: 137, reason: OOMKilled, message: its own output}"
	const restarted = "restartCount: 2, lastState: {" + exit + "}, "
	for want, statuses := range map[string][]string{
		"Pod web cannot be scheduled: no node fits": {`conditions: [{type: PodScheduled, status: "False", message: no node fits}]`},
		"Container app of Pod web cannot pull its image": {
			container("state: {waiting: {reason: ErrImagePull, message: not found}}"),
			"initContainerStatuses: [{name: app, state: {waiting: {reason: ImagePullBackOff}}}]",
		},
		"Container app of Pod web keeps exiting, with code 137 (OOMKilled)": {
			container(restarted + "state: {waiting: {reason: CrashLoopBackOff, message: back-off 20s}}"),
			container(restarted + "state: {" + exit + "}"),
			container(restarted + "ready: true, state: {running: {startedAt: '2026-01-01T11:59:58Z'}}"),
		},
		"Container app of Pod web cannot start: secret db not found":  {container("state: {waiting: {reason: CreateContainerConfigError, message: secret db not found}}")},
		"Container app of Pod web cannot start: CreateContainerError": {container("state: {waiting: {reason: CreateContainerError, message: PASSWORD=x}}")},
		"": {
			container("state: {waiting: {reason: ContainerCreating}}"),
			container(restarted + "state: {running: {startedAt: '2026-01-01T11:00:00Z'}}"),
			"initContainerStatuses: [{name: app, " + restarted + "ready: true, state: {terminated: {exitCode: 0}}}]",
			"phase: Failed, " + container(restarted+"state: {"+exit+"}"),
		},
	} {
		for _, status := range statuses {
			g := NewWithT(t)
			pod, err := decode[corev1.Pod](parsed(t, "metadata: {name: web}, status: {"+status+"}"))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(podsTrouble([]corev1.Pod{*pod}, noon)).To(Equal(want), status)
		}
	}
}

func TestOnlyAFailedCreateThatStillHoldsIsACause(t *testing.T) {
	const cause = "FailedCreate: forbidden: exceeded quota"
	before, after := metav1.NewTime(noon.Add(-time.Minute)), metav1.NewTime(noon.Add(time.Minute))
	events := []corev1.Event{
		{Reason: "FailedCreate", LastTimestamp: metav1.NewTime(noon), Message: `(combined from similar events): Error creating: pods "web-x7k2p" is forbidden: exceeded quota`},
		{Reason: "FailedCreate", LastTimestamp: before, Message: "an earlier cause"},
	}
	for name, test := range map[string]struct {
		podAt metav1.Time
		write metav1.ManagedFieldsEntry
		want  string
	}{
		"the newest":          {podAt: before, write: metav1.ManagedFieldsEntry{Time: &before}, want: cause},
		"a Pod since":         {podAt: after},
		"an edit since":       {write: metav1.ManagedFieldsEntry{Time: &after}},
		"only a status since": {write: metav1.ManagedFieldsEntry{Time: &after, Subresource: "status"}, want: cause},
	} {
		job := parsed(t, "kind: Job")
		job.SetManagedFields([]metav1.ManagedFieldsEntry{test.write})
		pods := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: test.podAt}}}
		NewWithT(t).Expect(failedCreate(job, pods, events)).To(Equal(test.want), name)
	}
}

func TestFailedMountQuotesOnlyAMissingObject(t *testing.T) {
	for message, want := range map[string]string{
		`MountVolume.SetUp failed for volume "tls" : secret "tls" not found`: `Pod web cannot mount a volume: secret "tls" not found`,
		"mount failed: -o password=hunter2":                                  "Pod web cannot mount a volume",
	} {
		NewWithT(t).Expect(failedMount([]corev1.Event{{InvolvedObject: corev1.ObjectReference{Name: "web"}, Message: message}})).To(Equal(want))
	}
}

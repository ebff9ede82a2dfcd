package envtest

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// TestEveryCombinationOfStrategyAndPolicy has the policies without an annotation.
func TestManifestOverridesTheSpecsPolicy(t *testing.T) {
	t.Parallel()
	forbidden := isRefusedFor("Never")
	for _, c := range []struct {
		spec, annotation   v1alpha1.ForcePolicy
		mutable, immutable verdict
	}{
		{v1alpha1.ForceOnChange, v1alpha1.ForceNever, isUpdated, forbidden},
		{v1alpha1.ForceNever, v1alpha1.ForceOnChange, isRecreated, isRecreated},
	} {
		try := func(manifest func(name, value string) string, want verdict) func(*testing.T) {
			return func(t *testing.T) {
				h := newHarness(t)
				fs := h.sync(fmt.Sprintf("force: {policy: %s}", c.spec), manifest("app", "one"))
				fs.waitReady()
				fs.expectOutcome(h.annotated(manifest("app", "two"), v1alpha1.AnnotationForce, string(c.annotation)), want)
				if want == forbidden {
					fs.waitEvent(v1alpha1.ReasonForceNotAllowed, "data")
				}
			}
		}
		name := fmt.Sprintf("spec=%s,annotation=%s,", c.spec, c.annotation)
		t.Run(name+"mutable", try(plainConfigMap, c.mutable))
		t.Run(name+"immutable", try(frozenConfigMap, c.immutable))
	}
}

func TestNeverOnTheLiveObjectAlwaysWins(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("force: {policy: OnChange}")
	h.edit("ConfigMap", "app", "metadata: {annotations: {forcesync.dev/force: Never}}")

	fs.setManifests(h.annotated(frozenConfigMap("app", "two"), v1alpha1.AnnotationForce, "IfImmutable"))
	h.Expect(fs.waitReason(v1alpha1.ReasonForceNotAllowed)).To(ContainSubstring(v1alpha1.AnnotationForce))
	fs.expectUntouched()

	h.edit("ConfigMap", "app", "metadata: {annotations: {forcesync.dev/force: null}}")
	fs.expectReplaced("two")
}

func TestOnChangeRecreatesOnlyForANewRevision(t *testing.T) {
	h := newHarness(t)
	manifest := plainConfigMap("app", "one")
	h.apply("earlier-tool", manifest)
	old := h.uid("ConfigMap", "app")
	fs := h.sync("force: {policy: OnChange}", manifest)
	fs.waitReady()

	fs.requestSync()
	h.restartOperator()
	fs.setManifests(h.annotated(manifest, v1alpha1.AnnotationWave, "1"))
	fs.waitReady()
	h.edit("ConfigMap", "app", "data: {key: drifted}")
	h.waitField("ConfigMap", "app", ".data.key", "one")
	h.expectDeleted()

	fs.setManifests(h.merged(manifest, "metadata: {labels: {team: a}}"))
	fs.waitReady()
	h.expectDeleted(old)
}

func TestBadAnnotationIsRefusedRatherThanIgnored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ annotations, cause string }{
		"policy":       {"forcesync.dev/force: never", v1alpha1.AnnotationForce},
		"approval":     {"forcesync.dev/approval: Later", v1alpha1.AnnotationApproval},
		"propagation":  {"forcesync.dev/propagation: Cascade", v1alpha1.AnnotationPropagation},
		"not a string": {"forcesync.dev/force: Never, forcesync.dev/wave: 1", v1alpha1.AnnotationWave},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncFrozen("")
			fs.setManifests(h.merged(frozenConfigMap("app", "two"), "metadata: {annotations: {"+c.annotations+"}}"))
			h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(ContainSubstring(c.cause))
			fs.expectUntouched()
		})
	}
}

func TestPropagationDecidesWhatBecomesOfAJobsPods(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec, annotation v1alpha1.Propagation
		sent             metav1.DeletionPropagation
	}{
		"Auto":       {v1alpha1.PropagationAuto, "", metav1.DeletePropagationForeground},
		"Foreground": {v1alpha1.PropagationForeground, "", metav1.DeletePropagationForeground},
		"Background": {v1alpha1.PropagationBackground, "", metav1.DeletePropagationBackground},
		"Orphan":     {v1alpha1.PropagationOrphan, "", metav1.DeletePropagationOrphan},
		"annotation": {v1alpha1.PropagationBackground, v1alpha1.PropagationOrphan, metav1.DeletePropagationOrphan},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync(fmt.Sprintf("force: {propagation: %s}", c.spec), jobWithTag("app", "1"))
			pod := h.waitPods("", 1)[0].Name
			old := h.uid("Job", "app")
			release := h.hold("Pod", pod)
			after := jobWithTag("app", "2")
			if c.annotation != "" {
				after = h.annotated(after, v1alpha1.AnnotationPropagation, string(c.annotation))
			}
			fs.setManifests(after)

			if c.sent == metav1.DeletePropagationForeground {
				h.waitTerminating("Pod", pod)
				fs.waitReason(v1alpha1.ReasonWaitingForDeletion)
				h.Expect(h.uid("Job", "app")).To(Equal(old), "the next run must wait for the Pods of the last")
				release()
			}
			h.waitNewUID("Job", "app", old)
			if c.sent == metav1.DeletePropagationOrphan {
				h.Expect(h.get("Pod", pod).GetOwnerReferences()).To(BeEmpty())
				h.Expect(h.get("Pod", pod).GetDeletionTimestamp()).To(BeNil())
			}
			h.Expect(h.requests(isTargetDelete, request.accepted)).To(ConsistOf(HaveField("Delete.PropagationPolicy", HaveValue(Equal(c.sent)))))
		})
	}
}

// scheduledPod is on a node, so its delete is graceful, and lasts until a kubelet confirms it.
const scheduledPod = `{apiVersion: v1, kind: Pod, metadata: {name: app},
	spec: {nodeName: absent, terminationGracePeriodSeconds: 45, containers: [{` + baseContainer + `}]}}`

func TestDeleteIsGraceful(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ spec, seconds string }{
		"with the object's own period": {"", "45"},
		"with the spec's period":       {"force: {gracePeriodSeconds: 20}", "20"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync(c.spec, scheduledPod)
			fs.waitSynced()
			fs.setManifests(h.merged(scheduledPod, "spec: {restartPolicy: Never}"))

			fs.waitReason(v1alpha1.ReasonWaitingForDeletion)
			h.waitField("Pod", "app", ".metadata.deletionGracePeriodSeconds", c.seconds)
			h.expectNone(isTargetWrite)
			h.kubectl("", "delete", "pod", "app", "--force", "--wait=false")
			h.waitField("Pod", "app", ".spec.restartPolicy", "Never")
		})
	}
}

func TestZeroGracePeriodWarns(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("force: {gracePeriodSeconds: 0}", scheduledPod)
	fs.waitSynced()
	fs.expectOutcome(h.merged(scheduledPod, "spec: {restartPolicy: Never}"), isRecreated)
	h.Expect(fs.waitEvent(v1alpha1.EventCaution, "running").Type).To(Equal(corev1.EventTypeWarning))
}

func TestBlockedDeletionIsReportedAndTheWaitGoesOn(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	h := newHarness(t, withClock(clock))
	fs := h.syncFrozen("")
	release := fs.startHeld()

	clock.Step(290 * time.Second)
	fs.requestSync()
	h.Expect(fs.condition(v1alpha1.ConditionSynced).Reason).To(Equal(v1alpha1.ReasonWaitingForDeletion))

	clock.Step(20 * time.Second)
	h.restartOperator()
	h.Expect(fs.waitReason(v1alpha1.ReasonDeletionBlocked)).To(containAll("app", holdFinalizer))
	h.Expect(fs.condition(v1alpha1.ConditionSynced).Status).To(Equal(metav1.ConditionFalse))
	h.Expect(fs.condition(v1alpha1.ConditionReconciling).Status).To(Equal(metav1.ConditionTrue))
	fs.waitEvent(v1alpha1.ReasonDeletionBlocked, holdFinalizer)

	release()
	fs.expectReplaced("two")
}

func TestBlockedDeletionIsReportedWithoutAnyPrompt(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("force: {blockedAfterSeconds: 2}")
	h.hold("ConfigMap", "app")
	fs.setValue("two")
	h.Expect(fs.waitReason(v1alpha1.ReasonDeletionBlocked)).To(ContainSubstring(holdFinalizer))
}

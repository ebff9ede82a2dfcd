package envtest

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// refusesTwoForReal lets the rehearsal pass, as a policy that is added just after it would.
const refusesTwoForReal = "!request.dryRun && object.data.key == 'two'"

func TestRefusedCreateRestoresTheOldObject(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	h.apply("labeller", `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {team: a}}}`)
	release := fs.startHeld()
	lift := h.deny("CREATE", "configmaps", "object.data.key == 'two'")
	release()

	h.Expect(fs.waitReason(v1alpha1.ReasonRestored)).To(containAll("app", policyMessage, v1alpha1.AnnotationRequestedAt))
	fs.expectReplaced("one")
	restored := h.uid("ConfigMap", "app")
	h.Expect(fs.get().Status.History).To(ConsistOf(And(HaveField("Outcome", v1alpha1.OutcomeRestored), HaveField("NewUID", restored))))
	h.Expect(fs.waitEvent(v1alpha1.EventRestored).Type).To(Equal(corev1.EventTypeWarning))
	h.Expect(h.field("ConfigMap", "app", ".metadata.labels.team")).To(Equal("a"))
	h.Expect(h.managers("ConfigMap", "app")).To(ContainElements("forcesync", "labeller"))

	// The attempt stands though the create would pass now, through a restart and an unrelated edit.
	lift()
	h.restartOperator()
	fs.edit("intervalSeconds: 900")
	fs.waitReason(v1alpha1.ReasonRestored)
	h.expectNone(isTargetWrite)
	h.expectDeleted(fs.old)

	fs.requestSync()
	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
	h.expectDeleted(fs.old, restored)
}

func TestEachRequestedRetryDeletesOnce(t *testing.T) {
	h := newHarness(t, withHastyClock())
	fs := h.syncFrozen("")
	h.deny("CREATE", "configmaps", refusesTwoForReal)
	fs.setValue("two")
	fs.waitReason(v1alpha1.ReasonRestored)
	restored := h.uid("ConfigMap", "app")

	fs.requestSync()
	fs.waitFor("a second restore", func(o *v1alpha1.ForceSync) bool { return len(o.Status.History) == 2 })
	fs.waitReason(v1alpha1.ReasonRestored)
	h.expectNone(isTargetWrite)
	h.expectDeleted(fs.old, restored)
}

func TestRollbackAfterARestoreDeletesNothing(t *testing.T) {
	h := newHarness(t, withHastyClock())
	fs := h.syncFrozen("force: {policy: OnChange}")
	lift := h.deny("CREATE", "configmaps", refusesTwoForReal)
	fs.setValue("two")
	fs.waitReason(v1alpha1.ReasonRestored)

	fs.setValue("one")
	fs.waitReady()
	fs.expectReplaced("one")

	// Coming back to the refused revision is a change, so it is tried again.
	lift()
	fs.setValue("two")
	fs.waitReady()
	h.Expect(h.deletedUIDs()).To(HaveLen(2))
}

func TestRefusedRestoreKeepsTrying(t *testing.T) {
	h := newHarness(t, withHastyClock())
	fs := h.syncFrozen("")
	release := fs.startHeld()
	lift := h.deny("CREATE", "configmaps", "true")
	release()

	fs.waitObject("ConfigMap", "app", "a refused restore", func(o v1alpha1.ObjectStatus) bool {
		matched, _ := containAll(policyMessage).Match(o.Message)
		return matched && o.InFlight() && o.Replacement.Step == v1alpha1.StepRestoring
	})
	h.Expect(fs.journals()).NotTo(BeEmpty())

	lift()
	h.waitNewUID("ConfigMap", "app", fs.old)
	fs.waitNothingOwed()
}

func TestOnlyAnUnfinishedJobIsRestored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		end     func(*harness, string)
		outcome v1alpha1.Outcome
		image   string
	}{
		"running":  {func(*harness, string) {}, v1alpha1.OutcomeRestored, "example.invalid/app:1"},
		"complete": {(*harness).completeJob, v1alpha1.OutcomeAbandoned, ""},
		"failed":   {(*harness).failJob, v1alpha1.OutcomeAbandoned, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, withHastyClock())
			fs := h.sync("", jobWithTag("app", "1"))
			fs.waitSynced()
			c.end(h, "app")
			h.deny("CREATE", "jobs", "!request.dryRun && object.spec.template.spec.containers[0].image.endsWith(':2')")

			fs.setManifests(jobWithTag("app", "2"))
			ended := fs.waitFor("the end of the replacement", func(o *v1alpha1.ForceSync) bool { return len(o.Status.History) > 0 })
			h.Expect(ended.Status.History).To(ConsistOf(HaveField("Outcome", c.outcome)))
			h.Expect(conditionOf(ended, v1alpha1.ConditionSynced).Message).To(ContainSubstring(policyMessage))
			fs.waitNothingOwed()
			h.Expect(h.field("Job", "app", firstImage)).To(Equal(c.image))
		})
	}
}

func TestFinishedPodIsNotRestored(t *testing.T) {
	h := newHarness(t, withHastyClock())
	fs := h.sync("", basePod)
	fs.waitSynced()
	h.setPodPhase("app", corev1.PodSucceeded)
	h.deny("CREATE", "pods", "!request.dryRun && object.spec.restartPolicy == 'Never'")

	fs.setManifests(h.merged(basePod, "spec: {restartPolicy: Never}"))
	ended := fs.waitFor("the end of the replacement", func(o *v1alpha1.ForceSync) bool { return len(o.Status.History) > 0 })
	h.Expect(ended.Status.History).To(ConsistOf(HaveField("Outcome", v1alpha1.OutcomeAbandoned)))
	h.Expect(h.exists("Pod", "app")).To(BeFalse())
}

func TestWhatCannotBeJournalledIsNotDeleted(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	h.failRequests(math.MaxInt, http.StatusInternalServerError, isWrite, onResource("secrets"))
	fs.setValue("two")
	fs.waitReason(v1alpha1.ReasonRetrying)
	fs.expectUntouched()

	h.clearFaults()
	fs.expectReplaced("two")
}

func TestLostJournalStillLeavesTheObjectCreated(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	h.operator.stop()
	for _, journal := range fs.journals() {
		h.must(h.client.Delete(h.ctx, &journal))
	}
	release()

	h.startOperator()
	fs.expectReplaced("two")
	fs.waitReady()
}

func TestRestoreComesThoughNoOperatorRemembersTheFirstRefusal(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		options []harnessOption
		forget  func(h *harness, meanwhile func())
	}{
		"it restarts": {forget: func(h *harness, meanwhile func()) {
			h.operator.crash()
			meanwhile()
			h.startOperator()
		}},
		"it has no cache": {[]harnessOption{withoutCache()}, func(_ *harness, meanwhile func()) { meanwhile() }},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Now())
			h := newHarness(t, append(c.options, withClock(clock))...)
			fs := h.syncFrozen("")
			h.deny("CREATE", "configmaps", refusesTwoForReal)
			fs.setValue("two")
			fs.waitReason(v1alpha1.ReasonRecreating)

			// The patience is 2 seconds. An edit, unlike requested-at, makes a pass without asking for a retry.
			for i, reason := range []string{v1alpha1.ReasonRecreating, v1alpha1.ReasonRecreating, v1alpha1.ReasonRestored} {
				c.forget(h, func() { clock.Step(900 * time.Millisecond) })
				fs.edit(fmt.Sprintf("intervalSeconds: %d", 900+i))
				fs.waitReason(reason)
			}
			fs.expectReplaced("one")
		})
	}
}

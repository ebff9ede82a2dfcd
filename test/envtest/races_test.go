package envtest

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestTargetSwappedJustBeforeAWriteIsLeftAlone(t *testing.T) {
	t.Parallel()
	for write, filter := range map[string]requestFilter{"delete": isTargetDelete, "create": isTargetPatch} {
		t.Run(write, func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncFrozen("")
			gate := fs.startPausedBefore(filter)
			if h.exists("ConfigMap", "app") {
				h.delete("ConfigMap", "app")
			}
			h.apply("newcomer", frozenConfigMap("app", "theirs"))
			newcomer := h.uid("ConfigMap", "app")
			gate.release()

			fs.waitReason(v1alpha1.ReasonContested)
			fs.waitNothingOwed()
			fs.requestSync()
			h.Expect(h.uid("ConfigMap", "app")).To(Equal(newcomer))
			h.Expect(h.deletedUIDs()).NotTo(ContainElement(newcomer))
		})
	}
}

func TestTargetDeletedJustBeforeTheDeleteIsCreated(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	gate := fs.startPausedBefore(isTargetDelete)
	h.delete("ConfigMap", "app")
	gate.release()

	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
	h.expectDeleted()
}

func TestTargetProtectedJustBeforeTheDeleteSurvives(t *testing.T) {
	t.Parallel()
	for reason, edit := range map[string]string{
		// Under Never, a change that fits in place is made in place.
		v1alpha1.ReasonReady:            "metadata: {annotations: {forcesync.dev/force: Never}}",
		v1alpha1.ReasonAwaitingApproval: "data: {theirs: x}",
	} {
		t.Run(edit, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync("force: {policy: OnChange}", plainConfigMap("app", "one"))
			fs.waitReady()
			gate := h.pauseBefore(isTargetDelete)
			fs.setManifests(plainConfigMap("app", "two"))
			gate.wait()
			h.edit("ConfigMap", "app", edit)
			gate.release()

			fs.waitReason(reason)
			fs.waitNothingOwed()
			h.expectDeleted()
		})
	}
}

func TestStaleForceSyncCausesNoSecondDelete(t *testing.T) {
	t.Parallel()
	for stale, filter := range map[string]requestFilter{"before the status write": isStatusWrite, "before the delete": isTargetDelete} {
		t.Run(stale, func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncFrozen("force: {policy: OnChange}")
			gate := fs.startPausedBefore(filter)
			thaw := h.freezeWatches(onResource("forcesyncs"))
			gate.release()

			h.waitNewUID("ConfigMap", "app", fs.old)
			// This wakes the operator while its cache still shows the old UID and revision.
			h.edit("ConfigMap", "app", "metadata: {labels: {poke: x}}")
			h.expectNone(isTargetDelete)
			thaw()
			fs.waitReady()
			fs.expectReplaced("two")
			h.Expect(fs.get().Status.History).To(HaveLen(1))
		})
	}
}

func TestChangeWithdrawnDuringItsRehearsalDeletesNothing(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	gate := fs.startPausedBefore(isDryRun, func(r request) bool { return r.Verb == "delete" })
	fs.setValue("one")
	gate.release()

	fs.waitReady()
	fs.waitNothingOwed()
	fs.expectUntouched()
}

func TestDeleteFromADeposedOperatorMisses(t *testing.T) {
	t.Parallel()
	for value, deletes := range map[string]int{"two": 1, "one": 0} {
		t.Run("successor syncs "+value, func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncFrozen("")
			gate := fs.startPausedBefore(isTargetDelete)
			fs.setValue(value)
			h.startOperator()
			fs.waitReady()
			uid := h.uid("ConfigMap", "app")

			gate.release()
			h.Eventually(func() []request { return h.requests(isTargetDelete) }).Should(HaveLen(deletes + 1))
			fs.requestSync()
			fs.waitNothingOwed()
			h.Expect(h.uid("ConfigMap", "app")).To(Equal(uid))
			h.Expect(h.deletedUIDs()).To(HaveLen(deletes))
		})
	}
}

func TestTwoOperatorsDeleteEachObjectOnce(t *testing.T) {
	h := newHarness(t)
	h.startOperator()
	names := []string{"a", "b", "c", "d"}
	fs := h.sync("")
	var replaced []types.UID
	for round := range 5 {
		var manifests []string
		for _, name := range names {
			manifests = append(manifests, frozenConfigMap(name, fmt.Sprint(round)))
			if round > 0 {
				replaced = append(replaced, h.uid("ConfigMap", name))
			}
		}
		fs.setManifests(manifests...)
		fs.waitReady()
		for _, name := range names {
			h.Expect(h.field("ConfigMap", name, ".data.key")).To(Equal(fmt.Sprint(round)))
		}
	}
	fs.waitNothingOwed()
	h.expectDeleted(replaced...)
}

func TestDisappearanceLostWithItsWatchIsStillNoticed(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	thaw := h.freezeWatches(onResource("configmaps"))
	release()
	h.failRequests(1, http.StatusGone, isWatch, onResource("configmaps"))
	h.dropWatches(onResource("configmaps"))
	thaw()
	fs.expectReplaced("two")

	// Only a watch can show this within the interval.
	h.delete("ConfigMap", "app")
	h.waitExists("ConfigMap", "app")
}

func TestPassingServerErrorsCostNothing(t *testing.T) {
	t.Parallel()
	for name, filter := range map[string]requestFilter{
		"read":      func(r request) bool { return isTenants(r) && r.Verb == "get" && r.IsResourceRequest },
		"dry run":   isDryRun,
		"finalizer": func(r request) bool { return isWrite(r) && r.Resource == "forcesyncs" && r.Subresource == "" },
		"journal":   func(r request) bool { return isWrite(r) && r.Resource == "secrets" },
		"status":    isStatusWrite,
		"delete":    isTargetDelete,
		"create":    isTargetPatch,
	} {
		for fault, inject := range map[string]func(*harness) func() int32{
			"429":                    func(h *harness) func() int32 { return h.failRequests(2, http.StatusTooManyRequests, filter).Load },
			"500":                    func(h *harness) func() int32 { return h.failRequests(2, http.StatusInternalServerError, filter).Load },
			"504 though it was done": func(h *harness) func() int32 { return h.failReplies(1, http.StatusGatewayTimeout, filter).Load },
		} {
			t.Run(name+" "+fault, func(t *testing.T) {
				h := newHarness(t)
				fs := h.syncFrozen("")
				struck := inject(h)
				if name == "finalizer" {
					h.edit("ForceSync", "app", "metadata: {finalizers: null}")
				}
				fs.setValue("two")
				fs.waitReady()
				fs.expectReplaced("two")
				h.Expect(struck()).NotTo(BeZero())
				h.Expect(fs.get().Status.History).To(ConsistOf(HaveField("Outcome", v1alpha1.OutcomeReplaced)))
				h.Expect(h.writtenStatuses()).NotTo(ContainElement(
					HaveField("Status.Conditions", ContainElement(HaveField("Type", v1alpha1.ConditionStalled)))))
			})
		}
	}
}

func TestUnansweredRehearsalNeverLeadsToADelete(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"patch", "create", "delete"} {
		t.Run(verb, func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncFrozen("")
			h.failRequests(math.MaxInt, http.StatusInternalServerError, isDryRun, func(r request) bool { return r.Verb == verb })
			fs.setValue("two")
			fs.waitReason(v1alpha1.ReasonRetrying)
			fs.expectUntouched()
		})
	}
}

func TestOutageOfTheCreateLeadsToNoRestore(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	h := newHarness(t, withClock(clock))
	fs := h.syncFrozen("")
	sinceTheEdit := fromNow()
	struck := h.failRequests(math.MaxInt, http.StatusServiceUnavailable, isTargetPatch)
	fs.setValue("two")
	h.Eventually(struck.Load).ShouldNot(BeZero())
	// This is longer than a refused create is retried.
	for range 2 {
		clock.Step(time.Minute)
		fs.requestSync()
		h.Expect(fs.object("ConfigMap", "app")).To(HaveField("Replacement.Step", v1alpha1.StepRecreating))
	}

	h.clearFaults()
	fs.expectReplaced("two")
	h.Expect(h.requests(sinceTheEdit, isTargetPatch, request.accepted)).To(HaveLen(1))
}

func TestReplacementSurvivesARestartOfTheAPIServer(t *testing.T) {
	h := newHarness(t, onOwnCluster())
	fs := h.syncFrozen("")
	gate := h.pauseAfter(isTargetDelete)
	fs.setValue("two")
	gate.wait()

	restarted := make(chan error, 1)
	go func() { restarted <- h.cluster.RestartAPIServer() }()
	h.Eventually(func() error {
		// Without a deadline, the client would retry right through the restart.
		brief, cancel := context.WithTimeout(h.ctx, quietPeriod/2)
		defer cancel()
		return h.client.Get(brief, fs.key, &v1alpha1.ForceSync{})
	}).ShouldNot(Succeed())
	gate.release()
	h.must(<-restarted)
	h.Eventually(func() error { return h.client.Get(h.ctx, fs.key, &v1alpha1.ForceSync{}) }).Should(Succeed())

	fs.expectReplaced("two")
	fs.setValue("three")
	fs.waitReady()
	h.Expect(h.deletedUIDs()).To(HaveLen(2))
}

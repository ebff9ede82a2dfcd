package envtest

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// A ForceSync deletes only so many objects at a time, so the last of a longStage start after the first have ended.
const (
	replacedAtOnce = 3
	prunedAtOnce   = 12
	longStage      = prunedAtOnce + 4
)

func longStageOf(value string) (manifests []string) {
	for i := range longStage {
		manifests = append(manifests, frozenConfigMap(fmt.Sprintf("map-%d", i), value))
	}
	return manifests
}

func TestWindowThatClosesDuringAStageStopsItsDeletes(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(windowOpens)
	h := newHarness(t, withClock(clock))
	fs := h.sync(nightlyWindow, longStageOf("one")...)
	fs.waitReady()
	var deletes []*gate
	for range replacedAtOnce {
		deletes = append(deletes, h.pauseBefore(isTargetDelete))
	}
	fs.setManifests(longStageOf("two")...)
	for _, held := range deletes {
		held.wait()
	}

	clock.SetTime(windowOpens.Add(time.Hour))
	for _, held := range deletes {
		held.release()
	}

	fs.waitReason(v1alpha1.ReasonOutsideWindow)
	fs.waitNothingOwed()
	h.Expect(h.deletedUIDs()).To(HaveLen(replacedAtOnce))
	h.Expect(h.list("ConfigMap")).To(HaveLen(longStage))

	clock.SetTime(windowOpens.AddDate(0, 0, 1))
	fs.requestSync()
	fs.waitReady()
	h.Expect(h.deletedUIDs()).To(HaveLen(longStage))
}

func TestFailingCreatesStopFurtherDeletes(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", longStageOf("one")...)
	fs.waitReady()
	h.failRequests(math.MaxInt, http.StatusInternalServerError, isTargetPatch)

	fs.setManifests(longStageOf("two")...)
	fs.waitReason(v1alpha1.ReasonRetrying)
	missing := h.deletedUIDs()
	h.Expect(len(missing)).To(BeNumerically("<=", replacedAtOnce))
	fs.requestSync()
	h.restartOperator()
	fs.requestSync()
	h.expectDeleted(missing...)

	h.clearFaults()
	fs.requestSync()
	fs.waitReady()
	h.Expect(h.list("ConfigMap")).To(And(HaveLen(longStage), HaveEach(HaveField("Object", HaveKeyWithValue("data", HaveKeyWithValue("key", "two"))))))
	h.Expect(h.deletedUIDs()).To(HaveLen(longStage))
}

func TestLaterStagesOfAWaveAreRehearsedBeforeItsFirstWrite(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("readiness: Applied", plainConfigMap("app", "one"), jobWithTag("migrate", "1"))
	fs.waitReady()
	first := h.pauseBefore(isTargetWrite)

	fs.setManifests(plainConfigMap("app", "two"), jobWithTag("migrate", "2"))

	h.Expect(first.wait().Resource).To(Equal("configmaps"))
	h.Expect(h.requests(isDryRun, onResource("jobs"), onVerb("delete"))).NotTo(BeEmpty())
	first.release()
	fs.waitReady()
}

func TestSuspensionDuringAStageStopsItsPrunes(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("prune: true", longStageOf("one")...)
	fs.waitReady()
	var deletes []*gate
	for range prunedAtOnce {
		deletes = append(deletes, h.pauseBefore(isTargetDelete))
	}
	fs.setManifests(plainConfigMap("other", "one"))
	for _, held := range deletes {
		held.wait()
	}

	fs.edit("suspend: true")
	for _, held := range deletes {
		held.release()
	}

	fs.waitReason(v1alpha1.ReasonSuspended)
	h.Expect(h.deletedUIDs()).To(HaveLen(prunedAtOnce))
}

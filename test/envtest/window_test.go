package envtest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const nightlyWindow = `force: {windows: [{schedule: "0 2 * * *", durationSeconds: 3600, timeZone: Europe/Berlin}]}`

// windowOpens is 02:00 in Berlin, in summer time.
var windowOpens = time.Date(2030, time.July, 10, 0, 0, 0, 0, time.UTC)

func TestWindowHoldsOnlyRecreatesAndSaysWhenItOpens(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(windowOpens.Add(-time.Second))
	h := newHarness(t, withClock(clock))
	fs := h.sync(nightlyWindow, frozenConfigMap("app", "one"))
	fs.waitReady()
	old := h.uid("ConfigMap", "app")
	fs.setManifests(h.annotated(frozenConfigMap("app", "one"), "note", "in place"))
	fs.waitReady()

	fs.setManifests(frozenConfigMap("app", "two"))
	h.Expect(fs.waitReason(v1alpha1.ReasonOutsideWindow)).To(MatchRegexp(`2030-07-10.(02:00|00:00(:00)?( UTC|Z))`))
	h.expectDeleted()
	fs.waitNothingOwed()

	// Nothing wakes the operator but its own timer.
	clock.SetTime(windowOpens)
	fs.waitReady()
	h.expectDeleted(old)
}

func TestWindowNeedsOnlyASchedule(t *testing.T) {
	h := newHarness(t, withClock(clocktesting.NewFakePassiveClock(windowOpens)))
	h.apply("user", frozenConfigMap("app", "one"))
	h.sync(`force: {windows: [{schedule: "0 12 * * *"}, {schedule: "@daily"}]}`, frozenConfigMap("app", "two")).waitReady()
}

func TestClosingWindowLetsAReplacementFinishAndStartsNoOther(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(windowOpens.Add(time.Hour - time.Second))
	h := newHarness(t, withClock(clock))
	fs := h.sync(nightlyWindow, frozenConfigMap("a", "one"), frozenConfigMap("b", "one"))
	fs.edit("force: {maxInFlight: 1}")
	fs.waitReady()
	old := h.uid("ConfigMap", "a")
	release := h.hold("ConfigMap", "a")
	fs.setManifests(frozenConfigMap("a", "two"), frozenConfigMap("b", "two"))
	h.waitTerminating("ConfigMap", "a")

	clock.SetTime(windowOpens.Add(time.Hour))
	release()

	h.waitField("ConfigMap", "a", ".data.key", "two")
	fs.waitObjectReason("ConfigMap", "b", v1alpha1.ReasonOutsideWindow)
	h.expectDeleted(old)
}

func TestBadWindowIsNamed(t *testing.T) {
	h := newHarness(t)
	h.apply("user", frozenConfigMap("app", "one"))
	fs := h.sync(`force: {windows: [{schedule: "0 2 * * *", timeZone: Mars/Olympus}]}`, frozenConfigMap("app", "two"))
	h.Expect(fs.waitReason(v1alpha1.ReasonInvalidSpec)).To(ContainSubstring("Mars/Olympus"))
	h.expectDeleted()
}

// The image has no files but the program.
func TestOperatorEmbedsTheTimeZones(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../../cmd/forcesync").Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Fields(string(packages))).To(ContainElement("time/tzdata"))
}

func TestMaxInFlightQueuesTheRestAcrossARestart(t *testing.T) {
	h := newHarness(t)
	names := []string{"a", "b", "c", "d"}
	all := func(value string) (manifests []string) {
		for _, name := range names {
			manifests = append(manifests, frozenConfigMap(name, value))
		}
		return manifests
	}
	fs := h.sync("force: {maxInFlight: 2}", all("one")...)
	fs.waitReady()
	var releases []func()
	for _, name := range names {
		releases = append(releases, h.hold("ConfigMap", name))
	}

	fs.setManifests(all("two")...)
	fs.waitObjectReason("ConfigMap", "d", v1alpha1.ReasonQueued)
	h.Eventually(h.deletedUIDs).Should(HaveLen(2))
	h.restartOperator()
	fs.requestSync()
	h.Expect(h.deletedUIDs()).To(HaveLen(2))

	releases[0]()
	h.Eventually(h.deletedUIDs).Should(HaveLen(3), "a free slot is used while the other is still held")
	for _, release := range releases[1:] {
		release()
	}
	fs.waitReady()
	for _, written := range h.writtenStatuses() {
		inFlight := slices.DeleteFunc(written.Status.Objects, func(o v1alpha1.ObjectStatus) bool { return !o.InFlight() })
		h.Expect(len(inFlight)).To(BeNumerically("<=", 2))
	}
}

package envtest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// podsWithCPU also have their CPU in their arguments, so that no resize can change it.
func podsWithCPU(millicores ...int) []string {
	manifests := make([]string, len(millicores))
	for i, cpu := range millicores {
		manifests[i] = fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: app%d},
			spec: {containers: [{name: app, image: example.invalid/app, args: [--cpu=%[2]d], resources: {requests: {cpu: %[2]dm}}}]}}`, i, cpu)
	}
	return manifests
}

// A quota's recount can briefly miss a new object, so these tests check what the operator sends, and not what the quota refuses.
func (h *harness) syncUnderQuota(hard string, manifests []string) *forceSync {
	h.t.Helper()
	h.apply("admin", quotaOf("room", "hard: {"+hard+"}"))
	h.waitQuota("room")
	fs := h.sync("readiness: Applied", manifests...)
	fs.waitReady()
	return fs
}

func TestRecreatesThatOverrunAQuotaTogetherLoseNothing(t *testing.T) {
	h := newHarness(t)
	fs := h.syncUnderQuota("requests.cpu: 400m", podsWithCPU(100, 100, 100))
	first, create := h.uid("Pod", "app0"), h.pauseBefore(isTargetPatch, onName("app0"))

	fs.setManifests(podsWithCPU(200, 200, 200)...)

	create.wait()
	h.expectDeleted(first)

	h.edit("ResourceQuota", "room", "spec: {hard: {requests.cpu: 600m}}")
	create.release()
	fs.waitReady()
}

func TestCreatesThatOverrunAQuotaStopTheRecreateBesideThem(t *testing.T) {
	h := newHarness(t)
	fs := h.syncUnderQuota(`configmaps: "2"`, frozenConfigMaps("app", 1, "one"))

	fs.setManifests(frozenConfigMaps("app", 3, "two")...)

	fs.waitReason(v1alpha1.ReasonDenied)
	h.expectDeleted()
}

func TestCreatesLeaveRoomForAReplacementUnderWay(t *testing.T) {
	h := newHarness(t)
	fs := h.syncUnderQuota("requests.cpu: 400m", podsWithCPU(100))
	old, release := h.uid("Pod", "app0"), h.hold("Pod", "app0")
	fs.setManifests(podsWithCPU(300)...)
	h.waitTerminating("Pod", "app0")

	fs.setManifests(podsWithCPU(300, 200)...)

	fs.waitObject("Pod", "app1", "a wait for the quota", func(object v1alpha1.ObjectStatus) bool { return strings.Contains(object.Message, "quota room") })
	h.Expect(h.exists("Pod", "app1")).To(BeFalse())
	release()
	h.waitNewUID("Pod", "app0", old)
}

func TestGrowthWaitsForTheShrinkThatMakesRoom(t *testing.T) {
	h := newHarness(t)
	fs := h.syncUnderQuota("requests.cpu: 600m", podsWithCPU(300, 100, 100))
	shrinking, growing := h.uid("Pod", "app0"), h.uid("Pod", "app1")
	shrink := h.pauseBefore(isTargetDelete, onName("app0"))

	fs.setManifests(podsWithCPU(200, 200, 200)...)

	shrink.wait()
	// Its create may be refused until the quota has been counted again, and the pass is held up.
	h.Eventually(h.deletedUIDs).Should(ContainElement(growing))
	h.expectDeleted(growing)
	last := h.uid("Pod", "app2")
	// As a quota would that has not been counted again yet.
	refused := h.failRequests(1, http.StatusForbidden, isDryRun, onName("app2"))
	shrink.release()

	fs.waitReady()
	h.Expect(refused.Load()).To(BeEquivalentTo(1))
	for _, written := range h.writtenStatuses() {
		h.Expect(conditionOf(written, v1alpha1.ConditionStalled).Message).To(BeEmpty())
	}
	h.expectDeleted(shrinking, growing, last)
}

func TestWaitForAQuotaTakesNoSlot(t *testing.T) {
	h := newHarness(t)
	withJob := func(tag string, millicores ...int) []string {
		return append(podsWithCPU(millicores...), h.merged(jobWithTag("report", tag), "spec: {suspend: true}"))
	}
	fs := h.syncUnderQuota("requests.cpu: 400m", withJob("1", 100, 100))
	fs.edit("force: {maxInFlight: 2}")
	job := h.uid("Job", "report")
	h.hold("Pod", "app0")
	fs.setManifests(withJob("1", 300, 100)...)
	h.waitTerminating("Pod", "app0")

	fs.setManifests(withJob("2", 300, 200)...)

	h.waitNewUID("Job", "report", job)
}

func TestMoveIntoAQuotasScopeTakesItsTurn(t *testing.T) {
	h := newHarness(t)
	h.apply("admin", quotaOf("room", `hard: {pods: "1"}, scopes: [NotTerminating]`))
	h.waitQuota("room")
	pods := podsWithCPU(100, 100)
	const deadline = "spec: {activeDeadlineSeconds: 999}"
	fs := h.sync("readiness: Applied", h.merged(pods[0], deadline), h.merged(pods[1], deadline))
	fs.waitReady()
	first, create := h.uid("Pod", "app0"), h.pauseBefore(isTargetPatch, onName("app0"))

	fs.setManifests(pods...)

	create.wait()
	h.expectDeleted(first)
	create.release()
}

package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func podsWithCPU(millicores ...int) []string {
	manifests := make([]string, len(millicores))
	for i, cpu := range millicores {
		manifests[i] = fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: app%d},
			spec: {containers: [{name: app, image: example.invalid/app, resources: {requests: {cpu: %dm}}}]}}`, i, cpu)
	}
	return manifests
}

func (h *harness) syncUnderQuota(hard string, manifests []string) *forceSync {
	h.t.Helper()
	h.apply("admin", quotaOf("room", "hard: {"+hard+"}"))
	h.waitQuota("room")
	fs := h.sync("readiness: Applied", manifests...)
	fs.waitReady()
	return fs
}

func TestChangesThatOverrunAQuotaTogetherDeleteNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		hard, total   string
		before, after []string
	}{
		"recreates that grow":       {"requests.cpu: 400m", "600m of 400m", podsWithCPU(100, 100, 100), podsWithCPU(200, 200, 200)},
		"a recreate beside creates": {`configmaps: "2"`, "3 of 2", frozenConfigMaps("app", 1, "one"), frozenConfigMaps("app", 3, "two")},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncUnderQuota(c.hard, c.before)
			edited := fromNow()

			fs.setManifests(c.after...)

			h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(containAll("quota room", c.total))
			h.Expect(h.requests(isTargetWrite, edited)).To(BeEmpty())

			h.edit("ResourceQuota", "room", `spec: {hard: {requests.cpu: 600m, configmaps: "3"}}`)
			fs.waitReady()
		})
	}
}

func TestChangesThatFitAQuotaOnceAnotherShrinksGoAhead(t *testing.T) {
	h := newHarness(t)
	fs := h.syncUnderQuota("requests.cpu: 600m", podsWithCPU(300, 100, 100))

	fs.setManifests(podsWithCPU(200, 200, 200)...)

	fs.waitReady()
	h.Expect(h.deletedUIDs()).To(HaveLen(3))
	h.Expect(h.livingUIDs("Pod")).To(HaveLen(3))
}

package envtest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These tests are of what a recreate leaves with default settings: replicas, disks and room in a quota.

// scaleWhileTerminating starts a recreate of a Deployment with 2 replicas, and then scales and labels the old one.
func (h *harness) scaleWhileTerminating() (finish func()) {
	h.t.Helper()
	fs := h.sync("readiness: Applied", webWorkload("Deployment", "old"))
	fs.waitReady()
	h.autoscale("Deployment", "web", 2)
	h.edit("Deployment", "web", "metadata: {labels: {team: a, trial: a}}")
	old, release := h.uid("Deployment", "web"), h.hold("Deployment", "web")
	fs.setManifests(webWorkload("Deployment", "new"))
	h.waitTerminating("Deployment", "web")
	h.autoscale("Deployment", "web", 6)
	h.edit("Deployment", "web", "metadata: {labels: {team: b, trial: null}, annotations: {example.invalid/note: late}}")
	return func() {
		h.t.Helper()
		release()
		h.waitNewUID("Deployment", "web", old)
	}
}

func TestNewObjectHasWhatChangedDuringTheWait(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())

	h.scaleWhileTerminating()()

	h.Expect(h.field("Deployment", "web", ".spec.replicas")).To(Equal("6"))
	created := h.get("Deployment", "web")
	h.Expect(created.GetLabels()).To(Equal(map[string]string{"team": "b"}))
	h.Expect(created.GetAnnotations()).To(HaveKeyWithValue("example.invalid/note", "late"))
}

func TestRehearsedObjectIsCreatedIfTheLatestValuesAreRefused(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.deny("CREATE", "deployments", "object.spec.replicas > 2")

	h.scaleWhileTerminating()()

	h.Expect(h.field("Deployment", "web", ".spec.replicas")).To(Equal("2"))
	h.Expect(h.field("Deployment", "web", ".spec.selector.matchLabels.app")).To(Equal("new"))
}

// enlargeDatabase runs databaseSet, and waits until it has been recreated with larger templates.
func (h *harness) enlargeDatabase(spec string, expandable bool) *forceSync {
	h.t.Helper()
	h.provideStorage(expandable, databaseClaims...)
	fs := h.sync(spec, databaseSet("1Gi"))
	database := h.waitDatabase()
	fs.setManifests(databaseSet("2Gi"))
	h.waitAdopted("Pod", h.waitNewUID("StatefulSet", "db", database.uid))
	return fs
}

func (h *harness) expectClaimSize(size string) {
	h.t.Helper()
	for _, claim := range databaseClaims {
		h.Expect(h.field("PersistentVolumeClaim", claim, ".spec.resources.requests.storage")).To(Equal(size), claim)
	}
}

func TestDisksGrowByDefault(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())

	h.enlargeDatabase("", true).waitReady()

	h.expectClaimSize("2Gi")
	h.expectNothingWasAsked()
}

func TestSetIsNotReadyWhileADiskIsTooSmall(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())

	fs := h.enlargeDatabase("", false)

	h.Expect(fs.waitReason(v1alpha1.ReasonClaimsNotExpanded)).To(containAll("data-db-0", "volumeClaims: Keep"))
	for _, written := range h.writtenStatuses() {
		if written.Status.ObservedGeneration > 1 {
			h.Expect(conditionOf(written, v1alpha1.ConditionReady).Status).NotTo(BeEquivalentTo(corev1.ConditionTrue))
		}
	}

	fs.edit("force: {volumeClaims: Keep}")
	fs.waitReady()
	h.expectClaimSize("1Gi")
}

func TestDisksThatCannotBeListedAreReported(t *testing.T) {
	h := newHarness(t, withRights(allow(syncVerbs, "apps", "statefulsets")))

	fs := h.sync("readiness: Applied", databaseSet("1Gi"))

	fs.waitReady()
	h.Expect(fs.object("StatefulSet", "db").Message).To(ContainSubstring("may not list persistentvolumeclaims"))
}

func TestAnotherSetLeavesRoomForAReplacementUnderWay(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string]bool{"at once": false, "after a restart": true} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			fs := h.syncUnderQuota("requests.cpu: 400m", podsWithCPU(100))
			old, release := h.uid("Pod", "app0"), h.hold("Pod", "app0")
			fs.setManifests(podsWithCPU(300)...)
			h.waitTerminating("Pod", "app0")

			if restart {
				h.operator.crash()
			}
			other := h.syncNamed("another", "readiness: Applied", podsWithCPU(0, 200)[1])
			if restart {
				h.startOperator()
			}

			other.waitObject("Pod", "app1", "a wait for the quota", func(o v1alpha1.ObjectStatus) bool { return strings.Contains(o.Message, "quota room") })
			h.Expect(h.requests(isTargetWrite, onName("app1"))).To(BeEmpty())
			h.edit("ResourceQuota", "room", "spec: {hard: {requests.cpu: 500m}}")
			release()
			h.waitNewUID("Pod", "app0", old)
			other.waitReady()
		})
	}
}

func TestQuotaBudgetCountsTheServersDefaults(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	pods := func(argument string) (manifests []string) {
		for _, pod := range podsWithCPU(0, 0) {
			manifests = append(manifests, h.merged(pod, "spec: {containers: [{name: app, image: example.invalid/app, args: ["+argument+"]}]}"))
		}
		return manifests
	}
	setDefault := func(cpu string) {
		h.apply("admin", `{apiVersion: v1, kind: LimitRange, metadata: {name: defaults}, spec: {limits: [{type: Container, defaultRequest: {cpu: `+cpu+`}}]}}`)
		h.Eventually(func(g Gomega) {
			probe := h.parse(h.merged(pods("probe")[0], "metadata: {name: probe, namespace: $NS}"))[0]
			g.Expect(h.client.Create(h.ctx, probe, client.DryRunAll)).To(Succeed())
			g.Expect(toYAML(probe.Object["spec"])).To(ContainSubstring("cpu: " + cpu))
		}).Should(Succeed())
	}
	setDefault("100m")
	fs := h.syncUnderQuota("requests.cpu: 500m", pods("one"))
	setDefault("300m")
	first, create := h.uid("Pod", "app0"), h.pauseBefore(isTargetPatch, onName("app0"))

	fs.setManifests(pods("two")...)

	create.wait()
	h.expectDeleted(first)
	h.edit("ResourceQuota", "room", "spec: {hard: {requests.cpu: 600m}}")
	create.release()
	fs.waitReady()
}

func TestReplacementsThatGrowGoInTurnWhereQuotasCannotBeListed(t *testing.T) {
	h := newHarness(t, withRights(allow(syncVerbs, "", "pods"), allow("list", "", "persistentvolumeclaims")))
	fs := h.sync("readiness: Applied", podsWithCPU(100, 100)...)
	fs.waitReady()
	first, release := h.uid("Pod", "app0"), h.hold("Pod", "app0")

	fs.setManifests(podsWithCPU(200, 200)...)

	fs.waitObject("Pod", "app1", "its turn", func(o v1alpha1.ObjectStatus) bool { return strings.Contains(o.Message, "one at a time") })
	h.waitTerminating("Pod", "app0")
	h.expectDeleted(first)
	release()
	fs.waitReady()
}

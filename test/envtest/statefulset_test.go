package envtest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const (
	expandClaims = "force: {volumeClaims: Expand}"
	keepClaims   = "force: {volumeClaims: Keep}"
	deleteClaims = "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}}"
)

// runningDatabase is databaseSet as it was once its Pods ran on bound claims.
type runningDatabase struct {
	h            *harness
	uid          types.UID
	pods, claims []types.UID
}

func (h *harness) waitDatabase() runningDatabase {
	h.t.Helper()
	h.runPods("")
	h.waitBound(databaseClaims...)
	h.waitField("StatefulSet", "db", ".status.availableReplicas", "2")
	return runningDatabase{h, h.uid("StatefulSet", "db"), h.livingUIDs("Pod"), h.livingUIDs("PersistentVolumeClaim")}
}

// expectUndisturbed waits for a new StatefulSet, which must take over the same Pods and claims.
func (d runningDatabase) expectUndisturbed() {
	h := d.h
	h.t.Helper()
	h.waitAdopted("Pod", h.waitNewUID("StatefulSet", "db", d.uid))
	h.waitField("StatefulSet", "db", ".status.updatedReplicas", "2")
	h.Consistently(h.livingUIDs).WithArguments("Pod").Should(Equal(d.pods), "no Pod may restart")
	h.Expect(h.livingUIDs("PersistentVolumeClaim")).To(Equal(d.claims))
	h.expectDeleted(d.uid)
}

func TestGrownClaimTemplateKeepsPodsAndExpandsClaims(t *testing.T) {
	for name, policy := range map[string]string{"claims retained": "spec: {}", "whenDeleted Delete": deleteClaims} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.provideStorage(true, databaseClaims...)
			fs := h.sync(expandClaims, h.merged(databaseSet("1Gi"), policy))
			database := h.waitDatabase()

			fs.setManifests(h.merged(databaseSet("2Gi"), policy))

			database.expectUndisturbed()
			h.waitClaimSize("2Gi", databaseClaims...)
			fs.waitReady()
			fs.waitEvent(v1alpha1.EventClaimsExpanded, "data-db-0")
			h.Expect(fs.object("StatefulSet", "db").Reason).To(BeEmpty())
			fs.waitNothingOwed()
		})
	}
}

func TestClaimsAreExpandedAfterACrash(t *testing.T) {
	for name, point := range map[string][]requestFilter{
		"at the delete":      {isTargetDelete},
		"at the create":      {isTargetPatch, onResource("statefulsets")},
		"at the first claim": {isTargetPatch, onResource("persistentvolumeclaims")},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.provideStorage(true, databaseClaims...)
			fs := h.sync(expandClaims, h.merged(databaseSet("1Gi"), deleteClaims))
			database := h.waitDatabase()
			fs.waitReady()
			crash := h.pauseAfter(point...)
			fs.setManifests(h.merged(databaseSet("2Gi"), deleteClaims))
			crash.wait()

			h.restartOperator()

			database.expectUndisturbed()
			h.waitClaimSize("2Gi", databaseClaims...)
		})
	}
}

func TestKeptClaimsAreReportedAndCanBeExpandedLater(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(true, databaseClaims...)
	fs := h.sync(keepClaims, databaseSet("1Gi"))
	database := h.waitDatabase()

	fs.setManifests(databaseSet("2Gi"))
	fs.waitReady()
	h.Expect(fs.waitObjectReason("StatefulSet", "db", v1alpha1.ReasonClaimsNotExpanded).Message).
		To(containAll("data-db-0", "data-db-1", "volumeClaims: Expand"))
	h.waitClaimSize("1Gi", databaseClaims...)

	fs.edit(expandClaims)
	h.waitClaimSize("2Gi", databaseClaims...)
	fs.waitObjectReason("StatefulSet", "db", "")
	database.expectUndisturbed()
}

func TestClaimsThatCannotGrowAreNamedWithTheCause(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(false, "data-db-0")
	h.runPods("")
	fs := h.sync(expandClaims, databaseSet("1Gi"))
	fs.waitReady()
	h.waitBound("data-db-0")

	fs.setManifests(databaseSet("2Gi"))

	fs.waitReason(v1alpha1.ReasonClaimsNotExpanded)
	h.Expect(fs.waitObjectReason("StatefulSet", "db", v1alpha1.ReasonClaimsNotExpanded).Message).
		To(containAll("data-db-0", "resize", "data-db-1", "not bound"))
	h.expectNone(isTargetWrite)
}

func TestExpandGrowsOnlyTheSetsOwnSmallerClaims(t *testing.T) {
	h := newHarness(t)
	// One is left from a scale-down. The other is of a StatefulSet whose name starts with this one's.
	others := []string{"data-db-7", "data-db-old-0"}
	h.provideStorage(true, append(others, databaseClaims...)...)
	for _, name := range others {
		h.apply("admin", h.merged(claimTemplate(name, "1Gi"), "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {labels: {app: db}}}"))
	}
	h.waitBound(others...)
	fs := h.sync(expandClaims, databaseSet("1Gi"))
	h.waitDatabase()
	h.edit("PersistentVolumeClaim", "data-db-1", "spec: {resources: {requests: {storage: 5Gi}}}")

	fs.setManifests(databaseSet("2Gi"))

	fs.waitReady()
	h.waitClaimSize("2Gi", "data-db-0", "data-db-7")
	h.waitClaimSize("5Gi", "data-db-1")
	h.waitClaimSize("1Gi", "data-db-old-0")
}

func TestDryRunExpandsNoClaim(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(true, databaseClaims...)
	fs := h.sync(keepClaims, databaseSet("1Gi"))
	h.waitDatabase()
	fs.recreateWith("StatefulSet", "db", databaseSet("2Gi"))

	fs.edit("{dryRun: true, " + expandClaims + "}")

	fs.waitReason(v1alpha1.ReasonDryRun)
	h.Expect(h.requests(isTargetWrite, onResource("persistentvolumeclaims"))).To(BeEmpty())
}

func TestUnfitPodsAreReplacedOnTheSameClaims(t *testing.T) {
	for name, change := range map[string]string{
		"selector":             "spec: {selector: {matchLabels: {app: store}}, template: {metadata: {labels: {app: store}}}}",
		"service name":         "spec: {serviceName: store}",
		"added claim template": "spec: {volumeClaimTemplates: [" + claimTemplate("data", "1Gi") + ", " + claimTemplate("logs", "1Gi") + "]}",
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.provideStorage(true, databaseClaims...)
			manifest := h.merged(databaseSet("1Gi"), deleteClaims)
			fs := h.sync("", manifest)
			database := h.waitDatabase()

			fs.setManifests(h.merged(manifest, change))

			uid := h.waitNewUID("StatefulSet", "db", database.uid)
			fs.waitReady()
			h.waitAdopted("Pod", uid)
			if name == "selector" {
				fs.waitEvent(v1alpha1.EventCaution, "ControllerRevision", "left behind")
			} else {
				h.waitAdopted("ControllerRevision", uid)
			}
			h.Eventually(h.livingUIDs).WithArguments("Pod").Should(SatisfyAll(HaveLen(2), Not(ContainElement(BeElementOf(database.pods)))))
			h.Expect(h.livingUIDs("PersistentVolumeClaim")).To(ContainElements(database.claims))
			fs.waitNothingOwed()
		})
	}
}

func TestAutoscaledStatefulSetLosesNoClaimUnderWhenScaledDelete(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(true, databaseClaims...)
	unscaled := func(size string) string {
		return h.merged(h.merged(databaseSet(size), deleteClaims), "spec: {replicas: null}")
	}
	fs := h.sync("", unscaled("1Gi"))
	fs.waitSynced()
	h.autoscale("StatefulSet", "db", 2)
	database := h.waitDatabase()

	fs.setManifests(unscaled("2Gi"))

	database.expectUndisturbed()
}

func TestStatefulSetRecreateThatCostsClaimsNeedsApproval(t *testing.T) {
	for name, test := range map[string]struct{ spec, change string }{
		"fewer replicas":         {"", "spec: {replicas: 1}"},
		"background propagation": {"force: {propagation: Background}", "spec: {}"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.provideStorage(true, databaseClaims...)
			fs := h.sync(test.spec, h.merged(databaseSet("1Gi"), deleteClaims))
			database := h.waitDatabase()
			h.waitAdopted("PersistentVolumeClaim", database.uid)

			fs.setManifests(h.merged(h.merged(databaseSet("2Gi"), deleteClaims), test.change))

			h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("claims"))
			h.expectDeleted()
		})
	}
}

func TestRestoredStatefulSetKeepsItsPodsAndClaims(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(true, databaseClaims...)
	manifest := h.merged(databaseSet("1Gi"), deleteClaims)
	fs := h.sync(expandClaims, manifest)
	database := h.waitDatabase()
	release := h.hold("StatefulSet", "db")
	fs.setManifests(h.merged(h.merged(databaseSet("2Gi"), deleteClaims), "spec: {serviceName: store}"))
	h.waitTerminating("StatefulSet", "db")

	h.deny("CREATE", "statefulsets", "object.spec.serviceName == 'store'")
	release()

	fs.waitReason(v1alpha1.ReasonRestored)
	database.expectUndisturbed()
	h.waitClaimSize("1Gi", databaseClaims...)
}

func TestClaimsThatKeepTheirClassAreNamedBeforeAndAfter(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.provideStorage(true, databaseClaims...)
	fs := h.sync("", databaseSet("1Gi"))
	database := h.waitDatabase()
	faster := strings.ReplaceAll(databaseSet("1Gi"), "storageClassName: $NS", "storageClassName: fast")
	words := containAll("data-db-0, data-db-1", "keep their storage class")

	fs.set("dryRun: true", faster)
	h.Expect(fs.waitObjectReason("StatefulSet", "db", v1alpha1.ReasonDryRun).Message).To(words)
	fs.set("", faster)

	database.expectUndisturbed()
	fs.waitReady()
	h.Expect(fs.object("StatefulSet", "db").Message).To(words)
	h.expectNone(isWrite, func(r request) bool { return r.Resource != "events" })
}

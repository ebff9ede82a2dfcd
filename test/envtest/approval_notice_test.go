package envtest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// cacheClaim needs a recreate for a new access mode.
func (h *harness) cacheClaim(accessMode string) string {
	return h.merged(claimTemplate("cache", "1Gi"), "{apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: ["+accessMode+"]}}")
}

func (h *harness) syncBoundClaim() *forceSync {
	h.t.Helper()
	h.provideStorage(false, "cache")
	fs := h.sync("", h.cacheClaim("ReadWriteOnce"))
	fs.waitReady()
	return fs
}

func TestClaimApprovalSaysWhatBecomesOfTheVolume(t *testing.T) {
	for policy, fate := range map[string]string{"Retain": "keeps its data", "Delete": "is deleted"} {
		t.Run(policy, func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncBoundClaim()
			old := h.uid("PersistentVolumeClaim", "cache")
			h.edit("PersistentVolume", "$NS-cache", "spec: {persistentVolumeReclaimPolicy: "+policy+"}")

			fs.setManifests(h.cacheClaim("ReadWriteMany"))
			h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(containAll(h.expand("$NS-cache"), policy, fate))
			h.expectDeleted()

			fs.approve("PersistentVolumeClaim", "cache")
			h.waitNewUID("PersistentVolumeClaim", "cache", old)
			fs.waitSynced()
			claim := h.get("PersistentVolumeClaim", "cache")
			h.Expect(claim.GetAnnotations()).NotTo(HaveKey(HavePrefix("pv.kubernetes.io/")), "the old binding's notes would make the claim Lost")
			h.Expect(h.field("PersistentVolumeClaim", "cache", ".spec.volumeName")).To(BeEmpty())
		})
	}
}

func TestClaimApprovalSaysWhenTheVolumeCannotBeRead(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.syncBoundClaim()

	fs.setManifests(h.annotated(h.cacheClaim("ReadWriteMany"), "note", "x"))

	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(containAll(h.expand("$NS-cache"), "persistentvolumes"))
}

func TestClaimThatAPodUsesWaitsForThePod(t *testing.T) {
	h := newHarness(t)
	fs := h.syncBoundClaim()
	h.apply("user", `{apiVersion: v1, kind: Pod, metadata: {name: reader},
		spec: {nodeName: node, terminationGracePeriodSeconds: 0, containers: [{name: app, image: app}], volumes: [{name: cache, persistentVolumeClaim: {claimName: cache}}]}}`)
	old := h.uid("PersistentVolumeClaim", "cache")

	fs.setManifests(h.annotated(h.cacheClaim("ReadWriteMany"), v1alpha1.AnnotationApproval, "Automatic"))
	h.Expect(fs.waitReason(v1alpha1.ReasonInUse)).To(ContainSubstring("reader"))
	h.expectDeleted()

	h.delete("Pod", "reader")
	h.waitNewUID("PersistentVolumeClaim", "cache", old)
}

func TestCRDApprovalCountsTheResourcesThatGoWithIt(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", widgetCRD)
	fs.waitReady()
	h.apply("user", widgetIn("one", "a"), widgetIn("two", "a"))

	fs.setManifests(h.merged(widgetCRD, "spec: {scope: Cluster}"))

	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(containAll("every Widget", "2 objects"))
	h.expectDeleted()
}

func TestNamespaceApprovalNamesItsContents(t *testing.T) {
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-data}}"
	h := newHarness(t)
	fs := h.sync("prune: true", namespace, plainConfigMap("stays", "x"))
	fs.waitReady()
	h.apply("user", h.merged(h.cacheClaim("ReadWriteOnce"), "metadata: {namespace: $NS-data}"))

	fs.setManifests(plainConfigMap("stays", "x"))

	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(containAll(h.expand("$NS-data"), "1 PersistentVolumeClaim"))
	h.expectDeleted()
}

func TestRecreatedImmutableDataWarnsOfStalePods(t *testing.T) {
	for kind, field := range map[string]string{"ConfigMap": "data", "Secret": "stringData"} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t)
			version := func(value string) string {
				return "{apiVersion: v1, kind: " + kind + ", metadata: {name: app}, immutable: true, " + field + ": {key: " + value + "}}"
			}
			fs := h.sync("", version("first"))
			fs.waitReady()
			h.Expect(fs.events(v1alpha1.EventCaution)).To(BeEmpty())

			fs.recreateWith(kind, "app", version(secretMarker))

			h.Expect(fs.waitEvent(v1alpha1.EventCaution, kind, "Pods", "old content").Type).To(Equal("Warning"))
		})
	}
}

func TestPodSecurityWarningOfTheRehearsalIsPassedOn(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("force: {approval: Manual}", jobWithTag("migrate", "1"))
	fs.waitSynced()
	h.edit("Namespace", "$NS", "metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}")

	fs.setManifests(jobWithTag("migrate", "2"))

	// The approver should hear of it while the old Job is still there.
	fs.waitReason(v1alpha1.ReasonAwaitingApproval)
	fs.waitEvent(v1alpha1.EventCaution, "migrate", "PodSecurity")
}

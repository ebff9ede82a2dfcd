package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const mayRecreate = "force: {policy: IfImmutable}"

func biggerDisks(size string) string {
	return "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {volumeClaimTemplates: [" + claimTemplate("data", size) + "]}}"
}

func TestPatchRecreatesNothingUnlessItSaysSo(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, frozenConfigMap("app", "one"))
	fs := h.sync(patchesSpec(patchOf("key", "", plainConfigMap("app", "two"))) + "force: {policy: OnChange}")
	h.Expect(fs.waitReason(v1alpha1.ReasonForceNotAllowed)).To(ContainSubstring("IfImmutable"))

	h.edit("ConfigMap", "app", "metadata: {annotations: {forcesync.dev/force: Never}}")
	fs.set(patchesSpec(patchOf("key", mayRecreate, plainConfigMap("app", "two"))))

	h.Expect(fs.waitReason(v1alpha1.ReasonForceNotAllowed)).To(ContainSubstring(v1alpha1.AnnotationForce))
	h.expectDeleted()
}

func TestPatchGrowsTheDisksOfAnotherToolsStatefulSet(t *testing.T) {
	for tool, owner := range deployers {
		t.Run(tool, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.provideStorage(true, databaseClaims...)
			owner.deploy(h, h.merged(databaseSet("1Gi"), deleteClaims))
			database := h.waitDatabase()
			annotations := h.get("StatefulSet", "db").GetAnnotations()

			fs := h.sync(patchesSpec(patchOf("disks", mayRecreate, biggerDisks("2Gi"))) + expandClaims)

			database.expectUndisturbed()
			h.waitClaimSize("2Gi", databaseClaims...)
			h.Expect(fs.waitReady().Status.History).To(ConsistOf(HaveField("OldUID", database.uid)))
			h.Expect(h.get("StatefulSet", "db").GetAnnotations()).To(Equal(annotations))
			h.Expect(h.fieldOwners("StatefulSet", "db", "f:spec", "f:replicas")).To(ConsistOf(owner.manager))

			fs.endPatches()
			owner.deploy(h, h.merged(databaseSet("2Gi"), "spec: {replicas: 1}"))
			h.Expect(h.field("StatefulSet", "db", ".spec.replicas")).To(Equal("1"))
			h.expectDeleted(database.uid)
		})
	}
}

func TestRecreateByAPatchKeepsEveryManagersFields(t *testing.T) {
	for name, point := range map[string]requestFilter{"crash at the delete": isTargetDelete, "crash at the create": isTargetPatch} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.apply(platform, gadgetCRD, gadgetWith("lamp", "model: a, zone: west, ports: [{name: http, path: /}]"))
			h.apply("mesh", gadgetWith("lamp", "ports: [{name: http, host: mesh}]"))
			h.edit(gadgetKind, "lamp", "spec: {color: red}")
			old := h.uid(gadgetKind, "lamp")
			crash := h.pauseAfter(point)
			fs := h.sync(patchesSpec(patchOf("zone", mayRecreate, gadgetWith("lamp", "zone: north"))))
			crash.wait()

			h.restartOperator()

			fs.waitReady()
			h.expectDeleted(old)
			h.Expect(h.field(gadgetKind, "lamp", ".spec")).To(MatchJSON(
				`{"model": "a", "zone": "north", "color": "red", "mode": "auto", "ports": [{"name": "http", "path": "/", "host": "mesh"}]}`))
			for manager, field := range map[string][]string{
				platform:                           {"f:spec", "f:model"},
				"mesh":                             {"f:spec", "f:ports", `k:{"name":"http"}`, "f:host"},
				"kubectl-edit":                     {"f:spec", "f:color"},
				h.expand("forcesync/$NS/app/zone"): {"f:spec", "f:zone"},
			} {
				h.Expect(h.fieldOwners(gadgetKind, "lamp", field...)).To(ConsistOf(manager))
			}
			h.Expect(h.fieldOwners(gadgetKind, "lamp", "f:spec", "f:mode")).To(BeEmpty(), "a default has no owner")
		})
	}
}

func TestPatchRecreatesAJobWithoutItsGeneratedSelector(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, jobWithTag("migrate", "1"))
	old := h.uid("Job", "migrate")

	h.syncPatches(patchOf("image", mayRecreate,
		"{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {template: {spec: {containers: [{name: app, image: hotfix}]}}}}"))

	h.expectDeleted(old)
	h.Expect(toYAML(h.get("Job", "migrate").Object)).To(SatisfyAll(containAll("hotfix", "PASSWORD"), Not(ContainSubstring(string(old)))))
}

func TestRecreateByAPatchIsRehearsed(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, frozenConfigMap("app", "one"))
	h.deny("CREATE", "configmaps", "true")

	fs := h.sync(patchesSpec(patchOf("key", mayRecreate, plainConfigMap("app", "two"))))

	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(ContainSubstring(policyMessage))
	h.expectDeleted()
}

// startHeldPatch patches an immutable ConfigMap from "one" to "two", and returns while a finalizer keeps the old one from going.
func (h *harness) startHeldPatch() (fs *forceSync, old types.UID, release func()) {
	h.t.Helper()
	h.apply(platform, frozenConfigMap("app", "one"))
	old, release = h.uid("ConfigMap", "app"), h.hold("ConfigMap", "app")
	fs = h.sync(patchesSpec(patchOf("key", mayRecreate, plainConfigMap("app", "two"))))
	h.waitTerminating("ConfigMap", "app")
	return fs, old, release
}

func TestRecreateByAPatchIsUndoneIfTheCreateIsRefused(t *testing.T) {
	h := newHarness(t)
	fs, old, release := h.startHeldPatch()

	h.deny("CREATE", "configmaps", "object.data.key == 'two'")
	release()

	fs.waitReason(v1alpha1.ReasonRestored)
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
	h.Expect(h.fieldOwners("ConfigMap", "app", "f:data", "f:key")).To(ConsistOf(platform))
	h.expectNone(isTargetDelete)
	h.expectDeleted(old)
}

func TestRecreateByAPatchFinishesAfterThePatchIsRemoved(t *testing.T) {
	h := newHarness(t)
	fs, old, release := h.startHeldPatch()

	fs.delete()
	release()

	fs.waitGone()
	h.waitNewUID("ConfigMap", "app", old)
	h.Expect(h.managers("ConfigMap", "app")).To(ConsistOf(platform))
	fs.waitNothingOwed()
}

func TestRecreateByAPatchHasTheSameProtections(t *testing.T) {
	const class = "{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {loadBalancerClass: example.invalid/b}}"
	for name, options := range map[string]string{"approved": mayRecreate, "waived": "force: {policy: IfImmutable, approval: Automatic}"} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			// The live object's annotation is no waiver: only the patch's own word is.
			h.apply(platform, edgeBalancer("a"))
			old, addresses := h.uid("Service", "edge"), h.field("Service", "edge", serviceAddresses)

			fs := h.sync(patchesSpec(patchOf("class", options, class)))
			if name == "approved" {
				fs.waitReason(v1alpha1.ReasonAwaitingApproval)
				h.expectDeleted()
				fs.approve("Service", "edge")
			}

			fs.waitReady()
			h.expectDeleted(old)
			h.Expect(h.field("Service", "edge", serviceAddresses)).To(Equal(addresses))
		})
	}
}

func TestRecreateByAPatchKeepsAChangeMadeWhileItAwaitedApproval(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, gadgetCRD, gadgetWith("lamp", "model: a, zone: west"))
	fs := h.sync(patchesSpec(patchOf("zone", "force: {policy: IfImmutable, approval: Manual}", gadgetWith("lamp", "zone: north"))))
	fs.waitReason(v1alpha1.ReasonAwaitingApproval)

	h.apply(platform, gadgetWith("lamp", "model: b, zone: west"))
	fs.approve(gadgetKind, "lamp")

	fs.waitReady()
	h.Expect(h.field(gadgetKind, "lamp", ".spec.model} {.spec.zone")).To(Equal("b north"))
}

func TestPatchDoesNotLoopWithAnOwnerThatRecreatesItsTarget(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, frozenConfigMap("app", "one"))
	old := h.uid("ConfigMap", "app")
	fs := h.syncPatches(patchOf("key", mayRecreate, plainConfigMap("app", "two")))

	h.delete("ConfigMap", "app")
	h.apply(platform, frozenConfigMap("app", "one"))

	fs.waitReason(v1alpha1.ReasonContested)
	h.expectDeleted(old)
	fs.approve("ConfigMap", "app")
	h.waitField("ConfigMap", "app", ".data.key", "two")
}

func TestEndingOfAPatchThatRecreatedDeletesNothing(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, frozenConfigMap("app", "one"))
	old := h.uid("ConfigMap", "app")
	fs := h.syncPatches(patchOf("key", mayRecreate+", "+restoreOnDelete, plainConfigMap("app", "two")))

	fs.endPatches()

	h.expectDeleted(old)
	h.Expect(h.fieldOwners("ConfigMap", "app", "f:data", "f:key")).To(ConsistOf(platform))
	fs.waitEvent(v1alpha1.EventPatchEnded, "key")
}

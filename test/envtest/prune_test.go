package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// removals are the two ways in which a ForceSync deletes all of its objects.
var removals = map[string]struct {
	spec        string
	start, wait func(*forceSync)
}{
	"prune": {
		spec:  "{readiness: Applied, prune: true}",
		start: func(fs *forceSync) { fs.setManifests() },
		wait:  func(fs *forceSync) { fs.h.Expect(fs.waitReady().Status.Objects).To(BeEmpty()) },
	},
	"deletionPolicy": {
		spec:  "{readiness: Applied, deletionPolicy: Delete}",
		start: (*forceSync).delete,
		wait:  (*forceSync).waitGone,
	},
}

func TestRemovalGoesInReverseOrderAndWaitsForEachObject(t *testing.T) {
	for name, removal := range removals {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			fs := h.sync(removal.spec, h.inWave(-1, webDeployment("1")), h.inWave(1, plainConfigMap("last", "1")),
				webAccount, plainConfigMap("held", "1"), jobWithTag("migrate", "1"))
			fs.waitReady()
			order := []types.UID{h.uid("ConfigMap", "last"), h.uid("Job", "migrate"), h.uid("ConfigMap", "held"),
				h.uid("ServiceAccount", "web"), h.uid("Deployment", "web")}
			h.waitPods("", 2)
			release := h.hold("ConfigMap", "held")

			removal.start(fs)
			h.waitTerminating("ConfigMap", "held")
			fs.waitReason(v1alpha1.ReasonPruning)
			h.restartOperator()
			h.expectNone(isTargetDelete, onResource("serviceaccounts"))
			h.Expect(h.deletedUIDs()).To(Equal(order[:3]))

			release()
			removal.wait(fs)
			h.Expect(h.deletedUIDs()).To(Equal(order))
			h.waitPods("", 0)
			fs.waitEvent(v1alpha1.EventPruned, "Deployment", "web")
		})
	}
}

func TestRemovalSparesWhatIsKeptOrNoLongerOwned(t *testing.T) {
	for name, removal := range removals {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			spared := []string{"kept-live", "swapped", "handed-over"}
			manifests := []string{plainConfigMap("removed", "1"), plainConfigMap("already-gone", "1"),
				h.annotated(plainConfigMap("kept", "1"), v1alpha1.AnnotationPrune, "false")}
			for _, name := range spared {
				manifests = append(manifests, plainConfigMap(name, "1"))
			}
			fs := h.sync(removal.spec, manifests...)
			fs.waitReady()
			removed := h.uid("ConfigMap", "removed")

			// A running operator would undo these edits as drift.
			h.operator.crash()
			h.edit("ConfigMap", "kept-live", `metadata: {annotations: {forcesync.dev/prune: "false"}}`)
			h.delete("ConfigMap", "already-gone")
			h.delete("ConfigMap", "swapped")
			h.apply("backup", h.annotated(plainConfigMap("swapped", "1"), v1alpha1.AnnotationOwner, "$NS/app"))
			h.syncNamed("other", "suspend: true")
			h.edit("ConfigMap", "handed-over", "metadata: {annotations: {forcesync.dev/owner: $NS/other}}")
			removal.start(fs)
			h.startOperator()

			removal.wait(fs)
			h.expectDeleted(removed)
			for _, name := range append(spared, "kept") {
				h.Expect(h.field("ConfigMap", name, ".data.key")).To(Equal("1"), name)
			}
			h.Expect(h.ownerOf("ConfigMap", "handed-over")).To(Equal(h.namespace + "/other"))
		})
	}
}

func TestRemovalFindsWhatAHalfFinishedSyncMade(t *testing.T) {
	for name, removal := range removals {
		t.Run(name+" after a refusal", func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync(removal.spec, plainConfigMap("made", "1"), h.merged(webDeployment("1"), "spec: {replicas: -1}"))
			fs.waitReason(v1alpha1.ReasonInvalidManifest)
			made := h.uid("ConfigMap", "made")

			removal.start(fs)
			removal.wait(fs)
			h.expectDeleted(made)
		})
		t.Run(name+" after a crash", func(t *testing.T) {
			h := newHarness(t)
			create := h.pauseAfter(isTargetWrite)
			fs := h.sync(removal.spec, plainConfigMap("made", "1"))
			create.wait()
			h.operator.crash()
			made := h.uid("ConfigMap", "made")

			removal.start(fs)
			h.startOperator()
			removal.wait(fs)
			h.expectDeleted(made)
		})
	}
}

func TestRemovalEndsWhenAKindIsNoLongerServed(t *testing.T) {
	for name, removal := range removals {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.apply("admin", widgetCRD)
			fs := h.sync(removal.spec, widgetIn("app", "east"))
			fs.waitReady()
			h.operator.crash()
			h.delete("CustomResourceDefinition", "widgets.$NS.example.invalid")
			h.waitGone("CustomResourceDefinition", "widgets.$NS.example.invalid")

			removal.start(fs)
			h.startOperator()
			removal.wait(fs)
			h.expectDeleted()
		})
	}
}

func TestByDefaultDroppedAndLeftObjectsStay(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", plainConfigMap("dropped", "1"), plainConfigMap("left", "1"))
	fs.waitReady()

	fs.setManifests(plainConfigMap("left", "1"))
	fs.waitReady()
	h.Expect(fs.objectNames()).To(ConsistOf("left"))
	h.Expect(h.ownerOf("ConfigMap", "dropped")).To(BeEmpty())
	h.Expect(h.field("ConfigMap", "dropped", ".data.key")).To(Equal("1"))

	fs.edit("prune: true")
	fs.waitReady()
	fs.delete()
	fs.waitGone()
	h.expectNone(isTargetDelete)
	h.expectDeleted()
	h.Expect(h.get("ConfigMap", "left").GetOwnerReferences()).To(BeEmpty())
}

func TestPruneWaitsUntilTheRestIsSyncedAndNothingHasFailed(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("prune: true", plainConfigMap("settings-1", "1"), jobWithTag("migrate", "1"))
	h.failJob("migrate")
	fs.waitReason(v1alpha1.ReasonFailed)
	settings, job := h.uid("ConfigMap", "settings-1"), h.uid("Job", "migrate")

	fs.setManifests(plainConfigMap("settings-2", "1"), jobWithTag("migrate", "1"))
	fs.waitReason(v1alpha1.ReasonFailed)
	fs.setManifests(h.merged(plainConfigMap("settings-2", "1"), "dat: {}"))
	fs.waitReason(v1alpha1.ReasonInvalidManifest)
	h.expectNone(isTargetDelete)
	h.expectDeleted()

	fs.setManifests(plainConfigMap("settings-2", "1"), webDeployment("1"))
	fs.waitReason(v1alpha1.ReasonWaitingForHealth)
	h.expectDeleted()

	h.runPods("")
	h.waitGone("ConfigMap", "settings-1")
	fs.waitReady()
	h.expectDeleted(settings, job)
}

func TestAnotherAPIVersionIsNotARemoval(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("{readiness: Applied, prune: true}", autoscalerIn("v1"))
	fs.waitReady()
	old := h.uid("HorizontalPodAutoscaler", "web")

	fs.setManifests(autoscalerIn("v2"))
	h.Expect(fs.waitReady().Status.Objects).To(ConsistOf(SatisfyAll(HaveField("APIVersion", "autoscaling/v2"), HaveField("UID", old))))
	h.expectDeleted()
}

func TestPruneFindsAnObjectWhoseAPIVersionIsGone(t *testing.T) {
	h := newHarness(t)
	version := func(name, flags string) string {
		return "{name: " + name + ", " + flags + ", schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}"
	}
	h.apply("admin", widgetCRD)
	fs := h.sync("prune: true", widgetIn("app", "east"))
	fs.waitReady()
	old := h.uid(widgetKind, "app")
	h.operator.crash()
	h.apply("admin", h.merged(widgetCRD, "spec: {versions: ["+version("v1", "served: false, storage: false")+", "+version("v2", "served: true, storage: true")+"]}"))
	h.Eventually(func() error {
		_, err := h.run("kubectl", "", "get", "--raw=/apis/$NS.example.invalid/v1")
		return err
	}).ShouldNot(Succeed())

	fs.setManifests()
	h.startOperator()
	fs.waitReady()
	h.expectDeleted(old)
}

func TestManifestThatReturnsDuringItsPruneIsCreatedAgain(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("prune: true", plainConfigMap("app", "1"))
	fs.waitReady()
	old, release := h.uid("ConfigMap", "app"), h.hold("ConfigMap", "app")
	fs.setManifests()
	h.waitTerminating("ConfigMap", "app")

	fs.setManifests(plainConfigMap("app", "1"))
	fs.waitReason(v1alpha1.ReasonWaitingForDeletion)
	release()
	h.waitNewUID("ConfigMap", "app", old)
	fs.waitReady()
	h.expectDeleted(old)
}

func TestPruneOfDataWaitsForAnApproval(t *testing.T) {
	h := newHarness(t)
	waived := h.annotated(h.merged(dataClaim, "metadata: {name: cache}"), v1alpha1.AnnotationApproval, "Automatic")
	fs := h.sync("{readiness: Applied, prune: true}", dataClaim, waived)
	fs.waitReady()
	data, cache := h.uid("PersistentVolumeClaim", "data"), h.uid("PersistentVolumeClaim", "cache")

	fs.setManifests(dataClaim)
	fs.waitReady()
	h.expectDeleted(cache)

	fs.setManifests()
	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("data"))
	h.Expect(fs.object("PersistentVolumeClaim", "data").Action).To(Equal(v1alpha1.ActionDelete))
	h.expectDeleted(cache)

	fs.approve("PersistentVolumeClaim", "data")
	fs.waitReady()
	h.expectDeleted(cache, data)
}

func TestDeletedForceSyncLeavesDataInPlace(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("{readiness: Applied, deletionPolicy: Delete}", dataClaim, innerNamespace, widgetCRD, plainConfigMap("app", "1"))
	fs.waitReady()
	app := h.uid("ConfigMap", "app")

	fs.delete()
	fs.waitGone()
	h.expectDeleted(app)
	for _, kind := range []string{"PersistentVolumeClaim", "Namespace", "CustomResourceDefinition"} {
		fs.waitEvent(v1alpha1.EventRetained, kind)
	}
}

func TestSwitchingToRetainKeepsTheObjects(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("deletionPolicy: Delete", plainConfigMap("app", "1"))
	h.Expect(fs.waitReady().Finalizers).To(ConsistOf(v1alpha1.Finalizer))

	fs.edit("deletionPolicy: Retain")
	fs.delete()
	fs.waitGone()
	h.expectDeleted()
}

func TestForceSyncIsDeletedWithItsObjectsAfterItsSourceIsGone(t *testing.T) {
	h := newHarness(t)
	h.putSource(sourceKeys{"app.yaml": plainConfigMap("app", "1")})
	fs := h.sync("deletionPolicy: Delete\n" + fromSource)
	fs.waitReady()
	app := h.uid("ConfigMap", "app")

	h.delete("ConfigMap", "source")
	fs.waitReason(v1alpha1.ReasonSourceNotFound)
	fs.delete()
	fs.waitGone()
	h.expectDeleted(app)
}

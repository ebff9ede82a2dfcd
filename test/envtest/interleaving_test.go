package envtest

import (
	"math"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These tests put two features in each other's way.

func TestKindThatTurnsOutClusterScopedIsNotPruned(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("prune: true", widgetIn("w", "a"))
	fs.waitReason(v1alpha1.ReasonKindNotFound)
	h.apply("admin", strings.Replace(widgetCRD, "scope: Namespaced", "scope: Cluster", 1))

	h.Expect(fs.waitReady().Status.Objects).To(HaveLen(1))
	h.expectDeleted()
}

func TestEmptiedKeyWithoutPruneIsStillReady(t *testing.T) {
	h := newHarness(t)
	source := func(second string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: src}, data: {a: '" + plainConfigMap("a", "1") + "', b: '" + second + "'}}"
	}
	h.apply("admin", source(plainConfigMap("b", "1")))
	fs := h.sync("manifestsFrom: [{kind: ConfigMap, name: src}]")
	fs.waitReady()

	h.apply("admin", source("# disabled"))
	fs.waitFor("one object to be left", func(object *v1alpha1.ForceSync) bool { return object.Status.Synced == "1/1" })
	fs.waitReady()
	h.expectDeleted()
}

func TestPatchThatEndsBesideANewManifestLeavesNoJournal(t *testing.T) {
	h := newHarness(t)
	h.apply("admin", plainConfigMap("target", "1"))
	fs := h.sync("{prune: true, patches: [{name: p, onDelete: Restore, manifest: " + plainConfigMap("target", "2") + "}]}")
	fs.waitReady()
	fs.requestSync()

	fs.set("prune: true", plainConfigMap("new", "1"))
	fs.waitReady()
	fs.waitNothingOwed()
}

func TestNewObjectDeletedBeforeItIsRecordedComesBack(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	busy := h.pauseBefore(isStatusWrite)
	fs.annotate(v1alpha1.AnnotationRequestedAt, "now")
	busy.wait()

	release()
	short := h.waitNewUID("ConfigMap", "app", fs.old)
	h.delete("ConfigMap", "app")
	h.expectNone(isTargetDelete)
	busy.release()
	h.waitNewUID("ConfigMap", "app", short)
}

func TestJobThatRanDuringACrashIsNotRunAgain(t *testing.T) {
	for name, prepare := range map[string]func(*harness, *forceSync){
		"first create": func(*harness, *forceSync) {},
		"replacement": func(_ *harness, fs *forceSync) {
			fs.setManifests(jobWithTag("migrate", "0"))
			fs.waitSynced()
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync("")
			prepare(h, fs)
			create := h.pauseAfter(isTargetPatch, onResource("jobs"))
			fs.setManifests(h.vanishingJob("1"))
			create.wait()
			h.operator.crash()
			h.completeJob("migrate")
			h.waitGone("Job", "migrate")

			since := fromNow()
			h.startOperator()
			fs.waitReason(v1alpha1.ReasonResultUnknown)
			fs.approve("Job", "migrate")
			fs.waitReady()
			fs.waitNothingOwed()
			h.Expect(h.requests(isTargetWrite, since)).To(BeEmpty())
		})
	}
}

func TestJobWithATTLIsCreatedOnceAnOutageEnds(t *testing.T) {
	h := newHarness(t)
	h.failRequests(3, http.StatusInternalServerError, isTargetPatch, onResource("jobs"))
	fs := h.sync("", h.vanishingJob("1"))
	fs.waitSynced()
	first := h.uid("Job", "migrate")

	release := h.hold("Job", "migrate")
	fs.setManifests(h.vanishingJob("2"))
	h.waitTerminating("Job", "migrate")
	h.operator.crash()
	release()
	h.waitGone("Job", "migrate")
	h.failRequests(3, http.StatusInternalServerError, isTargetPatch, onResource("jobs"))
	h.startOperator()
	h.waitNewUID("Job", "migrate", first)
}

func TestHandoverTakesNoSlotFromTheStagesBeforeIt(t *testing.T) {
	h := newHarness(t)
	h.runPods("app=old")
	fs := h.sync("force: {maxInFlight: 1}", frozenConfigMap("settings", "one"), h.twoReplicas("Deployment", "old"))
	fs.waitReady()
	fs.setManifests(frozenConfigMap("settings", "one"), h.twoReplicas("Deployment", "new"))
	fs.waitObjectReason("Deployment", "web", v1alpha1.ReasonHandingOver)

	fs.setManifests(frozenConfigMap("settings", "fixed"), h.twoReplicas("Deployment", "old"))
	fs.waitReady()
}

func TestLaggingWatchCausesNoStreamOfCreates(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	defer h.freezeWatches(isTenants)()
	fs.setValue("unseen by the watch")
	fs.waitReady()

	since := fromNow()
	fs.startHeld()
	h.Consistently(func() int { return len(h.requests(isTargetPatch, since)) }).Should(BeNumerically("<=", 1))
}

func TestStrippedFinalizerIsPutBack(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("deletionPolicy: Delete", plainConfigMap("app", "one"))
	fs.waitReady()
	h.expectNone(isStatusWrite)

	h.edit("ForceSync", "app", "metadata: {finalizers: null}")
	h.waitField("ForceSync", "app", ".metadata.finalizers[0]", v1alpha1.Finalizer)
}

func TestOutageDoesNotHoldADeletedForceSyncForEver(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("{deletionPolicy: Delete, force: {blockedAfterSeconds: 1}}", plainConfigMap("app", "one"))
	fs.waitReady()
	h.failRequests(math.MaxInt, http.StatusServiceUnavailable, isTenants, onResource("configmaps"))

	fs.delete()
	fs.waitGone()
	fs.waitEvent(v1alpha1.EventAbandoned, "ConfigMap")
}

func TestFixMadeWhileSuspendedIsTriedAfterARestore(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	h.deny("CREATE", "configmaps", "object.data.key == 'two'")
	fs.edit("suspend: true")
	fs.setValue("three")
	fs.waitReason(v1alpha1.ReasonWaitingForDeletion)
	release()
	h.waitNewUID("ConfigMap", "app", fs.old)
	fs.waitNothingOwed()

	fs.edit("suspend: false")
	h.waitField("ConfigMap", "app", ".data.key", "three")
}

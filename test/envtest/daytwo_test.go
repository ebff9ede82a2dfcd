package envtest

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/controllers"
)

func (f *forceSync) loseJournals() {
	f.h.t.Helper()
	for _, secret := range f.journals() {
		f.h.must(f.h.client.Delete(f.h.ctx, &secret))
	}
}

// restoreFromBackup brings a ForceSync back with a new UID, and without its status and journals.
func (f *forceSync) restoreFromBackup(spec string, manifests ...string) *forceSync {
	h := f.h
	h.t.Helper()
	h.operator.crash()
	f.loseJournals()
	h.edit("ForceSync", "app", "metadata: {finalizers: null}")
	f.delete()
	// Creation times are kept to the second.
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	restored := h.sync(spec, manifests...)
	h.startOperator()
	return restored
}

func TestForceSyncFromABackupDeletesOnlyForAnEdit(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", plainConfigMap("app", "one"))
	fs.waitReady()
	h.edit("ConfigMap", "app", "{immutable: true, data: {key: hotfix}}")
	fs.waitReason(v1alpha1.ReasonDrifted)
	h.Expect(fs.events(v1alpha1.EventCaution)).To(BeEmpty())

	fs = fs.restoreFromBackup("", plainConfigMap("app", "one"))

	fs.waitEvent(v1alpha1.EventCaution, "backup", "forgotten")
	fs.waitReason(v1alpha1.ReasonDrifted)
	h.expectDeleted()
	fs.restoreFromBackup("", plainConfigMap("app", "two")).waitReady()
	h.Expect(h.deletedUIDs()).To(HaveLen(1))
}

func TestObjectsRestoredFromAnExportAreNotDeletedUnaskedEvenWithoutTheHashKey(t *testing.T) {
	h := newHarness(t, withoutOperator())
	loseKey := h.startWithOwnHashKey()
	frozen := []string{frozenConfigMap("app", "b25l"), "{apiVersion: v1, kind: Secret, metadata: {name: app}, immutable: true, data: {key: b25l}}"}
	fs := h.sync("", frozen...)
	fs.waitReady()
	loseKey()
	export := h.kubectl("", "get", "configmap,secret", "app", "-o", "yaml")
	h.delete("ConfigMap", "app")
	h.delete("Secret", "app")
	h.kubectl(strings.ReplaceAll(export, "key: b25l", "key: dHdv"), "create", "-f", "-")

	fs = fs.restoreFromBackup("", frozen...)

	fs.waitEvent(v1alpha1.EventCaution, "backup")
	h.Eventually(func() []v1alpha1.ObjectStatus { return fs.get().Status.Objects }).Should(And(HaveLen(2), HaveEach(HaveField("ApprovalID", Not(BeEmpty())))))
	h.expectDeleted()
}

func TestPatchFromABackupSaysThatItCannotRestore(t *testing.T) {
	h := newHarness(t)
	h.apply("owner", plainConfigMap("app", "one"))
	fs := h.sync(patchEndingIn("onDelete: Restore"))
	fs.waitReady()
	h.Expect(fs.events(v1alpha1.EventCaution)).To(BeEmpty())

	fs.restoreFromBackup(patchEndingIn("onDelete: Restore")).waitEvent(v1alpha1.EventCaution, "earlier values")
}

func TestReplacementWithoutItsJournalCreatesFromTheManifest(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*forceSync){"suspended": func(fs *forceSync) { fs.edit("suspend: true") }, "deleted": (*forceSync).delete} {
		for _, goneBefore := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", old object gone: ", goneBefore), func(t *testing.T) {
				h := newHarness(t)
				fs := h.sync("", frozenConfigMap("app", "one"))
				fs.waitReady()
				release := h.hold("ConfigMap", "app")
				fs.setManifests(frozenConfigMap("app", "two"))
				h.waitTerminating("ConfigMap", "app")
				h.operator.crash()
				fs.loseJournals()
				if meanwhile(fs); goneBefore {
					release()
				}

				h.startOperator()

				if fs.waitEvent(v1alpha1.EventCaution, "journal"); !goneBefore {
					release()
				}
				h.waitField("ConfigMap", "app", ".data.key", "two")
			})
		}
	}
}

func versionedCRD(betaServed bool) string {
	schema := "schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}}}}}"
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.invalid}, spec: {group: $NS.example.invalid,
		scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1beta1, served: %t, storage: false, %s}, {name: v1, served: true, storage: true, %[2]s}]}}`, betaServed, schema)
}

// replacingBetaWidget returns while the old Widget is held.
func (h *harness) replacingBetaWidget() (_ *forceSync, release func()) {
	h.t.Helper()
	beta := func(zone string) string {
		return h.merged(h.annotated(widgetIn("app", zone), v1alpha1.AnnotationApproval, "Automatic"), "apiVersion: $NS.example.invalid/v1beta1")
	}
	h.apply("admin", versionedCRD(true))
	fs := h.sync("prune: true", beta("east"))
	fs.waitReady()
	release = h.hold(widgetKind, "app")
	fs.setManifests(beta("west"))
	h.waitTerminating(widgetKind, "app")
	return fs, release
}

func (h *harness) stopServingBeta() {
	h.t.Helper()
	h.apply("admin", versionedCRD(false))
	h.Eventually(func() error {
		_, err := h.run("kubectl", "", "get", "--raw", "/apis/$NS.example.invalid/v1beta1/widgets")
		return err
	}).Should(HaveOccurred())
}

func TestReplacementOutlastsItsVersion(t *testing.T) {
	h := newHarness(t)
	fs, release := h.replacingBetaWidget()
	h.stopServingBeta()

	fs.requestSync()
	h.Expect(fs.object("Widget", "app").Replacement.Step).To(Equal(v1alpha1.StepWaitingForDeletion), "a 404 for the version does not mean gone")
	release()
	fs.setManifests(widgetIn("app", "west"))

	fs.waitReady()
	h.Expect(h.field(widgetKind, "app", ".spec.zone")).To(Equal("west"))
}

func TestReplacementOfAKindThatHasGoneIsAbandonedWithItsManifest(t *testing.T) {
	h := newHarness(t)
	fs, release := h.replacingBetaWidget()
	h.operator.crash()
	h.delete("CustomResourceDefinition", "widgets.$NS.example.invalid")
	release()
	h.waitGone("CustomResourceDefinition", "widgets.$NS.example.invalid")
	h.startOperator()
	fs.waitReason(v1alpha1.ReasonKindNotFound)

	fs.setManifests()

	fs.waitReady()
	fs.waitEvent(v1alpha1.EventAbandoned, "no longer served")
}

func TestWaitForAnAPIThatIsDownNamesIt(t *testing.T) {
	h := newHarness(t)
	h.failRequests(math.MaxInt, http.StatusServiceUnavailable, func(r request) bool { return r.Path == h.expand("/apis/$NS.example.invalid/v1") })

	h.Expect(h.sync("", widgetIn("app", "east")).waitReason(v1alpha1.ReasonRetrying)).To(ContainSubstring(h.expand("apiservice v1.$NS.example.invalid")))
}

func TestOperatorThatIsStoppedCreatesWhatItHasDeletedAndDeletesNoMore(t *testing.T) {
	h := newHarness(t)
	version := func(value string) []string {
		return []string{frozenConfigMap("app", value), h.inWave(1, frozenConfigMap("later", value))}
	}
	fs := h.sync("", version("one")...)
	fs.waitReady()
	old, create := h.uid("ConfigMap", "app"), h.pauseBefore(isTargetPatch)
	fs.setManifests(version("two")...)
	create.wait()
	watching := h.watches([]requestFilter{onResource("configmaps")})[0]

	stopped := make(chan struct{})
	go func() {
		h.operator.stop()
		close(stopped)
	}()
	h.Eventually(watching.closed.Load).Should(BeTrue())
	create.release()

	h.Eventually(stopped).Should(BeClosed())
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
	h.expectDeleted(old)
}

func TestNamespaceThatHangsLeavesWorkersForOthers(t *testing.T) {
	h := newHarness(t, withNamespace("stuck"))
	for i := range 20 {
		h.pauseBefore(isDryRun, func(r request) bool { return r.Namespace == h.namespace+"-stuck" })
		h.syncNamed(fmt.Sprint("$NS-stuck/set-", i), "", plainConfigMap(fmt.Sprint("app-", i), "one"))
	}

	h.sync("", plainConfigMap("app", "one")).waitReady()
}

func TestRecreateThatWaitsForAWindowIsNotRehearsedAtEachWake(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(windowOpens.Add(-time.Hour))
	h := newHarness(t, withClock(clock))
	fs := h.sync(fmt.Sprintf("force: {windows: [{schedule: '0 %d * * *', durationSeconds: 600}]}", windowOpens.Hour()), frozenConfigMap("held", "one"), plainConfigMap("busy", "one"))
	fs.waitReady()
	fs.setManifests(frozenConfigMap("held", "two"), plainConfigMap("busy", "one"))
	fs.waitReason(v1alpha1.ReasonOutsideWindow)
	wake := func() {
		h.edit("ConfigMap", "busy", "data: {key: drifted}")
		h.waitField("ConfigMap", "busy", ".data.key", "one")
	}
	since := fromNow()

	wake()
	wake()

	h.Expect(h.requests(since, isDryRun, onName("held"))).To(BeEmpty())
	clock.SetTime(windowOpens)
	wake()
	h.waitField("ConfigMap", "held", ".data.key", "two")
	h.Expect(h.requests(since, isDryRun, onName("held"), onVerb("delete"))).NotTo(BeEmpty(), "it is rehearsed before it goes")
}

func TestDeletedForceSyncWaitsForAVersionWhileItsKindIsServed(t *testing.T) {
	h := newHarness(t)
	fs, release := h.replacingBetaWidget()
	h.operator.crash()
	h.stopServingBeta()
	release()
	fs.delete()
	h.startOperator()
	fs.waitObjectReason("Widget", "app", v1alpha1.ReasonKindNotFound)

	h.apply("admin", versionedCRD(true))

	fs.waitGone()
	h.Expect(h.field(widgetKind, "app", ".spec.zone")).To(Equal("west"))
}

func TestHandoverWithoutItsJournalNamesTheOldReplicaSet(t *testing.T) {
	h := newHarness(t)
	web := func(label string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: %s}},
			template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: web, image: example.invalid/web}]}}}}`, label)
	}
	fs := h.sync("readiness: Applied", web("old"))
	h.Eventually(h.list).WithArguments("ReplicaSet").Should(HaveLen(1))
	old := h.list("ReplicaSet")[0].GetName()
	h.hold("Deployment", "web")
	fs.setManifests(web("new"))
	h.waitTerminating("Deployment", "web")
	h.operator.crash()
	fs.loseJournals()
	h.apply("other", strings.NewReplacer("Deployment", "ReplicaSet", "{name: web}", "{name: web-api}").Replace(web("api")))

	h.startOperator()

	fs.waitEvent(v1alpha1.EventCaution, "journal", "owner: ReplicaSet "+old+".")
}

func TestAfterARestartReplacementsGoFirstAndIdleForceSyncsLast(t *testing.T) {
	h := newHarness(t, withOperatorOptions(func(o *controllers.Options) { o.Concurrent = 1 }))
	// The cache lists by name, so the names are in the wrong order.
	sets := map[string]*forceSync{}
	for _, name := range []string{"a-idle", "b-edited", "c-replacing"} {
		sets[name] = h.syncNamed(name, "", frozenConfigMap(name, "one"))
		sets[name].waitReady()
	}
	release := h.hold("ConfigMap", "c-replacing")
	sets["c-replacing"].setManifests(frozenConfigMap("c-replacing", "two"))
	h.waitTerminating("ConfigMap", "c-replacing")
	h.operator.crash()
	release()
	sets["b-edited"].setManifests(frozenConfigMap("b-edited", "two"))
	since := fromNow()

	h.startOperator()

	h.Eventually(func() (order []string) {
		for _, r := range h.requests(since, onResource("configmaps"), onVerb("get")) {
			if !slices.Contains(order, r.Name) {
				order = append(order, r.Name)
			}
		}
		return order
	}).Should(Equal([]string{"c-replacing", "b-edited", "a-idle"}))
}

func TestSchemaThatHangsHoldsUpNoOtherVersion(t *testing.T) {
	h := newHarness(t, withNamespace("other"))
	h.apply("owner", plainConfigMap("app", "one"), h.merged(jobWithTag("app", "1"), "metadata: {namespace: $NS-other}"))
	hanging := h.pauseBefore(func(r request) bool { return r.Path == "/openapi/v3/apis/batch/v1" })
	h.syncNamed("$NS-other/app", "patches: [{name: tweak, manifest: {apiVersion: batch/v1, kind: Job, metadata: {name: app, labels: {a: b}}}}]")
	hanging.wait()

	h.sync(patchEndingIn("onDelete: Restore")).waitReady()
}

package envtest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// plannedActions returns each object's action by its name.
func (f *forceSync) plannedActions() map[string]v1alpha1.Action {
	f.h.t.Helper()
	actions := map[string]v1alpha1.Action{}
	for _, object := range f.get().Status.Objects {
		actions[object.Name] = object.Action
	}
	return actions
}

func TestDryRunWritesThePlanThatARealRunFollows(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("prune: true", plainConfigMap("same", "one"), plainConfigMap("updated", "one"),
		frozenConfigMap("recreated", "one"), plainConfigMap("pruned", "one"))
	fs.waitReady()
	recreated, pruned := h.uid("ConfigMap", "recreated"), h.uid("ConfigMap", "pruned")
	h.kubectl(plainConfigMap("adopted", "one"), "apply", "--filename=-")
	since := fromNow()

	fs.set("{prune: true, dryRun: true}", plainConfigMap("same", "one"), plainConfigMap("updated", "two"),
		frozenConfigMap("recreated", "two"), plainConfigMap("adopted", "two"), h.inWave(1, plainConfigMap("created", "one")))
	fs.waitReason(v1alpha1.ReasonDryRun)
	h.Expect(fs.plannedActions()).To(Equal(map[string]v1alpha1.Action{
		"same": "None", "updated": "Update", "adopted": "Update", "recreated": "Recreate", "pruned": "Delete", "created": "Create",
	}))
	h.Expect(fs.object("ConfigMap", "recreated").Replacement).To(SatisfyAll(
		HaveField("OldUID", recreated), HaveField("Step", v1alpha1.StepPlanned), HaveField("Fields", ConsistOf("data.key"))))
	h.expectNone(isStatusWrite)
	h.Expect(h.requests(isTargetWrite, since)).To(BeEmpty())
	h.Expect(h.requests(isWrite, onResource("secrets"))).To(BeEmpty(), "journals")

	fs.edit("dryRun: false")
	fs.waitReady()
	h.expectDeleted(recreated, pruned)
	h.Expect(h.field("ConfigMap", "updated", ".data.key")).To(Equal("two"))
	h.Expect(h.exists("ConfigMap", "created")).To(BeTrue())
}

func TestDryRunPlansAFirstInstallPastWhatDoesNotExistYet(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("{dryRun: true, deletionPolicy: Delete}", widgetCRD, innerNamespace, widgetIn("widget", "east"),
		h.merged(plainConfigMap("inside", "1"), "metadata: {namespace: $NS-inner}"), jobWithTag("migrate", "1"), h.inWave(1, webDeployment("1")))
	fs.waitReason(v1alpha1.ReasonDryRun)
	h.Expect(fs.plannedActions()).To(SatisfyAll(HaveLen(6), HaveEach(v1alpha1.ActionCreate)))

	fs.delete()
	fs.waitGone()
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())
}

func TestDryRunSaysWhatADeleteWouldTakeWithIt(t *testing.T) {
	h := newHarness(t)
	const spec = "readiness: Applied\nprune: true\n"
	fs := h.sync(spec, jobWithTag("migrate", "1"), innerNamespace)
	fs.waitReady()
	h.waitPods("job-name=migrate", 1)

	fs.set(spec+"dryRun: true", jobWithTag("migrate", "2"))
	fs.waitReason(v1alpha1.ReasonDryRun)
	h.Expect(fs.object("Job", "migrate").Message).To(ContainSubstring("Pod"))
	h.Expect(fs.object("Job", "migrate").Replacement.Fields).To(ConsistOf("spec.template.spec.containers[app].image"))
	h.Expect(fs.object("Namespace", "$NS-inner").Action).To(Equal(v1alpha1.ActionDelete))
	h.Expect(fs.object("Namespace", "$NS-inner").Message).To(ContainSubstring("everything in the namespace"))
	h.expectDeleted()
}

func TestRefusalInADryRunIsStalledAndTheRestIsStillPlanned(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("dryRun: true", h.merged(webService, "spec: {prots: []}"), h.inWave(1, plainConfigMap("later", "1")))
	h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(ContainSubstring("prots"))
	h.Expect(fs.condition(v1alpha1.ConditionStalled).Reason).To(Equal(v1alpha1.ReasonInvalidManifest))
	h.Expect(fs.plannedActions()).To(Equal(map[string]v1alpha1.Action{"web": "Refuse", "later": "Create"}))
}

func TestDryRunForgetsNothingThatWasSynced(t *testing.T) {
	h := newHarness(t)
	const spec = "force: {policy: OnChange}\n"
	fs := h.sync(spec, plainConfigMap("changed", "one"), plainConfigMap("dropped", "one"))
	fs.waitReady()
	dropped := h.uid("ConfigMap", "dropped")

	fs.set(spec+"dryRun: true", plainConfigMap("changed", "two"))
	fs.waitReason(v1alpha1.ReasonDryRun)
	fs.set(spec+"prune: true", plainConfigMap("changed", "one"))
	fs.waitReady()
	h.expectDeleted(dropped)
}

func TestDeletingADryRunDeletesNothing(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("deletionPolicy: Delete", plainConfigMap("app", "one"))
	fs.waitReady()
	fs.edit("dryRun: true")
	fs.waitReason(v1alpha1.ReasonDryRun)

	fs.delete()
	fs.waitGone()
	h.expectDeleted()
}

func TestSuspendedForceSyncNeitherSyncsNorRepairsNorPrunes(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("prune: true", plainConfigMap("app", "one"), plainConfigMap("dropped", "one"))
	fs.waitReady()
	dropped := h.uid("ConfigMap", "dropped")
	since := fromNow()

	fs.set("{prune: true, suspend: true}", plainConfigMap("app", "two"))
	fs.waitReason(v1alpha1.ReasonSuspended)
	h.edit("ConfigMap", "app", "data: {key: hotfix}")
	fs.annotate(v1alpha1.AnnotationRequestedAt, "while-suspended")
	h.expectNone(isTargetWrite)
	h.Expect(h.requests(isTargetWrite, since)).To(BeEmpty())

	fs.edit("suspend: false")
	h.Expect(fs.waitReady().Status.LastHandledRequestedAt).To(Equal("while-suspended"))
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
	h.expectDeleted(dropped)
}

func TestRequestedAtSyncsNowAndRecreatesNothing(t *testing.T) {
	h := newHarness(t, withRights(allow("get,create,patch,delete", "", "configmaps")))
	fs := h.sync("force: {policy: OnChange}", plainConfigMap("app", "one"))
	fs.waitReady()

	h.edit("ConfigMap", "app", "data: {key: edited}")
	fs.requestSync()
	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
	h.expectDeleted()
}

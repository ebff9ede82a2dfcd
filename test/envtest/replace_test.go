package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/controllers"
)

// replacing is a ForceSync of one immutable ConfigMap, "app", whose first value is "one".
type replacing struct {
	*forceSync
	old types.UID
}

func (h *harness) syncFrozen(spec string) replacing {
	h.t.Helper()
	fs := h.sync(spec, frozenConfigMap("app", "one"))
	fs.waitReady()
	return replacing{fs, h.uid("ConfigMap", "app")}
}

func (r replacing) setValue(value string) {
	r.h.t.Helper()
	r.setManifests(frozenConfigMap("app", value))
}

// startHeld changes the value to "two", and returns while a finalizer keeps the old object from going.
func (r replacing) startHeld() (release func()) {
	r.h.t.Helper()
	release = r.h.hold("ConfigMap", "app")
	r.setValue("two")
	r.h.waitTerminating("ConfigMap", "app")
	r.waitObject("ConfigMap", "app", "the wait", func(o v1alpha1.ObjectStatus) bool {
		return o.InFlight() && o.Replacement.Step == v1alpha1.StepWaitingForDeletion
	})
	return release
}

// startPausedBefore changes the value to "two", and returns once the operator is about to make such a request.
func (r replacing) startPausedBefore(filters ...requestFilter) *gate {
	r.h.t.Helper()
	paused := r.h.pauseBefore(filters...)
	r.setValue("two")
	paused.wait()
	return paused
}

// expectReplaced waits for a new object with the value, and checks that only the first one was deleted.
func (r replacing) expectReplaced(value string) {
	r.h.t.Helper()
	r.h.waitNewUID("ConfigMap", "app", r.old)
	r.h.Expect(r.h.field("ConfigMap", "app", ".data.key")).To(Equal(value))
	r.waitNothingOwed()
	r.h.expectDeleted(r.old)
}

// expectUntouched checks that the first object is still there and was never deleted.
func (r replacing) expectUntouched() {
	r.h.t.Helper()
	r.h.Expect(r.h.uid("ConfigMap", "app")).To(Equal(r.old))
	r.h.expectDeleted()
}

func TestJobIsReplacedThroughKubectl(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	apply := func(tag string) {
		h.kubectl(toYAML(h.newForceSync("app", "", jobWithTag("migrate", tag))), "apply", "-f", "-")
	}
	apply("1")
	h.completeJob("migrate")
	h.kubectl("", "wait", "--for=condition=Ready", "fsync/app")
	old := h.uid("Job", "migrate")

	apply("2")
	h.waitNewUID("Job", "migrate", old)
	h.completeJob("migrate")
	h.kubectl("", "wait", "--for=condition=Ready", "fsync/app")

	h.Expect(h.field("Job", "migrate", firstImage)).To(Equal("example.invalid/app:2"))
	h.Expect(h.kubectl("", "get", "forcesync", "-o", "wide")).To(MatchRegexp(`NAME +READY +REASON +SYNCED +AGE +MESSAGE\napp +True +Ready +1/1 `))
	h.expectDeleted(old)
}

func TestReplacementIsReportedInStatusAndEvents(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	first := fs.object("ConfigMap", "app")
	h.Expect(first).To(And(HaveField("UID", fs.old), HaveField("Action", v1alpha1.ActionCreate)))
	fs.waitEvent(v1alpha1.EventCreated)

	release := fs.startHeld()
	h.Expect(fs.waitReason(v1alpha1.ReasonWaitingForDeletion)).To(containAll("ConfigMap", "app", holdFinalizer))
	h.Expect(fs.condition(v1alpha1.ConditionSynced).Status).To(Equal(metav1.ConditionUnknown))
	h.Expect(fs.object("ConfigMap", "app").Replacement).To(And(
		HaveField("OldUID", fs.old), HaveField("Step", v1alpha1.StepWaitingForDeletion), HaveField("Fields", ConsistOf("data.key"))))
	deleted := fs.waitEvent(v1alpha1.EventDeleted)
	h.Expect(deleted.Related).To(And(HaveField("Kind", "ConfigMap"), HaveField("Name", "app")))

	release()
	history := fs.waitReady().Status.History
	fs.expectReplaced("two")
	uid := h.uid("ConfigMap", "app")
	h.Expect(history).To(ConsistOf(And(
		HaveField("Name", "app"), HaveField("OldUID", fs.old), HaveField("NewUID", uid), HaveField("Outcome", v1alpha1.OutcomeReplaced))))
	h.Expect(fs.object("ConfigMap", "app")).To(And(
		HaveField("UID", uid), HaveField("Action", v1alpha1.ActionRecreate), HaveField("Revision", Not(Equal(first.Revision)))))
	fs.waitEvent(v1alpha1.EventRecreated)
	h.Expect(fs.events(v1alpha1.EventDeleted)).To(HaveLen(1))
	h.Expect(h.managers("ConfigMap", "app")).To(ConsistOf("forcesync"))
	h.expectNone(isWrite)
}

func TestEverythingIsOnRecordBeforeTheDelete(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	gate := h.pauseBefore(isTargetDelete)
	fs.setValue("two")

	h.Expect(gate.wait().deletedUID()).To(Equal(fs.old))
	h.Expect(fs.get().Finalizers).To(ConsistOf(v1alpha1.Finalizer))
	h.Expect(fs.object("ConfigMap", "app").Replacement).To(HaveField("OldUID", fs.old))
	h.Expect(fs.journals()).NotTo(BeEmpty())
	h.Expect(h.requests(isDryRun, onResource("configmaps"))).To(ContainElements(HaveField("Verb", "create"), HaveField("Verb", "delete")))
}

func TestCreateFollowsTheDisappearanceWithNoWriteBetween(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	fs.waitEvent(v1alpha1.EventDeleted)

	sinceTheRelease := fromNow()
	release()
	fs.expectReplaced("two")
	h.Expect(h.requests(sinceTheRelease, isWrite)[0]).To(Satisfy(isTargetPatch))
}

func TestReplacementFinishesWhateverHappensDuringTheWait(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		happen func(replacing)
		value  string
	}{
		"nothing":              {func(replacing) {}, "two"},
		"ForceSync deleted":    {func(r replacing) { r.delete() }, "two"},
		"manifest edited":      {func(r replacing) { r.setValue("three") }, "three"},
		"manifest rolled back": {func(r replacing) { r.setValue("one") }, "one"},
		"manifest removed":     {func(r replacing) { r.setManifests() }, "two"},
		"suspended":            {func(r replacing) { r.edit("suspend: true") }, "two"},
		"made a dry run":       {func(r replacing) { r.edit("dryRun: true") }, "two"},
		"policy set to Never":  {func(r replacing) { r.edit("force: {policy: Never}") }, "two"},
		"source gone missing":  {func(r replacing) { r.edit("manifestsFrom: [{kind: ConfigMap, name: absent}]") }, "two"},
		"manifest made invalid": {func(r replacing) {
			r.setManifests(r.h.merged(frozenConfigMap("app", "three"), `data: {"no spaces": x}`))
		}, "two"},
		"manifest made unreadable": {func(r replacing) { r.setManifests(`{apiVersion: v1, kind: ConfigMap}`) }, "two"},
	} {
		t.Run(name+" while the operator runs", func(t *testing.T) {
			fs := newHarness(t).syncFrozen("")
			release := fs.startHeld()
			c.happen(fs)
			fs.requestSync()
			release()
			fs.expectReplaced(c.value)
		})
		t.Run(name+" while the operator is stopped", func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncFrozen("")
			release := fs.startHeld()
			h.operator.stop()
			c.happen(fs)
			release()
			h.waitGone("ConfigMap", "app")
			h.startOperator()
			fs.expectReplaced(c.value)
		})
	}
}

func TestRollbackAfterACrashBeforeTheDeleteSparesTheObject(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	fs.startPausedBefore(isTargetDelete)
	h.operator.crash()

	fs.setValue("one")
	h.startOperator()
	fs.waitReady()
	fs.waitNothingOwed()
	fs.expectUntouched()
}

func TestNewcomerEndsTheWait(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ newcomer, reason, value string }{
		"one that can be updated": {plainConfigMap("app", "theirs"), v1alpha1.ReasonReady, "two"},
		"one that matches":        {frozenConfigMap("app", "two"), v1alpha1.ReasonReady, "two"},
		"one that cannot":         {frozenConfigMap("app", "theirs"), v1alpha1.ReasonContested, "theirs"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.syncFrozen("")
			release := fs.startHeld()
			thaw := h.freezeWatches(onResource("configmaps"))
			gate := h.pauseBefore(isTargetPatch)
			release()
			h.apply("newcomer", c.newcomer)
			newcomer := h.uid("ConfigMap", "app")
			gate.release()
			thaw()

			fs.waitReason(c.reason)
			fs.waitNothingOwed()
			h.restartOperator()
			fs.requestSync()
			fs.waitReason(c.reason)
			h.Expect(h.uid("ConfigMap", "app")).To(Equal(newcomer))
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal(c.value))
			h.expectDeleted(fs.old)
		})
	}
}

func TestChangeAndRollbackEachRecreateOnce(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	var replaced []types.UID
	for _, value := range []string{"two", "one", "two", "one"} {
		replaced = append(replaced, h.uid("ConfigMap", "app"))
		fs.setValue(value)
		fs.waitReady()
		fs.requestSync()
		h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal(value))
		h.Expect(h.deletedUIDs()).To(Equal(replaced))
	}
	h.Expect(fs.get().Status.History).To(HaveLen(len(replaced)))
}

func TestHistoryKeepsTheLastTenReplacements(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	for i := range 12 {
		fs.setValue(fmt.Sprint(i))
		fs.waitReady()
	}
	var remembered []types.UID
	for _, entry := range fs.get().Status.History {
		remembered = append(remembered, entry.OldUID)
	}
	h.Expect(remembered).To(Equal(h.deletedUIDs()[2:]))
}

func TestWaitBlocksNeitherAWorkerNorASibling(t *testing.T) {
	h := newHarness(t, withOperatorOptions(func(o *controllers.Options) { o.Concurrent = 1 }))
	fs := h.sync("", frozenConfigMap("held", "one"), frozenConfigMap("sibling", "one"))
	fs.waitReady()
	release := h.hold("ConfigMap", "held")

	fs.setManifests(frozenConfigMap("held", "two"), frozenConfigMap("sibling", "two"))
	h.waitField("ConfigMap", "sibling", ".data.key", "two")
	h.syncNamed("other", "", plainConfigMap("other", "one")).waitReady()

	fs.waitReason(v1alpha1.ReasonWaitingForDeletion)
	release()
	fs.waitReady()
}

func TestOneRefusalStopsItsWholeStage(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	fs.setManifests(frozenConfigMap("app", "two"), h.merged(plainConfigMap("typo", "x"), "imutable: true"))

	h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(containAll("typo", "imutable"))
	h.Expect(fs.waitEvent(v1alpha1.ReasonInvalidManifest, "imutable").Type).To(Equal(corev1.EventTypeWarning))
	h.Expect(fs.object("ConfigMap", "typo").Action).To(Equal(v1alpha1.ActionRefuse))
	fs.expectUntouched()
}

func TestRepairInPlaceKeepsWhatOthersOwn(t *testing.T) {
	h := newHarness(t)
	deployment := baseWorkload("Deployment")
	fs := h.sync("", deployment)
	fs.waitSynced()
	h.editAs("autoscaler", "Deployment", "app", `{metadata: {labels: {team: a}}, spec: {replicas: 3}}`)
	release := h.hold("Deployment", "app")

	fs.expectOutcome(h.merged(deployment, "spec: {strategy: {type: Recreate}}"), isUpdated)
	h.Expect(h.field("Deployment", "app", ".spec.replicas")).To(Equal("3"))
	h.Expect(h.field("Deployment", "app", ".metadata.labels.team")).To(Equal("a"))
	release()

	// An Update entry left by the repair would keep the old strategy.
	fs.setManifests(deployment)
	h.waitField("Deployment", "app", ".spec.strategy.type", "RollingUpdate")
	h.expectDeleted()
}

func TestTerminatingNamespaceIsLetGo(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	h.delete("Namespace", h.namespace)
	release()

	fs.waitGone()
	fs.waitNothingOwed()
	h.waitGone("Namespace", h.namespace)
}

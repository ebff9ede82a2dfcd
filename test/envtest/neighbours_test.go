package envtest

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func (h *harness) ownedByWidget(name string) string {
	return fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: $NS.example.invalid/v1, kind: Widget, name: %s, uid: %s, controller: true}]}", name, h.uid(widgetKind, name))
}

func TestPatchRecreatesWhatOthersKeepApplyingOnlyWithConsent(t *testing.T) {
	t.Parallel()
	for owner, mark := range map[string]func(*harness){
		"Widget app": func(h *harness) {
			h.apply("admin", widgetCRD, widgetIn("app", "east"))
			h.edit("ConfigMap", "app", h.ownedByWidget("app"))
		},
		"Flux's Kustomization shop": func(h *harness) {
			h.edit("ConfigMap", "app", "metadata: {labels: {kustomize.toolkit.fluxcd.io/name: shop}}")
		},
		"Argo CD": func(h *harness) { h.apply("argocd-controller", frozenConfigMap("app", "one")) },
	} {
		t.Run(owner, func(t *testing.T) {
			h := newHarness(t)
			h.apply("owner", frozenConfigMap("app", "one"))
			mark(h)

			fs := h.sync(patchesSpec(patchOf("value", "force: {policy: IfImmutable}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {key: two}}")))

			h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(containAll(owner, "same change"))
			h.expectDeleted()
			fs.approve("ConfigMap", "app")
			h.waitField("ConfigMap", "app", ".data.key", "two")
		})
	}
}

func TestPatchGivesWayToAToolThatKeepsRevertingIt(t *testing.T) {
	h := newHarness(t)
	h.apply("tool", settingsOf("a: theirs"))
	fs := h.syncPatches(patchOf("value", "onDelete: Restore", settingsOf("a: ours")))
	revert := func() {
		h.apply("tool", settingsOf("a: theirs"))
		h.waitField("ConfigMap", "settings", ".data.a", "ours")
		fs.waitEvent(v1alpha1.EventPatched, "data.a", "tool")
	}
	revert()
	revert()
	fs.waitObject("ConfigMap", "settings", "two reverts", func(o v1alpha1.ObjectStatus) bool { return len(o.Patch.Reverts) == 2 })
	h.restartOperator()

	h.apply("tool", settingsOf("a: theirs"))

	h.Expect(fs.waitReason(v1alpha1.ReasonContested)).To(containAll("tool", "ignore"))
	h.expectNone(isTargetWrite)
	fs.requestSync()
	fs.waitReady()
	revert()
}

func TestDisksGrowThroughACustomResource(t *testing.T) {
	forEachRole(t, "widgets,statefulsets,persistentvolumeclaims", func(h *harness) {
		h.provideStorage(true, databaseClaims...)
		h.apply("admin", widgetCRD, widgetIn("inner", "east"))
		fs := h.sync("", widgetIn("app", "east"))
		fs.waitReady()
		h.edit(widgetKind, "inner", h.ownedByWidget("app"))
		h.apply("operator", h.merged(databaseSet("1Gi"), h.ownedByWidget("inner")))
		database := h.waitDatabase()
		fs.setManifests(h.merged(widgetIn("app", "east"), "spec: {size: 2Gi}"))
		fs.waitReady()

		h.kubectl("", "delete", "statefulset/db", "--cascade=orphan")
		h.apply("operator", h.merged(databaseSet("2Gi"), h.ownedByWidget("inner")))

		h.waitClaimSize("2Gi", databaseClaims...)
		h.Expect(h.livingUIDs("Pod")).To(Equal(database.pods))
	})
}

func TestCreateOnlyObjectIsNeverChanged(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	once := func(value string) string {
		return h.annotated(frozenConfigMap("app", value), v1alpha1.AnnotationCreateOnly, "true")
	}
	fs := h.sync("force: {policy: OnChange}", once("one"))
	fs.waitReady()
	since := fromNow()

	fs.setManifests(once("two"))
	h.edit("ConfigMap", "app", "metadata: {labels: {by: hand}}")
	fs.waitReady()
	h.Expect(h.requests(since, isTargetWrite)).To(BeEmpty())

	h.delete("ConfigMap", "app")
	h.waitField("ConfigMap", "app", ".data.key", "two")
	fs.setManifests(once("three"))
	fs.waitReady()
	fs.set("force: {policy: IfImmutable}", frozenConfigMap("app", "three"))
	h.waitField("ConfigMap", "app", ".data.key", "three")
}

const pausedForLong = "metadata: {annotations: {" + v1alpha1.AnnotationPausedUntil + ": '2999-01-01T00:00:00Z'}}"

func (h *harness) pauseUntil(name, until string) {
	h.t.Helper()
	h.edit("ConfigMap", name, fmt.Sprintf("metadata: {annotations: {%s: %q}}", v1alpha1.AnnotationPausedUntil, until))
}

func TestPausedObjectIsLeftAlone(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(windowOpens)
	h := newHarness(t, withClock(clock), asNamespaceAdmin())
	set := func(paused, other string) []string {
		return []string{plainConfigMap("paused", paused), plainConfigMap("beside", other), h.inWave(1, plainConfigMap("later", other))}
	}
	fs := h.sync("prune: true", set("one", "one")...)
	fs.waitReady()
	h.pauseUntil("paused", windowOpens.Add(time.Hour).Format(time.RFC3339))
	h.edit("ConfigMap", "paused", "data: {key: hotfix}")
	h.Expect(fs.waitReason(v1alpha1.ReasonPaused)).To(containAll("/paused", "2030-"))
	h.expectNone(isWrite, func(r request) bool { return r.Resource != "events" })

	fs.setManifests(set("one", "two")...)
	h.waitField("ConfigMap", "later", ".data.key", "two")
	fs.setManifests(set("two", "three")...)
	fs.waitObjectReason("ConfigMap", "beside", v1alpha1.ReasonPending)
	fs.setManifests(set("", "two")[1:]...)
	fs.waitReason(v1alpha1.ReasonPaused)
	h.Expect(h.field("ConfigMap", "paused", ".data.key")).To(Equal("hotfix"))

	fs.setManifests(set("two", "three")...)
	clock.SetTime(windowOpens.Add(time.Hour))
	fs.requestSync()
	fs.waitReady()
	h.Expect(h.field("ConfigMap", "paused", ".data.key")).To(Equal("two"))
}

func TestPauseEndsByItselfAndABadOnePausesNothing(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("strategy: Replace", plainConfigMap("app", "one"))
	fs.waitReady()
	h.pauseUntil("app", time.Now().Add(2*time.Second).Format(time.RFC3339))
	h.edit("ConfigMap", "app", "data: {key: hotfix}")
	h.waitField("ConfigMap", "app", ".data.key", "one")

	h.pauseUntil("app", "tomorrow")
	h.edit("ConfigMap", "app", "data: {key: hotfix}")

	h.waitField("ConfigMap", "app", ".data.key", "one")
	fs.requestSync()
	h.Expect(conditionOf(fs.waitReady(), v1alpha1.ConditionReady).Message).To(containAll("not paused", v1alpha1.AnnotationPausedUntil))
}

func TestWaitForHealthIsStalledAfterItsTimeoutAndStillEnds(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(windowOpens)
	h := newHarness(t, withClock(clock), asNamespaceAdmin())
	fs := h.sync("healthTimeoutSeconds: 60", serviceFor("old"), webWorkload("Deployment", "old"))
	outlast := func(reason, pods string) {
		fs.waitReason(reason)
		fs.requestSync()
		h.restartOperator()
		clock.SetTime(clock.Now().Add(time.Minute))
		fs.requestSync()
		h.Expect(fs.waitReason(v1alpha1.ReasonFailed)).To(ContainSubstring("healthTimeoutSeconds"))
		h.Expect(fs.condition(v1alpha1.ConditionStalled).Status).To(Equal(metav1.ConditionTrue))
		h.runPods(pods)
		fs.waitReady()
	}
	outlast(v1alpha1.ReasonWaitingForHealth, "app=old")

	fs.setManifests(serviceFor("new"), webWorkload("Deployment", "new"))
	h.waitPods("app=new", 1)

	outlast(v1alpha1.ReasonHandingOver, "app=new")
	h.Expect(fs.object("Deployment", "web").WaitingSince).To(BeNil())
}

func TestHistorySaysWhoApprovedWhat(t *testing.T) {
	h := newHarness(t)
	h.putSource(sourceKeys{"app.yaml": joinDocuments(h.blockYAML([]string{frozenConfigMap("app", "one"), plainConfigMap("old", "one")}))})
	fs := h.sync("prune: true\nforce: {approval: Manual}\n" + fromSource)
	fs.waitReady()
	h.putSource(sourceKeys{"app.yaml": frozenConfigMap("app", "two")})
	var want []OmegaMatcher
	for _, step := range []struct {
		name    string
		outcome v1alpha1.Outcome
	}{{"app", v1alpha1.OutcomeReplaced}, {"old", v1alpha1.OutcomeDeleted}} {
		id := fs.waitObjectReason("ConfigMap", step.name, v1alpha1.ReasonAwaitingApproval).ApprovalID
		h.editAs("on-call-"+step.name, "ForceSync", "app", fmt.Sprintf("metadata: {annotations: {%s: %q}}", v1alpha1.AnnotationApprove, id))
		given := &v1alpha1.GivenApproval{ID: id, Manager: "on-call-" + step.name, Generation: 1, SourceRevision: fs.get().Status.SourceRevision}
		want = append(want, And(HaveField("Name", step.name), HaveField("Outcome", step.outcome), HaveField("Approval", given)))
	}

	h.Expect(fs.waitReady().Status.History).To(HaveExactElements(want))
}

func TestPatchGivesWayToWhatKeepsRemovingItsField(t *testing.T) {
	h := newHarness(t)
	h.apply("tool", settingsOf("a: theirs"))
	fs := h.syncPatches(patchOf("value", "onDelete: Restore", settingsOf("b: ours")))

	for range 3 {
		h.waitField("ConfigMap", "settings", ".data.b", "ours")
		fs.waitReady()
		h.editAs("stripper", "ConfigMap", "settings", "data: {b: null}")
	}

	h.Expect(fs.waitReason(v1alpha1.ReasonContested)).To(ContainSubstring("three times"))
}

func TestPauseDoesNotOpenAWaveThatWaitsForHealth(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", webDeployment("1"), h.inWave(1, plainConfigMap("later", "one")))
	fs.waitReason(v1alpha1.ReasonWaitingForHealth)

	h.edit("Deployment", "web", pausedForLong)

	fs.waitReason(v1alpha1.ReasonPaused)
	fs.requestSync()
	h.Expect(h.exists("ConfigMap", "later")).To(BeFalse())
	h.runPods("")
	h.waitExists("ConfigMap", "later")
}

func TestPausedClaimDoesNotGrow(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(true, databaseClaims...)
	fs := h.sync("", databaseSet("1Gi"))
	h.waitDatabase()
	h.edit("PersistentVolumeClaim", "data-db-0", pausedForLong)

	fs.setManifests(databaseSet("2Gi"))

	h.Expect(fs.waitObjectReason("StatefulSet", "db", v1alpha1.ReasonClaimsNotExpanded).Message).To(ContainSubstring("data-db-0 (it is paused)"))
	h.waitClaimSize("2Gi", "data-db-1")
	h.waitClaimSize("1Gi", "data-db-0")
}

func TestObjectThatIsLetGoWhilePausedMeetsNoConflictAfterwards(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", plainConfigMap("app", "one"))
	fs.waitReady()
	h.edit("ConfigMap", "app", pausedForLong)

	fs.delete()
	fs.waitGone()
	h.edit("ConfigMap", "app", "metadata: {annotations: {"+v1alpha1.AnnotationPausedUntil+": null}}")

	h.must(h.tryApply("next", plainConfigMap("app", "one")))
	h.must(h.tryApply("next", plainConfigMap("app", "two")))
}

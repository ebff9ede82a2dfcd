package envtest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestPatchSetsItsFieldsUnderItsOwnManagerAndGoesQuiet(t *testing.T) {
	h := newHarness(t, withRights(allow("get,patch", "", "configmaps")))
	h.apply(platform, settingsWith("level: info, port: http"))

	fs := h.syncPatches(patchOf("level", "", settingsWith("level: debug")), patchOf("trace", "", settingsWith("trace: all")))

	h.expectSettings(`{"level": "debug", "port": "http", "trace": "all"}`)
	for _, key := range []string{"level", "trace"} {
		h.Expect(h.fieldOwners("ConfigMap", "settings", "f:data", "f:"+key)).To(ConsistOf(h.expand("forcesync/$NS/app/" + key)))
	}
	h.Expect(h.get("ConfigMap", "settings").GetAnnotations()).To(BeEmpty())
	h.Expect(fs.get().Status.Objects).To(SatisfyAll(HaveLen(2), HaveEach(SatisfyAll(
		HaveField("UID", h.uid("ConfigMap", "settings")), HaveField("Action", v1alpha1.ActionUpdate), HaveField("Patch", Not(BeNil()))))))
	fs.waitEvent(v1alpha1.EventPatched, "settings")
	since := fromNow()
	fs.requestSync()
	h.Expect(h.requests(since, isTargetWrite)).To(BeEmpty())
	h.Expect(h.requests(since, isWrite, onResource("secrets"))).To(BeEmpty())
}

func TestPatchWithLongNamesGetsAHashedManager(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	stem := strings.Repeat("p", 62)
	fs := h.syncNamed(strings.Repeat("n", 200), patchesSpec(
		patchOf(stem+"a", "onDelete: Restore", settingsWith("level: debug")), patchOf(stem+"b", "onDelete: Restore", settingsWith("trace: all"))))
	fs.waitReady()
	h.expectSettings(`{"level": "debug", "trace": "all"}`)

	fs.endPatches()

	h.expectSettings(`{"level": "info"}`)
}

func TestPatchHonoursConflictsFail(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	fs := h.sync(patchesSpec(patchOf("level", "", settingsWith("level: debug, trace: all"))) + "conflicts: Fail")
	h.Expect(fs.waitReason(v1alpha1.ReasonFieldConflict)).To(containAll(platform, "level"))
	h.expectSettings(`{"level": "info"}`)

	fs.edit("conflicts: Take")

	fs.waitReady()
	h.expectSettings(`{"level": "debug", "trace": "all"}`)
}

func TestPatchIsKeptInPlaceAgainstDrift(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	h.syncPatches(patchOf("level", "", settingsWith("level: debug, trace: all")))

	h.edit("ConfigMap", "settings", "data: {trace: null}")
	h.waitField("ConfigMap", "settings", ".data.trace", "all")
	h.apply(platform, settingsWith("level: warn"))
	h.waitField("ConfigMap", "settings", ".data.level", "debug")
}

func TestPatchWaitsForItsTargetAndNeverCreatesIt(t *testing.T) {
	h := newHarness(t)
	fs := h.sync(patchesSpec(patchOf("level", "onDelete: Restore", settingsWith("level: debug"))), plainConfigMap("other", "x"))
	h.Expect(fs.waitReason(v1alpha1.ReasonTargetNotFound)).To(ContainSubstring("settings"))
	h.waitExists("ConfigMap", "other")

	for _, level := range []string{"info", "warn"} {
		h.Expect(h.exists("ConfigMap", "settings")).To(BeFalse())
		h.apply(platform, settingsWith("level: "+level))
		fs.waitReady()
		h.waitField("ConfigMap", "settings", ".data.level", "debug")
		if level == "info" {
			h.delete("ConfigMap", "settings")
			fs.waitReason(v1alpha1.ReasonTargetNotFound)
		}
	}

	fs.endPatches()
	h.expectSettings(`{"level": "warn"}`)
}

func TestPatchLandsWhenItsKindAppears(t *testing.T) {
	h := newHarness(t)
	fs := h.sync(patchesSpec(patchOf("color", "", gadgetWith("lamp", "color: red"))))
	fs.waitReason(v1alpha1.ReasonKindNotFound)

	h.apply(platform, gadgetCRD, gadgetWith("lamp", "model: a"))

	h.waitField(gadgetKind, "lamp", ".spec.color", "red")
}

func TestTargetThatVanishesJustBeforeAWriteIsNotCreated(t *testing.T) {
	for name, spec := range map[string]string{
		"an edit":    patchesSpec(patchOf("level", "onDelete: Restore", settingsWith("level: trace"))),
		"the ending": patchesSpec(),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.apply(platform, settingsWith("level: info"))
			fs := h.syncPatches(patchOf("level", "onDelete: Restore", settingsWith("level: debug")))
			write := h.pauseBefore(isTargetPatch)
			fs.set(spec)
			write.wait()

			h.delete("ConfigMap", "settings")
			write.release()

			fs.requestSync()
			fs.endPatches()
			h.Expect(h.exists("ConfigMap", "settings")).To(BeFalse())
		})
	}
}

func TestRivalPatchesAreReportedAndDoNotFight(t *testing.T) {
	first, second := patchOf("first", "onDelete: Restore", settingsWith("level: debug")), patchOf("second", "onDelete: Restore", settingsWith("level: trace"))
	for name, addRival := range map[string]func(*forceSync) *forceSync{
		"in one ForceSync":  func(fs *forceSync) *forceSync { fs.set(patchesSpec(first, second)); return fs },
		"in two ForceSyncs": func(fs *forceSync) *forceSync { return fs.h.syncNamed("rival", patchesSpec(second)) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.apply(platform, settingsWith("level: info"))
			fs := h.syncPatches(first)

			rival := addRival(fs)
			h.Expect(rival.waitPatchReason("second", v1alpha1.ReasonFieldConflict).Message).To(containAll("first", "level"))
			h.expectNone(isTargetWrite)
			h.expectSettings(`{"level": "debug"}`)

			if rival == fs {
				fs.setPatches(second)
			} else {
				fs.endPatches()
			}
			h.waitField("ConfigMap", "settings", ".data.level", "trace")
			rival.endPatches()
			h.expectSettings(`{"level": "info"}`)
		})
	}
}

func TestRivalPatchesThatArriveTogetherAreReported(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))

	fs := h.sync(patchesSpec(patchOf("first", "", settingsWith("level: debug")), patchOf("second", "", settingsWith("level: trace"))))

	fs.waitReason(v1alpha1.ReasonFieldConflict)
	h.expectNone(isTargetWrite)
}

func TestPatchesThatAgreeShareAFieldUntilTheLastEnds(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	first, second := patchOf("first", "onDelete: Restore", settingsWith("level: debug")), patchOf("second", "onDelete: Restore", settingsWith("level: debug"))
	fs := h.syncPatches(first)
	fs.setPatches(first, second)

	fs.setPatches(second)
	h.expectSettings(`{"level": "debug"}`)

	fs.endPatches()
	h.expectSettings(`{"level": "info"}`)
}

func TestFieldDroppedFromAPatchGetsItsEarlierValueBack(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, webWorkload("Deployment", "web"))
	fs := h.syncPatches(patchOf("web", "", webPodPart("hostname: shop, containers: [{name: web, image: hotfix, workingDir: /srv}]")))

	fs.setPatches(patchOf("web", "", webPodPart("containers: [{name: web, workingDir: /srv}]")))

	h.Expect(h.field("Deployment", "web", ".spec.template.spec['hostname', 'containers']")).
		To(SatisfyAll(containAll("example.invalid/web:1", "/srv"), Not(ContainSubstring("shop"))))
}

func TestPatchCanTargetWhatAnotherForceSyncOwns(t *testing.T) {
	h := newHarness(t)
	owner := h.syncNamed("owner", "", frozenConfigMap("settings", "one"))
	owner.waitReady()
	h.syncPatches(patchOf("label", "", "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {team: shop}}}"))

	owner.recreateWith("ConfigMap", "settings", frozenConfigMap("settings", "two"))

	h.waitField("ConfigMap", "settings", ".metadata.labels.team", "shop")
	h.Expect(h.get("ConfigMap", "settings").GetAnnotations()).To(HaveKeyWithValue(v1alpha1.AnnotationOwner, h.expand("$NS/owner")))
}

func TestDryRunPlansPatchesAndTheirEndsWithoutWriting(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"), frozenConfigMap("frozen", "one"))
	level := patchOf("level", "onDelete: Restore", settingsWith("level: debug"))
	fs := h.sync(patchesSpec(level, patchOf("frozen", "force: {policy: IfImmutable}", plainConfigMap("frozen", "two"))) + "dryRun: true")
	fs.waitReason(v1alpha1.ReasonDryRun)
	h.Expect(fs.object("ConfigMap", "settings").Action).To(Equal(v1alpha1.ActionUpdate))
	h.Expect(fs.object("ConfigMap", "frozen").Action).To(Equal(v1alpha1.ActionRecreate))
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())
	h.Expect(fs.journals()).To(BeEmpty())

	fs.setPatches(level)
	fs.set(patchesSpec() + "dryRun: true")
	fs.waitReason(v1alpha1.ReasonDryRun)
	h.Expect(fs.object("ConfigMap", "settings").Action).To(Equal(v1alpha1.ActionUpdate))
	h.expectSettings(`{"level": "debug"}`)

	fs.endPatches()
	h.expectSettings(`{"level": "info"}`)
}

func TestPatchWithATypoIsRefusedAndCanBeRemoved(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, webWorkload("Deployment", "web"))
	fs := h.sync(patchesSpec(patchOf("web", "force: {policy: IfImmutable}", webPodPart("containers: [{name: web, imag: hotfix}]"))))

	h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(MatchRegexp(`\bimag\b`))

	fs.endPatches()
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())
}

func TestContradictoryPatchSettingsAreRejectedWithTheRemedy(t *testing.T) {
	h := newHarness(t, withoutOperator())
	for options, remedy := range map[string]string{
		"onDelete: Transfer":                              "needs transferTo",
		"transferTo: helm":                                "write onDelete: Transfer",
		"onDelete: Restore, transferTo: helm":             "remove transferTo",
		"onDelete: Transfer, transferTo: forcesync/a/b/c": "such as helm",
		"onDelete: Delete":                                "Unpatch",
		"force: {policy: OnChange}":                       "write IfImmutable or Never",
		"force: {approval: Automatic}":                    "write policy: IfImmutable",
	} {
		object := h.newForceSync("app", patchesSpec(patchOf("level", options, settingsWith("level: debug"))))
		h.Expect(h.client.Create(h.ctx, object, client.DryRunAll)).To(MatchError(ContainSubstring(remedy)), options)
	}
}

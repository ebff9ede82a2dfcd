package envtest

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These tests have somebody else at work on a patch's target.

func (h *harness) syncPatchesNamed(name string, patches ...string) *forceSync {
	h.t.Helper()
	fs := h.syncNamed(name, patchesSpec(patches...))
	fs.waitReady()
	return fs
}

// replaceFromExport does what kubectl get and kubectl replace --force do.
func (h *harness) replaceFromExport(kind, name string) {
	h.t.Helper()
	export := h.get(kind, name)
	export.SetManagedFields(nil)
	h.kubectl(toYAML(export.Object), "replace", "--force", "--validate=false", "--filename=-")
}

func TestRestorePatchesOfTwoForceSyncsEndInAnyOrder(t *testing.T) {
	for _, firstToEnd := range []int{0, 1} {
		t.Run(fmt.Sprint(firstToEnd), func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.apply(platform, settingsWith("level: "+secretMarker))
			patch := patchOf("level", restoreOnDelete, settingsWith("level: debug, trace: all"))
			sets := []*forceSync{h.syncPatchesNamed("old", patch), h.syncPatchesNamed("new", patch)}

			sets[firstToEnd].endPatches()
			h.expectSettings(`{"level": "debug", "trace": "all"}`)
			h.restartOperator()
			sets[1-firstToEnd].endPatches()

			h.expectSettings(`{"level": "` + secretMarker + `"}`)
			h.Expect(h.managers("ConfigMap", "settings")).To(ConsistOf(platform))
		})
	}
}

func TestRestorePatchesThatEndTogetherBringTheValueBack(t *testing.T) {
	for _, exported := range []bool{false, true} {
		t.Run(fmt.Sprint("exported ", exported), func(t *testing.T) {
			h := newHarness(t)
			h.apply(platform, settingsWith("level: info"))
			patch := patchOf("level", restoreOnDelete, settingsWith("level: debug"))
			slow, quick := h.syncPatchesNamed("slow", patch), h.syncPatchesNamed("quick", patch)
			if exported {
				h.replaceFromExport("ConfigMap", "settings")
				h.Eventually(func() []string { return h.fieldOwners("ConfigMap", "settings", "f:data", "f:level") }).Should(HaveLen(3))
			}
			handOver := h.pauseBefore(isTargetPatch, nthRequest(1))
			slow.set(patchesSpec())
			handOver.wait()

			quick.endPatches()
			handOver.release()

			slow.waitNothingOwed()
			h.expectSettings(`{"level": "info"}`)
		})
	}
}

func TestRestoreBringsBackAPasswordRotatedAsStringData(t *testing.T) {
	secret := func(password string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + password + "}}"
	}
	encoded := func(password string) string { return base64.StdEncoding.EncodeToString([]byte(password)) }
	h := newHarness(t)
	h.apply(platform, secret("first"))
	fs := h.syncPatches(patchOf("login", restoreOnDelete, secret("hotfix")))
	h.apply(platform, secret("second"))
	h.waitField("Secret", "login", ".data.password", encoded("hotfix"))

	fs.endPatches()

	h.Expect(h.field("Secret", "login", ".data.password")).To(Equal(encoded("second")))
}

func TestRestoreBringsBackAValueOfAnotherShape(t *testing.T) {
	h := newHarness(t)
	h.serveWidgets(widgetVersion("v1", true, "x-kubernetes-preserve-unknown-fields: true"))
	h.apply(platform, widgetWith("size: 1, zones: [a], limits: {cpu: 1}"))

	h.syncPatches(patchOf("shape", restoreOnDelete, widgetWith("size: {min: 1}, zones: {first: a}, limits: 2"))).endPatches()

	h.Expect(h.field(widgetKind, "app", ".spec")).To(MatchJSON(`{"size": 1, "zones": ["a"], "limits": {"cpu": 1}}`))
}

func TestRestoreOutlastsClearedManagedFields(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	fs := h.syncPatches(patchOf("level", restoreOnDelete, settingsWith("level: debug, trace: all")))

	fs.endPatchesAfter(func() { h.edit("ConfigMap", "settings", "metadata: {managedFields: [{}]}") })

	h.expectSettings(`{"level": "info"}`)
}

func TestRestoreOutlastsARecreateByAnotherPatch(t *testing.T) {
	for name, pause := range map[string][]requestFilter{"while it is missing": {isTargetDelete}, "before its fields are handed back": {isTargetPatch}} {
		for _, endsMeanwhile := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", ending ", endsMeanwhile), func(t *testing.T) {
				h := newHarness(t)
				h.apply(platform, gadgetCRD, gadgetWith("lamp", "model: a, zone: west, color: red"))
				hotfix := h.syncPatchesNamed("hotfix", patchOf("color", restoreOnDelete, gadgetWith("lamp", "color: blue")))
				gate := h.pauseAfter(pause...)
				mover := h.syncNamed("mover", patchesSpec(patchOf("zone", mayRecreate, gadgetWith("lamp", "zone: north"))))
				gate.wait()

				if endsMeanwhile {
					hotfix.set(patchesSpec())
					h.Expect(hotfix.waitPatchReason("color", v1alpha1.ReasonRetrying).Message).To(ContainSubstring("recreated the target"))
				}
				hotfix.requestSync()
				gate.release()
				mover.waitReady()
				hotfix.requestSync()
				hotfix.endPatches()

				h.Expect(h.field(gadgetKind, "lamp", ".spec")).To(MatchJSON(`{"model": "a", "zone": "north", "color": "red", "mode": "auto"}`))
				h.Expect(h.fieldOwners(gadgetKind, "lamp", "f:spec", "f:color")).To(ConsistOf(platform))
			})
		}
	}
}

func TestRestoreRemovesALabelThatAManifestsRecreateCarried(t *testing.T) {
	h := newHarness(t)
	owner := h.syncNamed("owner", "", frozenConfigMap("app", "one"))
	owner.waitReady()
	fs := h.syncPatches(patchOf("label", restoreOnDelete, "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {team: shop}}}"))
	created := h.pauseAfter(isTargetPatch)
	owner.setManifests(frozenConfigMap("app", "two"))
	created.wait()
	fs.requestSync()
	created.release()
	owner.waitReady()

	fs.endPatches()

	h.Expect(h.get("ConfigMap", "app").GetLabels()).To(BeEmpty())
}

func TestRestoreOutlastsAnExport(t *testing.T) {
	for _, seen := range []bool{true, false} {
		t.Run(fmt.Sprint("seen ", seen), func(t *testing.T) {
			h := newHarness(t)
			h.apply(platform, webWorkload("Deployment", "web"))
			original := h.field("Deployment", "web", ".spec")
			fs := h.syncPatches(patchOf("fix", restoreOnDelete, webPodPart("containers: [{name: web, image: hotfix}, {name: proxy, image: proxy}]")))

			if seen {
				h.replaceFromExport("Deployment", "web")
				fs.requestSync()
				fs.endPatches()
			} else {
				fs.endPatchesAfter(func() { h.replaceFromExport("Deployment", "web") })
			}

			h.Expect(h.field("Deployment", "web", ".spec")).To(MatchJSON(original))
		})
	}
}

func TestRestoreKeepsAKeyThatTheOwnerHasAddedSince(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	fs := h.syncPatches(patchOf("timeout", restoreOnDelete, settingsWith("timeout: 30s")))
	h.apply(platform, settingsWith("level: info, timeout: 60s"))
	h.waitField("ConfigMap", "settings", ".data.timeout", "30s")

	fs.endPatches()

	h.expectSettings(`{"level": "info", "timeout": "60s"}`)
	h.must(h.tryApply(platform, settingsWith("level: info, timeout: 90s")))
}

func TestOwnersValueIsSavedThoughThePatchWritesNothing(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	fs := h.syncPatches(patchOf("level", restoreOnDelete, settingsWith("level: debug")))
	h.apply(platform, settingsWith("level: debug"))
	fs.requestSync()
	h.restartOperator()
	h.edit("ConfigMap", "settings", "data: {level: stray}")
	h.waitField("ConfigMap", "settings", ".data.level", "debug")

	fs.endPatches()

	h.expectSettings(`{"level": "debug"}`)
}

func TestEndingWaitsOutAFreezeAndShowsNoSavedValue(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.apply(platform, settingsWith("level: "+secretMarker))
	fs := h.syncPatches(patchOf("level", restoreOnDelete, settingsWith("level: debug")))
	policy := h.addPolicy("UPDATE", "configmaps", "object.metadata.name == 'settings'")
	h.edit("ValidatingAdmissionPolicy", policy, `spec: {validations: [{expression: "object.metadata.name != 'settings'", messageExpression: "'frozen, so not ' + object.data.level"}]}`)
	h.waitPolicies()

	fs.set(patchesSpec())

	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(And(containAll("frozen, so not", "tried again"), Not(ContainSubstring(secretMarker))))
	h.restartOperator()
	h.removePolicy(policy)
	fs.waitNothingOwed()
	h.expectSettings(`{"level": "` + secretMarker + `"}`)
}

func TestFrozenEndingOutlastsAnExport(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	fs := h.syncPatches(patchOf("level", restoreOnDelete, settingsWith("level: debug")))
	thaw := h.deny("UPDATE", "configmaps", "object.metadata.name == 'settings'")
	fs.set(patchesSpec())
	fs.waitReason(v1alpha1.ReasonDenied)

	h.delete("ConfigMap", "settings")
	h.Expect(fs.waitReason(v1alpha1.ReasonRetrying)).To(ContainSubstring("comes back"))
	h.apply("velero", settingsWith("level: debug"))
	thaw()

	fs.waitNothingOwed()
	h.expectSettings(`{"level": "info"}`)
}

func TestDenialShowsNoSavedNameOrNumber(t *testing.T) {
	pod := func(seconds, configMap string) string {
		return webPodPart("terminationGracePeriodSeconds: " + seconds + ", volumes: [{name: config, configMap: {name: " + configMap + "}}]")
	}
	for name, patches := range map[string][]string{"of an ending": nil, "of an edit": {patchOf("pod", restoreOnDelete, webPodPart("hostname: web"))}} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.apply(platform, h.merged(webWorkload("Deployment", "web"), pod("4711", "unlisted")))
			fs := h.syncPatches(patchOf("pod", restoreOnDelete, pod("5", "custom")))
			policy := h.addPolicy("UPDATE", "deployments", "object.metadata.name == 'web'")
			h.edit("ValidatingAdmissionPolicy", policy, `spec: {validations: [{expression: "object.metadata.name != 'web'", messageExpression:
				"'frozen ' + object.spec.template.spec.volumes[0].configMap.name + ' ' + string(object.spec.template.spec.terminationGracePeriodSeconds)"}]}`)
			h.waitPolicies()

			fs.set(patchesSpec(patches...))

			h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(ContainSubstring("frozen [redacted] [redacted]"))
		})
	}
}

func TestDeletedForceSyncGivesUpOnAFrozenEndingAndKeepsTheJournal(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	fs := h.sync(patchesSpec(patchOf("level", restoreOnDelete, settingsWith("level: debug"))) + "force: {blockedAfterSeconds: 1}")
	fs.waitReady()
	h.deny("UPDATE", "configmaps", "object.metadata.name == 'settings'")

	fs.delete()

	fs.waitGone()
	fs.waitEvent(v1alpha1.EventAbandoned, "journal is kept")
	h.Expect(fs.journals()).NotTo(BeEmpty())
}

func TestPatchAsksBeforeItDropsOthersItems(t *testing.T) {
	tolerating := func(keys ...string) string {
		return webPodPart("tolerations: [{key: " + strings.Join(keys, "}, {key: ") + "}]")
	}
	const keys = ".spec.template.spec.tolerations[*].key"
	h := newHarness(t, asNamespaceAdmin())
	h.apply(platform, h.merged(webWorkload("Deployment", "web"), tolerating("gpu")))

	fs := h.syncPatches(patchOf("edge", restoreOnDelete, tolerating("gpu", "edge", "far")))
	fs.setPatches(patchOf("edge", restoreOnDelete, tolerating("gpu", "edge")))
	h.expectNothingWasAsked()

	fs.set(patchesSpec(patchOf("edge", restoreOnDelete, tolerating("edge"))))
	fs.expectHeldFor("Deployment", "web", "gpu in spec.template.spec.tolerations", "add them")
	h.Expect(h.field("Deployment", "web", keys)).To(Equal("gpu edge"))
	fs.approve("Deployment", "web")
	h.waitField("Deployment", "web", keys, "edge")

	h.edit("Deployment", "web", tolerating("edge", "spot"))
	fs.expectHeldFor("Deployment", "web", "spot in")
	h.Expect(h.field("Deployment", "web", keys)).To(Equal("edge spot"))
}

func TestPatchLandsOnAnObjectWithoutManagedFields(t *testing.T) {
	for _, conflicts := range []string{"Take", "Fail"} {
		t.Run(conflicts, func(t *testing.T) {
			h := newHarness(t)
			h.apply(platform, settingsWith("level: info, port: http"))
			h.edit("ConfigMap", "settings", "metadata: {managedFields: [{}]}")
			h.Expect(h.managers("ConfigMap", "settings")).To(BeEmpty())

			fs := h.sync(patchesSpec(patchOf("level", restoreOnDelete, settingsWith("level: debug, port: http, trace: all"))) + "conflicts: " + conflicts)

			fs.waitReady()
			h.expectSettings(`{"level": "debug", "port": "http", "trace": "all"}`)
			fs.endPatches()
			h.expectSettings(`{"level": "info", "port": "http"}`)
		})
	}
}

func TestNullOnAFieldThatIsThereIsRefusedByName(t *testing.T) {
	secret := func(data string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: login, creationTimestamp: null}, stringData: {" + data + "}}"
	}
	h := newHarness(t)
	h.apply(platform, secret("user: admin"))
	fs := h.syncPatches(patchOf("login", "", secret("token: new, absent: null")))

	for _, data := range []string{"token: new, user: null", "token: newer, user: null"} {
		fs.set(patchesSpec(patchOf("login", "", secret(data))))
		h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(ContainSubstring("data.user to null"))
	}

	fs.setPatches(patchOf("login", "", secret("token: null")))
	h.Expect(h.get("Secret", "login").Object["data"]).To(And(HaveKey("user"), HaveLen(1)))
}

func TestRecreateByAPatchKeepsWhatTheOwnerWritesMeanwhile(t *testing.T) {
	for _, when := range []string{"just before it goes", "before a crash"} {
		t.Run(when, func(t *testing.T) {
			h := newHarness(t)
			h.apply(platform, gadgetCRD, gadgetWith("lamp", "model: a, zone: west, color: red, args: [old]"))
			old, release := h.uid(gadgetKind, "lamp"), h.hold(gadgetKind, "lamp")
			fs := h.sync(patchesSpec(patchOf("zone", "force: {policy: IfImmutable, approval: Automatic}, "+restoreOnDelete, gadgetWith("lamp", "zone: north, color: blue"))))
			h.waitTerminating(gadgetKind, "lamp")
			h.watches([]requestFilter{onResource("gadgets")})

			if update := "spec: {model: b, color: green, args: null}"; when == "before a crash" {
				h.editAs(platform, gadgetKind, "lamp", update)
				fs.requestSync()
				h.operator.crash()
				release()
				h.startOperator()
			} else {
				read := h.pauseBefore(onVerb("get"), onName("lamp"))
				h.editAs(platform, gadgetKind, "lamp", update)
				release()
				h.expectNone(isTargetDelete)
				read.release()
			}

			h.waitNewUID(gadgetKind, "lamp", old)
			fs.waitReady()
			h.Expect(h.field(gadgetKind, "lamp", ".spec")).To(MatchJSON(`{"model": "b", "zone": "north", "color": "blue", "mode": "auto"}`))
			h.Expect(h.fieldOwners(gadgetKind, "lamp", "f:spec", "f:model")).To(ConsistOf(platform))
			fs.endPatches()
			h.Expect(h.field(gadgetKind, "lamp", ".spec.color")).To(Equal("green"))
			h.expectDeleted(old)
		})
	}
}

func TestRecreateByAPatchDoesWithoutALateWriteThatNoCreateAccepts(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, gadgetCRD, gadgetWith("lamp", "model: a, zone: west"))
	h.deny("CREATE", "gadgets", "object.spec.model == 'b'")
	old, release := h.uid(gadgetKind, "lamp"), h.hold(gadgetKind, "lamp")
	fs := h.sync(patchesSpec(patchOf("zone", "force: {policy: IfImmutable, approval: Automatic}", gadgetWith("lamp", "zone: north"))))
	h.waitTerminating(gadgetKind, "lamp")
	h.editAs(platform, gadgetKind, "lamp", "spec: {model: b}")
	fs.requestSync()

	release()

	h.waitNewUID(gadgetKind, "lamp", old)
	fs.waitEvent(v1alpha1.EventCaution, "could not be taken along")
	h.Expect(h.field(gadgetKind, "lamp", ".spec")).To(MatchJSON(`{"model": "a", "zone": "north", "mode": "auto"}`))
}

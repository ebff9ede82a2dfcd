package envtest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func settingsOf(data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {" + data + "}}"
}

func TestObjectsMoveToTheSetThatWaitsForThem(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*forceSync){
		"by a prune":                  func(fs *forceSync) { fs.setManifests() },
		"while the rest is refused":   func(fs *forceSync) { fs.setManifests(fs.h.merged(webAccount, "typo: true")) },
		"by the ForceSync's deletion": (*forceSync).delete,
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			giver := h.syncNamed("giver", "{readiness: Applied, prune: true, deletionPolicy: Delete}", settingsOf("a: '1', b: '2'"), webDeployment("1"))
			giver.waitReady()
			taker := h.syncNamed("taker", "{readiness: Applied, fieldManager: team}", settingsOf("a: '1'"), h.inWave(1, webDeployment("1")))
			taker.waitObjectReason("Deployment", "web", v1alpha1.ReasonOwnedByOther)

			leave(giver)

			taker.waitReady()
			h.expectDeleted()
			h.Expect(h.field("ConfigMap", "settings", ".data")).To(MatchJSON(`{"a": "1"}`))
			h.Expect(h.managers("ConfigMap", "settings")).To(ConsistOf("team"))
			giver.waitEvent(v1alpha1.EventRetained, "Deployment", "/taker")
		})
	}
}

func TestSetThatDoesNotSyncWaitsForNothing(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"suspend: true", "dryRun: true"} {
		t.Run(setting, func(t *testing.T) {
			h := newHarness(t)
			giver := h.syncNamed("giver", "prune: true", plainConfigMap("app", "one"))
			giver.waitReady()
			taker := h.syncNamed("taker", "", plainConfigMap("app", "one"))
			taker.waitReason(v1alpha1.ReasonOwnedByOther)
			taker.edit(setting)
			taker.requestSync()

			giver.setManifests()

			h.waitGone("ConfigMap", "app")
		})
	}
}

func TestHeldPruneIsHandedOverOnceAnotherSetWaits(t *testing.T) {
	h := newHarness(t)
	giver := h.syncNamed("giver", "{readiness: Applied, prune: true}", dataClaim)
	giver.waitReady()
	giver.setManifests()
	giver.waitReason(v1alpha1.ReasonAwaitingApproval)

	h.syncNamed("taker", "readiness: Applied", dataClaim).waitReady()

	giver.waitReady()
	h.expectDeleted()
}

func TestTwoSetsSwapObjects(t *testing.T) {
	h := newHarness(t)
	first, second := h.syncNamed("first", "prune: true", plainConfigMap("left", "1")), h.syncNamed("second", "prune: true", plainConfigMap("right", "1"))
	first.waitReady()
	second.waitReady()
	first.setManifests(plainConfigMap("right", "1"))
	first.waitReason(v1alpha1.ReasonOwnedByOther)
	// The first set gets what it waits for, and prunes, before the second one's pass has ended.
	handedOver := h.pauseAfter(isTargetPatch, onName("right"))

	second.setManifests(plainConfigMap("left", "1"))

	handedOver.wait()
	first.waitReady()
	handedOver.release()
	second.waitReady()
	h.expectDeleted()
}

func TestLettingGoLeavesNoOwnershipAndChangesNoValue(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(*forceSync){"by an edit": func(fs *forceSync) { fs.setManifests() }, "by a deletion": (*forceSync).delete} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "configmaps", func(h *harness) {
				fs := h.sync("", settingsOf("a: '1', b: '2'"), plainConfigMap("shared", "one"))
				fs.waitReady()
				h.edit("ConfigMap", "shared", "metadata: {labels: {team: a}}")

				leave(fs)

				h.waitField("ConfigMap", "settings", ".metadata.annotations", `{"forcesync.dev/released":"true"}`)
				h.waitField("ConfigMap", "shared", ".metadata.annotations", "")
				h.Expect(h.managers("ConfigMap", "shared")).To(ConsistOf("kubectl-edit"))
				h.Expect(h.field("ConfigMap", "settings", ".data")).To(MatchJSON(`{"a": "1", "b": "2"}`))
				h.must(h.tryApply("next", settingsOf("a: '3', b: '2'")))
				h.must(h.tryApply("next", settingsOf("a: '4'")))
				h.Expect(h.field("ConfigMap", "settings", ".data")).To(MatchJSON(`{"a": "4"}`))

				h.syncNamed("again", "", settingsOf("a: '4'")).waitReady()
				h.Expect(h.managers("ConfigMap", "settings")).To(ConsistOf("forcesync"))
				h.Expect(h.get("ConfigMap", "settings").GetAnnotations()).NotTo(HaveKey(v1alpha1.AnnotationReleased))
			})
		})
	}
}

func TestForceSyncThatMayNotLetGoIsNotHeld(t *testing.T) {
	t.Parallel()
	for name, revoke := range map[string]func(*harness){
		"no account": func(h *harness) { h.delete("ServiceAccount", "forcesync") },
		"a freeze":   func(h *harness) { h.deny("UPDATE", "configmaps", "true") },
		"no right":   func(h *harness) { h.failRequests(100, 403, isTenants, onResource("configmaps"), onVerb("get")) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync("", plainConfigMap("app", "one"))
			fs.waitReady()
			revoke(h)

			fs.delete()

			fs.waitGone()
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
		})
	}
}

func TestPruneLeavesWhatAnotherToolApplies(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		ours, before, after string
		stays               bool
	}{
		"all of it":                    {ours: "a: '1', b: '2'", after: "a: '1', b: '2', c: '3'", stays: true},
		"a part of it":                 {ours: "a: '1', b: '2'", after: "a: '1'"},
		"before it was taken over":     {ours: "a: '1'", before: "a: '1'"},
		"beside a manifest without it": {after: " "},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			if test.before != "" {
				h.apply("tool", h.merged(settingsOf(test.before), "metadata: {labels: {tool: own}}"))
			}
			fs := h.sync("prune: true", settingsOf(test.ours))
			fs.waitReady()
			if test.after != "" {
				h.apply("tool", h.merged(settingsOf(test.after), "metadata: {labels: {tool: own}}"))
				fs.requestSync()
			}

			fs.setManifests()

			fs.waitReady()
			h.Expect(h.exists("ConfigMap", "settings")).To(Equal(test.stays))
			if test.stays {
				h.Expect(h.managers("ConfigMap", "settings")).To(ConsistOf("tool"))
				fs.waitEvent(v1alpha1.EventRetained, "tool")
			}
		})
	}
}

func TestCrashAnywhereInLettingGo(t *testing.T) {
	sweepCrashes(t, crashScenario{
		prepare: func(h *harness) *forceSync {
			fs := h.sync("", plainConfigMap("alone", "one"), h.inWave(1, plainConfigMap("shared", "one")))
			fs.waitReady()
			h.apply("labeller", `{apiVersion: v1, kind: ConfigMap, metadata: {name: shared, labels: {team: a}}}`)
			return fs
		},
		change: (*forceSync).delete,
		kinds:  []string{"ConfigMap"},
		check: func(h *harness) {
			h.Expect(h.managers("ConfigMap", "alone")).To(ConsistOf("forcesync-released"))
			h.Expect(h.managers("ConfigMap", "shared")).To(ConsistOf("labeller"))
			h.expectDeleted()
		},
	})
}

func TestSecretThatAToolAppliesAsStringDataIsLeftToIt(t *testing.T) {
	t.Parallel()
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {key: " + secretMarker + "}}"
	for when, stays := range map[string]bool{"before": false, "after": true} {
		t.Run(when+" the takeover", func(t *testing.T) {
			h := newHarness(t)
			h.apply("tool", secret)
			fs := h.sync("prune: true", h.annotated(secret, v1alpha1.AnnotationApproval, "Automatic"))
			if fs.waitReady(); stays {
				h.apply("tool", h.annotated(secret, v1alpha1.AnnotationApproval, "Automatic"))
			}

			fs.setManifests()

			fs.waitReady()
			h.Expect(h.exists("Secret", "app")).To(Equal(stays))
		})
	}
}

func TestObjectMovesOutOfASourceKeyThatItLeavesEmpty(t *testing.T) {
	h := newHarness(t)
	h.putSource(sourceKeys{"app.yaml": plainConfigMap("app", "one"), "rest.yaml": plainConfigMap("rest", "one")})
	h.sync("prune: true\n" + fromSource).waitReady()
	taker := h.syncNamed("taker", "", plainConfigMap("app", "one"))
	taker.waitReason(v1alpha1.ReasonOwnedByOther)

	h.putSource(sourceKeys{"app.yaml": "", "rest.yaml": plainConfigMap("rest", "one")})

	taker.waitReady()
	h.expectDeleted()
}

func TestPlanSaysThatAnObjectIsHandedOver(t *testing.T) {
	h := newHarness(t)
	h.sync("prune: true", plainConfigMap("app", "one")).waitReady()
	h.syncNamed("taker", "", plainConfigMap("app", "one")).waitReason(v1alpha1.ReasonOwnedByOther)

	output := h.plugin(toYAML(h.newForceSync("app", "prune: true").Object), "plan", "-f", "-")

	h.Expect(output).To(containAll("/taker takes it over"))
}

func TestDeletedSetLeavesAPausedWorkloadWhatItNeeds(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("{readiness: Applied, deletionPolicy: Delete}", plainConfigMap("app", "one"), webDeployment("1"), h.inWave(1, plainConfigMap("later", "one")))
	fs.waitReady()
	later := h.uid("ConfigMap", "later")
	h.edit("Deployment", "web", pausedForLong)

	fs.delete()

	fs.waitGone()
	h.expectDeleted(later)
}

func TestHeirOwnsWhatItHasNotWritten(t *testing.T) {
	t.Parallel()
	for name, manifests := range map[string]func(*harness) []string{
		"create-only": func(h *harness) []string {
			return []string{h.annotated(plainConfigMap("app", "one"), v1alpha1.AnnotationCreateOnly, "true")}
		},
		"in a wave that waits": func(h *harness) []string {
			return []string{webDeployment("1"), h.inWave(1, plainConfigMap("app", "one"))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			giver := h.syncNamed("giver", "prune: true", plainConfigMap("app", "one"))
			giver.waitReady()
			taker := h.syncNamed("taker", "", manifests(h)...)
			taker.waitObjectReason("ConfigMap", "app", v1alpha1.ReasonOwnedByOther)
			giver.setManifests()
			giver.waitReady()
			taker.requestSync()

			taker.delete()

			taker.waitGone()
			h.Expect(h.managers("ConfigMap", "app")).To(ConsistOf("forcesync-released"))
		})
	}
}

package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These tests are of the holds that say what would be lost, and of the changes beside them that ask for nothing.

const helmsMark = "metadata: {annotations: {meta.helm.sh/release-name: shop}}"

func loginSecret(values string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {%s}}`, values)
}

func (h *harness) chartSecret(values string) string {
	h.t.Helper()
	return h.annotated(loginSecret(values), v1alpha1.AnnotationFromChart, "true")
}

func (h *harness) loginPassword() string {
	h.t.Helper()
	return string(getTyped[corev1.Secret](h, "login").Data["password"])
}

// ownedByConfigMaps returns a manifest whose owners are live ConfigMaps.
func (h *harness) ownedByConfigMaps(manifest string, names ...string) string {
	h.t.Helper()
	var owners string
	for _, name := range names {
		owners += fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, name: %s, uid: %s},", name, h.uid("ConfigMap", name))
	}
	return h.merged(manifest, "metadata: {ownerReferences: ["+owners+"]}")
}

// expectHeldFor checks that the object waits for an approval, and that its message has the words.
func (f *forceSync) expectHeldFor(kind, name string, words ...string) {
	f.h.t.Helper()
	f.waitHeld(v1alpha1.ReasonAwaitingApproval, kind, name)
	f.requestSync()
	f.h.Expect(f.object(kind, name).Message).To(containAll(words...))
	f.h.expectDeleted()
}

func (h *harness) expectNothingWasAsked() {
	h.t.Helper()
	for _, written := range h.writtenStatuses() {
		h.Expect(written.Status.Objects).NotTo(ContainElement(HaveField("Reason", v1alpha1.ReasonAwaitingApproval)))
	}
}

func TestFirstSyncAsksBeforeItRecreatesAnotherToolsObject(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	marks := map[string]struct{ mark, owner string }{
		"helm":      {helmsMark, "Helm release shop"},
		"kustomize": {"metadata: {labels: {kustomize.toolkit.fluxcd.io/name: shop}}", "Kustomization shop"},
		"flux":      {"metadata: {labels: {helm.toolkit.fluxcd.io/name: shop}}", "HelmRelease shop"},
		"argo":      {`metadata: {annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:$NS/argo"}}`, "application shop"},
	}
	var manifests []string
	for name, tool := range marks {
		h.apply(name, h.merged(frozenConfigMap(name, "one"), tool.mark))
		manifests = append(manifests, frozenConfigMap(name, "two"))
	}
	old := h.uid("ConfigMap", "helm")

	fs := h.sync("", manifests...)

	for name, tool := range marks {
		h.Expect(fs.waitObjectReason("ConfigMap", name, v1alpha1.ReasonAwaitingApproval).Message).To(containAll(tool.owner, "name or namespace"))
	}
	// A record of the hold must not pass for a record of a sync.
	h.restartOperator()
	fs.requestSync()
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())

	for name := range marks {
		fs.approve("ConfigMap", name)
	}
	fs.waitReady()
	h.Expect(h.deletedUIDs()).To(And(HaveLen(len(marks)), ContainElement(old)))
}

func TestAdoptedOrUnmarkedObjectIsRecreatedUnasked(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.apply("helm", h.merged(frozenConfigMap("adopted", "one"), helmsMark), h.merged(plainConfigMap("updated", "one"), helmsMark))
	h.apply("kubectl", frozenConfigMap("unmarked", "one"))
	adopted, unmarked := h.uid("ConfigMap", "adopted"), h.uid("ConfigMap", "unmarked")
	others := joinDocuments(plainConfigMap("updated", "two"), frozenConfigMap("unmarked", "two"))
	fs := h.sync("", frozenConfigMap("adopted", "one"), others)
	fs.waitReady()

	fs.recreateWith("ConfigMap", "adopted", frozenConfigMap("adopted", "two"), others)

	h.expectDeleted(unmarked, adopted)
	h.expectNothingWasAsked()
}

func TestRecreateAsksBeforeItTakesDependentsAlong(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.grant(allow("list", "discovery.k8s.io", "endpointslices"))
	fs := h.syncFrozen("")
	h.apply("installer", h.ownedByConfigMaps(loginSecret("password: "+secretMarker), "app"), h.ownedByConfigMaps(plainConfigMap("state", "one"), "app"),
		h.ownedByConfigMaps(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: external}, addressType: IPv4}`, "app"))

	fs.setValue("two")

	fs.expectHeldFor("ConfigMap", "app", "Secret login", "ConfigMap state", "EndpointSlice external", v1alpha1.AnnotationPropagation+": Orphan")
	fs.approve("ConfigMap", "app")
	fs.expectReplaced("two")
	h.waitGone("Secret", "login")
}

func TestOrphaningKeepsDependentsAndLiftsTheHold(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.syncFrozen("")
	h.apply("installer", h.ownedByConfigMaps(loginSecret("password: "+secretMarker), "app"))
	dependent := h.uid("Secret", "login")
	fs.setValue("two")
	fs.expectHeldFor("ConfigMap", "app", "Secret login")

	fs.recreateWith("ConfigMap", "app", h.annotated(frozenConfigMap("app", "two"), v1alpha1.AnnotationPropagation, "Orphan"))

	h.Expect(h.livingUIDs("Secret")).To(ConsistOf(dependent))
}

func TestDependentsThatStayOrComeBackAskForNothing(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("", frozenConfigMap("app", "one"), plainConfigMap("declared", "one"))
	fs.waitReady()
	h.apply("installer", plainConfigMap("other", "one"), h.ownedByConfigMaps(plainConfigMap("declared", "one"), "app"))
	h.apply("installer", h.ownedByConfigMaps(loginSecret("password: one"), "app", "other"), h.ownedByConfigMaps(plainConfigMap("unrelated", "one"), "other"))
	shared := h.uid("Secret", "login")

	fs.recreateWith("ConfigMap", "app", frozenConfigMap("app", "two"), plainConfigMap("declared", "one"))

	h.expectNothingWasAsked()
	h.Expect(h.livingUIDs("Secret")).To(ConsistOf(shared))
}

func TestRecreateOfBothOwnersOfADependentAsks(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("", frozenConfigMap("app", "one"), frozenConfigMap("other", "one"))
	fs.waitReady()
	h.apply("installer", h.ownedByConfigMaps(loginSecret("password: one"), "app", "other"))
	shared := h.uid("Secret", "login")

	fs.setManifests(frozenConfigMap("app", "two"), frozenConfigMap("other", "two"))

	fs.expectHeldFor("ConfigMap", "app", "Secret login")
	h.Expect(h.livingUIDs("Secret")).To(ConsistOf(shared))
}

func TestManualApprovalHoldsAPrune(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ spec, change string }{
		"of the set":      {"{prune: true, force: {approval: Manual}}", "{}"},
		"of the manifest": {"prune: true", "metadata: {annotations: {forcesync.dev/approval: Manual}}"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			fs := h.sync(test.spec, h.merged(plainConfigMap("old", "one"), test.change))
			fs.waitReady()
			old := h.uid("ConfigMap", "old")

			fs.setManifests(plainConfigMap("new", "one"))

			fs.expectHeldFor("ConfigMap", "old", "Manual")
			fs.approve("ConfigMap", "old")
			fs.waitReady()
			h.expectDeleted(old)
		})
	}
}

func TestManualApprovalDoesNotHoldTheDeletionOfTheSet(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("{deletionPolicy: Delete, force: {approval: Manual}}",
		plainConfigMap("plain", "one"), h.merged(plainConfigMap("marked", "one"), "metadata: {annotations: {forcesync.dev/approval: Manual}}"))
	fs.waitReady()
	plain, marked := h.uid("ConfigMap", "plain"), h.uid("ConfigMap", "marked")

	fs.delete()

	fs.waitGone()
	h.expectDeleted(plain, marked)
}

func TestReplacingAValueOfAChartsSecretNeedsAnApproval(t *testing.T) {
	t.Parallel()
	first := "password: " + secretMarker
	for name, start := range map[string]func(*harness) *forceSync{
		"in a new revision": func(h *harness) *forceSync {
			fs := h.sync("", h.chartSecret(first))
			fs.waitReady()
			fs.setManifests(h.chartSecret("password: generated"))
			return fs
		},
		"at adoption": func(h *harness) *forceSync {
			h.apply("helm", loginSecret(first))
			return h.sync("", h.chartSecret("password: generated"))
		},
		"by a recreate": func(h *harness) *forceSync {
			fs := h.sync("", h.merged(h.chartSecret(first), "immutable: true"))
			fs.waitReady()
			fs.setManifests(h.merged(h.chartSecret("password: generated"), "immutable: true"))
			return fs
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			fs := start(h)

			fs.expectHeldFor("Secret", "login", "password", "--dry-run=server", "--overwrite-secrets")
			h.Expect(h.loginPassword()).To(Equal(secretMarker))

			fs.approve("Secret", "login")
			fs.waitReady()
			h.Expect(h.loginPassword()).To(Equal("generated"))
		})
	}
}

func TestSecretChangesThatLoseNoGeneratedValueAskForNothing(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("", h.chartSecret(`password: one, token: ""`))
	fs.waitReady()

	fs.setManifests(h.merged(h.chartSecret("password: one, token: filled, added: new"), "metadata: {labels: {version: two}}"))
	fs.waitReady()

	h.edit("Secret", "login", "stringData: {password: drifted}")
	h.Eventually(h.loginPassword).Should(Equal("one"))

	fs.setManifests(loginSecret("password: two"))
	fs.waitReady()
	h.Expect(h.loginPassword()).To(Equal("two"))
	h.expectNothingWasAsked()
}

func TestEditDuringTheWaitDoesNotReplaceAChartsPasswordUnasked(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	retyped := func(password string) string {
		return h.merged(h.chartSecret("password: "+password), "type: example.invalid/login")
	}
	fs := h.sync("", h.chartSecret("password: "+secretMarker))
	fs.waitReady()
	old, release := h.uid("Secret", "login"), h.hold("Secret", "login")
	fs.setManifests(retyped(secretMarker))
	h.waitTerminating("Secret", "login")

	fs.setManifests(retyped("generated"))
	fs.requestSync()
	release()

	h.waitNewUID("Secret", "login", old)
	fs.waitHeld(v1alpha1.ReasonAwaitingApproval, "Secret", "login")
	h.Expect(h.loginPassword()).To(Equal(secretMarker))
}

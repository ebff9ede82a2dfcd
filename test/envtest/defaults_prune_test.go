package envtest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const podWithSettings = `{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {serviceAccountName: reader,
	containers: [{name: app, image: example.invalid/app, envFrom: [{secretRef: {name: login}}]}],
	volumes: [{name: settings, configMap: {name: settings}}]}}`

// expectPruneWaits checks that a prune says what it waits for, and that it has an approval ID.
func (f *forceSync) expectPruneWaits(kind, name, awaited string) {
	f.h.t.Helper()
	f.waitObject(kind, name, "a wait for "+awaited, func(o v1alpha1.ObjectStatus) bool {
		return strings.Contains(o.Message, awaited) && o.ApprovalID != ""
	})
	f.requestSync()
	f.h.Expect(f.h.deletedUIDs()).NotTo(ContainElement(f.h.uid(kind, name)))
}

func TestPruneWaitsUntilTheRestIsHealthy(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*forceSync){
		"and goes then":        func(fs *forceSync) { fs.h.runPods("") },
		"or until an approval": func(fs *forceSync) { fs.approve("ConfigMap", "old") },
		"only under Healthy":   func(fs *forceSync) { fs.edit("readiness: Applied") },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			fs := h.sync("prune: true", plainConfigMap("old", "one"))
			fs.waitReady()
			old := h.uid("ConfigMap", "old")

			fs.setManifests(webDeployment("1"))

			fs.expectPruneWaits("ConfigMap", "old", "web is healthy")
			end(fs)
			h.waitGone("ConfigMap", "old")
			fs.waitEvent(v1alpha1.EventPruned, "old")
			h.expectDeleted(old)
		})
	}
}

func TestWaitingPruneIsCalledOffByTheNewestSpec(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("prune: true", plainConfigMap("old", "one"))
	fs.waitReady()
	fs.setManifests(webDeployment("1"))
	fs.expectPruneWaits("ConfigMap", "old", "web is healthy")

	fs.setManifests(webDeployment("1"), plainConfigMap("old", "one"))
	h.runPods("")

	fs.waitReady()
	h.Expect(fs.object("ConfigMap", "old").ApprovalID).To(BeEmpty())
	h.expectDeleted()
}

func TestApprovalToGoNowIsNoConsentToAManualPrune(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("{prune: true, force: {approval: Manual}}", plainConfigMap("old", "one"))
	fs.waitReady()
	fs.setManifests(webDeployment("1"))
	fs.expectPruneWaits("ConfigMap", "old", "web is healthy")

	fs.approve("ConfigMap", "old")

	fs.expectHeldFor("ConfigMap", "old", "Manual")
	fs.approve("ConfigMap", "old")
	h.waitGone("ConfigMap", "old")
}

// syncWhatAPodUses syncs what podWithSettings uses, and starts that Pod outside the set.
func (h *harness) syncWhatAPodUses(spec string) *forceSync {
	h.t.Helper()
	fs := h.sync(spec, plainConfigMap("settings", "one"), loginSecret("password: one"), `{apiVersion: v1, kind: ServiceAccount, metadata: {name: reader}}`)
	fs.waitReady()
	h.Eventually(func() error { return h.tryApply("kubectl", podWithSettings) }).Should(Succeed())
	return fs
}

func TestPruneWaitsWhileAPodUsesTheObject(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*forceSync){
		"until it has finished": func(fs *forceSync) { fs.h.setPodPhase("reader", corev1.PodSucceeded) },
		"or until an approval": func(fs *forceSync) {
			fs.approve("ConfigMap", "settings")
			fs.approve("Secret", "login")
			fs.approve("ServiceAccount", "reader")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			fs := h.syncWhatAPodUses("prune: true")

			fs.setManifests(plainConfigMap("other", "one"))

			fs.expectPruneWaits("ConfigMap", "settings", "Pod reader")
			h.expectDeleted()
			end(fs)
			fs.waitReady()
			h.Expect(h.deletedUIDs()).To(HaveLen(3))
		})
	}
}

func TestDeletionOfTheSetWaitsForNobodysPod(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.syncWhatAPodUses("deletionPolicy: Delete")

	fs.delete()

	fs.waitGone()
	h.Expect(h.deletedUIDs()).To(HaveLen(3))
}

// offerWidgets installs a CRD, and lets the tenant use it, as a role that aggregates to admin does.
func (h *harness) offerWidgets(crd string) {
	h.t.Helper()
	h.apply("admin", crd)
	h.grant(allow(syncVerbs, "*", "widgets"))
	h.list(widgetKind)
}

func TestCustomResourceGoesBeforeItsOperator(t *testing.T) {
	t.Parallel()
	for name, remove := range map[string]func(*forceSync){
		"in a prune":   func(fs *forceSync) { fs.setManifests(plainConfigMap("other", "one")) },
		"with the set": (*forceSync).delete,
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.offerWidgets(widgetCRD)
			fs := h.sync("{prune: true, deletionPolicy: Delete, readiness: Applied}", webDeployment("1"), h.unprotected(widgetIn("main", "a")))
			fs.waitReady()
			widget, release := h.uid(widgetKind, "main"), h.hold(widgetKind, "main")

			remove(fs)

			h.waitTerminating(widgetKind, "main")
			h.Eventually(func() string { return fs.object("Deployment", "web").Message }).Should(ContainSubstring("deleted after"))
			h.expectDeleted(widget)
			release()
			h.waitGone("Deployment", "web")
		})
	}
}

func TestHeldCustomResourceKeepsItsOperator(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.offerWidgets(widgetCRD)
	fs := h.sync("{prune: true, readiness: Applied}", webDeployment("1"), h.annotated(widgetIn("main", "a"), v1alpha1.AnnotationApproval, "Manual"))
	fs.waitReady()

	fs.setManifests(plainConfigMap("other", "one"))

	fs.expectHeldFor("Widget", "main")
	fs.approve("Widget", "main")
	h.waitGone("Deployment", "web")
	h.Expect(h.writeOrder(isTargetDelete)).To(HaveExactElements("widgets/main", "deployments/web"))
}

func TestPruneLetsGoOfWhatCanNeverBeDeleted(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("prune: true", h.unprotected(`{apiVersion: v1, kind: Namespace, metadata: {name: kube-public}}`))
	fs.waitReady()

	fs.setManifests(plainConfigMap("other", "one"))

	fs.waitReady()
	fs.waitEvent(v1alpha1.EventRetained, "kube-public", "never lets it be deleted")
	h.Expect(fs.objectNames()).To(ConsistOf("other"))
	h.Expect(h.ownerOf("Namespace", "kube-public")).To(BeEmpty())
	h.Expect(h.requests(isTargetDelete)).To(BeEmpty())
}

func TestOperatorStaysWithACustomResourceThatOutlivesTheSet(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.offerWidgets(widgetCRD)
	fs := h.sync("{deletionPolicy: Delete, readiness: Applied}", webDeployment("1"), plainConfigMap("settings", "one"), widgetIn("main", "a"))
	fs.waitReady()
	h.hold(widgetKind, "main")

	fs.delete()

	fs.waitGone()
	h.expectDeleted()
	fs.waitEvent(v1alpha1.EventRetained, "Deployment", "main")
}

func TestOperatorThatMayGoNowStillWaitsForItsCustomResource(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.offerWidgets(widgetCRD)
	fs := h.sync("prune: true", webDeployment("1"), h.unprotected(widgetIn("main", "a")))
	fs.waitSynced()
	fs.setManifests(podsWithCPU(100)...)
	fs.expectPruneWaits("Deployment", "web", "app0 is healthy")

	fs.approve("Deployment", "web")

	fs.requestSync()
	h.expectDeleted()
	fs.approve("Widget", "main")
	h.waitGone("Deployment", "web")
	h.Expect(h.writeOrder(isTargetDelete)).To(HaveExactElements("widgets/main", "deployments/web"))
}

func TestPruneDoesNotWaitForThePodsOfAWorkloadThatItHoldsUp(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	reader := h.merged(webDeployment("1"), "spec: {template: {spec: {volumes: [{name: settings, configMap: {name: settings}}]}}}")
	fs := h.sync("prune: true", h.inWave(-1, reader), plainConfigMap("settings", "one"))
	h.runPods("")
	fs.waitReady()

	fs.setManifests(plainConfigMap("other", "one"))

	fs.waitReady()
	h.Expect(h.writeOrder(isTargetDelete)).To(HaveExactElements("deployments/web", "configmaps/settings"))
}

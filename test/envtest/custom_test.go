package envtest

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// widgetVersion is a version of Widget that can be scaled. spec is the inside of the spec's schema.
func widgetVersion(name string, storage bool, spec string) string {
	return fmt.Sprintf(`{name: %s, served: true, storage: %t,
		subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}},
		schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true}, spec: {type: object, %s}}}}}`,
		name, storage, spec)
}

// widgetsIn defines Widget with these versions.
func widgetsIn(versions ...string) string {
	return `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.invalid},
		spec: {group: $NS.example.invalid, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [` + strings.Join(versions, ", ") + "]}}"
}

// serveWidgets returns once the kind is served.
func (h *harness) serveWidgets(versions ...string) {
	h.t.Helper()
	h.apply("admin", widgetsIn(versions...))
	h.reference(widgetKind, "")
}

// widgetWith is the Widget app. It takes the inside of the spec.
func widgetWith(spec string) string {
	return "{apiVersion: $NS.example.invalid/v1, kind: Widget, metadata: {name: app}, spec: {" + spec + "}}"
}

const noDowngrade = "older releases cannot read the files"

// syncRunningWidget syncs a Widget whose format can only grow, and gives it a status.
func (h *harness) syncRunningWidget() *forceSync {
	h.t.Helper()
	h.serveWidgets(widgetVersion("v1", true, "properties: {format: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf, message: "+noDowngrade+"}]}}"))
	fs := h.syncBefore(widgetWith("format: 7"))
	h.editStatus(widgetKind, "app", "phase: Running")
	return fs
}

func TestCustomResourceWithAStatusIsRecreatedOnlyWithConsent(t *testing.T) {
	for name, consent := range map[string]func(*forceSync){
		"by an approval":    func(fs *forceSync) { fs.approve(widgetKind, "app") },
		"by the annotation": func(fs *forceSync) { fs.setManifests(fs.h.unprotected(widgetWith("format: 6"))) },
	} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "widgets", func(h *harness) {
				fs := h.syncRunningWidget()
				old := h.uid(widgetKind, "app")

				fs.setManifests(widgetWith("format: 6"))
				h.Expect(beforeApproval(fs.waitReason(v1alpha1.ReasonAwaitingApproval))).To(
					containAll("spec.format", noDowngrade, "has a status", "whatever its controller made", "undo the change", "/spec/format in spec.ignoreFields"))
				h.expectDeleted()

				consent(fs)
				h.waitField(widgetKind, "app", ".spec.format", "6")
				h.expectDeleted(old)
			})
		})
	}
}

func TestStatusThatArrivesJustBeforeTheDeleteProtects(t *testing.T) {
	h := newHarness(t)
	fs := h.syncBefore(widgetIn("app", "east"), widgetCRD)
	deletion := h.pauseBefore(isTargetDelete)
	fs.setManifests(widgetIn("app", "west"))
	deletion.wait()

	h.editStatus(widgetKind, "app", "phase: Running")
	deletion.release()

	fs.waitReason(v1alpha1.ReasonAwaitingApproval)
	h.expectDeleted()
}

func TestCustomResourceWithAStatusIsPrunedWithoutApproval(t *testing.T) {
	forEachRole(t, "widgets,configmaps", func(h *harness) {
		h.syncRunningWidget().set("prune: true", plainConfigMap("other", "one"))
		h.waitGone(widgetKind, "app")
	})
}

func widgetAutoscaler(target string) string {
	return `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: app},
		spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: $NS.example.invalid/v1, kind: Widget, name: ` + target + `}}}`
}

func TestDroppedReplicasOfACustomResourceStayOnlyIfSomethingScalesIt(t *testing.T) {
	t.Parallel()
	mayList := withNarrowRole("widgets,horizontalpodautoscalers")
	for name, c := range map[string]struct {
		role                  harnessOption
		inNamespace, inTheSet []string
		zone, want            string
	}{
		"nothing does":                          {role: mayList},
		"nothing does, in a recreate":           {role: mayList, zone: "west"},
		"nothing does, as admin":                {role: asNamespaceAdmin()},
		"an autoscaler of another object":       {role: mayList, inNamespace: []string{widgetAutoscaler("other")}},
		"an autoscaler of the namespace":        {role: mayList, inNamespace: []string{widgetAutoscaler("app")}, want: "3"},
		"an autoscaler, as admin":               {role: asNamespaceAdmin(), inNamespace: []string{widgetAutoscaler("app")}, want: "3"},
		"an autoscaler, in a recreate":          {role: mayList, inNamespace: []string{widgetAutoscaler("app")}, zone: "west", want: "3"},
		"an autoscaler that arrives in the set": {role: mayList, inTheSet: []string{widgetAutoscaler("app")}, want: "3"},
		"an autoscaler that may not be listed":  {role: withNarrowRole("widgets"), inNamespace: []string{widgetAutoscaler("app")}},
		"another manager":                       {role: withNarrowRole("widgets"), inNamespace: []string{widgetWith("replicas: 3")}, want: "3"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, c.role)
			h.grant(allow(syncVerbs, "*", "widgets"))
			h.serveWidgets(widgetVersion("v1", true, "properties: {replicas: {type: integer}, zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}"))
			fs := h.syncBefore(widgetWith("zone: east, replicas: 3"))
			h.apply("scaler", c.inNamespace...)

			fs.setManifests(append(c.inTheSet, widgetWith("zone: "+cmp.Or(c.zone, "east")))...)

			fs.waitSynced()
			h.Expect(h.field(widgetKind, "app", ".spec.replicas")).To(Equal(c.want))
		})
	}
}

func TestHelmsKeepPolicyStopsARemovalButNoRecreate(t *testing.T) {
	forEachRole(t, "configmaps", func(h *harness) {
		kept := func(name, value string) string {
			return h.annotated(frozenConfigMap(name, value), "helm.sh/resource-policy", "keep")
		}
		fs := h.sync("{prune: true, deletionPolicy: Delete}",
			kept("app", "one"), kept("dropped", "one"), plainConfigMap("marked-live", "one"), plainConfigMap("extra", "one"))
		fs.waitReady()
		h.edit("ConfigMap", "marked-live", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
		recreated, pruned := h.uid("ConfigMap", "app"), h.uid("ConfigMap", "extra")

		fs.recreateWith("ConfigMap", "app", kept("app", "two"))
		fs.delete()
		fs.waitGone()

		h.expectDeleted(recreated, pruned)
	})
}

package envtest

import (
	"encoding/base64"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const (
	probedPod = `containers: [{name: web, image: web, ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}}}, {name: sidecar, image: sidecar}]`
	barePod   = `containers: [{name: web, image: web}]`
)

// earlierTools write a manifest as tools do: a create is also given the server's defaults.
var earlierTools = map[string]func(*harness, string){
	"an apply": func(h *harness, manifest string) { h.apply("tool", manifest) },
	"a create": func(h *harness, manifest string) {
		object := h.parse(manifest)[0]
		object.SetNamespace(h.namespace)
		h.must(h.client.Create(h.ctx, object, client.FieldOwner("tool")))
	},
}

func TestFieldsOfAnEarlierToolGoWhenTheManifestDropsThem(t *testing.T) {
	t.Parallel()
	for name, deploy := range earlierTools {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "deployments", func(h *harness) {
				web := func(pod string) string { return h.merged(webDeployment("1"), webPodPart(pod)) }
				deploy(h, h.merged(web(probedPod), "metadata: {labels: {tool: own}}"))
				h.edit("Deployment", "web", "spec: {minReadySeconds: 5}")
				fs := h.sync("readiness: Applied", web(probedPod))
				fs.waitReady()
				h.Expect(h.fieldOwners("Deployment", "web", "f:spec", "f:template")).To(ConsistOf("forcesync"))

				fs.setManifests(web(barePod))

				fs.waitReady()
				h.Expect(h.field("Deployment", "web", ".spec.template.spec.containers[*]['name','ports','readinessProbe']")).To(Equal("web"))
				h.Expect(h.field("Deployment", "web", ".metadata.labels.tool") + h.field("Deployment", "web", ".spec.minReadySeconds")).To(Equal("own5"))
				h.expectDeleted()
				h.expectNone(isTargetWrite)
			})
		})
	}
}

func TestSharedFieldsAreTakenOverAtTheNextEdit(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ theirs, want string }{
		"from a tool that applies the manifest":  {"a: '1', b: '2', own: x", `{"a": "1", "own": "x"}`},
		"not from one that has only that field":  {"b: '2'", `{"a": "1", "b": "2"}`},
		"not where the manifest ignores a field": {"a: '1', b: '2', ignored: x", `{"a": "1", "ignored": "x"}`},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync("ignoreFields: [{paths: [/data/ignored]}]", settingsOf("a: '1', b: '2'"))
			fs.waitReady()
			h.apply("tool", settingsOf(test.theirs))
			h.expectNone(isTargetWrite)

			fs.setManifests(settingsOf("a: '1'"))

			fs.waitReady()
			h.Expect(h.field("ConfigMap", "settings", ".data")).To(MatchJSON(test.want))
			h.Expect(h.fieldOwners("ConfigMap", "settings", "f:data", "f:a")).To(ConsistOf("forcesync"))
		})
	}
}

func TestTakeoverStillFailsOnAConflictAndSparesPatches(t *testing.T) {
	h := newHarness(t)
	h.apply("tool", settingsOf("a: '1', b: '2'"))
	h.syncNamed("patcher", patchesSpec(patchOf("same", "onDelete: Retain", settingsOf("b: '2'")))).waitReady()

	fs := h.sync("conflicts: Fail", settingsOf("a: '3', b: '2'"))
	fs.waitReason(v1alpha1.ReasonFieldConflict)
	fs.setManifests(settingsOf("a: '1', b: '2'"))

	fs.waitReady()
	h.Expect(h.fieldOwners("ConfigMap", "settings", "f:data", "f:b")).To(ConsistOf("forcesync", HavePrefix("forcesync/")))
}

func TestInjectedValuesStay(t *testing.T) {
	t.Parallel()
	ca := base64.StdEncoding.EncodeToString([]byte("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"))
	hooks := func(fields string) string {
		return `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS}, webhooks: [{name: a.example.invalid,
			admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: hook, namespace: $NS}, ` + fields + `}}]}`
	}
	secret := func(value string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: $NS}, data: {key: '" + value + "'}}"
	}
	const bundle = ".webhooks[0].clientConfig.caBundle"
	for name, test := range map[string]struct{ kind, manifest, filled, path string }{
		"an empty caBundle": {"ValidatingWebhookConfiguration", hooks("caBundle: ''"), hooks("caBundle: " + ca), bundle},
		"a placeholder":     {"ValidatingWebhookConfiguration", hooks("caBundle: Cg=="), hooks("caBundle: " + ca), bundle},
		"no caBundle":       {"ValidatingWebhookConfiguration", hooks(""), hooks("caBundle: " + ca), bundle},
		"a Secret's value":  {"Secret", secret(""), secret(ca), ".data.key"},
	} {
		for _, strategy := range []string{"Apply", "Replace"} {
			t.Run(name+" under "+strategy, func(t *testing.T) {
				h := newHarness(t)
				fs := h.sync("strategy: "+strategy, test.manifest)
				fs.waitReady()

				h.apply("injector", test.filled)
				fs.requestSync()
				h.expectNone(isTargetWrite)
				fs.setManifests(h.merged(test.manifest, "metadata: {labels: {edited: 'yes'}}"))

				fs.waitReady()
				h.Expect(h.field(test.kind, "$NS", test.path)).To(Equal(ca))
				h.Expect(h.managers(test.kind, "$NS")).To(ConsistOf("forcesync", "injector"))
				h.expectNone(isTargetWrite)
			})
		}
	}
}

func TestIssuedValueOutlastsARecreateAndOurOwnCanBeCleared(t *testing.T) {
	h := newHarness(t)
	secret := func(kind, ours string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: tls}, type: %s, stringData: {issued: '', ours: '%s'}}", kind, ours)
	}
	fs := h.sync("", secret("example.invalid/one", "x"))
	fs.waitReady()
	h.editAs("issuer", "Secret", "tls", "data: {issued: eA==}")

	fs.recreateWith("Secret", "tls", secret("example.invalid/two", ""))

	h.Expect(h.field("Secret", "tls", ".data")).To(MatchJSON(`{"issued": "eA==", "ours": ""}`))
	h.Expect(h.fieldOwners("Secret", "tls", "f:data", "f:issued")).To(ConsistOf("issuer"))
}

func TestReplaceKeepsTheControlPlanesFields(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("strategy: Replace", settingsOf("a: '1'"))
	fs.waitReady()

	h.editAs("kube-controller-manager", "ConfigMap", "settings", "data: {token: x}")
	h.edit("ConfigMap", "settings", "data: {stray: x}")

	h.waitField("ConfigMap", "settings", ".data", `{"a":"1","token":"x"}`)
	fs.waitEvent(v1alpha1.EventUpdated, "data.stray", "kubectl-edit")
}

func TestValueThatIsFilledInAsStringDataOrDuringAnEditStays(t *testing.T) {
	h := newHarness(t)
	placeholder := func(label string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: app, labels: {version: " + label + "}}, data: {token: ''}}"
	}
	fs := h.sync("", placeholder("a"))
	fs.waitReady()
	edit := h.pauseBefore(isTargetPatch)
	fs.setManifests(placeholder("b"))
	edit.wait()

	h.apply("issuer", "{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {token: abc}}")
	edit.release()

	fs.waitReady()
	fs.setManifests(placeholder("c"))
	fs.waitReady()
	h.Expect(h.field("Secret", "app", ".data.token")).To(Equal("YWJj"))
}

func TestInjectedValueInAnAtomicListOutlastsEdits(t *testing.T) {
	h := newHarness(t)
	h.apply("admin", widgetCRD)
	authority := h.mutate("CREATE", "podtemplates").authority
	widget := func(size int, bundle string) string {
		return h.merged(widgetIn("app", "east"), fmt.Sprintf("spec: {size: %d, hooks: [{name: a, caBundle: %q}]}", size, bundle))
	}
	fs := h.sync("", widget(0, ""))
	fs.waitReady()
	h.editAs("injector", widgetKind, "app", "spec: {hooks: [{name: a, caBundle: "+authority+"}]}")

	for size := range 3 {
		fs.setManifests(widget(size+1, ""))
		fs.waitReady()
	}

	h.Expect(h.field(widgetKind, "app", ".spec.hooks[0].caBundle")).To(Equal(authority))
}

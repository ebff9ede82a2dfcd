package envtest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// platform is the field manager of the owner of most targets.
const platform = "platform"

const gadgetKind = "Gadget.$NS.example.invalid"

// gadgetCRD has a field of each sort that an ending treats in its own way.
var gadgetCRD = crdWithSpec("Gadget", `{type: object, required: [model], properties: {
	model: {type: string},
	color: {type: string},
	mode: {type: string, default: auto},
	zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]},
	args: {type: array, items: {type: string}},
	tags: {type: array, items: {type: string}, x-kubernetes-list-type: set},
	limits: {type: object, additionalProperties: {type: string}},
	selector: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic},
	extra: {type: object, x-kubernetes-preserve-unknown-fields: true},
	ports: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
	  items: {type: object, required: [name], properties: {name: {type: string}, path: {type: string}, host: {type: string}}}}}}`)

// gadgetWith takes the inside of the spec, in YAML's flow style.
func gadgetWith(name, spec string) string {
	return fmt.Sprintf("{apiVersion: $NS.example.invalid/v1, kind: Gadget, metadata: {name: %s}, spec: {%s}}", name, spec)
}

// settingsWith is the ConfigMap settings, or a part of it.
func settingsWith(data string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {" + data + "}}"
}

// webPodPart is a part of the Pod spec of the Deployment web.
func webPodPart(podSpec string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {" + podSpec + "}}}}"
}

// patchOf is an item of spec.patches. The options, such as "onDelete: Restore", and the manifest are in flow style.
func patchOf(name, options, manifest string) string {
	return fmt.Sprintf("{name: %s, manifest: %s, %s}", name, manifest, options)
}

// patchesSpec is a spec with patches, to which more lines can be added. No target has a kubelet to make it healthy.
func patchesSpec(patches ...string) string {
	return "readiness: Applied\npatches: [" + strings.Join(patches, ", ") + "]\n"
}

// syncPatches creates the ForceSync "app" and waits until its patches have landed.
func (h *harness) syncPatches(patches ...string) *forceSync {
	h.t.Helper()
	fs := h.sync(patchesSpec(patches...))
	fs.waitReady()
	return fs
}

// setPatches waits until these patches have landed and all others have ended.
func (f *forceSync) setPatches(patches ...string) {
	f.h.t.Helper()
	f.set(patchesSpec(patches...))
	f.h.Expect(f.waitReady().Status.Objects).To(HaveLen(len(patches)))
}

// endPatches ends every patch, and checks that nothing is left of them.
func (f *forceSync) endPatches() {
	f.h.t.Helper()
	f.setPatches()
	f.waitNothingOwed()
}

func (f *forceSync) waitPatchReason(name, reason string) v1alpha1.ObjectStatus {
	f.h.t.Helper()
	var found v1alpha1.ObjectStatus
	f.waitFor("the reason "+reason+" on the patch "+name, func(o *v1alpha1.ForceSync) bool {
		for _, found = range o.Status.Objects {
			if found.Patch != nil && found.Patch.Name == name && found.Reason == reason {
				return true
			}
		}
		return false
	})
	return found
}

func (h *harness) expectSettings(json string) {
	h.t.Helper()
	h.Expect(h.field("ConfigMap", "settings", ".data")).To(MatchJSON(json))
}

// deployer is a tool that owns targets. deploy installs or upgrades, and fails the test on a conflict.
type deployer struct {
	manager string
	deploy  func(h *harness, manifests ...string)
}

var deployers = map[string]deployer{
	"server-side apply": {platform, func(h *harness, manifests ...string) {
		h.t.Helper()
		for _, manifest := range manifests {
			h.must(h.tryApply(platform, manifest))
		}
	}},
	"client-side apply": {"kubectl-client-side-apply", func(h *harness, manifests ...string) {
		h.t.Helper()
		h.kubectl(joinDocuments(manifests...), "apply", "--filename=-")
	}},
	"helm": {"helm", (*harness).deployRelease},
}

// deployRelease installs or upgrades a chart that holds the manifests.
func (h *harness) deployRelease(manifests ...string) {
	h.t.Helper()
	chart := h.t.TempDir()
	h.must(os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	h.must(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o600))
	h.must(os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(h.blockYAML(manifests)), 0o600))
	h.helm("upgrade", "--install", "shop", chart)
}

// blockYAML is for programs that take text which starts with a brace for JSON.
func (h *harness) blockYAML(manifests []string) string {
	var documents []string
	for _, object := range h.parse(manifests...) {
		documents = append(documents, toYAML(object.Object))
	}
	return strings.Join(documents, "---\n")
}

// defineGadgets returns once the kind is served.
func (h *harness) defineGadgets() {
	h.t.Helper()
	h.apply("admin", gadgetCRD)
	h.reference(gadgetKind, "")
}

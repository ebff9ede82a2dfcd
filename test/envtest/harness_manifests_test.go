package envtest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// widgetKind is the kind that widgetCRD defines.
const widgetKind = "Widget.$NS.example.invalid"

// widgetCRD has an immutable spec.zone, and keeps any other field.
var widgetCRD = crdWithSpec("Widget", `{type: object, x-kubernetes-preserve-unknown-fields: true,
	properties: {zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}}`)

// crdWithSpec defines a kind in the group $NS.example.invalid. The spec's schema is in YAML's flow style.
func crdWithSpec(kind, schema string) string {
	return fmt.Sprintf(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: %[2]s.$NS.example.invalid}
		spec:
		  group: $NS.example.invalid
		  scope: Namespaced
		  names: {kind: %[1]s, plural: %[2]s}
		  versions:
		  - name: v1
		    served: true
		    storage: true
		    subresources: {status: {}}
		    schema:
		      openAPIV3Schema:
		        type: object
		        properties:
		          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
		          spec: %[3]s`, kind, strings.ToLower(kind)+"s", schema)
}

func widgetIn(name, zone string) string {
	return fmt.Sprintf(`{apiVersion: $NS.example.invalid/v1, kind: Widget, metadata: {name: %s}, spec: {zone: %q}}`, name, zone)
}

// plainConfigMap can be changed in place. The value is at .data.key.
func plainConfigMap(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %q}}`, name, value)
}

// frozenConfigMap needs a recreate for a new value.
func frozenConfigMap(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, immutable: true, data: {key: %q}}`, name, value)
}

// jobWithTag runs example.invalid/app:tag, with secretMarker in its environment.
func jobWithTag(name, tag string) string {
	return fmt.Sprintf(`
		apiVersion: batch/v1
		kind: Job
		metadata: {name: %s}
		spec:
		  backoffLimit: 0
		  template:
		    spec:
		      restartPolicy: Never
		      containers: [{name: app, image: "example.invalid/app:%s", env: [{name: PASSWORD, value: %s}]}]`, name, tag, secretMarker)
}

func joinDocuments(manifests ...string) string { return strings.Join(manifests, "\n---\n") }

// annotated returns a manifest with one more annotation.
func (h *harness) annotated(manifest, key, value string) string {
	h.t.Helper()
	return h.merged(manifest, fmt.Sprintf("metadata: {annotations: {%q: %q}}", key, value))
}

func (h *harness) inWave(wave int, manifest string) string {
	h.t.Helper()
	return h.annotated(manifest, v1alpha1.AnnotationWave, strconv.Itoa(wave))
}

// merged returns a manifest with YAML merged into it. Lists are replaced whole, and null removes a field.
func (h *harness) merged(manifest, patch string) string {
	h.t.Helper()
	object := h.parse(manifest)[0].Object
	mergeInto(object, h.parse(patch)[0].Object)
	return toYAML(object)
}

func mergeInto(object, patch map[string]any) {
	for key, value := range patch {
		inner, innerIsMap := object[key].(map[string]any)
		innerPatch, patchIsMap := value.(map[string]any)
		switch {
		case value == nil:
			delete(object, key)
		case innerIsMap && patchIsMap:
			mergeInto(inner, innerPatch)
		default:
			object[key] = value
		}
	}
}

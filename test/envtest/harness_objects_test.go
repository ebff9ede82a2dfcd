package envtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These helpers name a live object by its kind, such as "Job" or "Widget.$NS.example.invalid" for a
// custom one, and by its name or namespace/name.

// holdFinalizer stands for another controller's finalizer.
const holdFinalizer = "example.invalid/hold"

func (h *harness) key(name string) client.ObjectKey {
	name = h.expand(name)
	if namespace, name, qualified := strings.Cut(name, "/"); qualified {
		return client.ObjectKey{Namespace: namespace, Name: name}
	}
	return client.ObjectKey{Namespace: h.namespace, Name: name}
}

// reference returns an object that has only its identity.
func (h *harness) reference(kind, name string) *unstructured.Unstructured {
	h.t.Helper()
	groupKind := schema.ParseGroupKind(h.expand(kind))
	if groupKind.Group == "" {
		groupKind.Group = h.cluster.groups[kind]
	}
	mapping := h.mapping(groupKind)
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	object.SetName(h.key(name).Name)
	if mapping.Scope == meta.RESTScopeNamespace {
		object.SetNamespace(h.key(name).Namespace)
	}
	return object
}

// mapping waits, because the kind of a new CRD is not served at once.
func (h *harness) mapping(kind schema.GroupKind, versions ...string) (mapping *meta.RESTMapping) {
	h.t.Helper()
	h.Eventually(func() (err error) {
		mapping, err = h.client.RESTMapper().RESTMapping(kind, versions...)
		return err
	}).Should(Succeed())
	return mapping
}

// parse reads the documents of YAML texts.
func (h *harness) parse(texts ...string) []*unstructured.Unstructured {
	h.t.Helper()
	var objects []*unstructured.Unstructured
	decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(h.expand(joinDocuments(texts...))))
	for {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects
		}
		h.must(err)
		var content map[string]any
		if len(document) > 0 {
			h.must(utiljson.Unmarshal(document, &content))
		}
		if content != nil {
			objects = append(objects, &unstructured.Unstructured{Object: content})
		}
	}
}

// find returns nil if there is no such object.
func (h *harness) find(kind, name string) *unstructured.Unstructured {
	h.t.Helper()
	object := h.reference(kind, name)
	err := h.client.Get(h.ctx, client.ObjectKeyFromObject(object), object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	h.must(err)
	return object
}

func (h *harness) exists(kind, name string) bool {
	h.t.Helper()
	return h.find(kind, name) != nil
}

func (h *harness) get(kind, name string) *unstructured.Unstructured {
	h.t.Helper()
	object := h.find(kind, name)
	if object == nil {
		h.t.Fatalf("%s %s does not exist", kind, name)
	}
	return object
}

// getTyped is get for a Go type, as in getTyped[appsv1.Deployment](h, "web").
func getTyped[T any, P interface {
	*T
	client.Object
}](h *harness, name string) P {
	h.t.Helper()
	object := P(new(T))
	h.must(h.client.Get(h.ctx, h.key(name), object))
	return object
}

// list returns the objects of a kind in the test's namespace.
func (h *harness) list(kind string) []unstructured.Unstructured {
	h.t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(h.reference(kind, "").GroupVersionKind())
	h.must(h.client.List(h.ctx, list, client.InNamespace(h.namespace)))
	return list.Items
}

func (h *harness) uid(kind, name string) types.UID {
	h.t.Helper()
	return h.get(kind, name).GetUID()
}

// field evaluates a JSONPath, such as ".spec.replicas", as kubectl does. A missing field or object gives "".
func (h *harness) field(kind, name, path string) string {
	h.t.Helper()
	object := h.find(kind, name)
	if object == nil {
		return ""
	}
	template := jsonpath.New(path).AllowMissingKeys(true)
	h.must(template.Parse("{" + path + "}"))
	var text strings.Builder
	h.must(template.Execute(&text, object.Object))
	return text.String()
}

func (h *harness) waitField(kind, name, path, want string) {
	h.t.Helper()
	h.Eventually(h.field).WithArguments(kind, name, path).Should(Equal(h.expand(want)), "%s of %s %s", path, kind, name)
}

func (h *harness) waitExists(kind, name string) {
	h.t.Helper()
	h.Eventually(h.exists).WithArguments(kind, name).Should(BeTrue(), "%s %s should appear", kind, name)
}

func (h *harness) waitGone(kind, name string) {
	h.t.Helper()
	h.Eventually(h.exists).WithArguments(kind, name).Should(BeFalse(), "%s %s should go", kind, name)
}

// waitNewUID waits until another object than old has the name.
func (h *harness) waitNewUID(kind, name string, old types.UID) (uid types.UID) {
	h.t.Helper()
	h.Eventually(func() types.UID {
		uid = types.UID(h.field(kind, name, ".metadata.uid"))
		return uid
	}).ShouldNot(BeElementOf(old, types.UID("")), "%s %s should be recreated", kind, name)
	return uid
}

func (h *harness) waitTerminating(kind, name string) {
	h.t.Helper()
	h.Eventually(h.field).WithArguments(kind, name, ".metadata.deletionTimestamp").ShouldNot(BeEmpty(), "%s %s should be terminating", kind, name)
}

// apply is a forced server-side apply under a field manager. What it puts outside namespaces is
// deleted when the test ends. It waits until the kind of a CRD is served.
func (h *harness) apply(manager string, manifests ...string) {
	h.t.Helper()
	for _, object := range h.parse(manifests...) {
		h.must(h.applyObject(object, client.FieldOwner(manager), client.ForceOwnership))
		if object.GetKind() == "CustomResourceDefinition" {
			h.waitServed(getTyped[apiextensionsv1.CustomResourceDefinition](h, object.GetName()))
		}
	}
}

// waitServed asks for each version's own page of discovery, which can trail the list of all groups.
func (h *harness) waitServed(crd *apiextensionsv1.CustomResourceDefinition) {
	h.t.Helper()
	server := discovery.NewDiscoveryClientForConfigOrDie(h.cluster.Admin.Config)
	for _, version := range crd.Spec.Versions {
		if version.Served {
			h.Eventually(server.ServerResourcesForGroupVersion).WithArguments(crd.Spec.Group + "/" + version.Name).
				Should(HaveField("APIResources", ContainElement(HaveField("Kind", crd.Spec.Names.Kind))))
		}
	}
}

// tryApply is an unforced apply of one object, so it can fail with a conflict.
func (h *harness) tryApply(manager, manifest string, options ...client.ApplyOption) error {
	h.t.Helper()
	return h.applyObject(h.parse(manifest)[0], append([]client.ApplyOption{client.FieldOwner(manager)}, options...)...)
}

func (h *harness) applyObject(object *unstructured.Unstructured, options ...client.ApplyOption) error {
	h.t.Helper()
	kind := object.GroupVersionKind()
	if h.mapping(kind.GroupKind(), kind.Version).Scope == meta.RESTScopeRoot {
		if kind.Kind != "Namespace" {
			h.t.Cleanup(func() { _ = h.client.Delete(h.ctx, object) })
		}
	} else if object.GetNamespace() == "" {
		object.SetNamespace(h.namespace)
	}
	return h.client.Apply(h.ctx, client.ApplyConfigurationFromUnstructured(object), options...)
}

// edit sends YAML as a merge patch, under the manager kubectl-edit.
func (h *harness) edit(kind, name, patch string) {
	h.t.Helper()
	h.editAs("kubectl-edit", kind, name, patch)
}

func (h *harness) editAs(manager, kind, name, patch string) {
	h.t.Helper()
	h.must(h.client.Patch(h.ctx, h.reference(kind, name), h.mergePatch(patch),
		client.FieldOwner(manager), client.FieldValidation(metav1.FieldValidationStrict)))
}

// editStatus merges YAML, such as "phase: Bound", into an object's status.
func (h *harness) editStatus(kind, name, status string) {
	h.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(h.expand(status)))
	h.must(err)
	h.must(h.client.Status().Patch(h.ctx, h.reference(kind, name), h.mergePatch(fmt.Sprintf(`{"status": %s}`, patch))))
}

func (h *harness) mergePatch(text string) client.Patch {
	h.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(h.expand(text)))
	h.must(err)
	return client.RawPatch(types.MergePatchType, patch)
}

// delete does not wait. Dependents go in the background.
func (h *harness) delete(kind, name string) {
	h.t.Helper()
	h.must(h.client.Delete(h.ctx, h.reference(kind, name), client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// hold puts holdFinalizer on an object, and returns what takes it off.
func (h *harness) hold(kind, name string) (release func()) {
	h.t.Helper()
	setFinalizers := func(finalizers ...string) {
		h.t.Helper()
		object := h.reference(kind, name)
		object.SetFinalizers(finalizers)
		h.must(h.client.Apply(h.ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("holder")))
	}
	h.get(kind, name) // The apply would create a missing object.
	setFinalizers(holdFinalizer)
	return func() {
		h.t.Helper()
		h.Expect(h.get(kind, name).GetFinalizers()).To(ContainElement(holdFinalizer), "another's finalizer must stay")
		setFinalizers()
	}
}

func (h *harness) ownerOf(kind, name string) string {
	h.t.Helper()
	return h.get(kind, name).GetAnnotations()[v1alpha1.AnnotationOwner]
}

// managers returns the names in an object's managedFields, leaving out those of subresources.
func (h *harness) managers(kind, name string) []string {
	h.t.Helper()
	var names []string
	for _, entry := range h.get(kind, name).GetManagedFields() {
		if entry.Subresource == "" {
			names = append(names, entry.Manager)
		}
	}
	return names
}

package main

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const fluxPrune = fluxGroup + "/prune"

// shopVersion is a Deployment and a ConfigMap. Each version changes a value of the one before, and drops another.
type shopVersion struct {
	number    int
	env, data string
}

var (
	shopInstalled = shopVersion{1, `[{name: OURS, value: x}, {name: THEIRS, value: x}]`, `{level: "1", ours: x, theirs: x}`}
	shopEdited    = shopVersion{2, `[{name: THEIRS, value: x}]`, `{level: "2", theirs: x}`}
	shopReturned  = shopVersion{3, `null`, `{level: "3"}`}
)

func (v shopVersion) image() string { return "example.invalid/web:" + strconv.Itoa(v.number) }

// The steps are those of docs/how-to/move-objects.md.
func TestRoundTripWithFlux(t *testing.T) {
	k := newKustomization(t)
	k.commit(k.shop(shopInstalled, "")...)
	uids := k.expectShop(shopInstalled)

	k.commit(k.shop(shopInstalled, fluxPrune+": disabled")...)
	k.sync(k.shop(shopInstalled, "")...)
	for _, object := range k.shop(shopInstalled, "") {
		unmark := `{"metadata": {"labels": {"` + fluxGroup + `/name": null, "` + fluxGroup + `/namespace": null}, "annotations": {"` + fluxPrune + `": null}}}`
		k.Expect(k.admin.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, []byte(unmark)))).To(Succeed())
	}
	k.Expect(k.expectShop(shopInstalled)).To(Equal(uids))

	k.sync(k.shop(shopEdited, "")...)
	k.Expect(k.expectShop(shopEdited)).To(Equal(uids))

	k.sync(k.shop(shopEdited, v1alpha1.AnnotationPrune+`: "false"`)...)
	k.Expect(k.sync().Status.Objects).To(BeEmpty())
	k.commit(k.shop(shopEdited, "")...)
	k.Expect(k.expectShop(shopEdited)).To(Equal(uids))

	k.commit(k.shop(shopReturned, "")...)
	k.Expect(k.expectShop(shopReturned)).To(Equal(uids))
	for _, object := range k.shop(shopReturned, "") {
		k.get(object.GetName(), object)
		k.Expect(object.GetManagedFields()).To(HaveEach(HaveField("Manager", BeElementOf(fluxManager, "kube-controller-manager", "forcesync-released"))))
		k.Expect(object.GetAnnotations()).NotTo(Or(HaveKey(v1alpha1.AnnotationOwner), HaveKey(v1alpha1.AnnotationRevision)))
	}
}

func TestEmptyLeavesNoForceSyncBehind(t *testing.T) {
	k := newKustomization(t)
	k.Expect(k.syncUntil(t.Context(), v1alpha1.ReasonReady, 1, set{namespace: k.namespace, name: "few", size: 30})).To(Succeed())

	k.Expect(k.empty(t.Context(), k.namespace)).To(Succeed())

	var syncs v1alpha1.ForceSyncList
	var objects corev1.ConfigMapList
	k.Expect(k.admin.List(t.Context(), &syncs)).To(Succeed())
	k.Expect(k.admin.List(t.Context(), &objects, client.HasLabels{setLabel})).To(Succeed())
	k.Expect(syncs.Items).To(BeEmpty())
	k.Expect(objects.Items).To(BeEmpty())
}

// kustomization applies and prunes as kustomize-controller does, beside a running operator.
type kustomization struct {
	*WithT
	*bench
	t         *testing.T
	namespace string
	engine    *ssa.ResourceManager
	inventory map[string]*unstructured.Unstructured
}

func newKustomization(t *testing.T) *kustomization {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Skip("KUBEBUILDER_ASSETS does not name a control plane; make test sets it")
	}
	ctrllog.SetLogger(logr.Discard())
	k := &kustomization{WithT: NewWithT(t), bench: &bench{}, t: t}
	k.SetDefaultEventuallyTimeout(time.Minute)
	k.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	t.Cleanup(func() { k.Expect(k.stop()).To(Succeed()) })
	k.Expect(k.start(t.Context())).To(Succeed())
	k.Expect(k.operator.restart(t.Context())).To(Succeed())
	var err error
	k.namespace, err = k.newNamespace(t.Context())
	k.Expect(err).NotTo(HaveOccurred())
	k.engine = fluxEngine(k.admin)
	return k
}

func (k *kustomization) parse(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	k.Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
	object.SetNamespace(k.namespace)
	return object
}

func (k *kustomization) shop(version shopVersion, annotation string) []*unstructured.Unstructured {
	return []*unstructured.Unstructured{
		k.parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {` + annotation + `}}, spec: {selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "` + version.image() + `", env: ` + version.env + `}]}}}}`),
		k.parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: {` + annotation + `}}, data: ` + version.data + `}`),
	}
}

// commit applies the objects, and prunes those of the commit before.
func (k *kustomization) commit(objects ...*unstructured.Unstructured) {
	k.t.Helper()
	options := ssa.DefaultApplyOptions()
	options.Cleanup = ssa.ApplyCleanupOptions{
		Annotations: []string{corev1.LastAppliedConfigAnnotation},
		FieldManagers: []ssa.FieldManager{
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: fluxManager, OperationType: metav1.ManagedFieldsOperationUpdate},
		},
	}
	k.Expect(normalize.UnstructuredList(objects)).To(Succeed())
	k.engine.SetOwnerLabels(objects, "shop", "flux-system")
	k.Expect(k.engine.ApplyAllStaged(k.t.Context(), objects, options)).Error().NotTo(HaveOccurred())

	stale := k.inventory
	k.inventory = map[string]*unstructured.Unstructured{}
	for _, object := range objects {
		k.inventory[object.GetKind()] = object
		delete(stale, object.GetKind())
	}
	prune := ssa.DefaultDeleteOptions()
	prune.Inclusions, prune.Exclusions = k.engine.GetOwnerLabels("shop", "flux-system"), map[string]string{fluxPrune: "disabled"}
	for _, object := range stale {
		k.Expect(k.engine.Delete(k.t.Context(), object, prune)).Error().NotTo(HaveOccurred())
	}
}

// sync commits a ForceSync with the manifests, and waits until it is ready.
func (k *kustomization) sync(manifests ...*unstructured.Unstructured) *v1alpha1.ForceSync {
	k.t.Helper()
	object := k.parse(`{apiVersion: forcesync.dev/v1alpha1, kind: ForceSync, metadata: {name: shop}, spec: {prune: true, readiness: Applied}}`)
	list := []any{}
	for _, manifest := range manifests {
		list = append(list, manifest.Object)
	}
	k.Expect(unstructured.SetNestedSlice(object.Object, list, "spec", "manifests")).To(Succeed())
	k.commit(object)
	var sync *v1alpha1.ForceSync
	k.Eventually(func(g Gomega) {
		sync = &v1alpha1.ForceSync{}
		k.get("shop", sync)
		g.Expect(meta.FindStatusCondition(sync.Status.Conditions, v1alpha1.ConditionReady)).
			To(And(Not(BeNil()), HaveField("Status", metav1.ConditionTrue), HaveField("ObservedGeneration", sync.Generation)))
	}).Should(Succeed())
	return sync
}

func (k *kustomization) get(name string, into client.Object) {
	k.t.Helper()
	k.Expect(k.admin.Get(k.t.Context(), client.ObjectKey{Namespace: k.namespace, Name: name}, into)).To(Succeed())
}

// expectShop returns the UIDs. Pods restart only with a rollout, and the Deployment's revision counts those.
func (k *kustomization) expectShop(version shopVersion) []types.UID {
	k.t.Helper()
	var web *appsv1.Deployment
	k.Eventually(func(g Gomega) {
		web = &appsv1.Deployment{}
		k.get("web", web)
		g.Expect(web.Status.ObservedGeneration).To(Equal(web.Generation))
		g.Expect(web.Annotations).To(HaveKeyWithValue("deployment.kubernetes.io/revision", strconv.Itoa(version.number)))
	}).Should(Succeed())
	var settings corev1.ConfigMap
	k.get("settings", &settings)
	container := web.Spec.Template.Spec.Containers[0]
	k.Expect(container.Image).To(Equal(version.image()))
	k.Expect(yaml.Marshal(container.Env)).To(MatchYAML(version.env))
	k.Expect(yaml.Marshal(settings.Data)).To(MatchYAML(version.data))
	return []types.UID{web.UID, settings.UID}
}

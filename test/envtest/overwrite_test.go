package envtest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestEmptiedMapOfACustomResourceIsUpdatedAndStaysEmpty(t *testing.T) {
	const fields = "size: {type: integer}, tuning: {type: object, additionalProperties: {type: string}}"
	for name, c := range map[string]struct{ fields, want string }{
		"alone":            {fields, `{"size": 2, "tuning": {}}`},
		"beside a default": {fields + ", mode: {type: string, default: fast}", `{"size": 2, "tuning": {}, "mode": "fast"}`},
	} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "widgets", func(h *harness) {
				h.serveWidgets(widgetVersion("v1", true, "properties: {"+c.fields+"}"))
				h.syncBefore(widgetWith("size: 1, tuning: {cache: large}")).expectOutcome(widgetWith("size: 2, tuning: {}"), isUpdated)
				h.Expect(h.field(widgetKind, "app", ".spec")).To(MatchJSON(c.want))
			})
		})
	}
}

// An apply would pass, by making the map null. Then it would lack the default that a new object gets.
func TestEmptiedNullableMapWithALockedDefaultIsRecreated(t *testing.T) {
	forEachRole(t, "widgets", func(h *harness) {
		h.serveWidgets(widgetVersion("v1", true, `properties: {placement: {type: object, nullable: true,
			properties: {zone: {type: string, default: north, x-kubernetes-validations: [{rule: self == oldSelf}]}}}}`))
		h.syncBefore(widgetWith("placement: {zone: south}")).expectOutcome(widgetWith("placement: {}"), isRecreated)
		h.Expect(h.field(widgetKind, "app", ".spec")).To(MatchJSON(`{"placement": {"zone": "north"}}`))
	})
}

func inVersion(version, widget string) string { return strings.Replace(widget, "/v1", "/"+version, 1) }

func TestMoveToAVersionWithAnotherDefaultIsAnUpdate(t *testing.T) {
	forEachRole(t, "widgets", func(h *harness) {
		h.serveWidgets(widgetVersion("v1beta1", false, "properties: {port: {type: string}}"),
			widgetVersion("v1", true, "properties: {port: {type: string}, mode: {type: string, default: closed}}"))
		h.syncBefore(inVersion("v1beta1", widgetWith("port: http"))).expectOutcome(widgetWith("port: https"), isUpdated)
	})
}

func TestManagerOfARemovedVersionStopsNoUpdate(t *testing.T) {
	forEachRole(t, "widgets", func(h *harness) {
		const size = "properties: {size: {type: integer}}"
		h.serveWidgets(widgetVersion("v1alpha1", false, size), widgetVersion("v1", true, size))
		fs := h.syncBefore(widgetWith("size: 1"))
		label := inVersion("v1alpha1", h.merged(widgetWith(""), "{spec: null, metadata: {labels: {seen: before}}}"))
		h.apply("old-controller", label)
		h.serveWidgets(widgetVersion("v1", true, size))
		h.Eventually(func() error { return h.tryApply("old-controller", label, client.DryRunAll) }).ShouldNot(Succeed())

		fs.expectOutcome(widgetWith("size: 2"), isUpdated)
		h.Expect(h.field(widgetKind, "app", ".metadata.labels.seen")).To(Equal("before"))
	})
}

func TestWhatAnInjectorAddedStopsNoUpdate(t *testing.T) {
	h := newHarness(t)
	const name = "widgets.$NS.example.invalid"
	definition := widgetsIn(widgetVersion("v1", true, ""))
	fs := h.syncBefore(h.merged(definition, `spec: {conversion: {strategy: Webhook,
		webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: convert, namespace: $NS}}}}}`))
	h.apply("injector", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: `+name+`},
		spec: {conversion: {webhook: {clientConfig: {caBundle: `+h.mutate("CREATE", "podtemplates").authority+`}}}}}`)

	fs.setManifests(h.merged(definition, "spec: {conversion: {strategy: None}}"))

	fs.waitReady()
	h.expectDeleted()
	h.Expect(h.field("CustomResourceDefinition", name, ".spec.conversion")).To(MatchJSON(`{"strategy": "None"}`))
}

// ourOperations lists the operation of each entry that a ForceSync has in an object's managedFields.
func (h *harness) ourOperations(kind, name string) (operations []string) {
	h.t.Helper()
	for _, entry := range h.get(kind, name).GetManagedFields() {
		if strings.HasPrefix(entry.Manager, "forcesync") {
			operations = append(operations, string(entry.Operation))
		}
	}
	return operations
}

func TestCrashBetweenTheWritesOfAnOverwriteLeavesOnlyOurApply(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		// spec syncs some fields of the Deployment app. The step from first to second takes an overwrite.
		spec                 func(h *harness, fields string) string
		setup                []string
		first, second, third string
	}{
		"manifest": {
			spec: func(h *harness, fields string) string {
				return "manifests: [" + toJSON(h.parse(h.merged(baseWorkload("Deployment"), "spec: {"+fields+"}"))[0].Object) + "]"
			},
			second: "strategy: {type: Recreate}, minReadySeconds: 7", third: "strategy: {type: Recreate}",
		},
		"patch": {
			spec: func(_ *harness, fields string) string {
				return patchesSpec(patchOf("tune", "", "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {"+fields+"}}"))
			},
			setup: []string{baseWorkload("Deployment")},
			first: "paused: true, revisionHistoryLimit: 3", second: "revisionHistoryLimit: 3, minReadySeconds: 7", third: "revisionHistoryLimit: 3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, withNarrowRole("deployments"))
			h.apply(platform, c.setup...)
			fs := h.sync(c.spec(h, c.first))
			fs.waitSynced()
			overwrite := h.pauseAfter(isTargetPatch)
			fs.set(c.spec(h, c.second))
			overwrite.wait()
			h.operator.crash()
			h.Expect(h.ourOperations("Deployment", "app")).To(ContainElement("Update"), "the crash should come between the writes")

			h.startOperator()
			fs.waitSynced()
			h.Expect(h.ourOperations("Deployment", "app")).To(ConsistOf("Apply"))
			h.Expect(h.field("Deployment", "app", ".spec.minReadySeconds")).To(Equal("7"))

			fs.set(c.spec(h, c.third))
			fs.waitSynced()
			h.Expect(h.field("Deployment", "app", ".spec.minReadySeconds")).To(BeEmpty())
			h.expectDeleted()
		})
	}
}

const podMemory = ".spec.containers[0].resources.requests.memory"

// podSized has its memory in a label too, which no resize can write.
func podSized(memory string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: app, labels: {size: " + memory + "}}, spec: {" +
		containerWith("resources: {requests: {memory: "+memory+"}}") + "}}"
}

func TestPodIsResizedAndRelabelledInPlace(t *testing.T) {
	needKubernetes(t, 33)
	for name, spec := range map[string]func(pod string) string{
		"by a manifest": func(pod string) string { return "manifests: [" + pod + "]" },
		"by a patch":    func(pod string) string { return patchesSpec(patchOf("size", mayRecreate, pod)) },
	} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "pods", func(h *harness) {
				h.grant(allow("patch", "", "pods/resize"))
				h.apply(platform, podSized("64Mi"))
				fs := h.sync(spec(podSized("64Mi")))
				fs.waitSynced()

				for _, memory := range []string{"128Mi", "256Mi"} {
					fs.set(spec(podSized(memory)))
					fs.waitSynced()
					h.Expect(h.field("Pod", "app", podMemory)).To(Equal(memory))
					h.Expect(h.field("Pod", "app", ".metadata.labels.size")).To(Equal(memory))
					h.Expect(h.ourOperations("Pod", "app")).To(ConsistOf("Apply"))
				}
				h.expectDeleted()
			})
		})
	}
}

// The admin role lacks that right too.
func TestPodIsRecreatedWithoutTheRightToResize(t *testing.T) {
	forEachRole(t, "pods", func(h *harness) {
		fs := h.syncBefore(podSized("64Mi"))
		fs.expectOutcome(podSized("128Mi"), isRecreated)
		h.Expect(fs.get().Status.History[0].Fields).To(ConsistOf("spec.containers[app].resources.requests.memory"))
	})
}

func TestPendingResizeIsNotReady(t *testing.T) {
	needKubernetes(t, 33)
	h := newHarness(t)
	fs := h.syncBefore(podSized("64Mi"))
	h.setPodPhase("app", corev1.PodRunning)
	fs.expectOutcome(podSized("128Mi"), isUpdated)

	h.editStatus("Pod", "app", `conditions: [{type: Ready, status: "True"}, {type: PodResizePending, status: "True", reason: Deferred}]`)
	h.Expect(fs.waitReason(v1alpha1.ReasonWaitingForHealth)).To(containAll("resize", "Deferred"))

	h.setPodPhase("app", corev1.PodRunning)
	fs.waitReady()
}

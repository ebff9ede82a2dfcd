package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestEveryCombinationOfStrategyAndPolicy(t *testing.T) {
	const updated, recreated, refused = v1alpha1.ActionUpdate, v1alpha1.ActionRecreate, v1alpha1.ActionRefuse
	for _, test := range []struct {
		strategy, policy   string
		inPlace, immutable v1alpha1.Action
		theirLabel         string
	}{
		{"Apply", "Never", updated, refused, "kept"},
		{"Apply", "IfImmutable", updated, recreated, "kept"},
		{"Apply", "OnChange", recreated, recreated, "kept"},
		{"Replace", "Never", updated, refused, ""},
		{"Replace", "IfImmutable", updated, recreated, ""},
		{"Replace", "OnChange", recreated, recreated, ""},
	} {
		t.Run(test.strategy+"/"+test.policy, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			fs := h.sync(fmt.Sprintf("{strategy: %s, force: {policy: %s}}", test.strategy, test.policy),
				plainConfigMap("plain", "one"), frozenConfigMap("frozen", "one"))
			fs.waitReady()
			var deleted []types.UID
			change := func(name string, want v1alpha1.Action, manifests ...string) {
				t.Helper()
				old, value, reason := h.uid("ConfigMap", name), "two", v1alpha1.ReasonReady
				switch want {
				case recreated:
					deleted = append(deleted, old)
				case refused:
					value, reason = "one", v1alpha1.ReasonForceNotAllowed
				}
				fs.setManifests(manifests...)
				fs.waitReason(reason)
				h.Expect(fs.object("ConfigMap", name).Action).To(Equal(want))
				h.Expect(h.field("ConfigMap", name, ".data.key")).To(Equal(value))
				h.expectDeleted(deleted...)
			}

			h.edit("ConfigMap", "plain", "{metadata: {labels: {theirs: kept}}, data: {key: edited}}")
			h.waitField("ConfigMap", "plain", ".data.key", "one")
			h.waitField("ConfigMap", "plain", ".metadata.labels.theirs", test.theirLabel)
			fs.waitReady()

			change("plain", test.inPlace, plainConfigMap("plain", "two"), frozenConfigMap("frozen", "one"))
			change("frozen", test.immutable, plainConfigMap("plain", "two"), frozenConfigMap("frozen", "two"))
		})
	}
}

func TestReplaceKeepsIdentityFinalizersAndAllocatedValues(t *testing.T) {
	h := newHarness(t)
	service := h.merged(webService, "spec: {type: NodePort}")
	h.apply("another-tool", plainConfigMap("parent", "1"))
	h.apply("another-tool", h.merged(service, fmt.Sprintf(`
		metadata:
		  annotations: {theirs: dropped}
		  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: %q}]
		spec: {sessionAffinity: ClientIP, selector: {theirs: dropped}}`, h.uid("ConfigMap", "parent"))))
	h.hold("Service", "web")
	before := getTyped[corev1.Service](h, "web")

	h.sync("strategy: Replace", h.merged(service, "spec: {ports: [{port: 80, targetPort: 8080}]}")).waitReady()
	after := getTyped[corev1.Service](h, "web")
	h.Expect(after.UID).To(Equal(before.UID))
	h.Expect(after.Finalizers).To(Equal(before.Finalizers))
	h.Expect(after.OwnerReferences).To(Equal(before.OwnerReferences))
	h.Expect(after.Spec.ClusterIP).To(Equal(before.Spec.ClusterIP))
	h.Expect(after.Spec.Ports).To(ConsistOf(SatisfyAll(
		HaveField("NodePort", before.Spec.Ports[0].NodePort), HaveField("TargetPort.IntVal", int32(8080)))))
	h.Expect(after.Annotations).NotTo(HaveKey("theirs"))
	h.Expect(after.Spec.SessionAffinity).To(Equal(corev1.ServiceAffinityNone))
	h.Expect(after.Spec.Selector).To(Equal(map[string]string{"app": "web"}))
}

func TestReplaceRemovesAnAddedContainerAndLeavesTheControllersBookkeeping(t *testing.T) {
	h := newHarness(t)
	h.runPods("app=web")
	fs := h.sync("strategy: Replace", webDeployment("1"))
	fs.waitReady()

	h.kubectl("", "patch", "deployment/web", `--patch={"spec": {"replicas": 2, "template": {"spec": {"containers": [{"name": "debug", "image": "debug"}]}}}}`)
	h.waitField("Deployment", "web", ".spec.template.spec.containers[*].name", "web")
	h.waitField("Deployment", "web", ".status.availableReplicas", "2")
	fs.waitReady()
	h.expectNone(isTargetWrite)
	h.Expect(h.get("Deployment", "web").GetAnnotations()).To(HaveKey("deployment.kubernetes.io/revision"))
	h.expectDeleted()
}

func TestReplaceLeavesABoundClaimBound(t *testing.T) {
	h := newHarness(t)
	volume := `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS}, spec: {storageClassName: $NS,
		accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, nfs: {server: example.invalid, path: /data}}}`
	claim := h.merged(dataClaim, "spec: {storageClassName: $NS}")
	fs := h.sync("strategy: Replace", volume, claim)
	fs.waitReady()
	bound := h.field("PersistentVolume", "$NS", ".spec.claimRef.uid")
	since := fromNow()

	const label = "metadata: {labels: {release: two}}"
	fs.setManifests(h.merged(volume, label), h.merged(claim, label))
	fs.waitReady()
	h.expectNone(isTargetWrite)
	h.Expect(h.field("PersistentVolumeClaim", "data", ".metadata.labels.release")).To(Equal("two"))
	h.Expect(h.field("PersistentVolumeClaim", "data", ".spec.volumeName")).To(Equal(h.namespace))
	h.Expect(h.field("PersistentVolume", "$NS", ".spec.claimRef.uid")).To(Equal(bound))
	h.Expect(h.requests(isTargetDelete, since)).To(BeEmpty())
}

func TestStrategyAnnotationOverridesTheSpec(t *testing.T) {
	for spec, annotation := range map[string]string{"Apply": "Replace", "Replace": "Apply"} {
		t.Run(spec, func(t *testing.T) {
			h := newHarness(t)
			const theirs = "data: {theirs: here}"
			h.apply("another-tool", h.merged(plainConfigMap("by-spec", "one"), theirs), h.merged(plainConfigMap("by-annotation", "one"), theirs))
			h.sync("strategy: "+spec, plainConfigMap("by-spec", "one"),
				h.annotated(plainConfigMap("by-annotation", "one"), v1alpha1.AnnotationStrategy, annotation)).waitReady()

			left := map[string]string{"Apply": "here", "Replace": ""}
			h.Expect(h.field("ConfigMap", "by-spec", ".data.theirs")).To(Equal(left[spec]))
			h.Expect(h.field("ConfigMap", "by-annotation", ".data.theirs")).To(Equal(left[annotation]))
		})
	}
}

func TestStrategyAnnotationInASourceTakesEffectAtOnce(t *testing.T) {
	h := newHarness(t)
	withStrategy := func(strategy string) sourceKeys {
		return sourceKeys{"app.yaml": h.annotated(plainConfigMap("app", "one"), v1alpha1.AnnotationStrategy, strategy)}
	}
	h.putSource(withStrategy("Apply"))
	fs := h.sync(fromSource)
	fs.waitReady()
	h.edit("ConfigMap", "app", "data: {stray: x}")
	fs.requestSync()

	h.putSource(withStrategy("Replace"))

	h.waitField("ConfigMap", "app", ".data.stray", "")
}

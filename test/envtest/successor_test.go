package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These tests give the old object a past that its successor has to cope with.

const (
	repeatedEnv   = "containers: [{" + baseContainer + ", env: [{name: A, value: first}, {name: A, value: second}]}]"
	whenApplied   = "readiness: Applied"
	immutablePart = "spec: {hostname: changed}"
)

// post creates an object as kubectl create and Helm 3 do, which accepts what an apply does not.
func (h *harness) post(manager, manifest string) {
	h.t.Helper()
	object := h.parse(manifest)[0]
	object.SetNamespace(h.namespace)
	h.must(h.client.Create(h.ctx, object, client.FieldOwner(manager)))
}

func TestPatchRecreatesAnObjectWithDuplicateListKeys(t *testing.T) {
	h := newHarness(t)
	h.post("helm", h.merged(basePod, "spec: {"+repeatedEnv+"}"))
	old := h.uid("Pod", "app")

	fs := h.sync(patchesSpec(patchOf("host", mayRecreate, "{apiVersion: v1, kind: Pod, metadata: {name: app}, "+immutablePart+"}")))

	h.waitNewUID("Pod", "app", old)
	fs.waitSynced()
	h.Expect(getTyped[corev1.Pod](h, "app").Spec.Containers[0].Env).To(HaveLen(2))
	h.Expect(h.managers("Pod", "app")).To(ContainElement("helm"))
	h.expectDeleted(old)
}

func TestPodThatNoApplyCouldCreateIsRestored(t *testing.T) {
	for name, prepare := range map[string]func(*harness){
		"duplicate env": func(h *harness) { h.post("kubectl-create", h.merged(basePod, "spec: {"+repeatedEnv+"}")) },
		"debugged": func(h *harness) {
			h.post("kubectl-create", basePod)
			h.kubectl("", "debug", "app", "--image=example.invalid/shell", "--profile=general")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			prepare(h)
			old, release := h.uid("Pod", "app"), h.hold("Pod", "app")
			fs := h.sync(whenApplied, h.merged(basePod, immutablePart))
			h.waitTerminating("Pod", "app")
			h.deny("CREATE", "pods", "has(object.spec.hostname)")
			release()

			fs.waitReason(v1alpha1.ReasonRestored)
			h.waitNewUID("Pod", "app", old)
		})
	}
}

func TestTwoBindingsCannotVouchForEachOther(t *testing.T) {
	h := newHarness(t, withRights())
	h.grantClusterWide(allow("get,list", "rbac.authorization.k8s.io", "clusterroles,clusterrolebindings"))
	binding := func(name, role string) string {
		return h.merged(accessBinding("RoleBinding", role, tenantSubject), "metadata: {name: "+name+"}")
	}
	h.apply("admin", binding("a", "admin"), binding("b", "admin"))
	fs := h.sync("", binding("a", "admin"), binding("b", "admin"))
	fs.waitReady()

	fs.setManifests(binding("a", "edit"), binding("b", "view"))

	fs.waitReason(v1alpha1.ReasonLockOut)
	h.expectDeleted()
}

func TestAdoptedDaemonGetsTheNewTemplate(t *testing.T) {
	h := newHarness(t)
	h.runPods("")
	fs := h.sync("", h.webDaemon("old", "spec: {}"))
	h.waitPods("", 1)
	fs.waitReady()

	fs.setManifests(h.merged(h.webDaemon("old", selectTier), "spec: {template: {spec: {containers: [{name: web, image: new}]}}}"))

	h.Eventually(h.pods).WithArguments("").Should(ConsistOf(HaveField("Spec.Containers", ConsistOf(HaveField("Image", "new")))))
}

func TestHandWrittenEndpointsProtectTheirService(t *testing.T) {
	h := newHarness(t)
	const service = "{apiVersion: v1, kind: Service, metadata: {name: external}, spec: {ports: [{port: 80}]}}"
	fs := h.sync("", service)
	fs.waitReady()
	h.apply("admin", "{apiVersion: v1, kind: Endpoints, metadata: {name: external}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}")

	fs.setManifests(h.merged(service, "spec: {clusterIP: None}"))

	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("Endpoints"))
	h.expectDeleted()
}

func TestRolloutRestartAndUnownedLabelsAreCarried(t *testing.T) {
	const restartedAt = `.spec.template.metadata.annotations.kubectl\.kubernetes\.io/restartedAt`
	h := newHarness(t)
	fs := h.sync(whenApplied, databaseSet("1Gi"))
	fs.waitReady()
	h.kubectl("", "rollout", "restart", "statefulset/db")
	retained := h.syncNamed("label", patchesSpec(patchOf("team", "", "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, labels: {team: data}}}")))
	retained.waitSynced()
	retained.delete()
	retained.waitGone()
	old, mark := h.uid("StatefulSet", "db"), h.field("StatefulSet", "db", restartedAt)

	fs.setManifests(databaseSet("2Gi"))

	h.waitNewUID("StatefulSet", "db", old)
	h.Expect(h.field("StatefulSet", "db", restartedAt)).To(SatisfyAll(Not(BeEmpty()), Equal(mark)))
	h.Expect(h.field("StatefulSet", "db", ".metadata.labels.team")).To(Equal("data"))
}

func TestAdoptionThatOnlyNeedsKubectlsFieldGoneIsInPlace(t *testing.T) {
	h := newHarness(t)
	h.post("kubectl-client-side-apply", plainConfigMap("app", "hi"))

	h.sync("", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, binaryData: {key: aGk=}}").waitReady()

	h.Expect(h.field("ConfigMap", "app", ".data")).To(BeEmpty())
	h.expectDeleted()
}

func TestRecreateOnIsNotFooledByRespeltOrGeneratedValues(t *testing.T) {
	h := newHarness(t)
	job := h.merged(h.annotated(jobWithTag("migrate", "1"), v1alpha1.AnnotationRecreateOn, "/spec/template"),
		"spec: {template: {spec: {containers: [{name: app, image: example.invalid/app, resources: {requests: {cpu: 0.5}}}]}}}")
	fs := h.sync(whenApplied, job)
	fs.waitReady()

	fs.setManifests(h.merged(job, "spec: {parallelism: 2}"))

	fs.waitReady()
	h.expectDeleted()
}

func TestPatchThatTheServerIgnoresIsNotSynced(t *testing.T) {
	h := newHarness(t)
	h.apply("admin", "{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: None, ports: [{port: 80}]}}")

	fs := h.sync(patchesSpec(patchOf("address", "", `{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {clusterIP: ""}}`)))

	h.Expect(fs.waitReason(v1alpha1.ReasonChangeIgnored)).To(ContainSubstring("/spec/clusterIP"))
}

func TestNewLabelDoesNotDeleteANewcomer(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	fs.edit("suspend: true")
	fs.waitReason(v1alpha1.ReasonSuspended)
	h.delete("ConfigMap", "app")
	h.post("somebody", frozenConfigMap("app", "theirs"))

	fs.set("", frozenConfigMap("app", "two"))
	fs.waitReason(v1alpha1.ReasonContested)
	fs.setManifests(h.merged(frozenConfigMap("app", "two"), "metadata: {labels: {chart: v2}}"))
	fs.waitReason(v1alpha1.ReasonContested)
	h.expectDeleted()
}

func TestNetworkPolicyGetsTheTypesThatANewOneWould(t *testing.T) {
	h := newHarness(t)
	const policy = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: app}, spec: {podSelector: {}}}`
	fs := h.sync("", policy)
	fs.waitReady()

	fs.setManifests(h.merged(policy, "spec: {egress: [{}]}"))
	h.waitField("NetworkPolicy", "app", ".spec.policyTypes", `["Ingress","Egress"]`)
	fs.setManifests(policy)
	h.waitField("NetworkPolicy", "app", ".spec.policyTypes", `["Ingress"]`)
	h.expectDeleted()
}

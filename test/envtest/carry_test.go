package envtest

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// serviceAddresses prints the cluster IPs, the node ports and the health-check port. field adds the outer braces.
const serviceAddresses = `.spec.clusterIPs} {.spec.ports[*].nodePort} {.spec.healthCheckNodePort`

// edgeBalancer needs a recreate for a new class, and waives the approval for it.
func edgeBalancer(class string) string {
	return fmt.Sprintf(`
		apiVersion: v1
		kind: Service
		metadata: {name: edge, annotations: {forcesync.dev/approval: Automatic}}
		spec:
		  type: LoadBalancer
		  loadBalancerClass: example.invalid/%s
		  externalTrafficPolicy: Local
		  ports: [{name: http, port: 80}, {name: https, port: 443}]`, class)
}

func TestServiceKeepsItsAddressesThroughRecreatesAndLaterSyncs(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("", edgeBalancer("a"))
	fs.waitSynced()
	addresses := h.field("Service", "edge", serviceAddresses)
	h.Expect(addresses).To(MatchRegexp(`^\[".+"\] \d+ \d+ \d+$`))

	for _, class := range []string{"b", "c"} {
		fs.recreateWith("Service", "edge", edgeBalancer(class))
		h.Expect(h.field("Service", "edge", serviceAddresses)).To(Equal(addresses))

		fs.setManifests(h.annotated(edgeBalancer(class), "note", class))
		fs.waitSynced()
		h.Expect(h.field("Service", "edge", serviceAddresses)).To(Equal(addresses))
	}
	h.Expect(h.deletedUIDs()).To(HaveLen(2))
}

func TestNodePortsFollowTheirPortsWhenTheListChanges(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", edgeBalancer("a"))
	fs.waitSynced()
	before := getTyped[corev1.Service](h, "edge").Spec.Ports

	fs.recreateWith("Service", "edge", h.merged(edgeBalancer("b"),
		"spec: {ports: [{name: admin, port: 9000}, {name: https, port: 8443}, {name: plain, port: 80}]}"))

	after := getTyped[corev1.Service](h, "edge").Spec.Ports
	h.Expect(after[1].NodePort).To(Equal(before[1].NodePort), "the port with a new number")
	h.Expect(after[2].NodePort).To(Equal(before[0].NodePort), "the port with a new name")
}

func TestSwappedPortNamesShareNoNodePort(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", edgeBalancer("a"))
	fs.waitSynced()

	// The first port matches an old one by its name, and the second matches the same one by its number.
	fs.recreateWith("Service", "edge", h.merged(edgeBalancer("b"), "spec: {ports: [{name: http, port: 8080}, {name: legacy, port: 80}]}"))

	ports := getTyped[corev1.Service](h, "edge").Spec.Ports
	h.Expect(ports[0].NodePort).NotTo(Equal(ports[1].NodePort))
}

func TestAddressesThatTheNewSpecCannotUseAreNotCarried(t *testing.T) {
	const plain = "type: ClusterIP, loadBalancerClass: null, externalTrafficPolicy: null"
	for name, test := range map[string]struct{ spec, want string }{
		"cluster traffic policy": {"externalTrafficPolicy: Cluster", `^\["IP"\] \d+ \d+ $`},
		"cluster IP":             {plain, `^\["IP"\]\s+$`},
		"headless":               {plain + ", clusterIP: None", `^\["None"\]\s+$`},
		"external name":          {"type: ExternalName, externalName: example.invalid, loadBalancerClass: null, externalTrafficPolicy: null", `^\s+$`},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync("force: {policy: OnChange}", edgeBalancer("a"))
			fs.waitSynced()
			ip := h.field("Service", "edge", ".spec.clusterIP")

			fs.recreateWith("Service", "edge", h.merged(edgeBalancer("a"), "spec: {"+test.spec+"}"))

			h.Expect(strings.ReplaceAll(h.field("Service", "edge", serviceAddresses), ip, "IP")).To(MatchRegexp(test.want))
		})
	}
}

func TestCarriedNodePortsDoNotBlockALaterChangeOfType(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", edgeBalancer("a"))
	fs.waitSynced()
	fs.recreateWith("Service", "edge", edgeBalancer("b"))
	uid := h.uid("Service", "edge")

	fs.setManifests(h.merged(edgeBalancer("b"), "spec: {type: ClusterIP, loadBalancerClass: null, externalTrafficPolicy: null}"))

	fs.waitSynced()
	h.Expect(h.uid("Service", "edge")).To(Equal(uid))
	h.Expect(h.field("Service", "edge", ".spec.ports[*].nodePort")).To(BeEmpty())
}

func TestAddressTakenDuringTheGapIsGivenUpWithAWarning(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", edgeBalancer("a"))
	fs.waitSynced()
	ip := h.field("Service", "edge", ".spec.clusterIP")
	create := h.pauseBefore(isTargetPatch, onName("edge"))
	fs.setManifests(edgeBalancer("b"))
	create.wait()

	h.Eventually(func() error {
		return h.tryApply("other", `{apiVersion: v1, kind: Service, metadata: {name: other}, spec: {ports: [{port: 80}], clusterIP: `+ip+`}}`)
	}).Should(Succeed())
	create.release()

	fs.waitSynced()
	h.Expect(h.field("Service", "edge", ".spec.loadBalancerClass")).To(Equal("example.invalid/b"))
	h.Expect(fs.waitEvent(v1alpha1.EventCaution, "edge").Type).To(Equal(corev1.EventTypeWarning))
}

func TestAutoscaledReplicasAreThereFromTheCreateOnward(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet", "ReplicaSet"} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.runPods("")
			fs := h.sync("", webWorkload(kind, "old"))
			fs.waitReady()
			h.autoscale(kind, "web", 3)

			fs.recreateWith(kind, "web", webWorkload(kind, "new"))
			h.Expect(h.field(kind, "web", ".spec.replicas")).To(Equal("3"))
			h.Expect(string(h.requests(isTargetPatch, onName("web"), request.created)[1].Body)).To(ContainSubstring(`"replicas":3`))

			fs.setManifests(h.annotated(webWorkload(kind, "new"), "note", "later"))
			fs.waitSynced()
			h.Expect(h.field(kind, "web", ".spec.replicas")).To(Equal("3"))

			h.autoscale(kind, "web", 2)
			fs.requestSync()
			h.Expect(h.field(kind, "web", ".spec.replicas")).To(Equal("2"))
		})
	}
}

func TestWorkloadScaledToZeroComesBackWithZero(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", webWorkload("Deployment", "old"))
	fs.waitSynced()
	h.autoscale("Deployment", "web", 0)

	fs.recreateWith("Deployment", "web", webWorkload("Deployment", "new"))

	h.Expect(h.field("Deployment", "web", ".spec.replicas")).To(Equal("0"))
}

func TestDeclaredReplicasWinOverLiveOnes(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", webWorkload("Deployment", "old"))
	fs.waitSynced()
	h.autoscale("Deployment", "web", 3)

	fs.recreateWith("Deployment", "web", h.twoReplicas("Deployment", "new"))

	h.Expect(h.field("Deployment", "web", ".spec.replicas")).To(Equal("2"))
}

func backupMarks(value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {backup: %[1]s}, annotations: {schedule: %[1]s}}}`, value)
}

func TestOthersMetadataIsCarriedAndStaysTheirs(t *testing.T) {
	crashes := map[string]func(*harness) *gate{
		"no crash":                nil,
		"crash after the delete":  func(h *harness) *gate { return h.pauseAfter(isTargetDelete) },
		"crash after the create":  func(h *harness) *gate { return h.pauseAfter(isTargetPatch) },
		"crash before the create": func(h *harness) *gate { return h.pauseBefore(isTargetPatch) },
	}
	for name, pause := range crashes {
		t.Run(name, func(t *testing.T) {
			const marks = ".metadata.labels.backup} {.metadata.annotations.schedule} {.metadata.labels.team"
			h := newHarness(t)
			fs := h.sync("", frozenConfigMap("app", "one"))
			fs.waitReady()
			old := h.uid("ConfigMap", "app")
			h.apply("backup", backupMarks("daily"))
			h.edit("ConfigMap", "app", "metadata: {labels: {team: shop}}")

			var point *gate
			if pause != nil {
				point = pause(h)
			}
			fs.setManifests(frozenConfigMap("app", "two"))
			if point != nil {
				point.wait()
				h.restartOperator()
			}
			fs.waitReady()
			fs.setManifests(h.annotated(frozenConfigMap("app", "two"), "note", "later"))
			fs.waitReady()

			h.expectDeleted(old)
			h.Expect(h.field("ConfigMap", "app", marks)).To(Equal("daily daily shop"))
			h.Expect(h.tryApply("backup", backupMarks("weekly"))).To(Succeed())
			fs.requestSync()
			h.Expect(h.field("ConfigMap", "app", marks)).To(Equal("weekly weekly shop"))
			h.apply("backup", "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}")
			h.Expect(h.field("ConfigMap", "app", marks)).To(Equal("  shop"))
		})
	}
}

func TestLabelDroppedFromTheManifestIsNotCarried(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", h.merged(frozenConfigMap("app", "one"), "metadata: {labels: {ours: old}, annotations: {note: old}}"))
	fs.waitReady()

	fs.recreateWith("ConfigMap", "app", frozenConfigMap("app", "two"))

	h.Expect(h.get("ConfigMap", "app").GetLabels()).To(BeEmpty())
	h.Expect(h.get("ConfigMap", "app").GetAnnotations()).NotTo(HaveKey("note"))
}

func TestOnlyLivingOwnersAreCarried(t *testing.T) {
	h := newHarness(t)
	h.apply("platform", plainConfigMap("parent", "x"), plainConfigMap("doomed", "x"))
	fs := h.sync("", frozenConfigMap("app", "one"))
	fs.waitReady()
	old, parent := h.uid("ConfigMap", "app"), h.uid("ConfigMap", "parent")
	h.edit("ConfigMap", "app", fmt.Sprintf(`metadata: {ownerReferences: [
		{apiVersion: v1, kind: ConfigMap, name: parent, uid: %s}, {apiVersion: v1, kind: ConfigMap, name: doomed, uid: %s}]}`,
		parent, h.uid("ConfigMap", "doomed")))
	release := h.hold("ConfigMap", "app")
	fs.setManifests(frozenConfigMap("app", "two"))
	h.waitTerminating("ConfigMap", "app")

	h.delete("ConfigMap", "doomed")
	release()

	h.waitNewUID("ConfigMap", "app", old)
	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".metadata.ownerReferences[*].uid")).To(BeEquivalentTo(parent))
	h.Expect(h.get("ConfigMap", "app").GetFinalizers()).To(BeEmpty(), "a finalizer belongs to the old object")
}

func TestOwnerThatDiesDuringTheWaitDoesNotTakeTheNewObject(t *testing.T) {
	h := newHarness(t)
	h.apply("platform", plainConfigMap("parent", "x"))
	fs := h.sync("", frozenConfigMap("app", "one"))
	fs.waitReady()
	old := h.uid("ConfigMap", "app")
	h.edit("ConfigMap", "app", fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: parent, uid: %s}]}", h.uid("ConfigMap", "parent")))
	release := h.hold("ConfigMap", "app")
	fs.setManifests(frozenConfigMap("app", "two"))
	h.waitTerminating("ConfigMap", "app")

	h.delete("ConfigMap", "parent")
	release()

	uid := h.waitNewUID("ConfigMap", "app", old)
	h.Consistently(h.field).WithArguments("ConfigMap", "app", ".metadata.uid").Should(BeEquivalentTo(uid))
	h.Expect(h.requests(isTargetPatch, request.created)).To(HaveLen(2))
}

func TestControllersBookkeepingIsNotCarried(t *testing.T) {
	const revision = `.metadata.annotations.deployment\.kubernetes\.io/revision`
	h := newHarness(t)
	h.runPods("")
	fs := h.sync("", webWorkload("Deployment", "old"))
	fs.waitReady()
	fs.setManifests(h.merged(webWorkload("Deployment", "old"), "spec: {template: {metadata: {labels: {release: second}}}}"))
	h.waitField("Deployment", "web", revision, "2")

	fs.recreateWith("Deployment", "web", webWorkload("Deployment", "new"))

	h.waitField("Deployment", "web", revision, "1")
	for _, create := range h.requests(isTargetPatch, request.created) {
		h.Expect(string(create.Body)).NotTo(ContainSubstring("deployment.kubernetes.io/revision"))
	}
}

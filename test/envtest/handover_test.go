package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// handover is the workload web, whose Pods with app=old run. Others stay pending until the test runs them.
type handover struct {
	*forceSync
	kind string
	old  types.UID
	pods []types.UID
}

func (h *harness) startServing(kind, spec, manifest string) handover {
	h.t.Helper()
	h.runPods("app=old")
	fs := h.sync(spec, manifest)
	fs.waitReady()
	return handover{fs, kind, h.uid(kind, "web"), h.livingUIDs("Pod")}
}

// startHandover returns while a new Deployment waits for its Pods, and those of the old one serve.
func (h *harness) startHandover(spec string) handover {
	h.t.Helper()
	web := h.startServing("Deployment", spec, h.twoReplicas("Deployment", "old"))
	web.setManifests(h.twoReplicas("Deployment", "new"))
	web.waitLeftovers()
	return web
}

func (o handover) waitLeftovers() []v1alpha1.Leftover {
	o.h.t.Helper()
	o.h.waitNewUID(o.kind, "web", o.old)
	return o.waitObjectReason(o.kind, "web", v1alpha1.ReasonHandingOver).Leftovers
}

func (o handover) expectOldPodsServing() {
	o.h.t.Helper()
	o.h.Consistently(o.h.livingUIDs).WithArguments("Pod").Should(ContainElements(o.pods), "the old Pods must keep serving")
}

// complete lets the new Pods run, after which nothing of the old workload may be left.
func (o handover) complete() {
	o.h.t.Helper()
	o.h.runPods("")
	o.h.waitPods("app=old", 0)
	if o.kind == "Deployment" {
		o.h.waitAdopted("ReplicaSet", o.h.uid(o.kind, "web"))
	}
	o.waitNothingOwed()
}

// expectNoOverlap holds an old Pod, and checks that the new workload waits for it.
func (o handover) expectNoOverlap(manifest string) {
	h := o.h
	h.t.Helper()
	pod := h.pods("app=old")[0].Name
	release := h.hold("Pod", pod)
	o.setManifests(manifest)
	h.waitTerminating("Pod", pod)
	h.Consistently(h.pods).WithArguments("app=new").Should(BeEmpty())
	release()
	h.waitPods("app=new", len(o.pods))
	h.Expect(h.pods("app=old")).To(BeEmpty())
}

// webDaemon runs on the Node $NS alone. The Node has no kubelet, so its taint keeps other tests' Pods off.
func (h *harness) webDaemon(app, change string) string {
	h.t.Helper()
	h.apply("admin", "{apiVersion: v1, kind: Node, metadata: {name: $NS, labels: {test: $NS}}}")
	placed := h.merged(webWorkload("DaemonSet", app), "spec: {template: {spec: {nodeSelector: {test: $NS}, tolerations: [{operator: Exists}]}}}")
	return h.merged(placed, change)
}

const (
	// selectTier is a new selector that the old Pods match.
	selectTier = "spec: {selector: {matchLabels: {tier: web}}}"
	surge      = "spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}"
)

func TestSelectorThatMatchesAdoptsTheOldPods(t *testing.T) {
	for _, kind := range []string{"Deployment", "ReplicaSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			manifest, dependent := h.twoReplicas(kind, "old"), "Pod"
			switch kind {
			case "Deployment":
				dependent = "ReplicaSet"
			case "DaemonSet":
				manifest = h.webDaemon("old", "spec: {}")
			}
			web := h.startServing(kind, "", manifest)

			web.setManifests(h.merged(manifest, selectTier))

			h.waitAdopted(dependent, h.waitNewUID(kind, "web", web.old))
			web.waitReady()
			web.waitNothingOwed()
			web.expectOldPodsServing()
			h.Expect(h.livingUIDs("Pod")).To(Equal(web.pods))
			h.expectDeleted(web.old)
		})
	}
}

func TestOldPodsServeUntilEveryNewOneIsAvailable(t *testing.T) {
	for kind, dependent := range map[string]string{"Deployment": "ReplicaSet", "ReplicaSet": "Pod"} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			web := h.startServing(kind, "", h.twoReplicas(kind, "old"))
			dependents := h.livingUIDs(dependent)

			web.setManifests(h.twoReplicas(kind, "new"))

			h.Expect(web.waitLeftovers()).To(SatisfyAll(HaveLen(len(dependents)), HaveEach(HaveField("UID", BeElementOf(dependents)))))
			h.Expect(web.get().Finalizers).To(ContainElement(v1alpha1.Finalizer))
			h.setPodPhase(h.waitPods("app=new", 2)[0].Name, corev1.PodRunning)
			h.waitField(kind, "web", ".status.availableReplicas", "1")
			web.expectOldPodsServing()

			web.complete()
			web.waitReady()
			h.expectDeleted(append(dependents, web.old)...)
		})
	}
}

func TestHandoverLeaksNothingAfterACrash(t *testing.T) {
	for name, point := range map[string][]requestFilter{
		"at the delete": {isTargetDelete, onResource("deployments")},
		"at the create": {isTargetPatch, onResource("deployments")},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			web := h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))
			crash := h.pauseAfter(point...)
			web.setManifests(h.twoReplicas("Deployment", "new"))
			crash.wait()

			h.restartOperator()
			web.waitLeftovers()
			h.restartOperator()

			web.expectOldPodsServing()
			web.complete()
		})
	}
}

func TestHandoverOutlastsWhatHappensToTheForceSync(t *testing.T) {
	for name, interrupt := range map[string]func(handover){
		"deleted":          func(web handover) { web.delete() },
		"manifest dropped": func(web handover) { web.setManifests(plainConfigMap("other", "x")) },
		"selector changed again": func(web handover) {
			web.setManifests(web.h.twoReplicas("Deployment", "newest"))
			web.h.waitPods("app=newest", 2)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			web := h.startHandover("")

			interrupt(web)

			web.expectOldPodsServing()
			web.complete()
		})
	}
}

func TestRollbackDuringAHandoverAdoptsTheServingPods(t *testing.T) {
	h := newHarness(t)
	web := h.startHandover("")
	h.waitPods("app=new", 2)

	web.recreateWith("Deployment", "web", h.twoReplicas("Deployment", "old"))

	h.waitPods("app=new", 0)
	h.waitAdopted("ReplicaSet", h.uid("Deployment", "web"))
	web.waitNothingOwed()
	web.expectOldPodsServing()
}

func TestPruneDuringAHandoverTakesTheLeftoversToo(t *testing.T) {
	h := newHarness(t)
	web := h.startHandover("deletionPolicy: Delete")

	web.delete()

	web.waitGone()
	h.Eventually(h.livingUIDs).WithArguments("ReplicaSet").Should(BeEmpty())
}

func TestHandoverEndsUnderReadinessApplied(t *testing.T) {
	h := newHarness(t)
	web := h.startServing("Deployment", "readiness: Applied", h.twoReplicas("Deployment", "old"))
	h.waitField("Deployment", "web", ".status.availableReplicas", "2")
	web.pods = h.livingUIDs("Pod")

	web.setManifests(h.twoReplicas("Deployment", "new"))

	web.waitLeftovers()
	web.expectOldPodsServing()
	web.complete()
}

func TestReplicaSetsWithoutReadyPodsGoAtOnce(t *testing.T) {
	h := newHarness(t)
	web := h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))
	idle := h.livingUIDs("ReplicaSet")[0]
	web.setManifests(h.merged(h.twoReplicas("Deployment", "old"), "spec: {template: {metadata: {labels: {release: second}}}}"))
	web.waitReady()
	h.waitPods("app=old,!release", 0)
	web.pods = h.livingUIDs("Pod")

	web.setManifests(h.twoReplicas("Deployment", "new"))

	h.Eventually(h.livingUIDs).WithArguments("ReplicaSet").ShouldNot(ContainElement(idle))
	web.expectOldPodsServing()
	h.expectDeleted(web.old, idle)
}

func TestHandoverLeavesOthersReplicaSetsAlone(t *testing.T) {
	h := newHarness(t)
	web := h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))
	replicaSet := h.livingUIDs("ReplicaSet")[0]
	// The old selector matches this Deployment's ReplicaSet too.
	h.apply("other", h.merged(webWorkload("Deployment", "old"),
		"{metadata: {name: canary}, spec: {selector: {matchLabels: {track: canary}}, template: {metadata: {labels: {track: canary}}}}}"))
	h.waitField("Deployment", "canary", ".status.availableReplicas", "1")
	h.runPods("")

	web.recreateWith("Deployment", "web", h.twoReplicas("Deployment", "new"))

	web.waitNothingOwed()
	h.expectDeleted(web.old, replicaSet)
}

func TestStrategyRecreateNeverOverlapsOldAndNewPods(t *testing.T) {
	h := newHarness(t)
	exclusive := func(app string) string {
		return h.merged(h.twoReplicas("Deployment", app), "spec: {strategy: {type: Recreate}}")
	}
	h.startServing("Deployment", "", exclusive("old")).expectNoOverlap(exclusive("new"))
}

func TestDaemonsNeverOverlapWithoutLeave(t *testing.T) {
	const hostPort = "spec: {template: {spec: {containers: [{name: web, image: web, ports: [{containerPort: 80, hostPort: 80}]}]}}}"
	for name, changes := range map[string][2]string{"no surge": {"spec: {}", "spec: {}"}, "surge with a host port": {surge, hostPort}} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			daemon := func(app string) string {
				return h.annotated(h.merged(h.webDaemon(app, changes[0]), changes[1]), v1alpha1.AnnotationApproval, "Automatic")
			}
			h.startServing("DaemonSet", "", daemon("old")).expectNoOverlap(daemon("new"))
		})
	}
}

func TestSurgingDaemonServesUntilItsSuccessorIsAvailable(t *testing.T) {
	h := newHarness(t)
	web := h.startServing("DaemonSet", "", h.webDaemon("old", surge))

	web.setManifests(h.webDaemon("new", surge))

	web.waitLeftovers()
	h.waitPods("app=new", 1)
	web.expectOldPodsServing()
	web.complete()
	h.waitAdopted("ControllerRevision", h.uid("DaemonSet", "web"))
}

func TestExplicitPropagationOverridesTheHandover(t *testing.T) {
	h := newHarness(t)
	h.startServing("Deployment", "force: {propagation: Foreground}", h.twoReplicas("Deployment", "old")).
		expectNoOverlap(h.twoReplicas("Deployment", "new"))
}

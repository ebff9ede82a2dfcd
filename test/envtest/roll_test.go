package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const (
	quorumSet = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {replicas: 3, serviceName: db, selector: {matchLabels: {app: db}},
		template: {metadata: {labels: {app: db, tier: data}}, spec: {containers: [{name: db, image: "example.invalid/db:1"}]}}}}`
	withClaim       = "spec: {volumeClaimTemplates: [{metadata: {name: wal}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}"
	withServiceName = "spec: {serviceName: peers}"
	withSelector    = "spec: {selector: {matchLabels: {app: store}}, template: {metadata: {labels: {app: store}}}}"
)

// quorum is quorumSet with three ready Pods. Nothing makes further ones ready but the test.
type quorum struct {
	*forceSync
	uid  types.UID
	pods []types.UID
}

func (h *harness) syncQuorum(budgets ...string) quorum {
	h.t.Helper()
	stop := h.runPods("")
	defer stop()
	q := quorum{forceSync: h.sync("", quorumSet)}
	q.waitReady()
	for i, spec := range budgets {
		h.apply("admin", fmt.Sprintf("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget-%d}, spec: {selector: {matchLabels: {tier: data}}, %s}}", i, spec))
		h.waitField("PodDisruptionBudget", fmt.Sprint("budget-", i), ".status.currentHealthy", "3")
	}
	q.uid, q.pods = h.uid("StatefulSet", "db"), []types.UID{h.uid("Pod", "db-0"), h.uid("Pod", "db-1"), h.uid("Pod", "db-2")}
	return q
}

// start makes a successor ready. Without a kubelet, an evicted Pod is gone so fast that a budget can
// miss it, and would then count its successor as disrupted for two minutes.
func (q quorum) start(pod string) {
	q.h.t.Helper()
	for _, budget := range q.h.list("PodDisruptionBudget") {
		q.h.editStatus("PodDisruptionBudget", budget.GetName(), "disruptedPods: null")
	}
	q.h.setPodPhase(pod, corev1.PodRunning)
}

// expectTurns follows the replacement of these Pods, and checks that each waits for the one before to be ready.
func (q quorum) expectTurns(ordinals ...int) {
	h := q.h
	h.t.Helper()
	for i, ordinal := range ordinals {
		name := fmt.Sprint("db-", ordinal)
		h.waitNewUID("Pod", name, q.pods[ordinal])
		q.requestSync()
		for _, later := range ordinals[i+1:] {
			h.Expect(h.livingUIDs("Pod")).To(ContainElement(q.pods[later]), "db-%d has to wait for %s", later, name)
		}
		q.start(name)
	}
	q.waitReady()
	q.waitNothingOwed()
	h.Expect(h.get("StatefulSet", "db").GetAnnotations()).NotTo(HaveKey(v1alpha1.AnnotationRolled))
}

func TestUnfitPodsGoOneAtATimeFromTheLowest(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{"claim template": withClaim, "serviceName": withServiceName, "selector": withSelector} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "statefulsets", func(h *harness) {
				q := h.syncQuorum("minAvailable: 2")

				q.setManifests(h.merged(quorumSet, change))

				q.expectTurns(0, 1, 2)
				h.Expect(h.deletedUIDs()).To(ContainElements(q.pods))
			})
		})
	}
}

func TestRefusedEvictionNamesTheBudgetAndOffersAnApproval(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum("minAvailable: 3")

	q.setManifests(h.merged(quorumSet, withClaim))

	q.waitObject("StatefulSet", "db", "an approval", func(o v1alpha1.ObjectStatus) bool { return o.ApprovalID != "" })
	h.Expect(q.waitReason(v1alpha1.ReasonHandingOver)).To(containAll("budget-0", "deletes db-0"))
	h.expectDeleted(q.uid)
	first := q.object("StatefulSet", "db").ApprovalID
	q.approve("StatefulSet", "db")
	h.waitNewUID("Pod", "db-0", q.pods[0])
	h.setPodPhase("db-0", corev1.PodRunning)
	q.waitObject("StatefulSet", "db", "another approval", func(o v1alpha1.ObjectStatus) bool { return o.ApprovalID != "" && o.ApprovalID != first })
	h.expectDeleted(q.uid, q.pods[0])

	h.edit("PodDisruptionBudget", "budget-0", "spec: {minAvailable: 2}")
	q.expectTurns(1, 2)
	h.Expect(h.requests(isEviction, request.accepted)).To(HaveLen(2))
}

func TestRollThatIsNotSafeIsApprovedFirst(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		budgets             []string
		change, down, words string
	}{
		"orphans under maxUnavailable": {budgets: []string{"maxUnavailable: 1"}, change: withSelector, words: "budget-0"},
		"two budgets":                  {budgets: []string{"minAvailable: 1", "minAvailable: 2"}, change: withClaim, words: "budget-0, budget-1"},
		"OnDelete":                     {change: "spec: {serviceName: peers, updateStrategy: {type: OnDelete}}", words: "OnDelete"},
		"a Pod is down":                {change: withClaim, down: "db-2", words: "only some"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			q := h.syncQuorum(test.budgets...)
			if test.down != "" {
				h.setPodPhase(test.down, corev1.PodPending)
			}

			q.setManifests(h.merged(quorumSet, test.change))

			h.Expect(q.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring(test.words))
			h.expectDeleted()
			q.approve("StatefulSet", "db")
			q.expectTurns(0, 1, 2)
		})
	}
}

func TestSecondBudgetThatAppearsDuringTheRollIsAWait(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum("minAvailable: 1")
	eviction := h.pauseBefore(isEviction)
	q.setManifests(h.merged(quorumSet, withClaim))
	eviction.wait()

	h.apply("admin", "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: second}, spec: {selector: {}, minAvailable: 1}}")
	eviction.release()

	h.Expect(q.waitReason(v1alpha1.ReasonHandingOver)).To(containAll("more than one", "deletes db-0"))
	h.expectDeleted(q.uid)
}

func TestPodThatDiesDuringTheRollStopsIt(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum()
	q.setManifests(h.merged(quorumSet, withClaim))
	h.waitNewUID("Pod", "db-0", q.pods[0])

	h.delete("Pod", "db-2")
	h.setPodPhase("db-0", corev1.PodRunning)

	h.Expect(q.waitObject("StatefulSet", "db", "an approval", func(o v1alpha1.ObjectStatus) bool { return o.ApprovalID != "" }).Message).
		To(containAll("db-2 is ready", "deletes db-1"))
	h.Consistently(h.exists).WithArguments("Pod", "db-2").Should(BeFalse(), "the controller stops at the Pod that it cannot fix")
	h.expectDeleted(q.uid, q.pods[0])
	q.approve("StatefulSet", "db")
	h.runPods("")
	q.waitReady()
}

func TestControllerIsWokenOnceAnOrphanHasGone(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum()
	release := h.hold("Pod", "db-0")
	q.setManifests(h.merged(quorumSet, withSelector))
	h.waitTerminating("Pod", "db-0")
	// The controller's own retry must not get there first.
	lift := h.deny("CREATE", "pods", "true")

	release()

	h.waitField("StatefulSet", "db", `.metadata.annotations.forcesync\.dev/rolled`, "1")
	h.expectNone(isTargetWrite)
	lift()
	q.expectTurns(0, 1, 2)
}

func TestPodsThatTheControllerRollsAreLeftToIt(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum()

	q.setManifests(h.merged(h.merged(quorumSet, withServiceName), `spec: {template: {spec: {containers: [{name: db, image: "example.invalid/db:2"}]}}}`))

	q.expectTurns(2, 1, 0)
	h.expectDeleted(q.uid)
}

func TestEvictionDoesNotPassByAPolicyAgainstDeletes(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum()
	q.setManifests(h.merged(quorumSet, withClaim))
	h.waitNewUID("Pod", "db-0", q.pods[0])

	lift := h.deny("DELETE", "pods", "true")
	h.setPodPhase("db-0", corev1.PodRunning)

	q.waitReason(v1alpha1.ReasonDenied)
	h.expectDeleted(q.uid, q.pods[0])
	lift()
	q.expectTurns(1, 2)
}

func TestPodsGoTogetherIfNoneIsReady(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum("minAvailable: 2")
	for ordinal := range q.pods {
		h.setPodPhase(fmt.Sprint("db-", ordinal), corev1.PodPending)
	}

	q.set("readiness: Applied", h.merged(quorumSet, withClaim))

	q.waitReady()
	h.expectDeleted(append(q.pods, q.uid)...)
}

func TestDaemonSetThatWouldStopEverywhereNeedsAnApproval(t *testing.T) {
	forEachRole(t, "daemonsets", func(h *harness) {
		h.apply("admin", "{apiVersion: v1, kind: Node, metadata: {name: $NS, labels: {pool: $NS}}}")
		agent := func(app string) string {
			return h.merged(webWorkload("DaemonSet", app), "spec: {template: {spec: {nodeSelector: {pool: $NS}, tolerations: [{operator: Exists}]}}}")
		}
		h.runPods("")
		fs := h.sync("", agent("old"))
		h.waitField("DaemonSet", "web", ".status.numberReady", "1")

		fs.setManifests(agent("new"))

		h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("outage"))
		h.expectDeleted()
		fs.approve("DaemonSet", "web")
		h.waitPods("app=new", 1)
		fs.waitReady()
	})
}

func TestCrashAnywhereInARoll(t *testing.T) {
	pair := func(h *harness) string { return h.merged(quorumSet, "spec: {replicas: 2}") }
	sweepCrashes(t, crashScenario{
		prepare: func(h *harness) *forceSync {
			h.runPods("")
			fs := h.sync("", pair(h))
			fs.waitReady()
			return fs
		},
		change: func(fs *forceSync) { fs.setManifests(fs.h.merged(pair(fs.h), withSelector)) },
		reason: v1alpha1.ReasonReady,
		kinds:  []string{"StatefulSet"},
		check: func(h *harness) {
			h.Expect(h.pods("app=store")).To(HaveLen(2))
			evictions := h.requests(isEviction, request.accepted)
			h.Expect(evictions).To(HaveExactElements(HaveField("Name", "db-0"), HaveField("Name", "db-1")))
			h.Expect(h.get("StatefulSet", "db").GetAnnotations()).NotTo(HaveKey(v1alpha1.AnnotationRolled))
		},
	})
}

func TestApprovalOfARollDoesNotCoverAPodThatFailsLater(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum()
	q.set("force: {approval: Manual}", h.merged(quorumSet, withClaim))
	id := q.waitObjectReason("StatefulSet", "db", v1alpha1.ReasonAwaitingApproval).ApprovalID

	h.setPodPhase("db-2", corev1.PodPending)
	q.annotate(v1alpha1.AnnotationApprove, id)
	q.requestSync()

	h.Expect(q.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("only some"))
	h.expectDeleted()
}

func TestUndoOfAClaimTemplateReplacesThePodThatCouldNotStart(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum()
	q.setManifests(h.merged(quorumSet, withClaim))
	stuck := h.waitNewUID("Pod", "db-0", q.pods[0])

	q.setManifests(quorumSet)

	h.waitNewUID("Pod", "db-0", stuck)
	q.start("db-0")
	q.waitReady()
	h.Expect(h.livingUIDs("Pod")).To(ContainElements(q.pods[1:]))
}

func TestRollIsFinishedWhileSuspended(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	q := h.syncQuorum()
	q.setManifests(h.merged(quorumSet, withClaim))
	h.waitNewUID("Pod", "db-0", q.pods[0])

	q.edit("suspend: true")
	h.Expect(q.waitReason(v1alpha1.ReasonHandingOver)).To(ContainSubstring("1 of 3"))
	h.runPods("")

	q.waitReason(v1alpha1.ReasonSuspended)
	h.expectDeleted(append(q.pods, q.uid)...)
}

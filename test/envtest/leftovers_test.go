package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// withoutDeletingReplicaSets has all the other rights that a Deployment's handover takes.
func withoutDeletingReplicaSets() harnessOption {
	return withRights(allow("get,list,watch,create,patch,delete", "apps", "deployments"), allow("get,list,watch", "apps", "replicasets"),
		allow("list", "", "persistentvolumeclaims"))
}

func TestRightToEndTheHandoverIsFoundBeforeTheDelete(t *testing.T) {
	h := newHarness(t, withoutDeletingReplicaSets())
	web := h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))

	web.setManifests(h.twoReplicas("Deployment", "new"))

	h.Expect(web.waitReason(v1alpha1.ReasonDenied)).To(ContainSubstring("may not delete replicasets"))
	h.expectDeleted()

	h.grant(allow("delete", "apps", "replicasets"))
	web.waitLeftovers()
	web.complete()
}

func TestAdoptionNeedsNoRightToDeleteDependents(t *testing.T) {
	h := newHarness(t, withoutDeletingReplicaSets())
	web := h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))

	web.recreateWith("Deployment", "web", h.merged(h.twoReplicas("Deployment", "old"), selectTier))

	web.waitReady()
	h.expectDeleted(web.old)
}

func TestStatefulSetStaysIfAPolicyKeepsAnUnfitPod(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(true, databaseClaims...)
	fs := h.sync("", databaseSet("1Gi"))
	h.waitDatabase()
	h.deny("DELETE", "pods", "oldObject.metadata.name == 'db-1'")

	fs.setManifests(h.merged(databaseSet("1Gi"), "spec: {serviceName: store}"))

	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(containAll("db-1", policyMessage))
	h.expectDeleted()
}

func TestPolicyThatKeepsRevisionsDoesNotStopTheHandover(t *testing.T) {
	h := newHarness(t)
	web := h.startServing("DaemonSet", "", h.webDaemon("old", surge))
	h.deny("DELETE", "controllerrevisions", "true")

	web.setManifests(h.webDaemon("new", surge))

	web.waitEvent(v1alpha1.EventCaution, "ControllerRevision", "left behind")
	web.complete()
}

func (h *harness) addClaimOwnedBy(kind, name string) {
	h.t.Helper()
	owner := h.get(kind, name)
	h.apply("app", h.merged(claimTemplate("results", "1Gi"), fmt.Sprintf(
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}}",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())))
}

func TestClaimOfAnUnreadableOwnerHoldsNoHandover(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.addClaimOwnedBy("ClusterRole", "view")
	web := h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))

	web.setManifests(h.twoReplicas("Deployment", "new"))

	web.waitLeftovers()
}

func TestHeldRecreateRehearsesOneLeftoverAlone(t *testing.T) {
	h := newHarness(t)
	web := h.startServing("ReplicaSet", "force: {approval: Manual}", h.twoReplicas("ReplicaSet", "old"))
	pods := h.pods("app=old")

	web.setManifests(h.twoReplicas("ReplicaSet", "new"))
	web.waitReason(v1alpha1.ReasonAwaitingApproval)
	h.Expect(h.requests(isDryRun, onResource("pods"), onVerb("delete"))).To(HaveEach(HaveField("Name", pods[0].Name)))

	web.approve("ReplicaSet", "web")
	web.waitLeftovers()
	h.Expect(h.requests(isDryRun, onName(pods[1].Name))).NotTo(BeEmpty())
}

func TestClaimThatWouldGoWithALeftoverNeedsApproval(t *testing.T) {
	h := newHarness(t)
	web := h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))
	h.addClaimOwnedBy("Pod", h.pods("app=old")[0].Name)

	web.setManifests(h.twoReplicas("Deployment", "new"))
	h.Expect(web.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("the claims results"))
	h.expectDeleted()

	// An adopted Pod keeps its claim, so that needs no approval.
	web.recreateWith("Deployment", "web", h.merged(h.twoReplicas("Deployment", "old"), selectTier))
	h.expectDeleted(web.old)
}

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

func TestClaimThatWouldGoWithALeftoverNeedsApproval(t *testing.T) {
	h := newHarness(t)
	web := h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))
	pod := h.pods("app=old")[0]
	h.apply("app", h.merged(claimTemplate("results", "1Gi"), fmt.Sprintf(
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: %s, uid: %s}]}}", pod.Name, pod.UID)))

	web.setManifests(h.twoReplicas("Deployment", "new"))
	h.Expect(web.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("the claims results"))
	h.expectDeleted()

	// An adopted Pod keeps its claim, so that needs no approval.
	web.recreateWith("Deployment", "web", h.merged(h.twoReplicas("Deployment", "old"), selectTier))
	h.expectDeleted(web.old)
}

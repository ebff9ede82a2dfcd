package envtest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// withoutDeletingReplicaSets has all the other rights that a Deployment's handover takes.
func withoutDeletingReplicaSets() harnessOption {
	return withRights(allow("get,list,watch,create,patch,delete", "apps", "deployments"), allow("get,list,watch", "apps", "replicasets"))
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

func TestStatefulSetStaysIfAPolicyKeepsItsUnfitPods(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(true, databaseClaims...)
	fs := h.sync("", databaseSet("1Gi"))
	h.waitDatabase()
	h.deny("DELETE", "pods", "true")

	fs.setManifests(h.merged(databaseSet("1Gi"), "spec: {serviceName: store}"))

	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(containAll("db-0", policyMessage))
	h.expectDeleted()
}

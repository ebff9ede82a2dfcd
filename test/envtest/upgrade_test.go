package envtest

import (
	"crypto/sha256"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These tests start the operator on what an earlier release stored: see testdata/upgrade/README.md.

// expectEnded waits for the end of the one replacement, that of the ConfigMap app.
func (f *forceSync) expectEnded(old types.UID, outcome v1alpha1.Outcome, value string) {
	h := f.h
	h.t.Helper()
	ended := f.waitFor("the end of the replacement", func(o *v1alpha1.ForceSync) bool { return len(o.Status.History) > 0 })
	h.Expect(ended.Status.History).To(ConsistOf(And(
		HaveField("Outcome", outcome), HaveField("OldUID", old), HaveField("NewUID", h.uid("ConfigMap", "app")))))
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal(value))
	f.waitNothingOwed()
}

func TestUpgradeFinishesAReplacementThatWaitsForAFinalizer(t *testing.T) {
	h, fs := storedState(t, "waiting")
	old := h.uid("ConfigMap", "app")

	h.startOperator()
	h.expectNone(isTargetPatch)
	h.Expect(h.field("ConfigMap", "app", ".metadata.finalizers[*]")).To(Equal(holdFinalizer))
	h.edit("ConfigMap", "app", "metadata: {finalizers: null}")

	fs.expectEnded(old, v1alpha1.OutcomeReplaced, "two")
	fs.waitReady()
	h.Expect(h.deletedUIDs()).To(Or(BeEmpty(), ConsistOf(old)))
}

func TestUpgradeFinishesAReplacementWhoseOldObjectIsGone(t *testing.T) {
	h, fs := storedState(t, "gone")
	old := fs.object("ConfigMap", "app").Replacement.OldUID

	h.startOperator()

	fs.expectEnded(old, v1alpha1.OutcomeReplaced, "two")
	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".metadata.labels.team")).To(Equal("a"), "only the journal has this label")
	h.expectDeleted()
}

func TestUpgradeFinishesARestore(t *testing.T) {
	h, fs := storedState(t, "restoring")
	old := fs.object("ConfigMap", "app").Replacement.OldUID
	h.deny("CREATE", "configmaps", refusesTwoForReal)

	h.startOperator()

	fs.expectEnded(old, v1alpha1.OutcomeRestored, "one")
	fs.waitReason(v1alpha1.ReasonRestored)
	h.expectNone(isTargetWrite)
	h.expectDeleted()
}

func TestUpgradeFinishesAHandover(t *testing.T) {
	h, fs := storedState(t, "handover")
	leftover := fs.object("Deployment", "web").Leftovers[0]
	h.runPods("app=old")
	h.waitField("ReplicaSet", leftover.Name, ".status.availableReplicas", "2")
	web := handover{forceSync: fs, kind: "Deployment"}
	for _, pod := range h.pods("app=old") {
		web.pods = append(web.pods, pod.UID)
	}

	h.startOperator()
	fs.requestSync()
	fs.waitObjectReason("Deployment", "web", v1alpha1.ReasonHandingOver)
	web.expectOldPodsServing()
	web.complete()

	fs.waitReady()
	h.expectDeleted(leftover.UID)
}

func TestUpgradeEndsAPatchWithTheSavedValues(t *testing.T) {
	h, fs := storedState(t, "patch")

	h.startOperator()
	fs.requestSync()
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())
	fs.endPatches()

	h.expectSettings(`{"mode": "slow", "size": "small"}`)
	h.Expect(h.fieldOwners("ConfigMap", "settings", "f:data", "f:mode")).To(ConsistOf(platform))
}

func TestUpgradeHonoursAnApprovalIDThatWasIssued(t *testing.T) {
	// An ID hashes the UID, which is another on each run. The stored pair shows that the formula is the old one.
	issued := func(uid types.UID) string {
		return fmt.Sprintf("%.6x", sha256.Sum256([]byte(uid+"/v1-11f17f41c001d285-44136fa3")))
	}
	h, fs := storedState(t, "approval")
	stored, old := fs.get(), h.uid("ConfigMap", "app")
	h.Expect(stored.Status.Objects[0].ApprovalID).To(Equal(issued("2b5fa42e-4bbc-4bfe-8a1f-4270be6f7fb8")))
	stored.Status.Objects[0].ApprovalID = issued(old)
	h.must(h.client.Status().Update(h.ctx, stored))

	h.startOperator()
	fs.requestSync()
	fs.waitReason(v1alpha1.ReasonAwaitingApproval)
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())
	fs.annotate(v1alpha1.AnnotationApprove, issued(old))

	fs.expectEnded(old, v1alpha1.OutcomeReplaced, "two")
	h.expectDeleted(old)
}

func TestUpgradeDoesNotRerunAJobThatIsGone(t *testing.T) {
	h, fs := storedState(t, "job")

	h.startOperator()
	fs.expectNoRerun()

	fs.waitReady()
	h.Expect(fs.object("Job", "migrate").Result).To(Equal(v1alpha1.JobComplete))
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())
}

func TestUpgradeWritesNothingToConvergedObjects(t *testing.T) {
	h, fs := storedState(t, "converged")
	h.runPods("")

	h.startOperator()
	fs.requestSync()
	fs.waitReady()
	// The second operator reads whatever the first has made of the status.
	h.restartOperator()
	fs.requestSync()

	h.Expect(fs.waitReady().Status.Synced).To(Equal("5/5"))
	h.expectNone(isTargetWrite)
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())
}

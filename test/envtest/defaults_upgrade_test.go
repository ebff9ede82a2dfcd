package envtest

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These tests start the operator on what was stored before hashes had a key, and before disks grew by default.

// The set has the policy OnChange, under which any revision that seems new costs its object.
func TestUpgradeKeysHashesWithoutARerunOrADelete(t *testing.T) {
	h, fs := storedState(t, "secret-source")
	stored := longHash.FindAllString(toYAML(fs.get().Status), -1)

	h.startOperator()
	fs.requestSync()
	fs.waitReady()
	h.restartOperator()
	fs.requestSync()

	status := fs.waitReady().Status
	h.Expect(status.Synced).To(Equal("4/4"))
	h.Expect(fs.object("Job", "migrate").Result).To(Equal(v1alpha1.JobComplete))
	h.Expect(h.requests(isTargetWrite, request.created)).To(BeEmpty())
	h.Expect(h.requests(isTargetDelete)).To(BeEmpty())
	h.expectNothingWasAsked()
	for _, hash := range stored {
		// The end of a UID looks like a hash.
		if !strings.Contains(toYAML(uidsIn(status)), hash) {
			h.Expect(toYAML(status)).NotTo(ContainSubstring(hash), "a hash without a key is left")
		}
	}

	// An edit is still told from no edit.
	source := string(getTyped[corev1.Secret](h, "source").Data["all.yaml"])
	h.putSecretSource("source", "", strings.Replace(source, "app:1", "app:2", 1))
	h.waitExists("Job", "migrate")
	h.expectDeleted()
}

func uidsIn(status v1alpha1.ForceSyncStatus) (uids []types.UID) {
	for _, object := range status.Objects {
		uids = append(uids, object.UID)
	}
	return uids
}

func TestUpgradeHonoursApprovalIDsThatWereIssuedWithoutAKey(t *testing.T) {
	h, fs := storedState(t, "secret-approval")
	stored := fs.get()
	var ids []string
	// An ID hashes the UID, which is another on each run. The stored pairs show that the formula is the old one.
	for i, pending := range []struct{ uid, revision string }{
		{"0dec8ad2-18d2-477d-9f40-ba01566559e4", "v1-11f17f41c001d285-44136fa3"},
		{"7e1f1b58-a133-4a9a-a848-817593766ea4", "v1-d9da9d84108d0880-44136fa3"},
	} {
		issued := func(uid string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(uid+"/"+pending.revision))) }
		object := &stored.Status.Objects[i]
		h.Expect(object.ApprovalID).To(Equal(issued(pending.uid)))
		object.ApprovalID = issued(string(object.UID))
		ids = append(ids, object.ApprovalID)
	}
	old := uidsIn(stored.Status)
	h.must(h.client.Status().Update(h.ctx, stored))

	h.startOperator()
	fs.requestSync()
	fs.waitReason(v1alpha1.ReasonAwaitingApproval)
	// The second operator no longer finds those IDs in the status.
	h.restartOperator()
	fs.requestSync()
	h.expectDeleted()
	fs.annotate(v1alpha1.AnnotationApprove, strings.Join(ids, ","))

	fs.waitReady()
	h.expectDeleted(old...)
}

func TestUpgradeGrowsNoDisk(t *testing.T) {
	h, fs := storedState(t, "small-claims")
	h.provideStorage(true, databaseClaims...)
	for _, claim := range databaseClaims {
		// Without a change, a claim that is older than its volume is bound only at the next resync.
		h.edit("PersistentVolumeClaim", claim, "metadata: {labels: {volume: provided}}")
	}
	h.waitDatabase()

	h.startOperator()
	fs.requestSync()

	h.Expect(fs.waitReady().Spec.Force.VolumeClaims).To(Equal(v1alpha1.VolumeClaimsKeep))
	h.Expect(fs.object("StatefulSet", "db").Reason).To(Equal(v1alpha1.ReasonClaimsNotExpanded))
	h.expectClaimSize("1Gi")
	h.Expect(h.requests(isTargetWrite)).To(BeEmpty())
}

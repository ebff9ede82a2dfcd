package envtest

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// scaledDatabase loses the claims of the replicas that it drops.
func (h *harness) scaledDatabase(size string, replicas int) string {
	return h.merged(h.merged(databaseSet(size), deleteClaims), fmt.Sprintf("spec: {replicas: %d}", replicas))
}

// startHeldDatabase starts the recreate of a running database of two replicas, which waits for release.
func (h *harness) startHeldDatabase(replicas int) (fs *forceSync, database runningDatabase, release func()) {
	h.t.Helper()
	h.provideStorage(true, databaseClaims...)
	fs = h.sync("", h.scaledDatabase("1Gi", 2))
	database, release = h.waitDatabase(), h.hold("StatefulSet", "db")
	if fs.setManifests(h.scaledDatabase("2Gi", replicas)); replicas < 2 {
		fs.approve("StatefulSet", "db")
	}
	h.waitTerminating("StatefulSet", "db")
	return fs, database, release
}

func TestLateEditThatCostsClaimsNeedsApproval(t *testing.T) {
	h := newHarness(t)
	fs, database, release := h.startHeldDatabase(2)

	fs.setManifests(h.scaledDatabase("3Gi", 1))
	fs.requestSync()
	release()

	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("1 of its 2 replicas"))
	database.expectUndisturbed()
}

func TestLateEditThatSavesAClaimIsHeeded(t *testing.T) {
	h := newHarness(t)
	fs, _, release := h.startHeldDatabase(0)
	create := h.pauseAfter(isTargetPatch, onResource("statefulsets"))

	fs.setManifests(h.scaledDatabase("2Gi", 1))
	fs.requestSync()
	release()

	create.wait()
	h.Expect(h.field("StatefulSet", "db", ".spec.replicas")).To(Equal("1"))
	create.release()
}

func TestLateEditThatCostsClaimsStillBringsBackAMissingObject(t *testing.T) {
	h := newHarness(t)
	fs, _, release := h.startHeldDatabase(2)
	h.deny("CREATE", "statefulsets", "object.spec.replicas > 1")
	release()
	fs.waitReason(v1alpha1.ReasonDenied)

	fs.setManifests(h.scaledDatabase("2Gi", 1))

	fs.waitReady()
	h.Expect(h.field("StatefulSet", "db", ".spec.replicas")).To(Equal("1"))
}

func TestLateEditCreatedBeforeACrashIsNoNewcomer(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	h.editAs("other", "ConfigMap", "app", "metadata: {labels: {team: theirs}}")
	release := fs.startHeld()
	fs.setValue("three")
	fs.requestSync()
	create := h.pauseAfter(isTargetPatch)
	release()
	create.wait()
	third := h.uid("ConfigMap", "app")

	h.operator.crash()
	fs.setValue("four")
	h.startOperator()

	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("four"))
	h.Expect(h.fieldOwners("ConfigMap", "app", "f:metadata", "f:labels", "f:team")).To(ConsistOf("other"))
	h.expectDeleted(fs.old, third)
}

// disownLate starts a recreate that adopts the Pods, and during its wait edits it into one that does not.
func (h *harness) disownLate() (web handover, release func()) {
	h.t.Helper()
	web = h.startServing("Deployment", "", h.twoReplicas("Deployment", "old"))
	release = h.hold("Deployment", "web")
	web.setManifests(h.merged(h.twoReplicas("Deployment", "old"), selectTier))
	h.waitTerminating("Deployment", "web")
	web.setManifests(h.twoReplicas("Deployment", "new"))
	web.requestSync()
	return web, release
}

func TestNewcomerSurvivesALateEditThatWasPutOff(t *testing.T) {
	h := newHarness(t)
	web, release := h.disownLate()
	h.operator.crash()
	release()
	h.waitGone("Deployment", "web")
	h.apply("other", h.twoReplicas("Deployment", "theirs"))

	h.startOperator()

	web.waitReason(v1alpha1.ReasonContested)
	h.Expect(h.requests(isTargetDelete, onResource("deployments"))).To(HaveLen(1))
}

func TestLateSelectorThatDisownsThePodsIsReviewed(t *testing.T) {
	h := newHarness(t)
	web, release := h.disownLate()
	h.addClaimOwnedBy("Pod", h.pods("app=old")[0].Name)

	release()

	h.Expect(web.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("the claims results"))
	h.expectDeleted(web.old)
}

func TestRestoredBackupIsNotTakenForALateEdit(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	backup := h.get("ConfigMap", "app")
	fs.recreateWith("ConfigMap", "app", frozenConfigMap("app", "later"))
	fs.waitReady()
	second := h.uid("ConfigMap", "app")
	release := fs.startHeld()
	h.operator.crash()
	release()
	h.waitGone("ConfigMap", "app")

	owners := backup.GetManagedFields()
	owners[0].Time = new(metav1.NewTime(owners[0].Time.Add(-time.Hour)))
	backup.SetResourceVersion("")
	h.must(h.client.Create(h.ctx, backup))
	// A create would give the fields to its own manager, so backup tools write the owners afterwards.
	backup.SetManagedFields(owners)
	h.must(h.client.Update(h.ctx, backup))
	h.startOperator()

	fs.waitReason(v1alpha1.ReasonContested)
	h.expectDeleted(fs.old, second)
}

func TestEditOfALaterWaveStillBringsBackAMissingObject(t *testing.T) {
	h := newHarness(t)
	set := func(first, app string) []string {
		return []string{frozenConfigMap("first", first), h.inWave(1, frozenConfigMap("app", app))}
	}
	fs := h.sync("", set("one", "one")...)
	fs.waitReady()
	release := h.hold("ConfigMap", "app")
	fs.setManifests(set("one", "two")...)
	h.waitTerminating("ConfigMap", "app")
	h.deny("CREATE", "configmaps", "object.metadata.name == 'app' && object.data.key != 'good'")
	release()
	fs.waitReason(v1alpha1.ReasonDenied)

	fs.setManifests(set("two", "good")...)

	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("good"))
}

func TestMistypedAccountLeavesNoObjectMissing(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	h.operator.crash()
	fs.setField("/spec/serviceAccountName", "nope")
	release()
	h.startOperator()

	h.waitField("ConfigMap", "app", ".data.key", "two")
	fs.waitReason(v1alpha1.ReasonServiceAccountNotFound)
}

func TestUnreadableSourceLeavesNoObjectMissing(t *testing.T) {
	h := newHarness(t)
	h.putSource(sourceKeys{"a.yaml": frozenConfigMap("app", "one")})
	fs := h.sync(fromSource)
	fs.waitReady()
	release := h.hold("ConfigMap", "app")
	h.putSource(sourceKeys{"a.yaml": frozenConfigMap("app", "two")})
	fs.waitReason(v1alpha1.ReasonWaitingForDeletion)
	h.failRequests(1000, 500, isTenants, onVerb("get"), onName("source"))
	h.failRequests(1, 500, isTargetPatch, onName("app"))

	release()

	h.waitField("ConfigMap", "app", ".data.key", "two")
	h.clearFaults()
	fs.waitReady()
}

func TestNewObjectThatAcceptsNoUpdateEndsItsReplacement(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", jobWithTag("app", "1"))
	fs.waitSynced()
	h.editAs("other", "Job", "app", "metadata: {labels: {team: theirs}}")
	h.mutate("UPDATE", "jobs").patchWith(`[{"op":"add","path":"/spec/template/spec/hostname","value":"x"}]`)
	fs.setManifests(jobWithTag("app", "2"))
	fs.waitReason(v1alpha1.ReasonAwaitingApproval)

	fs.approve("Job", "app")

	fs.waitEvent(v1alpha1.EventCaution, "could not be given back")
	fs.waitNothingOwed()
}

// editBehindAMigration starts a replacement in wave 1. During its wait come the value "three", and a Job in wave 0.
func (h *harness) editBehindAMigration() (fs replacing, release func()) {
	h.t.Helper()
	fs = h.syncFrozen("")
	release = fs.startHeld()
	fs.setManifests(jobWithTag("migrate", "3"), h.inWave(1, frozenConfigMap("app", "three")))
	fs.waitObjectReason("Job", "migrate", v1alpha1.ReasonWaitingForHealth)
	return fs, release
}

func TestLateEditWaitsForItsEarlierWaves(t *testing.T) {
	h := newHarness(t)
	fs, release := h.editBehindAMigration()

	release()
	fs.expectReplaced("two")

	h.completeJob("migrate")
	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("three"))
}

func TestLateEditWhoseWavesAreDoneCostsNoSecondDelete(t *testing.T) {
	h := newHarness(t)
	fs, release := h.editBehindAMigration()
	h.completeJob("migrate")
	fs.waitObject("Job", "migrate", "its result", func(o v1alpha1.ObjectStatus) bool { return o.Result == v1alpha1.JobComplete })

	release()

	fs.waitReady()
	fs.expectReplaced("three")
}

func TestLateEditThatCannotBeJournalledLeavesNothingMissing(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	refused := h.failRequests(math.MaxInt, http.StatusInternalServerError, isWrite, onVerb("create"), onResource("secrets"))
	fs.setValue("three")
	h.Eventually(refused.Load).ShouldNot(BeZero())

	release()

	fs.expectReplaced("three")
	fs.waitReady()
}

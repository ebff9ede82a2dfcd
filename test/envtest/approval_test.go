package envtest

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// waitHeld waits for a hold, checks that it says how to go on, and returns its approval ID.
func (f *forceSync) waitHeld(reason, kind, name string) string {
	f.h.t.Helper()
	id := f.waitObjectReason(kind, name, reason).ApprovalID
	f.h.Expect(id).NotTo(BeEmpty())
	f.h.Expect(f.waitReason(reason)).To(containAll(v1alpha1.AnnotationApprove, id))
	f.h.Expect(f.condition(v1alpha1.ConditionReconciling).Status).To(Equal(metav1.ConditionTrue))
	return id
}

func TestManualApprovalHoldsTheDelete(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("force: {approval: Manual}")
	fs.setValue("two")
	id := fs.waitHeld(v1alpha1.ReasonAwaitingApproval, "ConfigMap", "app")
	h.Expect(fs.object("ConfigMap", "app")).To(And(
		HaveField("Action", v1alpha1.ActionRecreate), HaveField("Replacement.Step", v1alpha1.StepPlanned)))
	fs.waitNothingOwed()

	fs.annotate(v1alpha1.AnnotationApprove, "true,*,"+id[:len(id)-1]+","+id+"0")
	h.restartOperator()
	fs.requestSync()
	fs.expectUntouched()

	fs.annotate(v1alpha1.AnnotationApprove, "other, "+id)
	fs.expectReplaced("two")
}

func TestApprovalStandsForOneUIDAndOneRevision(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("force: {approval: Manual}")
	change := func(value string) string {
		fs.setValue(value)
		return fs.waitHeld(v1alpha1.ReasonAwaitingApproval, "ConfigMap", "app")
	}
	forTwo := change("two")
	h.Expect(change("three")).NotTo(Equal(forTwo))
	fs.annotate(v1alpha1.AnnotationApprove, forTwo)
	fs.requestSync()
	fs.expectUntouched()

	fs.setValue("two")
	fs.expectReplaced("two")
	change("one")
	fs.approve("ConfigMap", "app")
	fs.waitReady()

	h.Expect(change("two")).NotTo(Equal(forTwo))
	h.Expect(h.deletedUIDs()).To(HaveLen(2))
}

func TestManualApprovalDoesNotHoldAnUpdate(t *testing.T) {
	fs := newHarness(t).sync("force: {approval: Manual}", plainConfigMap("app", "one"))
	fs.waitReady()
	fs.expectOutcome(plainConfigMap("app", "two"), isUpdated)
}

func TestApprovedDeleteIsRehearsedAgain(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("force: {approval: Manual}")
	fs.setValue("two")
	fs.waitReason(v1alpha1.ReasonAwaitingApproval)
	h.deny("CREATE", "configmaps", "true")

	fs.approve("ConfigMap", "app")
	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(ContainSubstring(policyMessage))
	fs.expectUntouched()
}

func TestManifestOverridesTheSpecsApproval(t *testing.T) {
	h := newHarness(t)
	before := h.annotated(frozenConfigMap("app", "one"), v1alpha1.AnnotationApproval, "Manual")
	fs := h.sync("force: {approval: Automatic}", before)
	fs.waitSynced()
	fs.expectOutcome(h.merged(before, "data: {key: two}"), isRecreatedApproved)
}

func TestProtectedObjectsNeedAnApproval(t *testing.T) {
	t.Parallel()
	const relabel = "metadata: {labels: {team: a}}"
	for name, c := range map[string]struct {
		setup, manifest string
		prepare         func(*harness)
		// named is what the message must say is at stake.
		named string
	}{
		"Namespace": {manifest: innerNamespace, named: "everything in the namespace"},
		"ConfigMap with another's key": {manifest: plainConfigMap("app", "one"), named: "theirs", prepare: func(h *harness) {
			h.edit("ConfigMap", "app", "data: {theirs: x}")
		}},
		"Secret with another's key": {
			manifest: `{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {ours: x}}`, named: "theirs",
			prepare: func(h *harness) { h.edit("Secret", "app", "stringData: {theirs: "+secretMarker+"}") },
		},
		"custom resource with a finalizer": {setup: widgetCRD, manifest: widgetIn("app", "east"), named: holdFinalizer, prepare: func(h *harness) {
			h.hold(widgetKind, "app")
		}},
		"owner of a claim": {manifest: plainConfigMap("app", "one"), named: "claim", prepare: func(h *harness) {
			h.apply("admin", h.merged(baseClaim, fmt.Sprintf(
				"metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: app, uid: %s}]}", h.uid("ConfigMap", "app"))))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.apply("admin", c.setup)
			fs := h.sync("force: {policy: OnChange, approval: Automatic, propagation: Background}", c.manifest)
			entry := fs.waitSynced().Status.Objects[0]
			if c.prepare != nil {
				c.prepare(h)
			}
			fs.setManifests(h.merged(c.manifest, relabel))

			fs.waitHeld(v1alpha1.ReasonAwaitingApproval, entry.Kind, entry.Name)
			h.Expect(fs.condition(v1alpha1.ConditionSynced).Message).To(ContainSubstring(c.named))
			h.expectDeleted()
			fs.approve(entry.Kind, entry.Name)
			h.Eventually(h.deletedUIDs).Should(ConsistOf(entry.UID))
		})
	}
}

func TestAnnotationOnTheLiveObjectWaivesNoProtection(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", baseClaim)
	fs.waitSynced()
	h.edit("PersistentVolumeClaim", "app", "metadata: {annotations: {forcesync.dev/approval: Automatic}}")
	fs.expectOutcome(h.merged(baseClaim, "spec: {storageClassName: other}"), isRecreatedApproved)
}

func TestBoundVolumeIsNotDeletedEvenWithConsent(t *testing.T) {
	h := newHarness(t)
	volume := `{apiVersion: v1, kind: PersistentVolume, metadata: {name: $NS, annotations: {forcesync.dev/approval: Automatic}},
		spec: {storageClassName: $NS, capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data/one}}}`
	fs := h.sync("", volume)
	h.waitField("PersistentVolume", "$NS", ".status.phase", "Available")
	h.apply("admin", h.merged(baseClaim, "spec: {storageClassName: $NS}"))
	h.waitField("PersistentVolume", "$NS", ".status.phase", "Bound")

	fs.setManifests(h.merged(volume, "spec: {hostPath: {path: /data/two}}"))
	h.Expect(fs.waitReason(v1alpha1.ReasonInUse)).To(ContainSubstring(h.namespace + "/app"))
	h.expectDeleted()
}

func TestWhatOthersMadeUnchangeableIsRecreatedOnlyOnApproval(t *testing.T) {
	t.Parallel()
	for reason, meddle := range map[string]func(*harness){
		v1alpha1.ReasonDrifted: func(h *harness) { h.edit("ConfigMap", "app", "{immutable: true, data: {key: theirs}}") },
		v1alpha1.ReasonContested: func(h *harness) {
			h.delete("ConfigMap", "app")
			h.apply("newcomer", frozenConfigMap("app", "theirs"))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync("", plainConfigMap("app", "one"))
			fs.waitReady()
			h.operator.stop()
			meddle(h)
			theirs := h.uid("ConfigMap", "app")
			h.startOperator()

			fs.waitHeld(reason, "ConfigMap", "app")
			fs.requestSync()
			h.expectDeleted()
			fs.approve("ConfigMap", "app")
			fs.waitReady()
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
			h.expectDeleted(theirs)
		})
	}
}

func TestPrintedCommandApprovesAllThatIsHeld(t *testing.T) {
	const earlier = "0123456789ab"
	h := newHarness(t)
	fs := h.sync("force: {approval: Manual}", frozenConfigMap("a", "one"), frozenConfigMap("b", "one"))
	fs.waitReady()
	a, b := h.uid("ConfigMap", "a"), h.uid("ConfigMap", "b")
	fs.annotate(v1alpha1.AnnotationApprove, earlier)
	fs.setManifests(frozenConfigMap("a", "two"), frozenConfigMap("b", "two"))

	_, arguments, printed := strings.Cut(fs.waitReason(v1alpha1.ReasonAwaitingApproval), ": kubectl ")
	h.Expect(printed).To(BeTrue())
	fs.waitEvent(v1alpha1.ReasonAwaitingApproval, arguments)
	h.Expect(fs.get().Status.Objects).To(HaveEach(HaveField("Message", Not(ContainSubstring("kubectl")))))
	h.kubectl("", strings.Fields(arguments)...)

	h.Expect(fs.waitReady().Annotations[v1alpha1.AnnotationApprove]).To(HavePrefix(earlier + ","))
	h.expectDeleted(a, b)
	// Flux reverts what such managers write.
	h.Expect(h.fieldOwners("ForceSync", "app", "f:metadata", "f:annotations", "f:"+v1alpha1.AnnotationApprove)).To(ConsistOf(Not(HavePrefix("kubectl"))))
}

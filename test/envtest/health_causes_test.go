package envtest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func (f *forceSync) waitCause(kind, name, words string) {
	f.h.t.Helper()
	f.waitObject(kind, name, "the cause "+words, func(o v1alpha1.ObjectStatus) bool { return strings.Contains(o.Message, words) })
}

func (h *harness) mayListEvents() bool {
	return h.may(tenantUser(h.namespace), authorizationv1.ResourceAttributes{Namespace: h.namespace, Verb: "list", Resource: "events"})
}

// waitAsked waits until the tenant has asked about a resource, and for a whole pass after that.
func (f *forceSync) waitAsked(resource string) {
	f.h.t.Helper()
	f.h.Eventually(f.h.requests).WithArguments(isTenants, onResource(resource)).ShouldNot(BeEmpty())
	f.requestSync()
}

// syncClaimBeforeItsUser syncs a claim of a class with the binding mode, and a later wave.
func (h *harness) syncClaimBeforeItsUser(mode string) *forceSync {
	h.apply("admin", "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS}, provisioner: example.invalid/none, volumeBindingMode: "+mode+"}")
	return h.sync("", h.merged(dataClaim, "spec: {storageClassName: $NS}"), h.inWave(1, plainConfigMap("later", "one")))
}

func TestClaimThatBindsOnFirstUseHoldsNothingUp(t *testing.T) {
	forEachRole(t, "persistentvolumeclaims,configmaps", func(h *harness) {
		fs := h.syncClaimBeforeItsUser("WaitForFirstConsumer")
		if !h.mayListEvents() {
			fs.waitAsked("events")
			h.Expect(fs.object("PersistentVolumeClaim", "data").Reason).To(Equal(v1alpha1.ReasonWaitingForHealth))
			h.grantClusterWide(allow("get", "storage.k8s.io", "storageclasses"))
			fs.requestSync()
		}
		fs.waitReady()
		h.Expect(h.field("PersistentVolumeClaim", "data", ".status.phase")).To(Equal("Pending"))
	})
}

func TestClaimThatBindsAtOnceIsWaitedFor(t *testing.T) {
	t.Parallel()
	for asked, options := range map[string][]harnessOption{"storageclasses": nil, "events": {asNamespaceAdmin()}} {
		t.Run(asked, func(t *testing.T) {
			h := newHarness(t, options...)
			fs := h.syncClaimBeforeItsUser("Immediate")
			fs.waitAsked(asked)
			h.Expect(fs.object("PersistentVolumeClaim", "data").Reason).To(Equal(v1alpha1.ReasonWaitingForHealth))
			h.Expect(h.exists("ConfigMap", "later")).To(BeFalse())
		})
	}
}

func TestWaitSaysWhyAWorkloadHasNoPods(t *testing.T) {
	forEachRole(t, "jobs,deployments,statefulsets", func(h *harness) {
		const account = "spec: {template: {spec: {serviceAccountName: absent}}}"
		fs := h.sync("", h.merged(jobWithTag("migrate", "1"), account), h.merged(webDeployment("1"), account), h.merged(webWorkload("StatefulSet", "db"), account))

		fs.waitCause("Deployment", "web", `"absent" not found`)
		if h.mayListEvents() {
			fs.waitCause("Job", "migrate", `"absent" not found`)
			fs.waitCause("StatefulSet", "web", `"absent" not found`)
			return
		}
		fs.waitAsked("events")
		h.Expect(fs.object("Job", "migrate").Message).To(HaveSuffix("not complete yet."))
	})
}

func TestWaitFollowsItsPodsTroubleAndWritesOnlyNews(t *testing.T) {
	forEachRole(t, "jobs", func(h *harness) {
		fs := h.sync("", jobWithTag("migrate", "1"))
		pod := h.waitPods("job-name=migrate", 1)[0].Name
		h.editStatus("Pod", pod, `conditions: [{type: PodScheduled, status: "False", message: no node for `+secretMarker+`}]`)
		fs.waitCause("Job", "migrate", "cannot be scheduled: no node for [redacted]")

		pulling := func(reason string) {
			h.editStatus("Pod", pod, `{conditions: null, containerStatuses: [{name: app, image: app, imageID: "", ready: false, restartCount: 0, state: {waiting: {reason: `+reason+`}}}]}`)
		}
		pulling("ErrImagePull")
		fs.waitCause("Job", "migrate", "cannot pull its image")

		since := fromNow()
		pulling("ImagePullBackOff")
		h.restartOperator()
		h.Eventually(func() int { return len(h.requests(since, onResource("pods"), onVerb("list"))) }).Should(BeNumerically(">=", 2))
		h.expectNone(since, isStatusWrite)
	})
}

func TestWaitIsPlainWithoutTheRightToSeePodsOrEvents(t *testing.T) {
	h := newHarness(t, withRights(allow(syncVerbs, "batch", "jobs")))
	fs := h.sync("", jobWithTag("migrate", "1"))
	fs.waitAsked("events")
	h.Expect(fs.waitReason(v1alpha1.ReasonWaitingForHealth)).To(HaveSuffix("not complete yet."))
	h.completeJob("migrate")
	fs.waitReady()
}

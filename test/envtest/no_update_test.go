package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// These tests are about an object that a newer policy refuses, so that it accepts no update: not
// even the one that ends a Foreground or Orphan deletion.

const hasFirstTag = "object.spec.template.spec.containers[0].image.endsWith(':1')"

func (h *harness) expectDeletedInBackground(name string) {
	h.t.Helper()
	h.Expect(h.requests(isTargetDelete, onName(name), request.accepted)).To(
		HaveEach(HaveField("Delete.PropagationPolicy", HaveValue(Equal(metav1.DeletePropagationBackground)))))
}

func TestJobThatBreaksAPolicyIsRecreatedOnceItsPodsAreGone(t *testing.T) {
	forEachRole(t, "jobs", func(h *harness) {
		fs := h.syncBefore(jobWithTag("app", "1"))
		pod := h.waitPods("", 1)[0].Name
		release := h.hold("Pod", pod)
		h.deny("CREATE, UPDATE", "jobs", hasFirstTag)

		fs.setManifests(jobWithTag("app", "2"))

		h.waitGone("Job", "app")
		h.Eventually(func() string { return fs.waitReason(v1alpha1.ReasonWaitingForDeletion) }).Should(ContainSubstring(pod))
		h.expectDeletedInBackground("app")
		h.restartOperator()
		h.Consistently(h.exists).WithArguments("Job", "app").Should(BeFalse(), "two runs must not overlap")
		release()
		h.waitField("Job", "app", firstImage, "example.invalid/app:2")
	})
}

func TestDeploymentThatBreaksAPolicyNeedsAnApprovalOfTheOutage(t *testing.T) {
	forEachRole(t, "deployments", func(h *harness) {
		web := h.startServing("Deployment", "", webWorkloadWithTag("Deployment", "old", "1"))
		h.deny("CREATE, UPDATE", "deployments", hasFirstTag)

		web.setManifests(webWorkloadWithTag("Deployment", "new", "2"))
		h.Expect(web.waitReason(v1alpha1.ReasonAwaitingApproval)).To(containAll("outage", "could not be restored"))
		h.expectDeleted()

		web.approve("Deployment", "web")
		h.waitNewUID("Deployment", "web", web.old)
		h.expectDeletedInBackground("web")
		h.Expect(h.pods("app=old")).To(BeEmpty())
	})
}

func TestPruneOfWhatAcceptsNoUpdateDoesNotHang(t *testing.T) {
	forEachRole(t, "jobs,configmaps", func(h *harness) {
		fs := h.syncBefore(jobWithTag("app", "1"))
		h.deny("CREATE, UPDATE", "jobs", hasFirstTag)

		fs.set("prune: true", plainConfigMap("other", "one"))

		fs.waitReady()
		h.Expect(h.exists("Job", "app")).To(BeFalse())
		h.expectDeletedInBackground("app")
	})
}

func TestFreezeIsNotGotRoundByARecreate(t *testing.T) {
	job, newImage := jobWithTag("app", "1"), `spec: {template: {spec: {containers: [{name: app, image: "example.invalid/app:2"}]}}}`
	runChangesInEachRole(t, "jobs", anyKubernetes, map[string]change{
		"of updates": {
			base: job, after: newImage, want: isRefusedFor(policyMessage),
			between: func(h *harness) { h.deny("UPDATE", "jobs", "true") },
		},
		"beside another policy that the old object breaks": {
			base: job, after: newImage, want: isRefusedFor(policyMessage),
			between: func(h *harness) {
				h.deny("UPDATE", "jobs", "true")
				h.deny("CREATE", "jobs", hasFirstTag)
			},
		},
	})
}

package envtest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func (h *harness) vanishingJob(tag string) string {
	h.t.Helper()
	return h.merged(jobWithTag("migrate", tag), "spec: {ttlSecondsAfterFinished: 0}")
}

// expectNoRerun gives the operator every occasion to run a Job again.
func (f *forceSync) expectNoRerun() {
	f.h.t.Helper()
	since := fromNow()
	f.requestSync()
	f.h.restartOperator()
	f.edit("intervalSeconds: 1")
	f.requestSync()
	f.h.expectNone(isTargetWrite, onResource("jobs"))
	f.h.Expect(f.h.requests(isTargetWrite, onResource("jobs"), since)).To(BeEmpty())
}

func TestFinishedJobIsNotRunAgain(t *testing.T) {
	for name, test := range map[string]struct {
		end           func(*harness, string)
		ttl, removed  bool
		reason, shown string
	}{
		"complete":                  {end: (*harness).completeJob, reason: v1alpha1.ReasonReady, shown: "Complete"},
		"complete and then deleted": {end: (*harness).completeJob, removed: true, reason: v1alpha1.ReasonReady, shown: "Complete"},
		"failed with TTL 0":         {end: (*harness).failJob, ttl: true, reason: v1alpha1.ReasonFailed, shown: "Failed"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			job := jobWithTag("migrate", "1")
			if test.ttl {
				job = h.vanishingJob("1")
			}
			fs := h.sync("", job)
			fs.waitSynced()
			test.end(h, "migrate")
			fs.waitReason(test.reason)
			if test.removed {
				h.delete("Job", "migrate")
			}
			if test.removed || test.ttl {
				h.waitGone("Job", "migrate")
			}

			fs.expectNoRerun()
			fs.waitReason(test.reason)
			h.Expect(fs.object("Job", "migrate").Result).To(BeEquivalentTo(test.shown))
			h.Expect(h.exists("Job", "migrate")).To(Equal(!test.removed && !test.ttl))
		})
	}
}

func TestVanishedJobRunsForEachNewRevisionAndARollback(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("")
	for _, tag := range []string{"1", "2", "1"} {
		fs.setManifests(h.vanishingJob(tag), h.inWave(1, plainConfigMap("after", tag)))
		h.waitField("Job", "migrate", firstImage, "example.invalid/app:"+tag)
		h.Expect(h.field("ConfigMap", "after", ".data.key")).NotTo(Equal(tag))
		h.completeJob("migrate")
		fs.waitReady()
		h.waitGone("Job", "migrate")
	}
	h.expectDeleted()
}

func TestVanishedJobRunsAgainOnlyForALabelThatRecreateOnNames(t *testing.T) {
	h := newHarness(t)
	job := func(labels string) string {
		return h.annotated(h.merged(h.vanishingJob("1"), "metadata: {labels: {"+labels+"}}"), v1alpha1.AnnotationRecreateOn, "/metadata/labels/release")
	}
	fs := h.sync("", job("release: one, chart: one"))
	h.completeJob("migrate")
	fs.waitReady()
	h.waitGone("Job", "migrate")

	fs.setManifests(job("release: one, chart: two"))
	fs.waitReady()
	h.Expect(h.exists("Job", "migrate")).To(BeFalse())

	h.restartOperator()
	fs.setManifests(job("release: two, chart: two"))
	h.waitField("Job", "migrate", ".metadata.labels.release", "two")
}

func TestJobsResultOutlivesASuspensionADryRunAndABadSource(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", h.vanishingJob("1"))
	h.completeJob("migrate")
	fs.waitReady()
	h.waitGone("Job", "migrate")

	fs.set("dryRun: true", h.vanishingJob("2"))
	fs.waitReason(v1alpha1.ReasonDryRun)
	fs.set("suspend: true")
	fs.waitReason(v1alpha1.ReasonSuspended)
	fs.set(fromSource)
	fs.waitReason(v1alpha1.ReasonSourceNotFound)
	fs.set("", h.vanishingJob("1"))
	fs.waitReady()
	h.Expect(h.exists("Job", "migrate")).To(BeFalse())
}

func TestJobDeletedWhileRunningIsCreatedAgain(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", jobWithTag("migrate", "1"))
	fs.waitSynced()
	h.waitField("Job", "migrate", ".status.active", "1")
	old := h.uid("Job", "migrate")

	h.delete("Job", "migrate")
	h.waitNewUID("Job", "migrate", old)
	h.completeJob("migrate")
	fs.waitReady()
}

func TestJobThatVanishedUnseenSaysSoAndWaitsForAnApproval(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", h.vanishingJob("1"), h.inWave(1, plainConfigMap("after", "1")))
	fs.waitObjectReason("Job", "migrate", v1alpha1.ReasonWaitingForHealth)
	h.operator.crash()
	h.completeJob("migrate")
	h.waitGone("Job", "migrate")

	h.startOperator()
	h.Expect(fs.waitReason(v1alpha1.ReasonResultUnknown)).To(ContainSubstring("migrate"))
	fs.expectNoRerun()
	h.Expect(h.exists("ConfigMap", "after")).To(BeFalse())

	fs.approve("Job", "migrate")
	fs.waitReady()
	h.Expect(h.exists("ConfigMap", "after")).To(BeTrue())
	h.Expect(h.exists("Job", "migrate")).To(BeFalse())
}

func TestApprovalRunsAFailedJobOnceMore(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{"still there": "{backoffLimit: 0}", "removed by its TTL": "{backoffLimit: 0, ttlSecondsAfterFinished: 0}"} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "jobs,configmaps", func(h *harness) {
				fs := h.sync("force: {approval: Manual}", h.merged(jobWithTag("migrate", "1"), "spec: "+spec), h.inWave(1, plainConfigMap("after", "one")))
				h.waitExists("Job", "migrate")
				for range 2 {
					run := h.uid("Job", "migrate")
					h.failJob("migrate")
					fs.waitObject("Job", "migrate", "the failed run", func(o v1alpha1.ObjectStatus) bool { return o.UID == run && o.ApprovalID != "" })
					h.Expect(fs.waitReason(v1alpha1.ReasonFailed)).To(containAll("approve another run", "kubectl annotate"))
					h.expectNone(isTargetWrite)

					fs.approve("Job", "migrate")

					h.waitNewUID("Job", "migrate", run)
				}
				h.Expect(h.exists("ConfigMap", "after")).To(BeFalse())
				h.completeJob("migrate")
				fs.waitReady()
			})
		})
	}
}

func TestApprovalOfAnotherRunIsNoConsentToALoss(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("", h.merged(jobWithTag("migrate", "1"), "spec: {backoffLimit: 0}"))
	h.failJob("migrate")
	h.apply("job", h.merged(plainConfigMap("output", "one"),
		"metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: migrate, uid: "+string(h.uid("Job", "migrate"))+"}]}"))

	fs.approve("Job", "migrate")

	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("output"))
	h.expectDeleted()
	fs.approve("Job", "migrate")
	h.waitGone("ConfigMap", "output")
}

package envtest

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// unprotected waives the object's protection, so that only a lack of proof can hold its recreate.
func (h *harness) unprotected(manifest string) string {
	h.t.Helper()
	return h.annotated(manifest, v1alpha1.AnnotationApproval, string(v1alpha1.ApprovalAutomatic))
}

// beforeApproval returns the part of a hold's message that comes before the offer to delete.
func beforeApproval(message string) string {
	first, _, _ := strings.Cut(message, v1alpha1.AnnotationApprove)
	return first
}

func TestWitnessIsNamedExactlyWhereverItIsShown(t *testing.T) {
	const field = "spec.volumeClaimTemplates[data].spec.resources.requests.storage"
	forEachRole(t, "statefulsets", func(h *harness) {
		fs := h.sync("force: {policy: Never}", h.merged(databaseSet("1Gi"), "spec: {replicas: 0}"))
		fs.waitSynced()

		// The server blames all of spec, and the new minReadySeconds is no part of the witness.
		fs.setManifests(h.merged(databaseSet("2Gi"), "spec: {replicas: 0, minReadySeconds: 5}"))
		h.Expect(fs.waitReason(v1alpha1.ReasonForceNotAllowed)).To(containAll("the change to "+field+" needs", "The API server says"))

		fs.edit("{dryRun: true, force: {policy: IfImmutable}}")
		planned := fs.waitObjectReason("StatefulSet", "db", v1alpha1.ReasonDryRun)
		h.Expect(planned.Message).To(ContainSubstring(field))
		h.Expect(planned.Replacement.Fields).To(ConsistOf(field))

		fs.edit("dryRun: false")
		h.Expect(fs.waitSynced().Status.History).To(ConsistOf(HaveField("Fields", ConsistOf(field))))
		fs.waitEvent(v1alpha1.EventDeleted, field)
	})
}

// pinTo makes a webhook on Jobs resolve the image to the nth digest.
func (w *mutatingWebhook) pinTo(n int) {
	w.patchWith(fmt.Sprintf(`[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "example.invalid/app@sha256:%064d"}]`, n))
}

const pinnedField = "spec.template.spec.containers[app].image"

// expectHeldInDoubt checks that a recreate waits for a person, with these words.
func (f *forceSync) expectHeldInDoubt(words string) {
	f.h.t.Helper()
	f.h.Expect(f.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring(words))
	f.h.expectDeleted()
}

func TestNewAnswerOfAWebhookIsNotTheUsersChange(t *testing.T) {
	forEachRole(t, "jobs", func(h *harness) {
		webhook := h.mutate("CREATE", "jobs")
		webhook.pinTo(1)
		fs := h.sync("", jobWithTag("app", "stable"))
		fs.waitSynced()
		webhook.pinTo(2)

		fs.setManifests(h.merged(jobWithTag("app", "stable"), "spec: {ttlSecondsAfterFinished: 3600}"))

		fs.waitSynced()
		h.expectDeleted()
		h.Expect(h.field("Job", "app", ".spec.ttlSecondsAfterFinished")).To(Equal("3600"))
	})
}

func TestEditOfAFieldThatAdmissionRewritesRecreatesEachTime(t *testing.T) {
	forEachRole(t, "jobs", func(h *harness) {
		webhook := h.mutate("CREATE", "jobs")
		webhook.pinTo(1)
		fs := h.sync("", jobWithTag("app", "1"))
		fs.waitSynced()

		for _, n := range []int{2, 3} {
			h.Expect(fs.object("Job", "app").Admitted).NotTo(BeEmpty())
			webhook.pinTo(n)
			fs.recreateWith("Job", "app", jobWithTag("app", fmt.Sprint(n)))
		}
		h.Expect(fs.get().Status.History).To(HaveEach(HaveField("Fields", ConsistOf(pinnedField))))
	})
}

func TestAdoptionIsHeldForAFieldThatAdmissionRewrites(t *testing.T) {
	for name, goAhead := range map[string]func(fs *forceSync, job string){
		"until it is approved": func(fs *forceSync, _ string) { fs.approve("Job", "app") },
		"until recreate-on asks": func(fs *forceSync, job string) {
			fs.setManifests(fs.h.annotated(job, v1alpha1.AnnotationRecreateOn, "/spec/template"))
		},
		// With no revision on record, OnChange cannot tell either whether the manifest has changed.
		"also under OnChange": func(fs *forceSync, _ string) {
			fs.edit("force: {policy: OnChange}")
			fs.expectHeldInDoubt("admission rewrites")
			fs.approve("Job", "app")
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "jobs", func(h *harness) {
				webhook := h.mutate("CREATE", "jobs")
				webhook.pinTo(1)
				h.apply(platform, jobWithTag("app", "stable"))
				old, job := h.uid("Job", "app"), h.unprotected(jobWithTag("app", "stable"))
				webhook.pinTo(2)

				fs := h.sync("", job)
				fs.expectHeldInDoubt(pinnedField + ", but admission rewrites")

				goAhead(fs, job)
				h.waitNewUID("Job", "app", old)
			})
		})
	}
}

func TestObjectFromASecretHasNoRecordAndIsHeldForAFieldThatAdmissionRewrites(t *testing.T) {
	forEachRole(t, "jobs,secrets", func(h *harness) {
		publish := func(tag string) {
			h.apply("admin", fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {job.yaml: %q}}",
				h.unprotected(jobWithTag("app", tag))))
		}
		webhook := h.mutate("CREATE", "jobs")
		webhook.pinTo(1)
		publish("1")
		fs := h.sync("manifestsFrom: [{kind: Secret, name: source}]")
		fs.waitSynced()
		h.Expect(fs.object("Job", "app").Admitted).To(BeEmpty())

		webhook.pinTo(2)
		publish("2")

		fs.expectHeldInDoubt("admission rewrites")

		old := h.uid("Job", "app")
		fs.edit("force: {policy: OnChange}")
		h.waitNewUID("Job", "app", old)
	})
}

func TestDefaultThatReturnsInsideAnAtomicListIsHeld(t *testing.T) {
	h := newHarness(t)
	set := h.merged(databaseSet("1Gi"), "spec: {replicas: 0}")
	fs := h.syncBefore(h.merged(set, "spec: {volumeClaimTemplates: ["+strings.Replace(claimTemplate("data", "1Gi"), "spec: {", "spec: {volumeMode: Block, ", 1)+"]}"))

	fs.setManifests(set)

	fs.expectHeldInDoubt("spec.volumeClaimTemplates[data].spec.volumeMode")
}

func TestJobThatAWebhookRewritesOnEveryUpdateIsNotDeletedUnasked(t *testing.T) {
	forEachRole(t, "jobs", func(h *harness) {
		h.apply(platform, jobWithTag("app", "1"))
		h.completeJob("app")
		old := h.uid("Job", "app")
		h.mutate("CREATE, UPDATE", "jobs").patchWith(`[{"op": "add", "path": "/spec/template/spec/imagePullSecrets", "value": [{"name": "mirror"}]}]`)

		fs := h.sync("", h.unprotected(jobWithTag("app", "1")))
		h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(containAll("accepts no update", "webhook"))

		fs.setManifests(h.unprotected(jobWithTag("app", "2")))
		fs.expectHeldInDoubt("accepts no update at all")

		fs.approve("Job", "app")
		h.waitNewUID("Job", "app", old)
	})
}

func TestPatchIsNotBlamedForAFieldThatAdmissionRewrites(t *testing.T) {
	forEachRole(t, "jobs", func(h *harness) {
		webhook := h.mutate("CREATE", "jobs")
		webhook.pinTo(1)
		h.apply(platform, jobWithTag("app", "stable"))
		webhook.pinTo(2)

		fs := h.sync(patchesSpec(patchOf("image", "force: {policy: IfImmutable, approval: Automatic}", `{apiVersion: batch/v1, kind: Job,
			metadata: {name: app}, spec: {template: {spec: {containers: [{name: app, image: "example.invalid/app:stable"}]}}}}`)))

		fs.expectHeldInDoubt("admission rewrites")
	})
}

func TestCauseInTheStatusIsNoWitness(t *testing.T) {
	forEachRole(t, "widgets", func(h *harness) {
		h.grantClusterWide(allow(syncVerbs, "apiextensions.k8s.io", "customresourcedefinitions"))
		const name = "widgets.$NS.example.invalid"
		fs := h.sync("", h.unprotected(widgetsIn(widgetVersion("v1beta1", true, ""))))
		fs.waitReady()
		fs.setManifests(h.unprotected(widgetsIn(widgetVersion("v1beta1", false, ""), widgetVersion("v1", true, ""))))
		fs.waitReady()

		fs.setManifests(h.unprotected(widgetsIn(widgetVersion("v1", true, ""))))
		h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(containAll("status.storedVersions", "migrate"))

		h.editStatus("CustomResourceDefinition", name, "storedVersions: [v1]")
		fs.requestSync()
		fs.waitReady()
		h.expectDeleted()
	})
}

func TestAdoptionIsHeldIfWhatAdmissionDoesCannotBeSeen(t *testing.T) {
	h := newHarness(t)
	h.mutate("CREATE", "jobs").pinTo(1)
	h.apply(platform, jobWithTag("app", "stable"))
	h.deny("CREATE", "jobs", "object.metadata.name != 'app'")

	h.sync("", h.unprotected(jobWithTag("app", "stable"))).expectHeldInDoubt("another name is refused")
}

func TestAdoptionIsHeldUnderAFullQuota(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, basePod, "{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {pods: 1}}}")
	h.waitField("ResourceQuota", "full", ".status.used.pods", "1")
	old := h.uid("Pod", "app")

	fs := h.sync("", h.unprotected(h.merged(basePod, "spec: {restartPolicy: Never}")))
	fs.expectHeldInDoubt("another name is refused")

	fs.approve("Pod", "app")
	h.waitField("Pod", "app", ".spec.restartPolicy", "Never")
	h.expectDeleted(old)
}

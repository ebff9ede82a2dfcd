package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestIgnoredFieldKeepsItsLiveValueThroughUpdatesAndARecreate(t *testing.T) {
	for _, strategy := range []string{"Apply", "Replace"} {
		t.Run(strategy, func(t *testing.T) {
			h := newHarness(t)
			h.runPods("app=web")
			web := func(tag string, replicas int, selector string) string {
				return h.merged(webDeployment(tag), fmt.Sprintf("spec: {replicas: %d, selector: {matchLabels: %s}}", replicas, selector))
			}
			fs := h.sync("ignoreFields: [{group: apps, kind: Deployment, paths: [/spec/replicas]}]\nstrategy: "+strategy, web("1", 2, "{}"))
			expectReplicas := func(want, when string) {
				t.Helper()
				fs.waitReady()
				h.Expect(h.field("Deployment", "web", ".spec.replicas")).To(Equal(want), when)
			}
			expectReplicas("2", "after the first create")
			old := h.uid("Deployment", "web")

			fs.setManifests(web("2", 5, "{}"))
			expectReplicas("2", "after an update, while nobody else owns the field")
			h.kubectl("", "scale", "deployment/web", "--replicas=3")
			fs.requestSync()
			expectReplicas("3", "after a scaling")
			fs.setManifests(web("2", 5, "{tier: web}"))
			expectReplicas("3", "after a recreate")
			h.Expect(h.uid("Deployment", "web")).NotTo(Equal(old))
			fs.setManifests(web("3", 5, "{tier: web}"))
			expectReplicas("3", "after the update that follows a recreate")
		})
	}
}

func TestIgnoreRuleAppliesOnlyToWhatItNames(t *testing.T) {
	h := newHarness(t)
	labelled := func(name string) string {
		return h.merged(plainConfigMap(name, "ours"), "metadata: {labels: {example.invalid/tier: ours}}")
	}
	fs := h.sync(`
		ignoreFields:
		- {name: ignored, paths: [/metadata/labels/example.invalid~1tier]}
		- {kind: Secret, paths: [/data]}
		- {group: apps, paths: [/data]}`, labelled("ignored"), labelled("managed"))
	fs.waitReady()

	for _, name := range []string{"ignored", "managed"} {
		h.edit("ConfigMap", name, "{metadata: {labels: {example.invalid/tier: theirs}}, data: {key: theirs}}")
		h.waitField("ConfigMap", name, ".data.key", "ours")
	}
	h.Expect(h.get("ConfigMap", "ignored").GetLabels()).To(HaveKeyWithValue("example.invalid/tier", "theirs"))
	h.Expect(h.get("ConfigMap", "managed").GetLabels()).To(HaveKeyWithValue("example.invalid/tier", "ours"))
}

func TestImageUpdaterKeepsAnIgnoredFieldInsideAList(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("{readiness: Applied, conflicts: Fail, ignoreFields: [{paths: ['/spec/template/spec/containers/*/image']}]}", webDeployment("1"))
	fs.waitReady()
	h.kubectl("", "set", "image", "deployment/web", "web=example.invalid/web:updated")

	fs.setManifests(h.merged(webDeployment("2"), "spec: {minReadySeconds: 5}"))
	fs.waitReady()
	h.Expect(h.field("Deployment", "web", ".spec.minReadySeconds")).To(Equal("5"))
	h.Expect(h.field("Deployment", "web", firstImage)).To(HaveSuffix(":updated"))
}

func TestPasswordThatAChartRendersAnewCanBeIgnored(t *testing.T) {
	h := newHarness(t)
	secret := func(password string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: app}, immutable: true, stringData: {password: %s}}", password)
	}
	fs := h.sync("{force: {policy: OnChange}, ignoreFields: [{kind: Secret, paths: [/data/password]}]}", secret(secretMarker))
	fs.waitReady()

	fs.setManifests(secret("another"))
	fs.waitReady()
	h.Expect(getTyped[corev1.Secret](h, "app").Data).To(HaveKeyWithValue("password", []byte(secretMarker)))
	h.expectDeleted()
}

func TestRuleForAnAbsentFieldMakesNoNewRevision(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("force: {policy: OnChange}", h.vanishingJob("1"), plainConfigMap("app", "one"))
	h.completeJob("migrate")
	fs.waitReady()
	h.waitGone("Job", "migrate")

	fs.edit("ignoreFields: [{paths: [/spec/replicas]}]")
	fs.waitReady()
	h.Expect(h.exists("Job", "migrate")).To(BeFalse())
	h.expectDeleted()
}

package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func serviceFor(app string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: %s}, ports: [{port: 80}]}}", app)
}

func TestWaveStaysAsItWasWhileOneObjectIsHeldOrRefused(t *testing.T) {
	t.Parallel()
	for reason, test := range map[string]struct{ spec, change string }{
		v1alpha1.ReasonAwaitingApproval: {spec: "force: {approval: Manual}"},
		v1alpha1.ReasonForceNotAllowed:  {spec: "force: {policy: Never}"},
		v1alpha1.ReasonInvalidManifest:  {change: "spec: {replikas: 2}"},
	} {
		t.Run(reason, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.runPods("")
			fs := h.sync(test.spec, plainConfigMap("plain", "one"), frozenConfigMap("same", "one"), serviceFor("old"), webWorkload("Deployment", "old"))
			fs.waitReady()
			since := fromNow()

			fs.setManifests(webAccount, plainConfigMap("added", "one"), plainConfigMap("plain", "two"), frozenConfigMap("same", "one"), serviceFor("new"),
				h.merged(webWorkload("Deployment", "new"), "{"+test.change+"}"), jobWithTag("added", "1"))

			fs.waitReason(reason)
			h.Expect(h.writeOrder(since)).To(HaveExactElements("serviceaccounts/web", "configmaps/added"))
			h.Expect(fs.object("ConfigMap", "plain").Message).To(containAll("waits for Deployment", "web"))
		})
	}
}

func TestRepairsGoOnWhileAChangeIsHeld(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	rest := []string{webService, webDeployment("1"), h.inWave(1, plainConfigMap("late", "one"))}
	fs := h.sync("{readiness: Applied, force: {approval: Manual}}", append(rest, frozenConfigMap("app", "one"))...)
	fs.waitReady()
	fs.setManifests(append(rest, frozenConfigMap("app", "two"))...)
	fs.waitReason(v1alpha1.ReasonAwaitingApproval)

	service := h.uid("Service", "web")
	h.delete("Service", "web")
	h.edit("Deployment", "web", "spec: {template: {metadata: {labels: {tier: other}}}}")
	h.edit("ConfigMap", "late", "data: {key: other}")

	h.waitNewUID("Service", "web", service)
	h.waitField("Deployment", "web", ".spec.template.metadata.labels.tier", "web")
	h.waitField("ConfigMap", "late", ".data.key", "one")
	h.expectDeleted()
}

func TestNewJobStartsAfterTheEditOfItsConfigMap(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("readiness: Applied", plainConfigMap("app", "one"))
	fs.waitReady()
	since := fromNow()

	fs.setManifests(jobWithTag("migrate", "1"), plainConfigMap("app", "two"))

	fs.waitReady()
	h.Expect(h.writeOrder(since)).To(HaveExactElements("configmaps/app", "jobs/migrate"))
}

func TestEditWaitsForLaterRehearsalsWhileAnotherObjectIsBeingReplaced(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("readiness: Applied", frozenConfigMap("slow", "one"), plainConfigMap("plain", "one"), webDeployment("1"))
	fs.waitReady()
	release := h.hold("ConfigMap", "slow")
	fs.setManifests(frozenConfigMap("slow", "two"), plainConfigMap("plain", "one"), webDeployment("1"))
	h.waitTerminating("ConfigMap", "slow")

	fs.setManifests(frozenConfigMap("slow", "two"), plainConfigMap("plain", "two"), h.merged(webDeployment("2"), "spec: {replikas: 2}"))
	fs.waitReason(v1alpha1.ReasonInvalidManifest)
	h.Expect(h.field("ConfigMap", "plain", ".data.key")).To(Equal("one"))

	fs.setManifests(frozenConfigMap("slow", "two"), plainConfigMap("plain", "two"), webDeployment("2"))
	h.waitField("ConfigMap", "plain", ".data.key", "two")
	h.Expect(h.field("Deployment", "web", firstImage)).To(HaveSuffix(":1"), "its stage comes after the replacement")
	release()
	fs.waitReady()
}

func TestServiceFollowsItsPods(t *testing.T) {
	t.Parallel()
	for name, wave := range map[string]int{"in an earlier wave": -1, "in the same wave": 0, "in a later wave": 1} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "services,deployments", func(h *harness) {
				app := func(label string) []string {
					return []string{h.inWave(wave, serviceFor(label)), h.twoReplicas("Deployment", label)}
				}
				h.runPods("app=old")
				fs := h.sync("force: {maxInFlight: 1}", app("old")...)
				fs.waitReady()
				since := fromNow()

				fs.setManifests(app("new")...)

				pods := h.waitPods("app=new", 2)
				h.setPodPhase(pods[0].Name, corev1.PodRunning)
				fs.requestSync()
				h.Expect(h.field("Service", "web", ".spec.selector.app")).To(Equal("old"), "one Pod is not as many as two")
				h.setPodPhase(pods[1].Name, corev1.PodRunning)
				fs.waitReady()
				h.Expect(h.writeOrder(since, isNoDeploymentPatch)).To(HaveExactElements("deployments/web", "services/web", HavePrefix("replicasets/")))
			})
		})
	}
}

func TestServiceDoesNotWaitWhereNoPodsWouldCome(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ service, selector, deployment string }{
		"headless":                      {service: "spec: {clusterIP: None}", selector: "new"},
		"Pods from outside of the set":  {selector: "elsewhere"},
		"a workload that is scaled off": {selector: "new", deployment: "spec: {replicas: 0}"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.runPods("app=old")
			fs := h.sync("", h.merged(serviceFor("old"), "{"+test.service+"}"), webWorkload("Deployment", "old"))
			fs.waitReady()

			fs.setManifests(h.merged(serviceFor(test.selector), "{"+test.service+"}"), h.merged(webWorkload("Deployment", "new"), "{"+test.deployment+"}"))

			h.waitField("Service", "web", ".spec.selector.app", test.selector)
		})
	}
}

func TestOldPodsServeWhileTheServiceCannotMove(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{"suspended": "suspend: true", "unreadable": "manifestsFrom: [{kind: ConfigMap, name: missing}]"} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.runPods("app=old")
			fs := h.sync("", serviceFor("old"), webWorkload("Deployment", "old"))
			fs.waitReady()
			changed := []string{serviceFor("new"), webWorkload("Deployment", "new")}
			fs.setManifests(changed...)
			h.waitPods("app=new", 1)

			fs.edit(spec)
			fs.requestSync()
			h.runPods("app=new")
			h.waitField("Deployment", "web", ".status.availableReplicas", "1")
			fs.requestSync()

			h.Expect(h.deletedUIDs()).To(HaveLen(1), "only the old Deployment")
			fs.set("", changed...)
			fs.waitReady()
			h.waitPods("app=old", 0)
		})
	}
}

func TestServiceMovesBeforeTheLastOldPodOfAStatefulSetGoes(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.runPods("")
	pair := h.merged(quorumSet, "spec: {replicas: 2}")
	fs := h.sync("", serviceFor("db"), pair)
	fs.waitReady()
	since := fromNow()

	fs.setManifests(serviceFor("store"), h.merged(pair, withSelector), h.inWave(1, plainConfigMap("after", "one")))

	fs.waitReady()
	h.Expect(h.writeOrder(since, func(r request) bool { return r.APIGroup == "" })).
		To(HaveExactElements("pods/db-0", "services/web", "pods/db-1", "configmaps/after"))
}

// isNoDeploymentPatch leaves out the return of others' fields to them, which can come at any time after the create.
func isNoDeploymentPatch(r request) bool {
	return r.Resource != "deployments" || r.Verb == "delete" || r.created()
}

func TestCrashAnywhereInAServicesMove(t *testing.T) {
	sweepCrashes(t, crashScenario{
		prepare: func(h *harness) *forceSync {
			h.runPods("")
			fs := h.sync("", serviceFor("old"), webWorkload("Deployment", "old"))
			fs.waitReady()
			return fs
		},
		change: func(fs *forceSync) { fs.setManifests(serviceFor("new"), webWorkload("Deployment", "new")) },
		reason: v1alpha1.ReasonReady,
		kinds:  []string{"Deployment"},
		check: func(h *harness) {
			h.Expect(h.field("Service", "web", ".spec.selector.app")).To(Equal("new"))
			order := h.writeOrder(isNoDeploymentPatch)
			h.Expect(order[len(order)-3:]).To(HaveExactElements("deployments/web", "services/web", HavePrefix("replicasets/")))
		},
	})
}

func TestRenameThatCollidesNamesTheOldObjectAndOffersItsPrune(t *testing.T) {
	forEachRole(t, "services,configmaps", func(h *harness) {
		outside := func(name, port string) string {
			return h.merged(webService, "{metadata: {name: "+name+"}, spec: {type: NodePort, ports: [{port: 80, nodePort: "+port+"}]}}")
		}
		fs := h.sync("prune: true", outside("before", "null"), outside("bystander", "null"), plainConfigMap("unrelated", "one"))
		fs.waitReady()
		old, port := h.uid("Service", "before"), h.field("Service", "before", ".spec.ports[0].nodePort")

		fs.setManifests(h.merged(outside("after", port), "spec: {prots: []}"))
		fs.waitReason(v1alpha1.ReasonInvalidManifest)
		h.Expect(fs.object("Service", "before").ApprovalID).To(BeEmpty(), "a typo is no collision")

		fs.setManifests(outside("after", port), h.merged(plainConfigMap("other", "one"), "typo: true"))
		fs.waitObjectReason("ConfigMap", "other", v1alpha1.ReasonInvalidManifest)
		h.Expect(fs.object("Service", "before").ApprovalID).To(BeEmpty(), "the new one would not be created")

		fs.setManifests(outside("after", port))
		fs.waitObject("Service", "before", "an approval", func(o v1alpha1.ObjectStatus) bool { return o.ApprovalID != "" })
		h.Expect(fs.condition(v1alpha1.ConditionReady).Message).To(containAll("already allocated", "/before", "cannot be rehearsed"))
		h.Expect(fs.object("ConfigMap", "unrelated").ApprovalID + fs.object("Service", "bystander").ApprovalID).To(BeEmpty())
		h.expectDeleted()

		fs.approve("Service", "before")
		fs.waitReady()
		h.Expect(h.deletedUIDs()[0]).To(Equal(old))
		h.Expect(fs.get().Status.History).To(ConsistOf(HaveField("Outcome", v1alpha1.OutcomeDeleted)), "it is no replacement")
	})
}

func TestServiceWaitsForAWorkloadThatTheSameEditScalesUp(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.runPods("app=old")
	green := func(replicas string) string {
		return h.merged(webWorkload("Deployment", "new"), "{metadata: {name: green}, spec: {replicas: "+replicas+"}}")
	}
	fs := h.sync("", serviceFor("old"), webWorkload("Deployment", "old"), green("0"))
	fs.waitReady()

	fs.setManifests(serviceFor("new"), webWorkload("Deployment", "old"), green("2"))

	h.waitPods("app=new", 2)
	h.Expect(h.field("Service", "web", ".spec.selector.app")).To(Equal("old"))
	h.runPods("")
	fs.waitReady()
}

func TestOldPodsServeWhileAnUndoIsHeld(t *testing.T) {
	t.Parallel()
	for kind, spec := range map[string]string{"Deployment": "spec: {replicas: 3}", "StatefulSet": "spec: {replicas: 3, serviceName: web}"} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			app := func(label string) []string {
				return []string{serviceFor(label), h.merged(webWorkload(kind, label), spec)}
			}
			h.runPods("app=old")
			fs := h.sync("force: {approval: Manual}", app("old")...)
			fs.waitReady()
			fs.setManifests(app("new")...)
			fs.approve(kind, "web")
			h.Eventually(h.pods).WithArguments("app=new").ShouldNot(BeEmpty())
			deleted := h.deletedUIDs()

			fs.setManifests(app("old")...)
			fs.waitReason(v1alpha1.ReasonAwaitingApproval)
			h.runPods("app=new")
			h.Eventually(h.field).WithArguments(kind, "web", ".status.readyReplicas").Should(BeElementOf("1", "3"))
			fs.requestSync()
			fs.requestSync()

			h.expectDeleted(deleted...)
			fs.approve(kind, "web")
			fs.waitReady()
			h.waitPods("app=new", 0)
		})
	}
}

func TestDeletedForceSyncLeavesTheOldPodsThatItsServiceSelects(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.runPods("app=old")
	fs := h.sync("", serviceFor("old"), webWorkload("Deployment", "old"))
	fs.waitReady()
	release := h.hold("Deployment", "web")
	fs.setManifests(serviceFor("new"), webWorkload("Deployment", "new"))
	h.waitTerminating("Deployment", "web")

	fs.edit("manifestsFrom: [{kind: ConfigMap, name: missing}]")
	fs.delete()
	fs.waitObjectReason("Service", "web", v1alpha1.ReasonPending)
	h.runPods("")
	release()

	fs.waitGone()
	h.Expect(h.deletedUIDs()).To(HaveLen(1), "only the old Deployment")
	fs.waitEvent(v1alpha1.EventCaution, "left behind", "Service")
}

func TestPruneThatWaitsForAServicesMoveCanBeApproved(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.runPods("app=old")
	fs := h.sync("{prune: true, readiness: Applied}", serviceFor("old"), webWorkload("Deployment", "old"))
	h.waitField("Deployment", "web", ".status.availableReplicas", "1")

	fs.setManifests(serviceFor("new"), h.merged(webWorkload("Deployment", "new"), "metadata: {name: renamed}"))

	fs.approve("Deployment", "web")
	fs.waitReady()
}

func TestRerunWaitsForItsWave(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	job := h.merged(jobWithTag("migrate", "1"), "spec: {backoffLimit: 0}")
	fs := h.sync("", plainConfigMap("app", "one"), job)
	h.failJob("migrate")
	run := h.uid("Job", "migrate")
	fs.setManifests(h.merged(plainConfigMap("app", "two"), "typo: true"), job)
	fs.waitReason(v1alpha1.ReasonInvalidManifest)

	fs.approve("Job", "migrate")
	fs.waitObjectReason("Job", "migrate", v1alpha1.ReasonPending)
	since := fromNow()
	fs.setManifests(plainConfigMap("app", "two"), job)

	h.waitNewUID("Job", "migrate", run)
	h.Expect(h.writeOrder(since)).To(HaveExactElements("configmaps/app", "jobs/migrate"))
}

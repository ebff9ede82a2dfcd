package envtest

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestDriftIsPutRightThroughTheWatch(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("readiness: Applied", plainConfigMap("app", "one"), h.merged(webDeployment("1"), "spec: {replicas: 2}"))
	fs.waitReady()
	old := h.uid("ConfigMap", "app")

	h.edit("ConfigMap", "app", "data: {key: edited, theirs: kept}")
	h.waitField("ConfigMap", "app", ".data.key", "one")
	h.edit("ConfigMap", "app", "data: {key: null}")
	h.waitField("ConfigMap", "app", ".data.key", "one")
	h.Expect(h.field("ConfigMap", "app", ".data.theirs")).To(Equal("kept"))
	h.Expect(h.uid("ConfigMap", "app")).To(Equal(old))

	h.kubectl("", "scale", "deployment/web", "--replicas=0")
	h.waitField("Deployment", "web", ".spec.replicas", "2")

	h.delete("ConfigMap", "app")
	recreated := h.waitNewUID("ConfigMap", "app", old)
	fs.waitObject("ConfigMap", "app", "the new UID", func(o v1alpha1.ObjectStatus) bool { return o.UID == recreated })
	fs.waitReady()
	h.expectDeleted()
}

func TestDriftIsSeenOutsideTheNamespaceAndUnderTheOperatorsOwnManager(t *testing.T) {
	h := newHarness(t)
	h.sync("", h.merged(innerNamespace, "metadata: {labels: {team: shop}}"),
		h.merged(plainConfigMap("app", "one"), "metadata: {namespace: $NS-inner}")).waitReady()

	h.edit("Namespace", "$NS-inner", "metadata: {labels: {team: other}}")
	h.waitField("Namespace", "$NS-inner", ".metadata.labels.team", "shop")

	// The fields keep their owner, and only a value changes.
	edited := h.get("ConfigMap", "$NS-inner/app")
	edited.SetManagedFields(nil)
	edited.Object["data"] = map[string]any{"key": "edited"}
	h.apply("forcesync", toYAML(edited.Object))
	h.waitField("ConfigMap", "$NS-inner/app", ".data.key", "one")
}

func TestDriftIsPutRightAtTheIntervalWithoutWatchRights(t *testing.T) {
	h := newHarness(t, withRights(allow("get,create,patch", "", "configmaps")))
	h.sync("intervalSeconds: 1", plainConfigMap("app", "one")).waitReady()

	h.edit("ConfigMap", "app", "data: {key: edited}")
	h.waitField("ConfigMap", "app", ".data.key", "one")
	h.delete("ConfigMap", "app")
	h.waitExists("ConfigMap", "app")
}

func TestDriftWhileTheOperatorWasDownIsPutRight(t *testing.T) {
	h := newHarness(t)
	h.sync("force: {policy: OnChange}", plainConfigMap("edited", "one"), plainConfigMap("deleted", "one")).waitReady()
	h.operator.crash()
	h.edit("ConfigMap", "edited", "data: {key: edited}")
	h.delete("ConfigMap", "deleted")

	h.startOperator()
	h.waitField("ConfigMap", "edited", ".data.key", "one")
	h.waitExists("ConfigMap", "deleted")
	h.expectDeleted()
}

func TestTargetThatSomeoneIsDeletingIsNotReadyAndComesBack(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("readiness: Applied", plainConfigMap("app", "one"))
	fs.waitReady()
	old, release := h.uid("ConfigMap", "app"), h.hold("ConfigMap", "app")

	h.delete("ConfigMap", "app")
	fs.waitReason(v1alpha1.ReasonWaitingForDeletion)
	release()
	h.waitNewUID("ConfigMap", "app", old)
	fs.waitReady()
}

func TestFightBacksOffAndNamesTheOtherManager(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", plainConfigMap("app", "ours"))
	fs.waitReady()

	rounds := 0
	h.Eventually(func() string {
		if h.field("ConfigMap", "app", ".data.key") == "ours" {
			h.editAs("rival-controller", "ConfigMap", "app", "data: {key: theirs}")
			rounds++
		}
		return fs.condition(v1alpha1.ConditionSynced).Reason
	}).Should(Equal(v1alpha1.ReasonContested))
	h.Expect(rounds).To(BeNumerically("<=", 7))
	h.Expect(fs.condition(v1alpha1.ConditionSynced).Message).To(ContainSubstring("rival-controller"))
	h.editAs("rival-controller", "ConfigMap", "app", "data: {key: again}")
	h.expectNone(isTargetWrite)

	h.waitField("ConfigMap", "app", ".data.key", "ours")
	fs.waitReady()
	h.expectDeleted()
}

func TestQuickEditsOfTheManifestAreNoFight(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("")
	for i := range 8 {
		fs.setManifests(plainConfigMap("app", fmt.Sprint(i)))
		fs.waitReady()
	}
	for _, written := range h.writtenStatuses() {
		h.Expect(conditionOf(written, v1alpha1.ConditionSynced).Reason).NotTo(Equal(v1alpha1.ReasonContested))
	}
}

func TestConvergedForceSyncMakesNoWrites(t *testing.T) {
	for _, strategy := range []string{"Apply", "Replace"} {
		t.Run(strategy, func(t *testing.T) {
			h := newHarness(t)
			// The server rewrites or fills in something in each of these.
			fs := h.sync("{readiness: Applied, intervalSeconds: 1, prune: true, strategy: "+strategy+"}",
				h.merged(webDeployment("1"), `spec: {template: {spec: {tolerations: [], containers: [{name: web, image: web, env: [{name: EMPTY, value: ""}],
					ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5, memory: 1024Mi}}}]}}}`),
				h.merged(webService, "spec: {type: NodePort, clusterIP: ''}"),
				"{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {key: "+secretMarker+"}}",
				"{apiVersion: v1, kind: Pod, metadata: {name: task}, spec: {containers: [{name: app, image: app}]}}",
				jobWithTag("migrate", "1"), dataClaim, innerNamespace)
			fs.waitReady()
			h.waitPods("app=web", 1)
			// A request is served after the earlier passes and their Events.
			fs.requestSync()
			fs.waitReady()

			since := fromNow()
			waitForPasses := func() {
				reads := fromNow()
				h.Eventually(func() int {
					return len(h.requests(isTenants, onResource("secrets"), func(r request) bool { return !isWatch(r) }, reads))
				}).Should(BeNumerically(">=", 3))
			}
			waitForPasses()
			h.restartOperator()
			waitForPasses()
			h.Expect(h.requests(isWrite, since)).To(BeEmpty())
			h.expectDeleted()
		})
	}
}

func TestRulesOfAnAggregatedRoleAreLeftToTheControlPlane(t *testing.T) {
	for _, strategy := range []string{"Apply", "Replace"} {
		t.Run(strategy, func(t *testing.T) {
			h := newHarness(t)
			// Kubernetes' documentation writes an aggregated role with an empty list of rules.
			fs := h.sync("strategy: "+strategy, `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [],
				aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}}]}}`)
			h.Eventually(h.field).WithArguments("ClusterRole", "$NS", ".rules[*]").ShouldNot(BeEmpty())
			fs.requestSync()
			fs.waitReady()
			h.Expect(h.requests(isTargetWrite)).To(HaveLen(1), "each write after the create takes the role's rights away")
		})
	}
}

func TestUnrelatedEditLeavesAHoldForWhatOthersAddedOrRemoved(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ spec, schema, declared, drift string }{
		"a field added under Replace": {
			"strategy: Replace",
			`properties: {size: {type: integer}, lock: {type: string}}, x-kubernetes-validations: [{rule: "!has(oldSelf.lock) || has(self.lock)"}]`,
			"", "lock: theirs",
		},
		"an item removed from a set": {
			"",
			`properties: {size: {type: integer}, zones: {type: array, maxItems: 9, x-kubernetes-list-type: set, items: {type: string, maxLength: 9},
				x-kubernetes-validations: [{rule: "self.all(z, z in oldSelf)"}]}}`,
			"zones: [a, b]", "zones: [a]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			crd := crdWithSpec("Widget", "{type: object, "+c.schema+"}")
			widget := func(size string) string {
				return `{apiVersion: $NS.example.invalid/v1, kind: Widget, metadata: {name: app}, spec: {size: ` + size + `, ` + c.declared + `}}`
			}
			fs := h.sync(c.spec, crd, widget("1"))
			fs.waitReady()
			h.editAs("other", "Widget.$NS.example.invalid", "app", "spec: {"+c.drift+"}")
			fs.waitReason(v1alpha1.ReasonDrifted)

			fs.setManifests(crd, widget("2"))
			fs.requestSync()

			fs.waitReason(v1alpha1.ReasonDrifted)
			h.expectDeleted()
		})
	}
}

package kinds

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestCustomResourcesHealthFollowsTheCommonSigns(t *testing.T) {
	const healthy, waiting, failed = "", v1alpha1.ReasonWaitingForHealth, v1alpha1.ReasonFailed
	const (
		yes, no          = `status: "True"`, `status: "False"`
		current, earlier = ", observedGeneration: 2}", ", observedGeneration: 1}"
	)
	for name, test := range map[string]struct{ status, reason, words string }{
		"no status":                    {"", healthy, ""},
		"cert-manager, issued":         {"conditions: [{type: Ready, " + yes + current + "]", healthy, ""},
		"cert-manager, renewing":       {"conditions: [{type: Ready, " + yes + current + ", {type: Issuing, " + yes + earlier + "]", healthy, ""},
		"cert-manager, just edited":    {"conditions: [{type: Ready, " + yes + earlier + "]", waiting, "generation 1, not yet 2"},
		"cert-manager, not issued":     {"conditions: [{type: Ready, " + no + ", reason: DoesNotExist}]", waiting, "Ready is False: DoesNotExist."},
		"Gateway, programmed":          {"conditions: [{type: Accepted, " + yes + current + ", {type: Programmed, " + yes + current + "]", healthy, ""},
		"Gateway, by default":          {"conditions: [{type: Accepted, status: Unknown, reason: Pending}]", waiting, "Accepted is Unknown"},
		"Gateway, half caught up":      {"conditions: [{type: Accepted, " + yes + current + ", {type: Programmed, " + yes + earlier + "]", waiting, "generation 1"},
		"route, refused":               {"parents: [{conditions: [{type: Accepted, " + no + current + "]}]", waiting, "Accepted is False"},
		"route, just edited":           {"parents: [{conditions: [{type: Accepted, " + yes + earlier + "]}]", waiting, "generation 1"},
		"route, with a former parent":  {"parents: [{conditions: [{type: Accepted, " + no + earlier + "]}, {conditions: [{type: Accepted, " + yes + current + "]}]", healthy, ""},
		"Prometheus":                   {"conditions: [{type: Available, " + yes + current + ", {type: Reconciled, " + yes + current + "]", healthy, ""},
		"Prometheus, degraded":         {"conditions: [{type: Available, status: Degraded}]", waiting, "Available is Degraded"},
		"Prometheus, not reconciled":   {"conditions: [{type: Available, " + yes + "}, {type: Reconciled, " + no + "}]", waiting, "Reconciled is False"},
		"Rollout":                      {"observedGeneration: '2', phase: Healthy, conditions: [{type: Paused, " + no + "}, {type: Available, " + yes + "}]", healthy, ""},
		"Rollout, just edited":         {"observedGeneration: '1', phase: Healthy", waiting, "generation 1"},
		"Rollout, with a hash":         {"observedGeneration: 7bcdbf7bd9", healthy, ""},
		"Rollout, with digits for one": {"observedGeneration: '7558978486'", healthy, ""},
		"Argo CD, with a warning":      {"health: {status: Healthy}, conditions: [{type: OrphanedResourceWarning}]", healthy, ""},
		"Workflow, failed":             {"phase: Failed, message: child failed", failed, "its phase is Failed: child failed."},
		"CloudNativePG":                {"phase: Cluster in healthy state, conditions: [{type: Ready, " + yes + "}, {type: LastBackupSucceeded, " + no + "}]", healthy, ""},
		"CloudNativePG, failing over":  {"phase: Failing over, conditions: [{type: Ready, " + no + "}]", waiting, "Ready is False"},
		"Strimzi, with a warning":      {"observedGeneration: 2, conditions: [{type: Warning, " + yes + "}, {type: Ready, " + yes + "}]", healthy, ""},
		"Strimzi, creating":            {"observedGeneration: 2, conditions: [{type: NotReady, " + yes + ", reason: Creating}]", waiting, "NotReady is True"},
		"Crossplane":                   {"conditions: [{type: Synced, " + yes + current + ", {type: Ready, " + yes + "}]", healthy, ""},
		"Crossplane, definition":       {"conditions: [{type: Established, " + no + "}]", waiting, "Established"},
		"KEDA, idle":                   {"conditions: [{type: Ready, " + yes + "}, {type: Active, " + no + "}, {type: Fallback, " + no + "}, {type: Paused, status: Unknown}]", healthy, ""},
		"external-secrets":             {"conditions: [{type: Ready, " + yes + ", reason: SecretSynced}]", healthy, ""},
		"external-secrets, in error":   {"conditions: [{type: Ready, " + no + ", reason: SecretSyncedError}]", waiting, "SecretSyncedError"},
		"Istio":                        {"observedGeneration: '2', conditions: [{type: Reconciled, " + yes + ", observedGeneration: '2'}]", healthy, ""},
		"Istio, just edited":           {"conditions: [{type: Reconciled, " + yes + ", observedGeneration: '1'}]", waiting, "generation 1"},
		"Flux, stalled":                {"conditions: [{type: Ready, " + no + "}, {type: Stalled, " + yes + ", message: no chart}]", failed, "no chart"},
		"Flux, reconciling":            {"conditions: [{type: Ready, " + yes + "}, {type: Reconciling, " + yes + "}]", waiting, "Reconciling"},
		"signs that are off":           {"conditions: [{type: Failed, " + no + "}, {type: Degraded, status: Unknown}, {type: NotReady, " + no + "}]", healthy, ""},
		"Failed":                       {"conditions: [{type: Failed, " + yes + "}]", failed, "Failed is True"},
		"Failed before the edit":       {"conditions: [{type: Failed, " + yes + earlier + "]", waiting, "generation 1"},
		"Degraded":                     {"conditions: [{type: Degraded, " + yes + "}]", waiting, "Degraded is True"},
		"a bool for a status":          {"conditions: [{type: Ready, status: true}]", healthy, ""},
		"odd types":                    {"conditions: [ready], state: {failed: 0}, parents: 1", healthy, ""},
		"state failed":                 {"state: CREATE_FAILED", failed, "its state is CREATE_FAILED."},
		"state error":                  {"state: error", waiting, "its state is error."},
		"state without error":          {"state: NoErrors", healthy, ""},
		"phase pending":                {"phase: UpgradePending", waiting, "UpgradePending"},
		"phase suspending":             {"phase: Suspending", healthy, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g, object := NewWithT(t), parsed(t, "apiVersion: example.com/v1, kind: Thing, status: {"+test.status+"}")
			object.SetGeneration(2)
			health := HealthOf(object)
			g.Expect(health.Reason).To(Equal(test.reason))
			g.Expect(health.Message).To(ContainSubstring(test.words))
		})
	}
}

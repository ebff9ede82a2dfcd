package envtest

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// busyFor is long enough for a loop without a back-off to go round more often than any of these tests allows.
const busyFor = 3 * time.Second

func TestRefusedJournalDeletesNothingAndBacksOff(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	refused := h.failRequests(math.MaxInt, http.StatusForbidden, isJournals, onVerb("create"))
	fs.setValue("two")
	fs.waitReason(v1alpha1.ReasonRetrying)

	h.Consistently(refused.Load).WithTimeout(busyFor).Should(BeNumerically("<", 25))

	h.expectDeleted()
	h.clearFaults()
	fs.expectReplaced("two")
}

func TestPatchThatIsRewrittenAllTheTimeBacksOffAndRestoresTheLastValue(t *testing.T) {
	for _, manager := range []string{"kubectl-edit", "tool"} {
		t.Run(manager, func(t *testing.T) {
			h := newHarness(t)
			h.apply(manager, plainConfigMap("app", "one"))
			fs := h.sync(patchEndingIn("onDelete: Restore"))
			fs.waitReady()
			writes := 0
			rewrite := func() {
				writes++
				h.editAs(manager, "ConfigMap", "app", fmt.Sprintf("data: {key: v%d}", writes))
			}
			h.Eventually(func() string {
				if h.field("ConfigMap", "app", ".data.key") == "patched" {
					rewrite()
				}
				return fs.condition(v1alpha1.ConditionSynced).Reason
			}).Should(Equal(v1alpha1.ReasonContested))
			since, start := fromNow(), time.Now()

			for time.Since(start) < busyFor {
				rewrite()
			}

			// The first pauses last 200 ms, and a repair may come in between.
			h.Expect(len(h.requests(since, isJournals, onVerb("create")))).To(BeNumerically("<=", 10+5*time.Since(start).Seconds()))
			fs.delete()
			fs.waitGone()
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal(fmt.Sprint("v", writes)))
		})
	}
}

func TestRepairThatKeepsLosingTheRaceBacksOff(t *testing.T) {
	h := newHarness(t)
	h.sync("", plainConfigMap("app", "one")).waitReady()
	lost := h.failRequests(math.MaxInt, http.StatusConflict, isTargetPatch)

	for i, start := 0, time.Now(); time.Since(start) < busyFor || lost.Load() == 0; i++ {
		h.edit("ConfigMap", "app", fmt.Sprintf("data: {key: v%d}", i))
	}

	h.Expect(lost.Load()).To(BeNumerically("<", 30))
	h.clearFaults()
	h.waitField("ConfigMap", "app", ".data.key", "one")
}

func TestTenantThatIsThrottledToOneSeatGetsThere(t *testing.T) {
	const objects = 30
	h := newHarness(t, onOwnCluster(), asNamespaceAdmin())
	fs := h.sync("", frozenConfigMaps("app", objects, "one")...)
	fs.waitReady()
	// The other level takes so many shares that the tenant's come to one seat.
	h.apply("admin", `
		{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: wide},
		  spec: {type: Limited, limited: {nominalConcurrencyShares: 500, limitResponse: {type: Reject}}}}`, `
		{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, metadata: {name: narrow},
		  spec: {type: Limited, limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}}`, `
		{apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: narrow}, spec: {priorityLevelConfiguration: {name: narrow}, matchingPrecedence: 100,
		  rules: [{subjects: [{kind: ServiceAccount, serviceAccount: {namespace: $NS, name: forcesync}}],
		    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"]}]}]}}`)
	h.waitField("FlowSchema", "narrow", ".status.conditions[0].reason", "Found")
	// The server applies the levels just after it has written that status.
	h.Eventually(h.kubectl).WithArguments("", "get", "--raw", "/debug/api_priority_and_fairness/dump_priority_levels").Should(ContainSubstring("narrow"))

	fs.setManifests(frozenConfigMaps("app", objects, "two")...)

	h.Eventually(h.deletedUIDs).WithTimeout(3 * waitTimeout).Should(HaveLen(objects))
	fs.waitReady()
	turnedAway := h.requests(func(r request) bool { return r.Code == http.StatusTooManyRequests })
	h.Expect(turnedAway).NotTo(BeEmpty(), "the tenant should have been throttled")
}

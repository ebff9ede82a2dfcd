package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestEmptyForceSyncGetsTheDefaults(t *testing.T) {
	h := newHarness(t, withoutOperator())
	h.apply("user", `{apiVersion: forcesync.dev/v1alpha1, kind: ForceSync, metadata: {name: app}}`)
	fs := h.existingSync("app")
	h.Expect(toYAML(fs.get().Spec)).To(MatchYAML(h.expand(`
		force: {policy: IfImmutable, approval: Automatic, propagation: Auto, blockedAfterSeconds: 300, volumeClaims: Expand}
		strategy: Apply
		conflicts: Take
		fieldManager: forcesync
		serviceAccountName: forcesync
		readiness: Healthy
		deletionPolicy: Retain
		intervalSeconds: 600`)))
	// Without this, kstatus would call a ForceSync current before the operator has seen it.
	h.Expect(fs.get().Status.ObservedGeneration).To(BeEquivalentTo(-1))

	h.startOperator()
	h.Expect(fs.waitReady().Status.Synced).To(Equal("0/0"))
}

func TestBadSpecIsRejectedWhenApplied(t *testing.T) {
	h := newHarness(t, withoutOperator())
	for spec, message := range map[string]string{
		"force: {policy: Always}":                             `"IfImmutable"`,
		"force: {approval: Later}":                            `"Manual"`,
		"force: {propagation: Cascade}":                       `"Foreground"`,
		"force: {volumeClaims: Shrink}":                       `"Expand"`,
		"force: {gracePeriodSeconds: -1}":                     "greater than or equal to 0",
		"force: {blockedAfterSeconds: 0}":                     "greater than or equal to 1",
		"force: {maxInFlight: 0}":                             "greater than or equal to 1",
		"force: {windows: [{schedule: nightly}]}":             "five cron fields",
		"force: {polcy: Never}":                               "unknown field",
		"force: true":                                         "spec.force",
		"strategy: Merge":                                     `"Replace"`,
		"conflicts: Ignore":                                   `"Take"`,
		"readiness: Never":                                    `"Applied"`,
		"deletionPolicy: Orphan":                              `"Retain"`,
		"intervalSeconds: 0":                                  "spec.intervalSeconds",
		"serviceAccountName: 'kube-system:admin'":             "spec.serviceAccountName",
		"fieldManager: forcesync/mine":                        "kept for patches",
		"manifests: [text]":                                   "spec.manifests[0]",
		"manifestsFrom: [{kind: Pod, name: a}]":               `"Secret"`,
		"manifestsFrom: [{kind: Secret, name: a, digest: x}]": "digest",
		"ignoreFields: [{paths: [spec.replicas]}]":            "JSON pointer",
		"ignoreFields: [{paths: [/metadata/name]}]":           "identity",
	} {
		err := h.client.Create(h.ctx, h.newForceSync("app", spec), client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict))
		h.Expect(err).To(MatchError(ContainSubstring(message)), spec)
	}
}

func TestTypoInAManifestsMetadataIsNotPrunedAway(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", h.merged(plainConfigMap("app", "one"), "metadata: {lables: {team: a}}"))
	h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(ContainSubstring("lables"))
	h.Expect(h.exists("ConfigMap", "app")).To(BeFalse())
}

func TestKubectlExplainsTheFields(t *testing.T) {
	h := newHarness(t, withoutOperator())
	h.Eventually(func() (string, error) { return h.run("kubectl", "", "explain", "fsync.spec.force") }).
		Should(containAll("When to recreate.", "gracePeriodSeconds"))
}

package envtest

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/controllers"
)

func withFirstStatusWait(wait time.Duration) harnessOption {
	return withOperatorOptions(func(o *controllers.Options) { o.FirstStatusWait = wait })
}

func TestNewCustomResourceHoldsTheNextWaveUntilItsFirstStatus(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin(), withFirstStatusWait(time.Hour))
	h.offerWidgets(widgetCRD)
	fs := h.sync("", widgetIn("main", "a"), h.inWave(1, plainConfigMap("later", "one")))
	fs.waitObjectReason("Widget", "main", v1alpha1.ReasonWaitingForHealth)

	h.restartOperator()
	fs.requestSync()
	h.Expect(fs.object("Widget", "main").Message).To(ContainSubstring("not given it a status"))
	h.Expect(h.exists("ConfigMap", "later")).To(BeFalse())

	h.editStatus(widgetKind, "main", "phase: Running")
	fs.waitReady()
}

func TestKindThatGetsNoStatusIsWaitedForOnce(t *testing.T) {
	h := newHarness(t, withFirstStatusWait(5*time.Second))
	h.offerWidgets(widgetCRD)
	fs := h.sync("", widgetIn("first", "a"))
	fs.waitReason(v1alpha1.ReasonWaitingForHealth)
	fs.waitReady()

	fs.setManifests(widgetIn("first", "a"), widgetIn("second", "a"))

	fs.waitReady()
	for _, written := range h.writtenStatuses() {
		h.Expect(fs.objectIn(written, "Widget", "second").Reason).NotTo(Equal(v1alpha1.ReasonWaitingForHealth))
	}
}

func TestKindWithoutAStatusSubresourceIsNotWaitedFor(t *testing.T) {
	h := newHarness(t, withFirstStatusWait(time.Hour))
	h.sync("", strings.Replace(widgetCRD, "subresources: {status: {}}", "", 1), widgetIn("main", "a")).waitReady()
}

func TestCustomResourceThatWasReadyWithoutAStatusStaysReady(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", widgetCRD, widgetIn("main", "a"))
	fs.waitReady()

	h.options.FirstStatusWait = time.Hour
	h.restartOperator()

	fs.requestSync()
	h.Expect(fs.condition(v1alpha1.ConditionReady).Status).To(BeEquivalentTo("True"))
}

func TestHealthCheckDecidesAndAnEditOfItCountsAtOnce(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin(), withFirstStatusWait(time.Hour))
	h.offerWidgets(widgetCRD)
	check := func(expressions string) string {
		return "healthChecks: [{apiVersion: $NS.example.invalid/v1, kind: Widget, " + expressions + "}]"
	}
	fs := h.sync(check("current: status.zone == spec.zone"), widgetIn("main", "a"))
	h.Expect(fs.waitReason(v1alpha1.ReasonWaitingForHealth)).To(ContainSubstring("not given it a status"))
	h.editStatus(widgetKind, "main", "{zone: a, phase: Pending}")
	fs.waitReady()

	fs.edit(check(`current: "true", failed: status.zone == 'a'`))
	h.Expect(fs.waitReason(v1alpha1.ReasonFailed)).To(containAll("Widget", "spec.healthChecks[0].failed"))
	fs.edit(check("current: status.zone =="))
	h.Expect(fs.waitReason(v1alpha1.ReasonInvalidSpec)).To(containAll("spec.healthChecks[0].current", "column 15"))
	fs.edit("healthChecks: null")
	h.Expect(fs.waitReason(v1alpha1.ReasonWaitingForHealth)).To(ContainSubstring("its phase is Pending"))
}

func TestOverrideWritesNothingUntilTheManifestChanges(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("", plainConfigMap("app", "one"))
	before, since := fs.waitReady().Status.Objects[0], fromNow()

	fs.edit("overrides: [{kind: ConfigMap, annotations: {forcesync.dev/recreate-on: /data, forcesync.dev/force: OnChange, forcesync.dev/wave: '2'}}]")

	h.Expect(fs.waitReady().Status.Objects[0].Revision).To(Equal(before.Revision))
	h.expectNone(since, isTargetWrite)
	fs.recreateWith("ConfigMap", "app", plainConfigMap("app", "two"))
}

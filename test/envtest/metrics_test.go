package envtest

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// sample adds up the series of a metric that have the labels, given as name, value, name, value.
// Of a histogram it takes the count. The registry is shared by all tests.
func sample(h *harness, metric string, labels ...string) func() float64 {
	return func() (sum float64) {
		families, err := metrics.Registry.Gather()
		h.must(err)
		for _, family := range families {
			for _, series := range family.GetMetric() {
				matches := 0
				for _, label := range series.GetLabel() {
					for i := 0; i < len(labels); i += 2 {
						if label.GetName() == labels[i] && label.GetValue() == labels[i+1] {
							matches++
						}
					}
				}
				if family.GetName() == metric && matches == len(labels)/2 {
					sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
				}
			}
		}
		return sum
	}
}

func TestMetricsFollowARefusalAndAReplacement(t *testing.T) {
	h := newHarness(t, runAlone())
	var (
		replaced = sample(h, "forcesync_replacements_total", "kind", "ConfigMap", "outcome", "Replaced")
		absences = sample(h, "forcesync_absence_seconds", "kind", "ConfigMap")
		refused  = sample(h, "forcesync_refusals_total", "reason", v1alpha1.ReasonForceNotAllowed)
		inFlight = sample(h, "forcesync_replacements_in_flight", "namespace", h.namespace)
		ready    = sample(h, "forcesync_ready", "namespace", h.namespace)
	)
	becomes := func(metric func() float64, want float64) {
		t.Helper()
		h.Eventually(metric).Should(Equal(want))
	}
	replacedBefore, absencesBefore, refusedBefore := replaced(), absences(), refused()

	fs := h.sync("force: {policy: Never}", frozenConfigMap("app", "one"))
	becomes(ready, 1)
	release := h.hold("ConfigMap", "app")
	fs.setManifests(frozenConfigMap("app", "two"))
	becomes(refused, refusedBefore+1)
	becomes(ready, 0)

	fs.edit("force: {policy: IfImmutable}")
	becomes(inFlight, 1)
	release()
	becomes(ready, 1)
	h.Expect([]float64{inFlight(), replaced(), absences(), refused()}).To(Equal([]float64{0, replacedBefore + 1, absencesBefore + 1, refusedBefore + 1}))

	fs.delete()
	becomes(ready, 0)
}

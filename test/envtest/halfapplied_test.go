package envtest

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestHalfAppliedReleaseIsAWarningOnlyIfItLastsAndThenOnce(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	h := newHarness(t, withClock(clock))
	content := func(value string) sourceKeys { return sourceKeys{"app.yaml": plainConfigMap("app", value)} }
	pinned := func(value string) string {
		return fmt.Sprintf("manifestsFrom: [{kind: ConfigMap, name: source, digest: 'sha256:%x'}]", sha256.Sum256([]byte(content(value)["app.yaml"])))
	}
	fs := h.sync(pinned("one"))
	fs.waitReason(v1alpha1.ReasonSourceNotFound)
	h.putSource(content("one"))
	fs.waitReady()

	clock.Step(time.Hour)
	h.putSource(content("two"))
	fs.waitReason(v1alpha1.ReasonDigestMismatch)
	fs.edit(pinned("two"))
	fs.waitReady()
	fs.waitEvent(v1alpha1.EventUpdated)

	fs.edit(pinned("never applied"))
	fs.waitReason(v1alpha1.ReasonDigestMismatch)
	h.restartOperator()
	fs.requestSync()
	h.Expect(append(fs.events(v1alpha1.ReasonSourceNotFound), fs.events(v1alpha1.ReasonDigestMismatch)...)).To(BeEmpty())
	clock.Step(time.Minute)
	fs.waitEvent(v1alpha1.ReasonDigestMismatch, "Update its content")

	h.restartOperator()
	fs.requestSync()
	clock.Step(time.Minute)
	h.expectNone(isWrite)
	fs.requestSync()
	h.Consistently(fs.events).WithArguments(v1alpha1.ReasonDigestMismatch).Should(ConsistOf(HaveField("Type", "Warning")))
}

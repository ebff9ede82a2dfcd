package envtest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// These tests keep the comparison in docs/reference/other-tools.md true. No operator takes part.

func TestKubectlDeletesBeforeItFindsAMistake(t *testing.T) {
	t.Parallel()
	for verb, survives := range map[string]bool{"apply": true, "replace": false} {
		t.Run(verb, func(t *testing.T) {
			h := newHarness(t, withoutOperator())
			h.kubectl(plainConfigMap("app", "one"), "apply", "-f", "-")
			old := h.uid("ConfigMap", "app")

			_, err := h.run("kubectl", h.merged(plainConfigMap("app", "two"), `data: {"no spaces": x}`), verb, "--force", "-f", "-")
			h.Expect(err).To(HaveOccurred())
			h.Expect(h.exists("ConfigMap", "app")).To(Equal(survives))
			h.Expect(h.field("ConfigMap", "app", ".metadata.uid")).NotTo(BeEquivalentTo(old))
		})
	}
}

func TestOnlyKubectlReplaceDeletesWhatCouldBeUpdated(t *testing.T) {
	h := newHarness(t, withoutOperator())
	h.kubectl(plainConfigMap("app", "one"), "apply", "-f", "-")
	old := h.uid("ConfigMap", "app")

	h.kubectl(plainConfigMap("app", "two"), "apply", "--force", "-f", "-")
	h.Expect(h.uid("ConfigMap", "app")).To(Equal(old))

	exchange := h.kubectl(plainConfigMap("app", "two"), "replace", "--force", "-v=8", "-f", "-")
	h.Expect(h.uid("ConfigMap", "app")).NotTo(Equal(old))
	h.Expect(exchange).To(And(ContainSubstring("propagationPolicy"), Not(ContainSubstring("preconditions"))))

	output, err := h.run("kubectl", plainConfigMap("app", "two"), "apply", "--force", "--server-side", "-f", "-")
	h.Expect(err).To(HaveOccurred())
	h.Expect(output).To(ContainSubstring("--force cannot be used with --server-side"))
}

func TestKubectlForceKeepsTheGracePeriod(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"apply", "replace"} {
		t.Run(verb, func(t *testing.T) {
			h := newHarness(t, withoutOperator())
			h.kubectl(scheduledPod, "apply", "-f", "-")

			exchange, err := h.run("kubectl", h.merged(scheduledPod, "spec: {restartPolicy: Never}"), verb, "--force", "--timeout=1s", "-v=8", "-f", "-")
			h.Expect(err).To(HaveOccurred())
			h.Expect(exchange).NotTo(ContainSubstring("preconditions"))
			h.Expect(h.field("Pod", "app", ".metadata.deletionGracePeriodSeconds")).To(Equal("45"))

			h.kubectl("", "delete", "pod", "app", "--force")
			h.Expect(h.exists("Pod", "app")).To(BeFalse())
		})
	}
}

func TestKubectlApplyForceLosesAnObjectThatIsSlowToGo(t *testing.T) {
	h := newHarness(t, withoutOperator())
	if strings.Contains(h.kubectl("", "version", "--client"), "Client Version: v1.30.") {
		t.Skip("kubectl 1.30 still waits for the object to go")
	}
	h.kubectl(frozenConfigMap("app", "one"), "apply", "-f", "-")
	release := h.hold("ConfigMap", "app")

	_, err := h.run("kubectl", frozenConfigMap("app", "two"), "apply", "--force", "-f", "-")
	h.Expect(err).To(MatchError("exit status 1"))
	release()
	h.Expect(h.exists("ConfigMap", "app")).To(BeFalse())
}

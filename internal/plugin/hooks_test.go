package plugin

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const onBoth = "helm.sh/hook: 'pre-install, pre-upgrade'"

func hooked(kind, name, annotations string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: %s, metadata: {name: %s, annotations: {%s}}}\n", kind, name, annotations)
}

func inWave(wave int) OmegaMatcher { return HaveField("Raw", ContainSubstring(`wave":"%d"`, wave)) }

func TestHooksGoOneAtATimeByWeightAndName(t *testing.T) {
	input := hooked("Job", "migrate", onBoth) + hooked("Job", "backup", onBoth) + hooked("ServiceAccount", "backup", onBoth) +
		hooked("Job", "zero", onBoth+", helm.sh/hook-weight: '-5'") + hooked("Job", "own", onBoth+", forcesync.dev/wave: '3'") +
		hooked("Job", "after", "helm.sh/hook: 'post-upgrade,post-install', helm.sh/hook-weight: '9'") +
		hooked("Job", "check", "helm.sh/hook: test") + hooked("Job", "drain", "helm.sh/hook: pre-delete")

	_, sync := wrapped(t, input, "-f", "-")

	g := NewWithT(t)
	g.Expect(sync.Spec.Manifests).To(HaveExactElements(inWave(-1002), inWave(-1003), inWave(-1004), inWave(-1005), inWave(3), inWave(1005)))
	_, _, stderr := run(t, input, "wrap", "app", "-f", "-")
	g.Expect(stderr).To(ContainSubstring("left out Job drain, a Helm pre-delete hook"))
}

func TestWrapRefusesEachHookThatItCannotRunAsHelmDoes(t *testing.T) {
	const removed = ", helm.sh/hook-delete-policy: 'before-hook-creation, hook-succeeded'"
	input := hooked("Job", "seed", "helm.sh/hook: post-install") + hooked("Job", "backup", "helm.sh/hook: pre-upgrade") +
		hooked("Job", "mixed", "helm.sh/hook: 'post-install,pre-upgrade'") + hooked("RoleBinding", "admin", onBoth+removed) + hooked("Job", "fine", onBoth+removed)
	g := NewWithT(t)

	code, stdout, stderr := run(t, input, "wrap", "app", "-f", "-")

	g.Expect(code).To(Equal(ExitError))
	g.Expect(stdout).To(BeEmpty())
	for _, words := range []string{"Job seed", "Job backup", "Job mixed", "RoleBinding admin", "helm forcesync", "--no-hooks", "--hooks=ordinary"} {
		g.Expect(stderr).To(ContainSubstring(words))
	}
	g.Expect(stderr).NotTo(ContainSubstring("fine"))
	_, sync := wrapped(t, input, "-f", "-", "--hooks=ordinary")
	g.Expect(sync.Spec.Manifests).To(And(HaveLen(5), HaveEach(HaveField("Raw", Not(ContainSubstring(releaseAnnotation))))))
}

func TestHookRunsAgainForEachReleaseThatDiffersBeyondItsSecrets(t *testing.T) {
	for _, kind := range []string{"Job", "Pod"} {
		hookFor := func(setting, password string) string {
			_, sync := wrapped(t, hooked(kind, "migrate", onBoth)+strings.NewReplacer("SETTING", setting, "PASSWORD", password).Replace(
				"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: SETTING}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: PASSWORD}}\n"), "-f", "-")
			return string(sync.Spec.Manifests[0].Raw)
		}
		NewWithT(t).Expect(hookFor("one", "old")).To(And(Equal(hookFor("one", "new")), Not(Equal(hookFor("two", "old")))))
	}
}

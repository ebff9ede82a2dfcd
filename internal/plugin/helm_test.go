package plugin

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestHelmGetsAllArgumentsButOurs(t *testing.T) {
	for args, c := range map[string]struct {
		rest, problem string
		want          OmegaMatcher
	}{
		"app ./chart -f a.yaml --set a=b":       {rest: "app ./chart -f a.yaml --set a=b", want: HaveField("Timeout", 5*time.Minute)},
		"-y app --approve a,b --approve=c":      {rest: "app", want: HaveField("Consent", consent{true, []string{"a", "b", "c"}})},
		"app --policy Never --timeout 1m --yes": {rest: "app --timeout 1m", want: HaveField("Timeout", time.Minute)},
		"app --dry-run ./chart":                 {rest: "app --dry-run ./chart", want: HaveField("DryRun", true)},
		"app --dry-run=client":                  {rest: "app --dry-run=client", want: HaveField("DryRun", true)},
		"app --dry-run=false":                   {rest: "app --dry-run=false", want: HaveField("DryRun", false)},
		"app --dry-run=none":                    {rest: "app --dry-run=none", want: HaveField("DryRun", false)},
		"app -- --yes":                          {rest: "app -- --yes", want: HaveField("Consent", consent{})},
		"app --policy Sometimes":                {problem: "IfImmutable"},
		"app --approve":                         {problem: "needs a value"},
		"app --kubeconfig=other":                {problem: "cannot be passed on"},
	} {
		t.Run(args, func(t *testing.T) {
			var flags helmFlags
			command := &cobra.Command{}
			flags.addFlags(command)

			rest, err := flags.parse(command.Flags(), strings.Fields(args))

			g := NewWithT(t)
			if c.problem != "" {
				g.Expect(err).To(MatchError(ContainSubstring(c.problem)))
				return
			}
			g.Expect(strings.Join(rest, " "), err).To(Equal(c.rest))
			g.Expect(struct {
				Consent consent
				Timeout time.Duration
				DryRun  bool
			}{flags.consent, flags.timeout, flags.isDryRun()}).To(c.want)
		})
	}
}

func TestHelmIsNotRunWithADriverThatTheProxyCannotSee(t *testing.T) {
	t.Setenv("HELM_DRIVER", "memory")
	streams, _, _, stderr := genericiooptions.NewTestIOStreams()

	code := Run(t.Context(), []string{"helm-forcesync", "upgrade", "app", "chart"}, streams)

	g := NewWithT(t)
	g.Expect(code).To(Equal(ExitError))
	g.Expect(stderr.String()).To(ContainSubstring("Only secret and configmap"))
}

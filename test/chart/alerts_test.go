package chart_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var reasonMatcher = regexp.MustCompile(`forcesync_ready\{reason(=|!~)"([^"]+)"\}\) == 0$`)

func TestEachReasonRaisesOneDocumentedAlertUnlessItWasAskedFor(t *testing.T) {
	g := NewWithT(t)
	var file struct {
		Groups []struct {
			Rules []struct{ Alert, Expr string }
		}
	}
	text, err := os.ReadFile(chartDir + "/files/alerts.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(yaml.Unmarshal(text, &file)).To(Succeed())
	manual, err := os.ReadFile("../../docs/how-to/monitor.md")
	g.Expect(err).NotTo(HaveOccurred())

	for reason, want := range map[string]string{
		v1alpha1.ReasonAwaitingApproval: "ForceSyncAwaitingApproval",
		v1alpha1.ReasonDeletionBlocked:  "ForceSyncDeletionBlocked",
		v1alpha1.ReasonRestored:         "ForceSyncRestored",
		v1alpha1.ReasonContested:        "ForceSyncNotReady",
		v1alpha1.ReasonFailed:           "ForceSyncNotReady",
		v1alpha1.ReasonSuspended:        "",
		v1alpha1.ReasonDryRun:           "",
		v1alpha1.ReasonPaused:           "",
		v1alpha1.ReasonOutsideWindow:    "",
	} {
		var firing []string
		for _, rule := range file.Groups[0].Rules {
			g.Expect(string(manual)).To(ContainSubstring("| `" + rule.Alert + "` |"))
			matcher := reasonMatcher.FindStringSubmatch(rule.Expr)
			g.Expect(matcher).NotTo(BeNil(), rule.Expr)
			if regexp.MustCompile("^("+matcher[2]+")$").MatchString(reason) == (matcher[1] == "=") {
				firing = append(firing, rule.Alert)
			}
		}
		g.Expect(strings.Join(firing, ", ")).To(Equal(want), reason)
	}
}

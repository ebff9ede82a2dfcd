package patch

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestPatchGivesWayAtTheThirdChangeInThreeHours(t *testing.T) {
	for name, test := range map[string]struct {
		managers []string
		gap      time.Duration
		want     string
	}{
		"twice":                  {[]string{"flux", "flux"}, time.Minute, ""},
		"three times":            {[]string{"flux", "flux", "flux"}, time.Hour, "flux"},
		"too far apart":          {[]string{"flux", "flux", "flux", "flux"}, 91 * time.Minute, ""},
		"others in between":      {[]string{"flux", "argo", "flux", "argo", "flux"}, time.Minute, "flux"},
		"three managers":         {[]string{"flux", "argo", "operator"}, time.Minute, ""},
		"Helm, which people run": {[]string{"helm", "helm", "helm"}, time.Minute, ""},
		"kubectl, likewise":      {[]string{"kubectl-edit", "kubectl-edit", "kubectl-edit"}, time.Minute, ""},
		"Flux's Helm is a robot": {[]string{"helm-controller", "helm-controller", "helm-controller"}, time.Minute, "helm-controller"},
		"and it stays that way":  {[]string{"flux", "flux", "flux", "argo", "argo", "argo", "argo"}, time.Hour, "flux"},
	} {
		status, now := &v1alpha1.PatchStatus{}, time.Unix(1e9, 0)
		for _, manager := range test.managers {
			if status.ContestedBy = Opponent(status, []string{manager}, now); status.ContestedBy == "" {
				NoteReverts(status, []string{manager}, now)
			}
			now = now.Add(test.gap)
		}
		NewWithT(t).Expect(status.ContestedBy).To(Equal(test.want), name)
	}
}

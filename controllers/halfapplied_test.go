package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
)

func TestOnlyASourceThatHasJustStoppedFittingIsExcused(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		reason, status string
		since          time.Time
		left           time.Duration
	}{
		"new mismatch":          {reason: v1alpha1.ReasonDigestMismatch, left: applyGrace},
		"after another problem": {reason: v1alpha1.ReasonSourceNotFound, status: "Another.", left: applyGrace},
		"a second ago":          {reason: v1alpha1.ReasonDigestMismatch, since: now.Add(-time.Second), left: applyGrace - time.Second},
		"lasting":               {reason: v1alpha1.ReasonDigestMismatch, since: now.Add(-time.Hour)},
		"reported already":      {reason: v1alpha1.ReasonDigestMismatch, status: "The problem."},
		"failed render":         {reason: v1alpha1.ReasonSourceEmpty},
	} {
		t.Run(name, func(t *testing.T) {
			fs := &v1alpha1.ForceSync{Status: v1alpha1.ForceSyncStatus{Conditions: []metav1.Condition{{Message: test.status}}}}
			set := &rollout.Set{Problem: refusal.New(test.reason, "The problem.")}
			g := NewWithT(t)
			g.Expect((&tracker{halfAppliedAt: test.since}).excuseHalfApplied(fs, set, now)).To(Equal(test.left))
			g.Expect(set.Problem.Message != "The problem.").To(Equal(test.left > 0), set.Problem.Message)
		})
	}
}

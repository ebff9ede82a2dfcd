package controllers

import (
	"strings"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
)

// applyGrace is how long one apply may take from the first source to the ForceSync, or the other way round.
const applyGrace = 30 * time.Second

// excuseHalfApplied returns for how much longer a source that does not fit the spec is no news.
// Meanwhile it words the problem differently, so the status tells whether the Warning is still
// owed: a restart begins the wait again, but neither loses the Warning nor repeats it.
func (t *tracker) excuseHalfApplied(fs *v1alpha1.ForceSync, set *rollout.Set, now time.Time) time.Duration {
	problem := set.Problem
	halfApplied := problem != nil && (problem.Reason == v1alpha1.ReasonDigestMismatch || problem.Reason == v1alpha1.ReasonSourceNotFound)
	if !halfApplied || isReported(fs, problem) {
		t.halfAppliedAt = time.Time{}
		return 0
	}
	if t.halfAppliedAt.IsZero() {
		t.halfAppliedAt = now
	}
	left := max(0, applyGrace-now.Sub(t.halfAppliedAt))
	if left > 0 {
		set.Problem = refusal.New(problem.Reason, "%s, unless an apply is still under way.", strings.TrimSuffix(problem.Message, "."))
	}
	return left
}

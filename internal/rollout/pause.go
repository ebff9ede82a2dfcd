package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

// pausedUntil returns the end of a live object's pause, which is zero without one, and a notice if it cannot be read.
func pausedUntil(live *unstructured.Unstructured) (until time.Time, notice string) {
	if live == nil {
		return until, ""
	}
	text, set := live.GetAnnotations()[v1alpha1.AnnotationPausedUntil]
	until, err := time.Parse(time.RFC3339, text)
	if set && err != nil {
		notice = "it is not paused, because its annotation " + v1alpha1.AnnotationPausedUntil + " is not a time such as 2030-01-31T18:00:00Z."
	}
	return until, notice
}

func (e *examiner) refusePaused(it *item) error {
	until, _ := pausedUntil(it.live)
	if !until.After(e.now) {
		return nil
	}
	return refusal.New(v1alpha1.ReasonPaused, "it is left alone until %s. To end that sooner, remove its annotation %s.",
		until.UTC().Format(time.RFC3339), v1alpha1.AnnotationPausedUntil)
}

// awaitEndOfPause lets the rest of the set go on, unless an edit has to wait for the object, or a later wave for its health.
func (p *pass) awaitEndOfPause(it *item) {
	it.blocksOnlyItself = it.member != nil && !it.isEdited()
	if it.holdsUpNothing = it.blocksOnlyItself; it.holdsUpNothing && p.options.WaitForHealth && it.live != nil {
		health, _ := p.judgeHealth(it)
		it.holdsUpNothing = health.Reason == ""
	}
	until, _ := pausedUntil(it.live)
	p.retryAt(until)
}

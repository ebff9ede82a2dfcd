package rollout

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// maxMessageBytes keeps a message within what an Event can carry.
const maxMessageBytes = 1000

// clip makes text one line that cannot steer a terminal. The remedy is at the end, so the middle gives way.
func clip(text string) string {
	return redact.ClipMiddle(strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return ' '
		}
		return r
	}, text), maxMessageBytes)
}

// describe sets the record's reason and message, and clears what belonged to an earlier one.
func (it *item) describe(reason, message string) {
	record := &it.record
	held := record.ApprovalID != "" && !isAboutHealth(record.Reason) && record.Reason != v1alpha1.ReasonHandingOver && !record.InFlight()
	if record.Reason == v1alpha1.ReasonDryRun || held || record.Action == v1alpha1.ActionRefuse || record.Replacement != nil && !record.InFlight() {
		// The action was a plan or a refusal, not something done.
		record.Action = v1alpha1.ActionNone
	}
	if !record.InFlight() {
		record.Replacement = nil
	}
	record.Reason, record.Message, record.ApprovalID = reason, "", ""
	if message != "" {
		record.Message = clip(it.String() + ": " + message)
	}
}

// mark puts an item in the phase that goes with reason, and sees to it that it is looked at again.
func (p *pass) mark(it *item, reason, message string) {
	it.describe(reason, message)
	it.phase, it.cached.seen = PhaseOf(reason), seen{revision: it.cached.seen.revision}
	if (it.phase == Refused || reason == v1alpha1.ReasonInUse) && !it.record.InFlight() {
		it.record.Action = v1alpha1.ActionRefuse
	}
	if it.phase != Pending {
		p.lookAgain(it, reason)
	}
	news := it.stored == nil || it.stored.Reason != reason || it.stored.Message != "" && !strings.HasPrefix(it.stored.Message, it.record.Message)
	if it.phase >= Held && news {
		p.emit(Event{Warning: true, Refusal: true, Reason: reason, Message: it.record.Message, Object: it.ref(), UID: it.record.UID})
	}
}

func (p *pass) lookAgain(it *item, reason string) {
	if it.record.InFlight() && it.phase == Refused {
		// The object is missing, so even a refusal that only an edit should cure is tried again.
		reason = v1alpha1.ReasonDenied
	}
	p.retryIn(it.cached.trouble.delay(reason))
	switch reason {
	case v1alpha1.ReasonWaitingForDeletion, v1alpha1.ReasonDeletionBlocked, v1alpha1.ReasonPruning, v1alpha1.ReasonHandingOver,
		v1alpha1.ReasonWaitingForHealth, v1alpha1.ReasonTargetNotFound:
		if _, watched := p.Cache.Follower.Peek(it.ref()); !watched || reason == v1alpha1.ReasonHandingOver || it.progress.Next == replace.WaitForPods {
			p.retryIn(it.cached.trouble.pollDelay(reason))
		}
	}
}

func (p *pass) fail(it *item, err error) {
	problem := refusal.Explain(err, it.redactor())
	it.blocksOnlyItself = problem.Reason == v1alpha1.ReasonTargetNotFound || it.record.Patch != nil && problem.Reason == v1alpha1.ReasonFieldConflict
	it.retrying, it.collides = refusal.Transient(problem), it.isNew() && refusal.MayCollide(err)
	if p.mark(it, problem.Reason, p.options.Remedies.After(problem.Message, problem.Remedy)); problem.Reason == v1alpha1.ReasonPaused {
		p.awaitEndOfPause(it)
	} else if it.retrying {
		it.restAfterLostRace(err)
	}
}

// awaitDeletion reports a wait that began at since. holder says what keeps the object.
func (p *pass) awaitDeletion(it *item, reason string, uid types.UID, holder string, since time.Time) {
	// Stored times are rounded down to the second.
	if left := p.options.BlockedAfter() + time.Second - p.Clock.Since(since); left > 0 {
		p.mark(it, reason, "waiting for UID "+string(uid)+" to go: "+holder+".")
		p.retryIn(left)
		return
	}
	p.mark(it, v1alpha1.ReasonDeletionBlocked, "UID "+string(uid)+" is still there after "+p.options.BlockedAfter().String()+": "+holder+
		". The wait goes on; check the controller that is responsible.")
}

// awaitLive is awaitDeletion for the item's terminating object.
func (p *pass) awaitLive(it *item, reason string) {
	deletedAt := it.live.GetDeletionTimestamp().Add(-time.Duration(ptr.Deref(it.live.GetDeletionGracePeriodSeconds(), 0)) * time.Second)
	p.awaitDeletion(it, reason, it.live.GetUID(), holderOf(tenant.SightingOf(it.live)), deletedAt)
}

func holderOf(old tenant.Sighting) string {
	if len(old.Finalizers) > 0 {
		return "it is held by the finalizers " + refusal.ShortList(old.Finalizers)
	}
	return "it is shutting down"
}

// note emits an Event about an item.
func (p *pass) note(it *item, reason string, uid types.UID, format string, args ...any) {
	warning := reason == v1alpha1.EventCaution || reason == v1alpha1.EventAbandoned || reason == v1alpha1.EventRestored
	p.emit(Event{Warning: warning, Reason: reason, Message: clip(it.String() + ": " + fmt.Sprintf(format, args...)), Object: it.ref(), UID: uid})
}

func (p *pass) passOn(it *item, events []replace.Event) {
	for _, event := range events {
		if event.Leftover.Name == "" {
			p.note(it, event.Reason, event.UID, "%s", event.Message)
		} else {
			p.emit(Event{Reason: event.Reason, Message: clip(event.Leftover.String() + ": " + event.Message), Object: event.Leftover, UID: event.UID})
			p.rememberApproved(event.Leftover, event.UID, v1alpha1.OutcomeDeleted, event.ApprovalID)
		}
	}
}

func (p *pass) emit(event Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Events = append(p.report.Events, event)
}

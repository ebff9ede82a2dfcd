package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

const historyLength = 10

// conclude records how a replacement ended.
func (p *pass) conclude(it *item, progress replace.Progress) {
	record, replacement := &it.record, it.record.Replacement
	_, desired := it.cached.replacement.Next()
	latest := it.cached.replacement.LatestRevision()
	it.cached.replacement.Stop()
	entry := v1alpha1.HistoryEntry{
		ObjectReference: it.ref(), OldUID: replacement.OldUID, Fields: replacement.Fields,
		StartedAt: *replacement.StartedAt, FinishedAt: p.now(), Outcome: progress.Outcome,
	}
	if progress.Live != nil {
		entry.NewUID, record.Launch = progress.Live.GetUID(), nil
	}
	attempt := cmp.Or(record.Attempt, &v1alpha1.Attempt{})
	record.Replacement, record.Attempt, record.UID, record.Result = nil, nil, entry.NewUID, ""
	it.describe("", "")
	if progress.Outcome != v1alpha1.OutcomeRestored {
		record.Admitted = ""
	}
	switch progress.Outcome {
	case v1alpha1.OutcomeReplaced:
		record.Revision, record.Fingerprint = progress.Revision, progress.Fingerprint
		if entry.NewUID != "" {
			p.note(it, v1alpha1.EventRecreated, entry.NewUID, "created again, as UID %s.", entry.NewUID)
		}
	case v1alpha1.OutcomeRestored:
		record.Attempt = &v1alpha1.Attempt{Revision: desired, Cause: attempt.Cause}
		p.note(it, v1alpha1.EventRestored, entry.NewUID, "%s", restored(record.Attempt))
		// The Event above is the news.
		it.stored = &v1alpha1.ObjectStatus{Reason: v1alpha1.ReasonRestored}
	case v1alpha1.OutcomeContested:
		// The revision's one delete is spent, and the newcomer is not ours until it has been updated.
		record.UID, record.Revision, record.Fingerprint = "", latest, ""
	case v1alpha1.OutcomeAbandoned:
		record.Revision, record.Fingerprint = "", ""
		p.note(it, v1alpha1.EventAbandoned, entry.OldUID, "not put back, because %s: %s.", whyAbandoned(progress.Cause), refusal.Cause(progress.Cause, it.redactor()))
	}
	for _, caution := range progress.Cautions {
		p.note(it, v1alpha1.EventCaution, entry.NewUID, "%s.", caution)
	}
	for _, leftover := range progress.Leftovers {
		if !slices.Contains(record.Leftovers, leftover) {
			record.Leftovers = append(record.Leftovers, leftover)
		}
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.History = append(p.report.History[max(0, len(p.report.History)-historyLength+1):], entry)
	p.report.Finished = append(p.report.Finished, Finished{entry.Kind, entry.Outcome, progress.Absence})
}

func whyAbandoned(cause error) string {
	if refusal.NamespaceGoing(cause) {
		return "its namespace is going"
	}
	return "it had finished and would run again, and the new one was refused"
}

// callOffReplacements drops the replacements whose delete never landed and is no longer wanted.
func (p *pass) callOffReplacements(ctx context.Context) {
	p.each(where(p.items, func(it *item) bool {
		return it.undeleted && (it.state != Working || it.record.Reason != v1alpha1.ReasonRetrying)
	}), func(it *item) error {
		if err := p.confirm(); err != nil {
			return err
		}
		calledOff, err := it.cached.replacement.CallOff(ctx, it.record.Replacement.Journal)
		if !calledOff {
			return cmp.Or[error](err, replace.ErrChanged)
		}
		if it.record.Replacement = nil; it.record.Action == v1alpha1.ActionRecreate {
			it.record.Action = v1alpha1.ActionNone
		}
		if it.state == Pending {
			it.describe(v1alpha1.ReasonPending, "")
		}
		p.retryIn(time.Millisecond)
		return nil
	})
}

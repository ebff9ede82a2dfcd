package replace

import (
	"cmp"
	"slices"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

// end takes the replacement out of the record, and writes its line of the history.
func (a *advance) end(outcome v1alpha1.Outcome) (Next, error) {
	record := &a.Record
	a.Ended = v1alpha1.HistoryEntry{
		ObjectReference: record.ObjectReference, OldUID: a.status.OldUID, Fields: a.status.Fields,
		StartedAt: *a.status.StartedAt, FinishedAt: stored(a.in.Now), Outcome: outcome, Approval: a.status.Approval,
	}
	if a.Live != nil {
		a.Ended.NewUID, record.Launch = a.Live.GetUID(), nil
	}
	record.Replacement, record.UID, record.Result = nil, a.Ended.NewUID, ""
	if outcome != v1alpha1.OutcomeRestored {
		record.Attempt, record.Admitted, record.RecreateOn = nil, "", ""
	}
	return Done, nil
}

// recordCreated ends a replacement whose new or restored object is there.
func (a *advance) recordCreated() (_ Next, err error) {
	created, uid, fingerprint := a.created, a.Live.GetUID(), ""
	if !created.at.IsZero() {
		// Only the server's own answer to the create is a fingerprint, never a later find.
		a.Absence = created.at.Sub(a.goneAt)
		if fingerprint, err = declaredFingerprint(created.object, created.entry); err != nil {
			return 0, err
		}
	}
	for _, caution := range created.cautions {
		a.note(v1alpha1.EventCaution, uid, "%s.", caution)
	}
	if created.entry.Manager == restoreManager {
		a.Record.Attempt = &v1alpha1.Attempt{Revision: a.entry.next().Revision, Cause: cmp.Or(a.Record.Attempt, &v1alpha1.Attempt{}).Cause}
		a.note(v1alpha1.EventRestored, uid, "%s", Restored(a.Record.Attempt))
		return a.end(v1alpha1.OutcomeRestored)
	}
	if a.Record.Revision, a.Record.Fingerprint = created.entry.Revision, fingerprint; created.entry.overtaken {
		a.Record.Fingerprint = ""
	}
	a.note(v1alpha1.EventRecreated, uid, "created again, as UID %s.", uid)
	return a.end(v1alpha1.OutcomeReplaced)
}

// yield ends a replacement whose name somebody else has taken. The manifest's one delete is spent,
// and the newcomer is not ours until it has been updated.
func (a *advance) yield() (Next, error) {
	a.addLeftovers(a.entry.Orphans)
	next, err := a.end(v1alpha1.OutcomeContested)
	if a.Record.UID, a.Record.Revision, a.Record.Fingerprint = "", a.entry.next().Revision, ""; a.in.Target != nil {
		a.Record.Revision = a.in.Target.Revision
	}
	return next, err
}

// abandon ends a replacement with nothing under the name.
func (a *advance) abandon(why string, cause error) (Next, error) {
	a.Record.Revision, a.Record.Fingerprint = "", ""
	a.note(v1alpha1.EventAbandoned, a.status.OldUID, "not put back, because %s: %s.", why, a.cause(cause))
	return a.end(v1alpha1.OutcomeAbandoned)
}

func (a *advance) addLeftovers(leftovers []v1alpha1.Leftover) {
	for _, leftover := range leftovers {
		if !slices.ContainsFunc(a.Record.Leftovers, func(known v1alpha1.Leftover) bool { return known.UID == leftover.UID }) {
			a.Record.Leftovers = append(a.Record.Leftovers, leftover)
		}
	}
}

// Restored is the refusal that stands after a restore.
func Restored(attempt *v1alpha1.Attempt) error {
	return refusal.New(v1alpha1.ReasonRestored,
		"the create was refused after the delete, so the old definition was restored: %s.", attempt.Cause).With(refusal.RetryRestored)
}

package replace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// The sequence, once the caller has stored the Entry and the old UID:
//
//	delete → the old UID goes → create → hand back fields
//	                                   ↘ refused for good → restore
//
// Each step is derived from the record and the cluster, so it can be repeated after a crash.

const (
	// Addresses and admission caches trail a delete by moments. A quota can trail by its
	// controller's discovery period, and a restore would not fit any sooner.
	createPatience = 2 * time.Second
	quotaPatience  = 30 * time.Second
)

// advance is one call of Advance.
type advance struct {
	*Replacement
	Progress
	in     Input
	client *tenant.Client
	// status is the replacement in Progress.Record.
	status *v1alpha1.Replacement
}

// Advance takes the replacement as far as it can go. It never waits, and stores nothing.
func (r *Replacement) Advance(ctx context.Context, client *tenant.Client, in Input) (Progress, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a := &advance{Replacement: r, Progress: Progress{Record: *in.Record.DeepCopy()}, in: in, client: client}
	a.status = a.Record.Replacement
	r.see(in.Last)
	var err error
	a.Next, err = a.run(ctx)
	return a.Progress, err
}

func (a *advance) run(ctx context.Context) (Next, error) {
	switch {
	case a.unsent:
		return a.delete(ctx)
	case a.created != nil:
		return a.finish(ctx)
	case a.in.Seen != nil && !a.entry.Shared:
		return a.awaitOldUID(ctx, *a.in.Seen)
	}
	// The version of the old object may no longer be served.
	ref, err := a.client.Served(ctx, tenant.RefOf(a.entry.Old))
	served := err == nil
	if served {
		a.Live, err = a.client.Get(ctx, ref)
	}
	switch {
	case meta.IsNoMatchError(err) && a.in.Unwanted && !served:
		return a.abandon("its kind is no longer served", err)
	case err != nil:
		return 0, err
	case a.Live == nil && a.in.Seen != nil:
		// The watch is about to bring the last state.
		return a.awaitOldUID(ctx, *a.in.Seen)
	case a.Live == nil:
		return a.fillName(ctx)
	case a.Live.GetUID() != a.status.OldUID:
		return a.meetSuccessor(ctx)
	case a.Live.GetDeletionTimestamp() == nil:
		return DecideAgain, nil
	}
	a.see(a.Live)
	return a.awaitOldUID(ctx, tenant.SightingOf(a.Live))
}

// Step 1: delete the old object, once.
func (a *advance) delete(ctx context.Context) (Next, error) {
	a.unsent = false
	remains, err := deleteUnlessChanged(ctx, a.client, a.in.Permit, a.entry.Old)
	switch {
	case errors.Is(err, errAlreadyGone):
		a.deleteNoted = true
		return a.run(ctx)
	case errors.Is(err, ErrChanged), errors.Is(err, errNoPermit), err != nil && !refusal.Transient(err):
		a.Record.Action, a.Record.Replacement = v1alpha1.ActionNone, nil
		return 0, err
	case err != nil:
		// The delete may have landed. The next call finds out.
		return 0, err
	case remains != nil:
		return a.awaitOldUID(ctx, tenant.SightingOf(remains))
	}
	return a.fillName(ctx)
}

// Step 2: wait for its UID to go, whoever has the name by then.
func (a *advance) awaitOldUID(ctx context.Context, old tenant.Sighting) (Next, error) {
	a.noteDelete()
	a.status.Step, a.Old, a.goneAt = v1alpha1.StepWaitingForDeletion, old, time.Time{}
	if taken, err := a.takeEdit(ctx, false); taken || err != nil || a.takeUpdate() {
		return Save, err
	}
	return WaitForOldUID, nil
}

// Step 3: the name is free. See to what has to come before the create.
func (a *advance) fillName(ctx context.Context) (Next, error) {
	a.noteDelete()
	if !a.in.Saved && MayHaveRun(a.Record, a.entry.next().New, a.in.Now) {
		a.Record.Revision, a.Record.Fingerprint = a.Record.Launch.Revision, ""
		return a.end(v1alpha1.OutcomeReplaced)
	}
	if taken, err := a.takeEdit(ctx, false); taken || err != nil {
		return Save, err
	}
	if a.entry.AwaitsPods {
		var err error
		if a.Pods, err = kinds.PodsOf(ctx, &kinds.Lookups{Client: a.client}, a.entry.Old); len(a.Pods) > 0 || err != nil {
			a.status.Step = v1alpha1.StepWaitingForDeletion
			return WaitForPods, err
		}
	}
	if next := a.entry.next(); Expires(next.New) && (!a.in.Saved || a.Record.Launch == nil || a.Record.Launch.Revision != next.Revision) {
		a.Record.Launch = LaunchOf(next.Revision, a.in.Now)
		return a.ask(Save, v1alpha1.ReasonRecreating, "the old object is gone.")
	}
	next, err := a.createOrRestore(ctx)
	if a.created != nil {
		return a.finish(ctx)
	}
	// A create that fails did not happen, or its Job is found at once by the next call. That does
	// not hold if the caller is stopping.
	if ctx.Err() == nil {
		a.Record.Launch = nil
	}
	return next, err
}

// Step 4: create the new object if at all possible, and else put the old one back.
func (a *advance) createOrRestore(ctx context.Context) (Next, error) {
	restoring := a.status.Step == v1alpha1.StepRestoring
	if !restoring {
		a.status.Step = v1alpha1.StepRecreating
	}
	cause := a.createNewest(ctx)
	switch {
	case cause == nil:
		return Done, nil
	case refusal.NamespaceGoing(cause):
		return a.abandon("its namespace is going", cause)
	case isOutage(cause):
		// A restore would fail for the same reason.
		a.status.RefusedAt = nil
		return 0, cause
	case !restoring && a.patient(patienceFor(cause)):
		return a.ask(Retry, v1alpha1.ReasonRecreating, "the old object is gone, and the create is being tried again: "+a.cause(cause)+".")
	}
	for _, entry := range slices.Compact([]*Entry{a.entry.next(), &a.entry}) {
		if err := a.createWithoutAddresses(ctx, a.client, entry, cause); err == nil || refusal.Transient(err) {
			return Done, err
		}
	}
	if kinds.HasFinished(a.entry.Old) {
		return a.abandon("it had finished and would run again, and the new one was refused", cause)
	}
	if !restoring {
		// The step is stored first, so that a restored object is recognized after a crash.
		a.status.Step, a.Record.Attempt = v1alpha1.StepRestoring, &v1alpha1.Attempt{Revision: a.entry.next().Revision, Cause: a.cause(cause)}
		return a.ask(Save, v1alpha1.ReasonRestoring, "restoring the old definition, because the create was refused: "+a.Record.Attempt.Cause+".")
	}
	return a.restore(ctx)
}

// createNewest falls back from an edit to the rehearsed object only if the server refuses the edit for good.
func (a *advance) createNewest(ctx context.Context) error {
	if a.goneAt.IsZero() {
		a.goneAt = time.Now()
	}
	err := a.create(ctx, a.client, a.entry.next())
	if err == nil || a.entry.Edit == nil || ifOutage(err) != nil || a.patient(patienceFor(err)) {
		return err
	}
	return a.create(ctx, a.client, &a.entry)
}

// isOutage reports a failure that says nothing about the object.
func isOutage(err error) bool { return refusal.Transient(err) || refusal.LacksRight(err) }

func patienceFor(cause error) time.Duration {
	if refusal.OverQuota(cause) != nil {
		return quotaPatience
	}
	return createPatience
}

// patient keeps the time of the first refusal in the record, so that restarts do not put the restore off.
func (a *advance) patient(patience time.Duration) bool {
	if a.status.RefusedAt == nil {
		a.status.RefusedAt = new(metav1.NewMicroTime(a.in.Now.Truncate(time.Microsecond)))
	}
	return a.in.Now.Sub(a.status.RefusedAt.Time) < patience
}

// Step 5, if the create stays refused: put the old definition back.
func (a *advance) restore(ctx context.Context) (Next, error) {
	entry, err := a.restoration()
	if err != nil {
		return 0, err
	}
	if err = a.create(ctx, a.client, entry); err != nil && !refusal.Transient(err) {
		err = a.createWithoutAddresses(ctx, a.client, entry, err)
	}
	if err == nil || refusal.Transient(err) {
		return Done, err
	}
	// An edit that costs claims or Pods is still better than nothing at all.
	if taken, _ := a.takeEdit(ctx, true); taken {
		return Save, nil
	}
	return 0, err
}

// meetSuccessor deals with another UID under the name: ours, if the answer to a create was lost.
func (a *advance) meetSuccessor(ctx context.Context) (Next, error) {
	a.noteDelete()
	if err := a.recallEdit(ctx); err != nil {
		return 0, err
	}
	if err := a.recognize(a.Live, a.status.Step); err != nil {
		return 0, err
	}
	if a.created != nil {
		return a.finish(ctx)
	}
	return a.yield()
}

// Step 6: give the carried fields back to their owners, and record the end.
func (a *advance) finish(ctx context.Context) (_ Next, err error) {
	a.noteDelete()
	if a.Live, err = handBack(ctx, a.client, a.created.object, a.created.entry); refusal.Structural(err) {
		a.note(v1alpha1.EventCaution, a.Live.GetUID(), "it accepts no update, so carried fields could not be given back to their managers: %s.", a.cause(err))
	} else if err != nil {
		return 0, err
	}
	if a.created.entry.Manager != restoreManager {
		if err := a.in.Target.noteLastApplied(ctx, a.client, a.entry.Old, a.Live); err != nil {
			return 0, err
		}
	}
	if err := a.findLeftovers(ctx); err != nil {
		return 0, err
	}
	return a.recordCreated()
}

func (a *advance) ask(next Next, reason, message string) (Next, error) {
	a.Reason, a.Message = reason, message
	return next, nil
}

func (a *advance) note(reason string, uid types.UID, format string, args ...any) {
	a.Events = append(a.Events, Event{Reason: reason, UID: uid, Message: fmt.Sprintf(format, args...)})
}

func (a *advance) noteDelete() {
	if a.status.Step == v1alpha1.StepDeleting && !a.deleteNoted {
		a.deleteNoted = true
		a.note(v1alpha1.EventDeleted, a.status.OldUID, "deleted UID %s, because of %s.", a.status.OldUID, DescribeCause(a.status.Fields))
	}
}

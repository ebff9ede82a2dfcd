package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

// patchMember examines a patch whose target has been read. Even one that is in place, or that has
// to wait, notes what the target's owner has done.
func (e *examiner) patchMember(ctx context.Context, d *decision, allowed access) (verdict, error) {
	target := d.member.target
	sight, err := e.sight(ctx, d.item)
	if err != nil {
		return failed, err
	}
	sight.Manifest = target.Manifest
	settled := replace.Settled(target, d.live, d.last())
	stored, err := e.savedValues(ctx, d, settled)
	if err != nil {
		return failed, err
	}
	saved, err := stored.Observe(sight)
	if err != nil {
		return failed, err
	}
	if len(stored.Fields) > 0 && !saved.Equal(stored) {
		d.observed = &saved
	}
	switch {
	case settled:
		return matches, patch.CheckSettled(e.lookups.Client, target, d.live)
	case allowed == lookOnly:
		return notYet, nil
	}
	return e.rehearse(ctx, d, func() (replace.Plan, error) {
		plan, after, err := patch.Decide(ctx, e.lookups, target, sight, d.last(), saved)
		if err == nil && (d.record.Patch.Journal == "" || !after.Equal(stored)) {
			d.saved = &after
		}
		return plan, err
	})
}

// patchEnding examines a patch that has left the set.
func (e *examiner) patchEnding(ctx context.Context, d *decision, keepValues bool) (verdict, error) {
	status := d.record.Patch
	if status.Journal == "" && d.record.UID == "" {
		// Nothing is written before the journal is.
		return forget, nil
	}
	if err := e.readServed(ctx, d.item); err != nil {
		return failed, err
	}
	sight, err := e.sight(ctx, d.item)
	if err != nil || d.live == nil {
		return forget, cmp.Or(err, awaitReturn(d))
	}
	if err := e.refusePaused(d.item); err != nil && !e.leaving {
		return failed, err
	}
	d.cached.vanished = backoff{}
	ending := patch.Ending{Mode: cmp.Or(status.OnDelete, v1alpha1.PatchRetain), TransferTo: status.TransferTo}
	if keepValues {
		ending.Mode = v1alpha1.PatchRetain
	}
	if ending.Saved, err = e.savedValues(ctx, d, false); err != nil {
		return failed, err
	}
	var staying []string
	d.plan, staying, err = patch.PlanEnd(ctx, e.lookups.Client, sight, ending)
	if d.remark = " with " + string(ending.Mode); ending.Mode == v1alpha1.PatchTransfer {
		d.remark += " to " + ending.TransferTo
	}
	if d.remark += "."; len(staying) > 0 {
		d.remark, d.warns = d.remark+" These fields stay, because the object needs them or they cannot be changed in place: "+strings.Join(staying, ", ")+".", true
	}
	return endPatch, err
}

// awaitReturn gives the target of a denied ending a moment to come back, as it does in kubectl
// replace --force. Such an ending is woken by the delete, and would always find it missing.
func awaitReturn(d *decision) error {
	const patience, reason = 10 * time.Second, "missing"
	wasDenied := d.record.Reason == v1alpha1.ReasonDenied || d.cached.vanished.reason == reason
	if wasDenied && d.cached.vanished.age(reason) < patience {
		return refusal.Retry("its target is gone; waiting to see whether it comes back.")
	}
	return nil
}

// savedValues returns a patch's earlier values. If somebody deleted the journal, there are none.
// Values that nothing is about to be written with may come from the cache.
func (e *examiner) savedValues(ctx context.Context, d *decision, fromCache bool) (patch.Saved, error) {
	status := d.record.Patch
	if fromCache && d.cached.savedIn == status.Journal {
		return d.cached.saved, nil
	}
	saved, err := e.journal.savedValues(ctx, status)
	if lost := errors.Is(err, journal.ErrLost); lost {
		d.journalLost, err = !fromCache, nil
	}
	if err == nil {
		d.cached.saved, d.cached.savedIn = saved, status.Journal
	}
	return saved, err
}

// sight puts a target, which may be missing, together with what other patches know of it. Until a
// recreate has handed the fields back, nothing on the target tells whose they are.
func (e *examiner) sight(ctx context.Context, it *item) (patch.Sight, error) {
	sight := patch.Sight{Live: it.live, Manager: patch.Manager(e.set.Owner, it.key.patch), Synced: it.record.UID, Siblings: map[string]patch.Saved{}}
	if e.replacing[it.key.object()] {
		return sight, refusal.Retry("waiting until the target has been recreated.")
	}
	neighbours, err := e.journal.neighbours(ctx, e.set.Owner, it)
	if err != nil {
		return sight, err
	}
	familiar := it.live != nil && it.live.GetUID() == it.record.UID && it.live.GetDeletionTimestamp() == nil
	if !familiar && slices.ContainsFunc(neighbours, func(other Neighbour) bool { return other.Record.InFlight() && other.Owner != e.set.Owner }) {
		return sight, refusal.Retry("waiting until another ForceSync has recreated the target.")
	}
	for _, other := range neighbours {
		if other.Record.Patch != nil {
			if sight.Siblings[patch.Manager(other.Owner, other.Record.Patch.Name)], err = e.journal.siblingValues(ctx, it, other); err != nil {
				return sight, err
			}
		}
	}
	if len(neighbours) > 0 || sight.HasOtherPatch() {
		err = e.confirmUnchanged(ctx, it)
	}
	return sight, err
}

// confirmUnchanged makes sure that the target and its neighbours' records are of the same moment.
func (e *examiner) confirmUnchanged(ctx context.Context, it *item) error {
	again := &item{record: it.record}
	if err := e.readServed(ctx, again); err != nil {
		return err
	}
	if (again.live == nil) != (it.live == nil) || it.live != nil && again.live.GetResourceVersion() != it.live.GetResourceVersion() {
		return replace.ErrChanged
	}
	return nil
}

package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

// announce stores, in one batch, all that has to outlast a crash before changes are written. It
// returns the changes that may go ahead.
func (p *pass) announce(ctx context.Context, changes []*decision) []*decision {
	for len(changes) > 0 {
		journalled := where(changes, func(d *decision) bool { return d.plan.Recreate != nil || d.saved != nil })
		var err error
		if len(journalled) > 0 || slices.ContainsFunc(changes, p.untracked) {
			err = p.saveChanges(ctx, changes)
		} else {
			err = p.Store.Confirm(ctx)
		}
		if err == nil {
			break
		}
		if !errors.Is(err, journal.ErrTooLarge) {
			each(p, changes, func(*decision) error { return storeError(err) })
			return nil
		}
		// What cannot be journalled is not deleted. Half of it may fit.
		for _, d := range journalled[len(journalled)/2:] {
			p.leaveOut(d, len(journalled) > 1, err)
		}
		changes = where(changes, func(d *decision) bool { return d.phase == Pending })
	}
	return changes
}

func (p *pass) leaveOut(d *decision, hasCompany bool, tooLarge error) {
	switch {
	case !hasCompany && !slices.ContainsFunc(p.items, func(other *item) bool { return other.record.InFlight() }):
		p.fail(d.item, refusal.New(v1alpha1.ReasonTooLarge, "%v, so the object is left alone.", tooLarge).With(refusal.SplitSet))
	case d.plan.Recreate != nil:
		p.queue(d.item, d.planned())
	default:
		p.queue(d.item, nil)
	}
}

// storeError keeps a failure of the Store from being blamed on the tenant or the manifest.
func storeError(err error) error {
	if _, explained := errors.AsType[*refusal.Error](err); err == nil || explained {
		return err
	}
	return refusal.Retry("%v.", err)
}

// untracked reports whether a crash after the change could leave an object that prune does not know
// of, or a Job's run that nothing shows.
func (p *pass) untracked(d *decision) bool {
	creates := d.plan.Action == v1alpha1.ActionCreate
	if creates && replace.Expires(d.member.target.Manifest) && p.set.OneOff == nil {
		return true
	}
	return (p.options.Prune || p.options.DeleteOnRemove) && d.member.patch == nil && (d.stored == nil || creates && d.stored.UID != "")
}

func (p *pass) saveChanges(ctx context.Context, changes []*decision) (err error) {
	id, batch := journal.NewID(), journal.Batch{}
	before, begun := make([]v1alpha1.ObjectStatus, len(changes)), make([]*replace.Replacement, len(changes))
	for i, d := range changes {
		d.record.DeepCopyInto(&before[i])
		var unencoded error
		begun[i], unencoded = p.announceChange(d, id, batch)
		err = errors.Join(err, unencoded)
	}
	if err == nil {
		err = p.Store.Save(ctx, p.snapshot(), id, batch)
	}
	for i, d := range changes {
		if err != nil {
			d.record, d.phase = before[i], Pending
			continue
		}
		d.observed = nil
		p.noteForgottenValues(d, &before[i])
		if begun[i] != nil {
			d.cached.keep(begun[i], id)
		}
	}
	for _, it := range where(p.items, func(it *item) bool { return err == nil && it.stored == nil }) {
		it.stored = it.record.DeepCopy()
	}
	return err
}

// announceChange puts into the record and the batch what is about to be done.
func (p *pass) announceChange(d *decision, id string, batch journal.Batch) (begun *replace.Replacement, err error) {
	record, target := &d.record, d.member.target
	d.phase = Working
	d.describe(v1alpha1.ReasonApplying, "applying.")
	if d.plan.Action == v1alpha1.ActionCreate {
		record.Action, record.UID, record.Result = v1alpha1.ActionCreate, "", ""
		if replace.Expires(target.Manifest) {
			record.Launch, d.cached.launchFailed = replace.LaunchOf(target.Revision, p.Clock.Now()), false
		}
	}
	if d.saved != nil {
		record.Patch.Journal = id
		if batch[savedKey(d.key.patch)], err = json.Marshal(d.saved); err != nil {
			return nil, err
		}
	}
	if rehearsal := d.plan.Recreate; rehearsal != nil {
		d.describe(v1alpha1.ReasonWaitingForDeletion, "deleting it, because of "+replace.DescribeCause(rehearsal.Fields)+".")
		begun, *record = replace.Begin(rehearsal, *record, id, p.Clock.Now())
		record.Replacement.Approval = p.approval(policy.ApprovalOf(d.request, d.rules))
		batch[EntryKey(record)], err = json.Marshal(rehearsal.Entry)
	}
	return begun, err
}

// saveObserved stores what owners have set under patches that made no write in this pass.
func (p *pass) saveObserved(ctx context.Context) {
	items := where(p.items, func(it *item) bool { return it.observed != nil })
	if len(items) == 0 {
		return
	}
	id, batch, before := journal.NewID(), journal.Batch{}, make([]string, len(items))
	var err error
	for i, it := range items {
		var unencoded error
		batch[savedKey(it.key.patch)], unencoded = json.Marshal(it.observed)
		before[i], it.record.Patch.Journal, err = it.record.Patch.Journal, id, errors.Join(err, unencoded)
	}
	if err == nil {
		err = p.Store.Save(ctx, p.snapshot(), id, batch)
	}
	for i, it := range items {
		if err != nil {
			it.record.Patch.Journal = before[i]
			p.fail(it, storeError(err))
		}
	}
}

// noteForgottenValues warns of a patch that is in place at its first save. Nothing is written before
// the journal is, so it has come back from a backup without that.
func (p *pass) noteForgottenValues(d *decision, before *v1alpha1.ObjectStatus) {
	if d.saved == nil || before.Patch.Journal != "" || before.Patch.OnDelete != v1alpha1.PatchRestore {
		return
	}
	d.journalLost = slices.ContainsFunc(d.live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == d.member.target.Manager })
	p.noteLostJournal(d)
}

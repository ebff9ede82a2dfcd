package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

// commit stores, in one batch, all that has to outlast a crash before changes are written. It
// returns the changes that may go ahead.
func (p *pass) commit(ctx context.Context, changes []*item) []*item {
	for {
		journalled := where(changes, func(it *item) bool { return it.plan.Recreate != nil || it.saved != nil })
		if len(journalled) == 0 && !slices.ContainsFunc(changes, p.untracked) {
			return changes
		}
		err := p.tryCommit(ctx, changes)
		if err == nil {
			p.confirm = func() error { return nil }
			return changes
		}
		if !errors.Is(err, journal.ErrTooLarge) {
			p.each(changes, func(*item) error { return operatorError(err) })
			return nil
		}
		// What cannot be journalled is not deleted. Half of it may fit.
		deferred := journalled[len(journalled)/2:]
		for _, it := range deferred {
			if len(journalled) > 1 || slices.ContainsFunc(p.items, func(other *item) bool { return other.record.InFlight() }) {
				p.queue(it)
			} else {
				p.fail(it, refusal.New(v1alpha1.ReasonTooLarge, "%v, so the object is left alone. Split the ForceSync.", err))
			}
		}
		changes = where(changes, func(it *item) bool { return !slices.Contains(deferred, it) })
	}
}

// operatorError keeps a failure of the operator's own requests from being blamed on the tenant or the manifest.
func operatorError(err error) error {
	return refusal.Retry("%v.", err)
}

// untracked reports whether a crash after the change could leave an object that prune does not know
// of, or a Job's run that nothing shows.
func (p *pass) untracked(it *item) bool {
	if it.plan.Action == v1alpha1.ActionCreate && expires(it.member.target.Manifest) {
		return true
	}
	prunes := p.spec.Prune || p.spec.DeletionPolicy == v1alpha1.DeletionPolicyDelete
	return prunes && it.member.patch == nil && (it.stored == nil || it.plan.Action == v1alpha1.ActionCreate && it.stored.UID != "")
}

func (p *pass) tryCommit(ctx context.Context, changes []*item) (err error) {
	id, batch := journal.NewID(), journal.Batch{}
	before := make([]v1alpha1.ObjectStatus, len(changes))
	for i, it := range changes {
		it.record.DeepCopyInto(&before[i])
		err = errors.Join(err, p.announce(it, id, batch))
	}
	if err == nil {
		err = p.Store.Commit(ctx, p.snapshot(), id, batch)
	}
	if err != nil {
		for i, it := range changes {
			it.record, it.state = before[i], Pending
		}
		return err
	}
	for _, it := range where(p.items, func(it *item) bool { return it.stored == nil }) {
		it.stored = it.record.DeepCopy()
	}
	return nil
}

// announce puts into the record and the batch what is about to be done to an item.
func (p *pass) announce(it *item, id string, batch journal.Batch) (err error) {
	record := &it.record
	it.state = Working
	it.describe(v1alpha1.ReasonApplying, "applying.")
	if it.plan.Action == v1alpha1.ActionCreate {
		record.Action, record.UID, record.Result = v1alpha1.ActionCreate, "", ""
		if expires(it.member.target.Manifest) {
			p.announceLaunch(it, it.member.target.Revision)
		}
	}
	if it.saved != nil {
		record.Patch.Journal = id
		if batch[savedKey(it.key.patch)], err = json.Marshal(it.saved); err != nil {
			return err
		}
	}
	if rehearsal := it.plan.Recreate; rehearsal != nil {
		it.describe(v1alpha1.ReasonWaitingForDeletion, "deleting it, because of the change to "+replace.DescribeFields(rehearsal.Fields)+".")
		record.Action, record.Replacement = v1alpha1.ActionRecreate, &v1alpha1.Replacement{
			OldUID: it.live.GetUID(), Step: v1alpha1.StepDeleting, Fields: rehearsal.Fields, StartedAt: new(p.now()), Journal: id,
		}
		batch[entryKey(it)], err = json.Marshal(rehearsal.Entry)
	}
	return err
}

// now is rounded as the status stores it, so that an unchanged record compares equal.
func (p *pass) now() metav1.Time { return metav1.NewTime(p.Clock.Now()).Rfc3339Copy() }

func entryKey(it *item) string { return "replacement/" + string(it.record.Replacement.OldUID) }

// journalled returns a value of a batch, which is read once in a pass.
func (p *pass) journalled(ctx context.Context, id, key string) (json.RawMessage, error) {
	read, _ := p.batches.LoadOrStore(id, sync.OnceValues(func() (journal.Batch, error) { return p.Store.Read(ctx, id) }))
	batch, err := read.(func() (journal.Batch, error))()
	if err == nil && batch[key] != nil {
		return batch[key], nil
	}
	if err != nil && !errors.Is(err, journal.ErrLost) {
		return nil, operatorError(err)
	}
	// A stale status names batches that have been swept since.
	if err := p.confirm(); err != nil {
		return nil, err
	}
	return nil, journal.ErrLost
}

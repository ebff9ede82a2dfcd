package rollout

import (
	"context"
	"errors"
	"slices"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

// An object moves between two sets if one waits for it by the time that the other lets it go.

func waitsForObject(record *v1alpha1.ObjectStatus) bool {
	return record != nil && record.Reason == v1alpha1.ReasonOwnedByOther && record.Patch == nil
}

// awaitTurn finds out whether a new object is another set's, although its turn has not come. That
// set would otherwise prune the Deployment of a move while its ConfigMap is being waited for.
func (e *examiner) awaitTurn(ctx context.Context, it *item) (verdict, error) {
	sighting, watched := e.follower.Peek(it.ref())
	if it.record.UID != "" || it.member.patch != nil || watched && sighting.UID == "" || it.readLive(ctx, e.lookups.Client) != nil || it.live == nil {
		return notYet, nil
	}
	err := e.refuseOthersMark(ctx, it.live.GetAnnotations()[v1alpha1.AnnotationOwner])
	if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Reason == v1alpha1.ReasonOwnedByOther {
		return failed, err
	}
	return notYet, nil
}

// handOver lets go of the items that another set waits for, whatever else is going on, and returns the rest.
func (p *pass) handOver(ctx context.Context, items []*item) []*item {
	if len(items) == 0 {
		return nil
	}
	var err error
	if slices.ContainsFunc(p.items, func(it *item) bool { return waitsForObject(&it.record) && !waitsForObject(it.stored) }) {
		// In a swap, the other set prunes as soon as it has what it waits for.
		err = storeError(p.Store.Save(ctx, p.snapshot(), "", nil))
	}
	var heirs map[key]string
	if err == nil {
		heirs, err = p.journal.heirs(ctx, p.set.Owner)
	}
	if err != nil {
		each(p, items, func(*item) error { return err })
		return nil
	}
	moving, rest := split(items, func(it *item) bool { return heirs[it.key] != "" })
	e := p.examiner(nil)
	p.depart(ctx, decide(moving, func(d *decision) (verdict, error) { return e.departure(ctx, d, false) }))
	return rest
}

// heirs returns, by object, the other sets that wait for one. It asks once in a pass.
func (j *journalReader) heirs(ctx context.Context, owner string) (map[key]string, error) {
	j.heirsOnce.Do(func() {
		waiting := where(j.others, func(other Neighbour) bool { return waitsForObject(&other.Record) })
		if j.store != nil {
			waiting, j.heirsErr = j.store.Neighbours(ctx, waitsForObject)
		}
		j.heirOf, j.heirsErr = map[key]string{}, storeError(j.heirsErr)
		for _, other := range where(waiting, func(other Neighbour) bool { return other.Syncs && other.Owner != owner }) {
			j.heirOf[keyOf(&other.Record)] = other.Owner
		}
	})
	return j.heirOf, j.heirsErr
}

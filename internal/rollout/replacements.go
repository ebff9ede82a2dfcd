package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

// This file drives replace.Replacement: it stores what that asks for, many at a time, and does its waiting.

// confirmation asks the Store once for each round of writes, so that a long stage can be stopped.
func (p *pass) confirmation(ctx context.Context) func() error {
	var mu sync.Mutex
	var calls int
	var answer error
	return func() error {
		mu.Lock()
		defer mu.Unlock()
		if calls%ownWorkers == 0 && answer == nil {
			answer = storeError(p.Store.Confirm(ctx))
		}
		calls++
		return answer
	}
}

// startReplacement sends the delete of a replacement that has been stored. Much can have happened
// since it was allowed, so it asks again.
func (p *pass) startReplacement(ctx context.Context, d *decision) error {
	request := d.request
	request.CreateFailing = p.createFailing.Load()
	permit, hold := policy.Allow(request, d.rules, p.Clock.Now())
	if hold != nil {
		// A delete from an earlier try may still be on its way, and is called off at the end of the pass.
		if !d.undeleted() {
			d.record.Replacement = nil
		}
		d.cached.keep(replace.Resume(d.plan.Recreate.Entry), "")
		p.holdChange(d, hold)
		return nil
	}
	p.passOnWarnings(d)
	d.cached.fight = fight{}
	err := p.advance(ctx, d.item, replace.Input{Saved: true, Permit: permit})
	if d.record.InFlight() || d.progress.Next == replace.Done {
		for _, caution := range d.plan.Recreate.Cautions {
			p.note(d.item, v1alpha1.EventCaution, request.Deletion.UID, "%s.", caution)
		}
	}
	return err
}

// resumeReplacements comes before all other work, and goes on whatever the set says now.
func (p *pass) resumeReplacements(ctx context.Context, takeEdits bool) {
	if p.Client == nil {
		p.reportNoAccount()
		return
	}
	p.resume(ctx, where(p.items, func(it *item) bool { return it.record.InFlight() }), takeEdits)
	p.Cache.reserve(p.awaitedCreates())
	confirm := p.confirmation(ctx)
	each(p, where(p.items, func(it *item) bool { return !it.record.InFlight() && it.progress.Next != replace.Done }), func(it *item) error {
		return p.retireLeftovers(ctx, it, confirm)
	})
}

// offerEdits lets an edit reach its replacement if the earlier waves have been finished by this pass.
func (p *pass) offerEdits(ctx context.Context) {
	mayGo := p.wavesDone()
	p.resume(ctx, where(p.items, func(it *item) bool {
		return it.isDeleted() && it.progress.Next == replace.WaitForOldUID && it.editWaits && mayGo(it)
	}), true)
}

// wavesDone returns a test of whether the waves before an item's are on record as done.
func (p *pass) wavesDone() func(*item) bool {
	at := slices.IndexFunc(p.items, func(it *item) bool {
		unhealthy := it.record.Reason != "" && it.record.Reason != v1alpha1.ReasonClaimsNotExpanded && (p.options.WaitForHealth || !isAboutHealth(it.record.Reason))
		return it.member != nil && (it.isEdited() || it.underWay() || unhealthy)
	})
	return func(it *item) bool {
		return it.member != nil && (at < 0 || it.member.place.wave <= p.items[at].member.place.wave)
	}
}

func (p *pass) resume(ctx context.Context, items []*item, takeEdits bool) {
	confirm, mayGo := p.confirmation(ctx), p.wavesDone()
	each(p, items, func(it *item) error {
		if err := p.recoverReplacement(ctx, it); err != nil || !it.record.InFlight() {
			return err
		}
		it.editsBarred, it.editWaits = !takeEdits, !takeEdits || !mayGo(it)
		var in replace.Input
		sighting, watched := p.Cache.Follower.Peek(it.ref())
		if watched && !p.fullResync && sighting.UID == it.record.Replacement.OldUID && sighting.Terminating {
			in.Seen = &sighting
		} else if err := confirm(); err != nil {
			return err
		}
		err := p.advance(ctx, it, in)
		if it.progress.Next == replace.Done && it.live != nil && it.live.GetResourceVersion() != sighting.ResourceVersion {
			// The watch made the create some time ago, and may have woken us for a change since.
			it.read = false
		}
		return err
	})
	p.saveAndAdvance(ctx, items)
	if slices.ContainsFunc(items, (*item).cannotBeCreated) {
		p.createFailing.Store(true)
	}
	if len(p.report.Finished) > 0 {
		p.Cache.lastCreateAt = time.Now()
	}
}

func (it *item) cannotBeCreated() bool {
	return it.record.InFlight() && (it.record.Replacement.Step == v1alpha1.StepRecreating || it.record.Replacement.Step == v1alpha1.StepRestoring) &&
		(it.cached.replacement == nil || !it.cached.replacement.Created())
}

// reportNoAccount reports the work that cannot go on without an account.
func (p *pass) reportNoAccount() {
	for _, it := range p.items {
		if problem := p.report.Problem; Unfinished(&it.record) && problem.Reason == v1alpha1.ReasonServiceAccountNotFound {
			p.mark(it, v1alpha1.ReasonDenied, "the work under way cannot be finished: "+problem.Message)
		}
	}
}

func (p *pass) recoverReplacement(ctx context.Context, it *item) error {
	id := it.record.Replacement.Journal
	if it.cached.replacement != nil && it.cached.journal == id {
		return nil
	}
	entry, err := read[replace.Entry](ctx, p.journal, id, EntryKey(&it.record))
	if errors.Is(err, journal.ErrLost) {
		return p.goOnWithoutJournal(ctx, it)
	}
	if err == nil {
		entry, err = p.trust(ctx, it, entry)
	}
	if err == nil {
		it.cached.keep(replace.Resume(entry), id)
	}
	return err
}

// goOnWithoutJournal keeps a replacement on record while it has a manifest, or may get one, so that
// neither a suspension nor a deletion leaves the object missing.
func (p *pass) goOnWithoutJournal(ctx context.Context, it *item) error {
	if p.members == nil && it.record.Patch == nil {
		return refusal.New(v1alpha1.ReasonDenied, "its journal has been lost, so it cannot be created again until the manifests can be read.")
	}
	message, oldUID := "its journal has been lost, so it is created from the manifest alone and cannot be restored.", it.record.Replacement.OldUID
	if it.member == nil || it.member.isPatch() {
		message = "its journal has been lost, and it has no manifest, so it is not created again."
	}
	if kinds.For(it.key.kind).OrphanFate != nil {
		message += " The old object's Pods are not retired. Once the new ones are ready, delete what is left without an owner: " +
			cmp.Or(refusal.ShortList(kinds.Strays(ctx, p.Client, it.ref(), oldUID)), "its ReplicaSets or Pods") + "."
	}
	if it.member == nil || it.member.isPatch() || p.set.OneOff != nil {
		it.record.Replacement = nil
	} else if entry, err := replace.EntryWithoutJournal(ctx, p.Client, it.member.target, oldUID); err != nil {
		return err
	} else {
		it.cached.keep(replace.Resume(entry), it.record.Replacement.Journal)
	}
	p.note(it, v1alpha1.EventCaution, oldUID, "%s", message)
	return nil
}

// advance leaves the item Pending once its replacement has ended, or has to be decided afresh.
func (p *pass) advance(ctx context.Context, it *item, in replace.Input) (err error) {
	if in.Record, in.Now = it.record, p.Clock.Now(); it.member != nil {
		in.Target, in.MayGo, in.OutOfTurn = it.member.target, !it.editsBarred, it.editWaits
	}
	in.Unwanted = p.leaving || p.members != nil && it.member == nil
	// After a panic, nothing must be left to save again.
	it.progress.Next = 0
	replacement, follower, client, ref, oldUID := it.cached.replacement, p.Cache.Follower, p.Client, it.ref(), it.record.Replacement.OldUID
	in.Last = follower.LastState(ref, oldUID)
	it.progress, err = replacement.Advance(ctx, p.Client, in)
	it.record, it.cached.launchFailed = it.progress.Record, it.progress.Record.Launch == nil
	it.keyHashes(p.set.Key)
	p.passOn(it, it.progress.Events)
	if it.cannotBeCreated() {
		p.createFailing.Store(true)
	}
	if err != nil {
		it.progress.Next = 0
		return err
	}
	switch status := it.record.Replacement; it.progress.Next {
	case replace.Save, replace.Retry:
		p.mark(it, it.progress.Reason, it.progress.Message)
	case replace.WaitForOldUID:
		// The watch makes the create itself, so that no worker and no status write is in its way.
		follower.OnGone(ref, oldUID, func(ctx context.Context) { replacement.Create(ctx, client, follower.LastState(ref, oldUID)) })
		p.awaitDeletion(it, v1alpha1.ReasonWaitingForDeletion, status.OldUID, holderOf(it.progress.Old), status.StartedAt.Time)
	case replace.WaitForPods:
		p.awaitDeletion(it, v1alpha1.ReasonWaitingForDeletion, status.OldUID, "its Pods "+refusal.ShortList(it.progress.Pods)+" are left", status.StartedAt.Time)
	case replace.DecideAgain:
		it.live, it.read, it.phase = it.progress.Live, true, Pending
	case replace.Done:
		it.live, it.read, it.phase = it.progress.Live, true, Pending
		p.conclude(it)
		return p.retireLeftovers(ctx, it, p.confirmation(ctx))
	}
	return nil
}

func (p *pass) conclude(it *item) {
	ended := it.progress.Ended
	it.describe("", "")
	if ended.Outcome == v1alpha1.OutcomeRestored {
		// The Event of the restore is the news.
		it.stored = &v1alpha1.ObjectStatus{Reason: v1alpha1.ReasonRestored}
	}
	p.remember(ended)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Finished = append(p.report.Finished, Finished{ended.Kind, ended.Outcome, it.progress.Absence})
}

// saveAndAdvance stores in one batch what replacements must not lose in a crash, and then lets them go on.
func (p *pass) saveAndAdvance(ctx context.Context, items []*item) {
	for {
		if items = where(items, func(it *item) bool { return it.progress.Next == replace.Save }); len(items) == 0 {
			return
		}
		err := p.saveProgress(ctx, items)
		each(p, items, func(it *item) error {
			// An edit that the journal has no room for is no reason to leave the object missing.
			if err == nil || it.progress.Entry != nil && !errors.Is(err, ErrStale) {
				return p.advance(ctx, it, replace.Input{Saved: true})
			}
			if it.progress.Entry != nil {
				it.cached.keep(nil, "")
			} else {
				it.record.Replacement.Step, it.record.Launch, it.cached.launchFailed = v1alpha1.StepRecreating, nil, true
			}
			it.progress.Next = 0
			return storeError(err)
		})
	}
}

func (p *pass) saveProgress(ctx context.Context, items []*item) (err error) {
	id, batch := journal.NewID(), journal.Batch{}
	edited := where(items, func(it *item) bool { return it.progress.Entry != nil })
	for _, it := range edited {
		var unencoded error
		batch[EntryKey(&it.record)], unencoded = json.Marshal(it.progress.Entry)
		it.record.Replacement.Journal, err = id, errors.Join(err, unencoded)
	}
	if err == nil {
		err = p.Store.Save(ctx, p.snapshot(), id, batch)
	}
	for _, it := range edited {
		if err == nil {
			it.cached.journal = id
		}
		it.record.Replacement.Journal = it.cached.journal
	}
	return err
}

// callOffReplacements drops the replacements whose delete never landed and is no longer wanted.
func (p *pass) callOffReplacements(ctx context.Context) {
	confirm := p.confirmation(ctx)
	each(p, where(p.items, func(it *item) bool { return it.undeleted() && !it.retrying }), func(it *item) error {
		if err := confirm(); err != nil {
			return err
		}
		if err := it.cached.replacement.CallOff(ctx, p.Client, it.record.Replacement.Journal); err != nil {
			return err
		}
		if it.record.Replacement = nil; it.record.Action == v1alpha1.ActionRecreate {
			it.record.Action = v1alpha1.ActionNone
		}
		if it.phase == Pending {
			it.describe(v1alpha1.ReasonPending, "")
		}
		p.retryIn(time.Millisecond)
		return nil
	})
}

package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// startReplacement sends the delete of a replacement that has been committed.
func (p *pass) startReplacement(ctx context.Context, it *item) error {
	rehearsal := it.plan.Recreate
	it.cached.forgetReplacement()
	it.cached.replacement, it.cached.journal = replace.Resume(p.Client, rehearsal.Entry), it.record.Replacement.Journal
	it.undeleted, it.cached.fight = false, fight{}

	remains, err := rehearsal.Delete(ctx, p.Client)
	switch {
	case errors.Is(err, replace.ErrAlreadyGone):
		it.cached.deleteNoted = true
	case errors.Is(err, replace.ErrChanged), err != nil && !refusal.Transient(err):
		it.record.Action, it.record.Replacement = v1alpha1.ActionNone, nil
		return err
	case err != nil:
		// The delete may have landed. The next pass finds out.
		return err
	}
	if remains != nil {
		p.awaitOldUID(it, tenant.SightingOf(remains))
	} else {
		it.createAtOnce()(ctx)
		p.noteDelete(it)
	}
	for _, caution := range rehearsal.Cautions {
		p.note(it, v1alpha1.EventCaution, rehearsal.Entry.Old.GetUID(), "%s.", caution)
	}
	if remains != nil {
		return nil
	}
	return p.advanceAndSettle(ctx, it)
}

// resumeReplacements comes before all other work, and goes on whatever the spec says now.
func (p *pass) resumeReplacements(ctx context.Context) {
	lookups := p.lookups()
	p.each(where(p.items, (*item).underWay), func(it *item) error {
		if !it.record.InFlight() {
			return p.retireLeftovers(ctx, it)
		}
		if err := p.recoverReplacement(ctx, it); err != nil || !it.record.InFlight() {
			return err
		}
		var newer *replace.Target
		if it.member != nil && it.member.patch == nil && !p.dryRun && !p.spec.Suspend {
			newer = it.member.target
		}
		it.cached.replacement.Steer(ctx, lookups, newer)
		sighting, watched := p.Cache.Follower.Peek(it.ref())
		if watched && !p.fullResync && sighting.UID == it.record.Replacement.OldUID && sighting.Terminating {
			p.awaitOldUID(it, sighting)
			return nil
		}
		if err := p.confirm(); err != nil {
			return err
		}
		err := p.advance(ctx, it)
		if !it.record.InFlight() && it.live != nil && it.live.GetResourceVersion() != sighting.ResourceVersion {
			// The watch made the create some time ago, and may have woken us for a change since.
			it.read = false
		}
		return err
	})
	p.takeStoredSteps(ctx, p.items)
	if len(p.report.Finished) > 0 {
		p.Cache.lastCreateAt = time.Now()
	}
}

func (p *pass) recoverReplacement(ctx context.Context, it *item) error {
	id := it.record.Replacement.Journal
	if it.cached.replacement != nil && it.cached.journal == id {
		return nil
	}
	text, err := p.journalled(ctx, id, entryKey(it))
	if errors.Is(err, journal.ErrLost) {
		p.note(it, v1alpha1.EventCaution, it.record.Replacement.OldUID, "its journal was deleted, so it is created from the manifest alone and cannot be restored.")
		it.record.Replacement = nil
		return nil
	}
	if err != nil {
		return err
	}
	var entry replace.Entry
	if err := json.Unmarshal(text, &entry); err != nil {
		return operatorError(errors.New("its journal is damaged"))
	}
	it.cached.forgetReplacement()
	it.cached.replacement, it.cached.journal = replace.Resume(p.Client, entry), id
	return nil
}

// advance leaves the item Pending once its replacement has ended, or has to be decided afresh.
func (p *pass) advance(ctx context.Context, it *item) error {
	replacement := it.record.Replacement
	if next, revision := it.cached.replacement.Next(); expires(next) && !it.storing {
		live, err := p.Client.Get(ctx, it.ref())
		switch {
		case err != nil:
			return err
		case live == nil && p.mayHaveRun(it, next):
			it.live, it.read, it.state = nil, true, Pending
			p.conclude(it, replace.Progress{Outcome: v1alpha1.OutcomeReplaced, Revision: it.record.Launch.Revision})
			return nil
		case live == nil:
			p.announceLaunch(it, revision)
			p.mark(it, v1alpha1.ReasonRecreating, "the old object is gone.")
			it.storing = true
			return nil
		}
	}
	progress, err := it.cached.replacement.Advance(ctx, replacement.Step, replacement.StartedAt.Time)
	it.storing = false
	if it.launched(ctx, progress.Outcome == v1alpha1.OutcomeReplaced); err != nil {
		return err
	}
	it.live, it.read, it.state = progress.Live, true, Pending
	if progress.Step == v1alpha1.StepDeleting {
		it.undeleted = true
		return nil
	}
	p.noteDelete(it)
	switch progress.Step {
	case v1alpha1.StepWaitingForDeletion:
		if progress.Live != nil {
			p.awaitOldUID(it, tenant.SightingOf(progress.Live))
			break
		}
		replacement.Step = progress.Step
		p.mark(it, v1alpha1.ReasonWaitingForDeletion, "waiting for the old Pods "+refusal.ShortList(progress.Pods)+" to go.")
		p.retryIn(it.cached.trouble.pollDelay(it.record.Reason))
	case v1alpha1.StepRecreating:
		replacement.Step = progress.Step
		p.mark(it, v1alpha1.ReasonRecreating, "the old object is gone, and the create is being tried again: "+refusal.Cause(progress.Cause, it.redactor())+".")
	case v1alpha1.StepRestoring:
		replacement.Step, it.storing = progress.Step, true
		_, revision := it.cached.replacement.Next()
		it.record.Attempt = &v1alpha1.Attempt{Revision: revision, Cause: refusal.Cause(progress.Cause, it.redactor())}
		p.mark(it, v1alpha1.ReasonRestoring, "restoring the old definition, because the create was refused: "+it.record.Attempt.Cause+".")
	default:
		p.conclude(it, progress)
		return p.retireLeftovers(ctx, it)
	}
	return nil
}

// advanceAndSettle is advance for an item whose stage has been examined already.
func (p *pass) advanceAndSettle(ctx context.Context, it *item) error {
	if err := p.advance(ctx, it); err != nil || it.state != Pending {
		return err
	}
	if it.live != nil && !it.undeleted && replace.Settled(it.member.target, it.live, it.last()) {
		return p.settle(ctx, &kinds.Lookups{Client: p.Client}, it)
	}
	p.mark(it, v1alpha1.ReasonApplying, "checking what is under its name now.")
	return nil
}

// takeStoredSteps stores the steps that a crash must not hide, a restore and a Job's launch, and then takes them.
func (p *pass) takeStoredSteps(ctx context.Context, items []*item) {
	for {
		if items = where(items, func(it *item) bool { return it.storing }); len(items) == 0 {
			return
		}
		err := p.Store.Commit(ctx, p.snapshot(), "", nil)
		p.each(items, func(it *item) error {
			switch {
			case err != nil:
				it.record.Replacement.Step = v1alpha1.StepRecreating
				return operatorError(err)
			case it.plan.Recreate != nil:
				return p.advanceAndSettle(ctx, it)
			}
			return p.advance(ctx, it)
		})
	}
}

func (p *pass) noteDelete(it *item) {
	if replacement := it.record.Replacement; replacement.Step == v1alpha1.StepDeleting && !it.cached.deleteNoted {
		it.cached.deleteNoted = true
		p.note(it, v1alpha1.EventDeleted, replacement.OldUID, "deleted UID %s, because of the change to %s.", replacement.OldUID, replace.DescribeFields(replacement.Fields))
	}
}

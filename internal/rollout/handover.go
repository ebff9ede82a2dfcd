package rollout

import (
	"cmp"
	"context"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

// retireLeftovers deletes the orphans that the new object can do without, and stops tracking those that it adopted.
func (p *pass) retireLeftovers(ctx context.Context, it *item, confirm func() error) error {
	if len(it.record.Leftovers) == 0 || p.Stopping {
		return nil
	}
	if err := it.readLive(ctx, p.Client); err != nil {
		return err
	}
	if err := confirm(); err != nil {
		return err
	}
	final := p.leaving || p.members != nil && it.member == nil
	handover := &replace.Handover{
		Client: p.Client, Record: it.record, Owner: it.live, Final: final, GracePeriodSeconds: p.options.Force.GracePeriodSeconds, Now: p.Clock.Now(),
		Manager: p.options.FieldManager, Approvals: p.options.Approvals, Leaving: p.leaving, Edited: !p.leaving && it.member != nil && it.isEdited(),
	}
	var err error
	handover.FindMoves = func(ctx context.Context) ([]*kinds.Move, error) { return p.movesBeside(ctx, it.live) }
	it.record.Leftovers, err = handover.Retire(ctx)
	it.handover = handover.Wait
	if p.passOn(it, handover.Events); it.member != nil && !p.leaving {
		// An edit must still reach the new object, so a failure is told with the handover.
		it.stuck, err = err, nil
	}
	return err
}

func (p *pass) markHandingOver(it *item) {
	if it.stuck != nil {
		p.fail(it, it.stuck)
		return
	}
	var names []string
	for _, leftover := range it.record.Leftovers {
		names = append(names, leftover.Kind+" "+leftover.Name)
	}
	message := cmp.Or(it.handover.Message, refusal.ShortList(names)+" of the old object will go on serving until the new one is available.")
	if it.health.Reason == v1alpha1.ReasonFailed {
		message += " That has failed: " + it.health.Message
	} else if it.health.Reason != "" && it.handover.ApprovalID == "" {
		message += " So far: " + strings.TrimSuffix(it.health.Message, ".") + "."
	}
	p.mark(it, v1alpha1.ReasonHandingOver, strings.TrimSpace(message+" "+it.notice))
	it.record.ApprovalID, it.holdsUpNothing = it.handover.ApprovalID, p.waitsForLaterService(it)
}

// showRolls keeps the rolls going, and in view, while nothing is being synced.
func (p *pass) showRolls() {
	for _, it := range where(p.items, func(it *item) bool {
		return it.phase == Pending && len(it.record.Leftovers) > 0 && kinds.Rolls(it.live)
	}) {
		if it.handover.Service == "" && (it.member == nil || !it.isEdited()) {
			p.markHandingOver(it)
		}
	}
}

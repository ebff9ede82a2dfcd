package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
)

// carryOut writes the rehearsed changes of one stage.
func (p *pass) carryOut(ctx context.Context, changes []*item) {
	if len(changes) == 0 {
		return
	}
	changes = p.commit(ctx, p.takeTurns(ctx, changes))
	lookups := p.lookups()
	p.each(changes, func(it *item) error {
		if err := p.confirm(); err != nil {
			return err
		}
		p.passOnWarnings(it)
		if it.plan.Recreate != nil {
			return p.startReplacement(ctx, it)
		}
		return p.writeInPlace(ctx, lookups, it)
	})
	p.takeStoredSteps(ctx, changes)
	if slices.ContainsFunc(changes, func(it *item) bool { return it.plan.Action == v1alpha1.ActionCreate || it.plan.Recreate != nil }) {
		p.Cache.lastCreateAt = time.Now()
		// A kind that was unknown when the pass began can be watched now.
		p.follow()
	}
}

func (p *pass) writeInPlace(ctx context.Context, lookups *kinds.Lookups, it *item) error {
	plan, repair := it.plan, it.record.Revision == it.member.target.Revision
	if plan.Write != nil {
		live, err := plan.Write(ctx)
		if it.launched(ctx, err == nil); err != nil {
			return err
		}
		it.live = live
	}
	it.describe("", "")
	if plan.Action != v1alpha1.ActionNone {
		it.record.Action = plan.Action
		reason, message := v1alpha1.EventUpdated, "updated in place"
		if plan.Action == v1alpha1.ActionCreate {
			reason, message = v1alpha1.EventCreated, "created"
		} else if it.member.patch != nil {
			reason, message = v1alpha1.EventPatched, "applied"
		}
		if repair {
			it.cached.fight.repaired(time.Now())
			message += " to undo drift"
		} else {
			it.cached.fight = fight{}
		}
		p.note(it, reason, it.live.GetUID(), "%s.", message)
	}
	return p.settle(ctx, lookups, it)
}

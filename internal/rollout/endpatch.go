package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/patch"
)

// endPatches ends the patches among items. Those on one target go in turn, last first.
func (p *pass) endPatches(ctx context.Context, items []*item) {
	// A target that is being recreated comes back with its patches' fields, so they end after that.
	absent := p.beingReplaced()
	ending := where(items, func(it *item) bool {
		return it.record.Patch != nil && !it.record.InFlight() && it.state == Pending && !absent[it.key.object()]
	})
	slices.Reverse(ending)
	for len(ending) > 0 {
		taken := map[key]bool{}
		var now, later []*item
		for _, it := range ending {
			if taken[it.key.object()] {
				later = append(later, it)
			} else {
				now = append(now, it)
			}
			taken[it.key.object()] = true
		}
		p.each(now, func(it *item) error { return p.endPatch(ctx, it) })
		ending = later
	}
}

func (p *pass) endPatch(ctx context.Context, it *item) error {
	status := it.record.Patch
	if status.Journal == "" && it.record.UID == "" {
		// Nothing is written before the journal is.
		return p.drop(it)
	}
	served, err := p.Client.Served(ctx, it.ref())
	if meta.IsNoMatchError(err) {
		return p.drop(it)
	}
	if err != nil {
		return err
	}
	it.record.ObjectReference, it.read = served, false
	if err := p.readLive(ctx, it); err != nil {
		return err
	}
	if it.live == nil {
		return p.drop(it)
	}
	ending := patch.Ending{Manager: patch.Manager(p.owner, status.Name), Mode: cmp.Or(status.OnDelete, v1alpha1.PatchRetain), TransferTo: status.TransferTo}
	if p.dryRun && p.deleting() {
		// A dry run changes no value, even when it is deleted.
		ending.Mode = v1alpha1.PatchRetain
	}
	if ending.Saved, err = p.savedValues(ctx, it); err != nil {
		return err
	}
	plan, staying, err := patch.PlanEnd(ctx, p.Client, it.live, ending)
	if err != nil {
		return err
	}
	outcome := " with " + string(ending.Mode)
	if ending.Mode == v1alpha1.PatchTransfer {
		outcome += " to " + ending.TransferTo
	}
	outcome += "."
	if len(staying) > 0 {
		outcome += " These fields stay, because the object cannot do without them: " + strings.Join(staying, ", ") + "."
	}
	if p.dryRun && !p.deleting() {
		p.mark(it, v1alpha1.ReasonDryRun, "would end"+outcome)
		it.plan, it.record.Action = plan, plan.Action
		return nil
	}
	if plan.Write != nil {
		if err := p.confirm(); err != nil {
			return err
		}
		if _, err := plan.Write(ctx); err != nil {
			return err
		}
	}
	p.emit(Event{Warning: len(staying) > 0, Reason: v1alpha1.EventPatchEnded, Object: it.ref(), UID: it.live.GetUID(), Message: clip(it.String() + ": ended" + outcome)})
	return p.drop(it)
}

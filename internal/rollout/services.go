package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// A Service follows its Pods: it takes a new selector once that has ready Pods, and the old ones go after that.

// unsettledService is a Service of the set that may not select the Pods that it should.
type unsettledService struct {
	ref  tenant.Ref
	wave int32
	// manifest is nil if it cannot be read, or will never be written.
	manifest *unstructured.Unstructured
}

func (p *pass) findUnsettledServices() {
	p.services = nil
	for _, it := range where(p.items, func(it *item) bool { return it.key.kind == kinds.Service }) {
		if p.members == nil || p.leaving {
			p.services = append(p.services, unsettledService{ref: it.ref()})
		} else if it.member != nil && it.isEdited() {
			p.services = append(p.services, unsettledService{it.ref(), it.member.place.wave, it.member.target.Manifest})
		}
	}
}

// waitsForLaterService reports whether an item's leftovers wait for a Service that its own wait would hold up.
// A workload whose new Pods are available holds up nothing, since the Service may need those of a later one too.
func (p *pass) waitsForLaterService(it *item) bool {
	return slices.ContainsFunc(p.services, func(service unsettledService) bool {
		return service.ref.Name == it.handover.Service && service.ref.Namespace == it.key.namespace &&
			(!kinds.Rolls(it.live) || it.member != nil && service.wave > it.member.place.wave)
	})
}

// awaitNewPods marks the edit of a Service as waiting while its new selector has too few ready Pods.
func (p *pass) awaitNewPods(ctx context.Context, lookups *kinds.Lookups, d *decision) error {
	if d.key.kind != kinds.Service || d.live == nil || d.plan.Result == nil || !d.isEdited() {
		return nil
	}
	move, err := lookups.MoveOf(ctx, d.live, d.plan.Result)
	if err == nil && move != nil && !move.Due() {
		p.mark(d.item, v1alpha1.ReasonHandingOver, fmt.Sprintf("it keeps its old selector until the new one has enough ready Pods: %d of %d so far.", move.Ready, move.Needed))
		d.holdsUpNothing, d.record.Action = true, d.plan.Action
	}
	return err
}

// movesBeside returns the moves that Services have yet to make in the namespace of a workload.
func (p *pass) movesBeside(ctx context.Context, workload *unstructured.Unstructured) (moves []*kinds.Move, _ error) {
	if workload == nil || p.leaving && p.options.DeleteOnRemove {
		return nil, nil
	}
	lookups := p.lookups()
	for _, service := range where(p.services, func(s unsettledService) bool { return s.ref.Namespace == workload.GetNamespace() }) {
		live, err := p.Client.Get(ctx, service.ref)
		var move *kinds.Move
		switch {
		case live == nil:
		case service.manifest == nil:
			move = kinds.MoveTo(live, workload)
		default:
			move, err = lookups.MoveOf(ctx, live, service.manifest)
		}
		if err != nil && !refusal.LacksRight(err) {
			return nil, err
		}
		if move != nil {
			moves = append(moves, move)
		}
	}
	return moves, nil
}

// keepServices takes the Services out of a stage that is let go. Their records tell a handover which old Pods are needed.
func (p *pass) keepServices(stage []*item) []*item {
	services, rest := split(stage, func(it *item) bool { return it.key.kind == kinds.Service })
	for _, it := range services {
		p.mark(it, v1alpha1.ReasonPending, "it is left in place once the replacements under way have ended.")
	}
	p.retryIn(time.Second)
	return rest
}

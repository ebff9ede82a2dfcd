package rollout

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// A Service follows its Pods: it takes a new selector once that has ready Pods, and the old ones go after that.

// editedService is a Service of the set that may be about to get another selector.
type editedService struct {
	ref tenant.Ref
	// manifest is nil if it cannot be read.
	manifest *unstructured.Unstructured
}

func (p *pass) findEditedServices() {
	for _, it := range where(p.items, func(it *item) bool { return it.key.kind == kinds.Service }) {
		if it.member != nil && it.isEdited() {
			p.editedServices = append(p.editedServices, editedService{it.ref(), it.member.target.Manifest})
		} else if p.members == nil {
			p.editedServices = append(p.editedServices, editedService{ref: it.ref()})
		}
	}
}

// awaitNewPods marks the edit of a Service as waiting while its new selector has too few ready Pods.
func (p *pass) awaitNewPods(ctx context.Context, lookups *kinds.Lookups, d *decision) error {
	if d.key.kind != kinds.Service || d.live == nil || d.plan.Result == nil || !d.isEdited() {
		return nil
	}
	move, err := lookups.MoveOf(ctx, d.live, d.plan.Result)
	if err == nil && move != nil && !move.Due() {
		p.mark(d.item, v1alpha1.ReasonHandingOver, fmt.Sprintf("it stays with its old Pods until the new selector has %d ready, and that has %d.", move.Needed, move.Ready))
		d.holdsUpNothing = true
	}
	return err
}

// movesBeside returns the moves that Services have yet to make in the namespace of a workload.
func (p *pass) movesBeside(ctx context.Context, workload *unstructured.Unstructured) (moves []*kinds.Move, _ error) {
	if workload == nil || p.leaving && p.options.DeleteOnRemove {
		return nil, nil
	}
	lookups := p.lookups()
	for _, service := range where(p.editedServices, func(s editedService) bool { return s.ref.Namespace == workload.GetNamespace() }) {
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

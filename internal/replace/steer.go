package replace

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Steer tells a replacement whom to act as, and what the manifest says now. With a nil client,
// Create does nothing. With a nil target, the rehearsed object is created.
func (r *Replacement) Steer(client *tenant.Client, target *Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.client = client
	if client == nil || target == nil || target.Revision == r.entry.Revision {
		r.newer = nil
		return
	}
	if r.newer == nil || r.newer.Revision != target.Revision {
		r.newer = harmlessSuccessor(client, target, r.entry.Old)
	}
}

// harmlessSuccessor returns nil for a manifest that cannot be built on, or that would cost data: no
// approval stands for it. It is then decided like any other edit, once the rehearsed object is there.
func harmlessSuccessor(client *tenant.Client, target *Target, old *unstructured.Unstructured) *Entry {
	entry, err := entryFor(client, target, old)
	if err != nil {
		return nil
	}
	if loss, err := kinds.Forfeit(old, entry.New); loss != "" || err != nil {
		return nil
	}
	return &entry
}

// Objects returns the objects whose values may appear in the replacement's errors.
func (r *Replacement) Objects() []*unstructured.Unstructured {
	return []*unstructured.Unstructured{r.entry.Old, r.entry.New}
}

// Next returns the object that a create tries first, and its revision.
func (r *Replacement) Next() (*unstructured.Unstructured, string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := cmp.Or(r.newer, &r.entry)
	return next.New, next.Revision
}

// CallOff makes sure that the delete never lands: one whose reply was lost may still be on its way.
// It reports false if it is too late.
func (r *Replacement) CallOff(ctx context.Context, mark string) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ref := tenant.RefOf(r.entry.Old)
	live, err := r.client.Get(ctx, ref)
	switch {
	case err != nil, live == nil, live.GetUID() != r.entry.Old.GetUID(), live.GetDeletionTimestamp() != nil:
		return false, err
	case !sameDefinition(live, r.entry.Old):
		return true, nil
	}
	// Any change fails the delete's precondition. Where a policy forbids every change, there is no more to do.
	err = r.client.Merge(ctx, ref, annotate(v1alpha1.AnnotationSpared, mark, live), tenant.Write{Manager: r.entry.Manager})
	if err != nil && refusal.Transient(err) {
		return false, err
	}
	return true, nil
}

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
func (r *Replacement) Steer(ctx context.Context, lookups *kinds.Lookups, target *Target) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.client = lookups.Client
	if r.client == nil || target == nil || target.Revision == r.entry.Revision {
		r.newer, r.lastResort = nil, nil
		return
	}
	if edited := cmp.Or(r.newer, r.lastResort); edited != nil && edited.Revision == target.Revision {
		return
	}
	r.newer, r.lastResort = nil, nil
	switch entry, err := entryFor(ctx, lookups, target, r.entry.Old); {
	case err != nil:
		// A manifest that cannot even be built on is one that is not accepted.
	case r.costsMore(&entry):
		r.lastResort = &entry
	default:
		r.newer = &entry
	}
}

// Stop keeps a watch from making the create.
func (r *Replacement) Stop() { r.Steer(context.Background(), &kinds.Lookups{}, nil) }

// costsMore reports whether an edit gives up claims or Pods that the rehearsed object keeps. No
// review and no approval stands for that.
func (r *Replacement) costsMore(edited *Entry) bool {
	if r.entry.Orphaned && kinds.Disowns(r.entry.Old, edited.New) && !kinds.Disowns(r.entry.Old, r.entry.New) {
		return true
	}
	loses := func(old, next *unstructured.Unstructured) bool {
		loss, err := kinds.DataLossOf(old, next)
		return loss != "" || err != nil
	}
	return loses(r.entry.Old, edited.New) && (!loses(r.entry.Old, r.entry.New) || loses(r.entry.New, edited.New))
}

// Objects returns the objects whose values may appear in the replacement's errors.
func (r *Replacement) Objects() []*unstructured.Unstructured {
	return []*unstructured.Unstructured{r.entry.Old, r.entry.New}
}

// Old returns the object as it was before the delete.
func (r *Replacement) Old() *unstructured.Unstructured { return r.entry.Old }

// Next returns the object that a create tries first, and its revision.
func (r *Replacement) Next() (*unstructured.Unstructured, string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	next := cmp.Or(r.newer, &r.entry)
	return next.New, next.Revision
}

// LatestRevision is that of the manifest as last edited, even if a create would not try it first.
func (r *Replacement) LatestRevision() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.newer, r.lastResort, &r.entry).Revision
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
	err = r.client.Annotate(ctx, ref, v1alpha1.AnnotationSpared, &mark, live.GetResourceVersion(), tenant.Write{Manager: r.entry.Manager})
	if refusal.Transient(err) {
		return false, err
	}
	return true, nil
}

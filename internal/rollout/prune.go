package rollout

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

const keepPruned = " To keep the object, put its manifest back, or annotate it with " + v1alpha1.AnnotationPrune + "=false."

// prune deals with the objects that have left the set.
func (p *pass) prune(ctx context.Context) {
	departed := where(p.departed(), isIdleObject)
	ready := !slices.ContainsFunc(p.items, func(it *item) bool {
		return it.member != nil && (it.state != Synced || it.health.Reason == v1alpha1.ReasonFailed && p.spec.Readiness == v1alpha1.ReadinessHealthy)
	})
	switch {
	case p.set.emptyKey != "" && p.spec.Prune:
		for _, it := range departed {
			p.mark(it, v1alpha1.ReasonSourceEmpty, "not pruned, because "+p.set.emptyKey+" holds no objects. Fill that key, or remove it.")
		}
	case p.set.emptyKey != "":
		// The records stay, so that a Job does not run again when the key is filled.
		for _, it := range departed {
			it.describe("", "")
			it.state = Synced
		}
	case p.spec.Prune && !ready && !p.dryRun:
		for _, it := range departed {
			p.mark(it, v1alpha1.ReasonPending, "it is pruned once everything else is synced.")
		}
	default:
		p.remove(ctx, departed, p.spec.Prune)
	}
}

func isIdleObject(it *item) bool {
	return it.record.Patch == nil && !it.record.InFlight() && it.state == Pending
}

// remove deletes or releases items. Deletes go in reverse order, each stage gone before the next.
func (p *pass) remove(ctx context.Context, items []*item, deletes bool) {
	placeOf := func(it *item) place { return place{wave: it.record.Removal.Wave, stage: kinds.Stage(it.key.kind)} }
	slices.SortStableFunc(items, func(a, b *item) int { return placeOf(b).compare(placeOf(a)) })
	waiting := slices.ContainsFunc(p.items, func(it *item) bool { return it.record.InFlight() })
	for _, stage := range groupBy(items, placeOf) {
		if waiting && deletes && !p.dryRun {
			for _, it := range stage {
				p.mark(it, v1alpha1.ReasonPending, "it is deleted after the objects that may depend on it.")
			}
			continue
		}
		lookups := p.lookups(stage...)
		p.each(stage, func(it *item) error { return p.removeOne(ctx, lookups, it, deletes) })
		waiting = slices.ContainsFunc(stage, func(it *item) bool { return !it.dropped })
	}
}

func (p *pass) removeOne(ctx context.Context, lookups *kinds.Lookups, it *item, deletes bool) error {
	deletes = deletes && !it.record.Removal.Keep
	if !deletes && p.deleting() {
		// The owner mark lapses with the ForceSync.
		return p.drop(it)
	}
	ours, err := p.readOwned(ctx, it)
	switch {
	case err != nil && refusal.Denial(err) && (!deletes || it.record.UID == ""):
		return p.drop(it)
	case err != nil:
		return err
	case !ours:
		if err := p.retireLeftovers(ctx, it); err != nil {
			return err
		}
		return p.drop(it)
	case !deletes || manifest.Kept(it.live.GetAnnotations()):
		return p.release(ctx, it, "")
	case it.live.GetDeletionTimestamp() != nil:
		p.awaitDeletion(it, v1alpha1.ReasonPruning, tenant.SightingOf(it.live), deletedAt(it.live))
		return nil
	}
	return p.deleteOwned(ctx, lookups, it)
}

// drop takes an item out of the status, once it has no leftovers to look after.
func (p *pass) drop(it *item) error {
	switch {
	case len(it.record.Leftovers) > 0:
		p.markHandingOver(it)
	case p.dryRun && !p.deleting() && it.record.UID != "":
		p.mark(it, v1alpha1.ReasonDryRun, "would no longer be managed.")
		it.record.Action = v1alpha1.ActionNone
	default:
		it.dropped = true
	}
	return nil
}

// readOwned reads an object that has left the set, and reports whether it is still this ForceSync's.
func (p *pass) readOwned(ctx context.Context, it *item) (bool, error) {
	served, err := p.Client.Served(ctx, it.ref())
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	record := &it.record
	// A record made before its kind was known may have guessed the scope, and then names a member's object.
	if resource, err := p.Client.Resource(served); err != nil || resource.Namespaced != (record.Namespace != "") {
		return false, err
	}
	record.ObjectReference = served
	if err := p.readLive(ctx, it); err != nil || it.live == nil || it.live.GetAnnotations()[v1alpha1.AnnotationOwner] != p.owner {
		return false, err
	}
	table, err := ownership.Of(it.live)
	ours := table.Fields(ownership.Applier(p.spec.FieldManager))
	if controller := metav1.GetControllerOf(it.live); controller != nil && !ours.Has(ownership.OwnerReferencePath(controller.UID)) {
		return false, err
	}
	// A crash can come between a create and the record of its UID.
	if record.UID == "" && (record.Revision == "" || record.Action == v1alpha1.ActionCreate) && !ours.Empty() && !p.dryRun {
		record.UID = it.live.GetUID()
	}
	return record.UID == it.live.GetUID(), err
}

// release leaves an object in place, free for another ForceSync to adopt. why is set if that is not what was asked for.
func (p *pass) release(ctx context.Context, it *item, why string) error {
	if p.dryRun || len(it.record.Leftovers) > 0 {
		return p.drop(it)
	}
	if !p.deleting() {
		unmark := map[string]any{"metadata": map[string]any{
			"resourceVersion": it.live.GetResourceVersion(), "annotations": map[string]any{v1alpha1.AnnotationOwner: nil},
		}}
		if err := p.confirm(); err != nil {
			return err
		}
		if err := p.Client.Merge(ctx, it.ref(), unmark, tenant.Write{Manager: p.spec.FieldManager}); err != nil && refusal.Transient(err) {
			return err
		}
	}
	p.emit(Event{
		Warning: why != "", Reason: v1alpha1.EventRetained, Object: it.ref(), UID: it.record.UID,
		Message: clip(it.String() + ": left in place, and no longer managed" + cmp.Or(why, ".")),
	})
	return p.drop(it)
}

func (p *pass) deleteOwned(ctx context.Context, lookups *kinds.Lookups, it *item) error {
	table, err := ownership.Of(it.live)
	if err != nil {
		return err
	}
	// The spec's propagation is about replacements: its Orphan would leak what a pruned object runs.
	change := &kinds.Change{
		Lookups: lookups, Old: it.live, Manager: p.spec.FieldManager, Ours: table.Fields(ownership.Applier(p.spec.FieldManager)), Propagation: deletionPropagation(it.record.Removal.Propagation),
	}
	id := approvalID(it.record.UID, "delete")
	approved := it.record.Removal.Approved || p.approved(id)
	if err = change.Review(ctx); err == nil && change.UsedBy != "" {
		err = refusal.New(v1alpha1.ReasonInUse, "it is to be deleted, but %s, so its delete would hang.%s%s The delete waits until it is no longer used.",
			change.UsedBy, change.Describe(), keepPruned)
	}
	if refused, ok := errors.AsType[*refusal.Error](err); ok && (refused.Reason == v1alpha1.ReasonLockOut || p.deleting() && !approved) {
		return p.release(ctx, it, ": "+refused.Message)
	}
	if err != nil {
		return err
	}
	held, findings := change.Protected() && !approved, change.Findings.Describe()
	if held && p.deleting() {
		return p.release(ctx, it, ", because it is protected."+findings)
	}
	deletion := tenant.Deletion{UID: it.record.UID, Propagation: change.Propagation, GracePeriodSeconds: p.spec.Force.GracePeriodSeconds}
	if err := replace.RehearseDelete(ctx, p.Client, it.live, deletion); err != nil {
		return err
	}
	if p.dryRun || held {
		if p.dryRun {
			p.mark(it, v1alpha1.ReasonDryRun, "would be deleted."+findings)
		} else {
			p.mark(it, v1alpha1.ReasonAwaitingApproval, "it has left the manifests, and is protected."+findings+keepPruned+ApprovalHint+" its delete: "+p.howToApprove(id))
		}
		if it.record.Action = v1alpha1.ActionDelete; held {
			it.record.ApprovalID = id
		}
		return nil
	}

	if err := p.confirm(); err != nil {
		return err
	}
	deletion.ResourceVersion = it.live.GetResourceVersion()
	if it.live, err = p.Client.Delete(ctx, it.ref(), deletion); err != nil {
		return err
	}
	p.note(it, v1alpha1.EventPruned, deletion.UID, "deleted UID %s.", deletion.UID)
	if it.live != nil {
		p.awaitDeletion(it, v1alpha1.ReasonPruning, tenant.SightingOf(it.live), deletedAt(it.live))
		it.record.Action = v1alpha1.ActionDelete
		return nil
	}
	if err := p.retireLeftovers(ctx, it); err != nil {
		return err
	}
	return p.drop(it)
}

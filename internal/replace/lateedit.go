package replace

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// takeEdit makes an edit of the manifest what is created, and reports whether the entry has changed.
// The edit is journalled, so that nothing that happens later brings back a version that the user has undone.
func (a *advance) takeEdit(ctx context.Context, atAnyCost bool) (taken bool, err error) {
	// Until it is settled what to create, the watch must not create anything.
	defer func() { a.paused = taken || err != nil }()
	target := a.in.Target
	if target == nil || a.entry.Shared || target.Patch != nil || target.isAt(a.entry.next().Revision) {
		return false, nil
	}
	undoes := target.isAt(a.entry.Old.GetAnnotations()[v1alpha1.AnnotationRevision])
	mayGo := undoes || a.in.MayGo && (atAnyCost || !a.in.OutOfTurn)
	// An edit that was refused is tried again only once the object is missing.
	if !mayGo || target.Revision == a.refusedEdit && a.status.Step == v1alpha1.StepWaitingForDeletion {
		return false, nil
	}
	var edit *Entry
	if !target.isAt(a.entry.Revision) {
		if edit, err = a.rehearseEdit(ctx, atAnyCost); err != nil {
			return false, err
		} else if edit == nil {
			a.refusedEdit = target.Revision
			return false, nil
		}
	}
	a.entry.Edit = edit
	a.Entry, a.Reason, a.Message = new(a.entry), v1alpha1.ReasonWaitingForDeletion, "taking up an edit of the manifest."
	return true, nil
}

// rehearseEdit returns nil for an edit that has to wait until the object is back.
func (a *advance) rehearseEdit(ctx context.Context, atAnyCost bool) (*Entry, error) {
	edit, err := entryFor(ctx, &kinds.Lookups{Client: a.client}, a.in.Target, a.entry.Old)
	if err != nil || !atAnyCost && a.costsMore(edit.New) || a.in.Target.FromChart && a.replacesMoreValues(edit.New) {
		// A manifest that cannot even be built on is one that is not accepted.
		return nil, ifOutage(err)
	}
	_, err = kinds.RehearsePost(ctx, a.client, edit.Old, edit.New, edit.Manager)
	if err != nil && !apierrors.IsAlreadyExists(err) && refusal.OverQuota(err) == nil {
		return nil, ifOutage(err)
	}
	// A POST takes duplicate list keys, which no later apply would.
	if _, err := a.client.Create(ctx, edit.Declared, tenant.Write{Manager: edit.Manager, DryRun: true}); refusal.BreaksSchema(err) {
		return nil, nil
	}
	edit.Old = nil
	return &edit, nil
}

// recallEdit takes up an edit that was created although the journal does not have it.
func (a *advance) recallEdit(ctx context.Context) error {
	target, revision := a.in.Target, a.Live.GetAnnotations()[v1alpha1.AnnotationRevision]
	if target == nil || a.entry.Shared || !target.isAt(revision) || target.isAt(a.entry.Revision) || target.isAt(a.entry.next().Revision) ||
		target.isAt(a.entry.Old.GetAnnotations()[v1alpha1.AnnotationRevision]) {
		return nil
	}
	edit, err := entryFor(ctx, &kinds.Lookups{Client: a.client}, target, a.entry.Old)
	if err == nil {
		edit.Old, a.entry.Edit = nil, &edit
	}
	return ifOutage(err)
}

// ifOutage returns err if it says nothing about the edit. A version that is not served does.
func ifOutage(err error) error {
	if isOutage(err) && !meta.IsNoMatchError(err) {
		return err
	}
	return nil
}

// costsMore reports whether an edit gives up claims or Pods that the rehearsed object keeps. No
// review and no approval stands for that.
func (r *Replacement) costsMore(edited *unstructured.Unstructured) bool {
	old, rehearsed := r.entry.Old, r.entry.New
	if r.entry.Orphaned && kinds.Disowns(old, edited) && !kinds.Disowns(old, rehearsed) {
		return true
	}
	loses := func(old, next *unstructured.Unstructured) bool {
		loss, err := kinds.DataLossOf(old, next)
		return loss != "" || err != nil
	}
	return loses(old, edited) && (!loses(old, rehearsed) || loses(rehearsed, edited))
}

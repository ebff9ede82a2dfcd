package rollout

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// departure examines an object that has left the set.
func (e *examiner) departure(ctx context.Context, d *decision, deletes bool) (verdict, error) {
	if e.set.OneOff != nil {
		return e.othersDelete(ctx, d)
	}
	deletes = deletes && !d.record.Removal.Keep
	ours, err := e.readOwned(ctx, d.item)
	switch {
	case refusal.Denial(err) && (!deletes || d.record.UID == ""):
		return forget, nil
	case err != nil || !ours:
		return forget, err
	}
	paused := e.refusePaused(d.item)
	if paused != nil && !e.leaving {
		return failed, paused
	}
	switch stays, err := e.whyItStays(ctx, d, deletes); {
	case stays || err != nil:
		return release, err
	case d.live.GetDeletionTimestamp() != nil:
		return terminating, nil
	case paused != nil:
		d.remark, d.warns, d.paused = ", because it is paused.", true, true
		return release, nil
	}
	return e.rehearsePrune(ctx, d)
}

// whyItStays reports whether an object is let go and not deleted, and gives the decision the remark on that.
func (e *examiner) whyItStays(ctx context.Context, d *decision, deletes bool) (bool, error) {
	heirs, err := e.journal.heirs(ctx, e.set.Owner)
	switch d.heir = heirs[d.key]; {
	case d.heir != "":
		d.remark = ", because the ForceSync " + d.heir + " takes it over."
		return true, nil
	case !deletes && e.leaving:
		// That is what deleting a set usually does, and no news.
		return true, err
	case !deletes || manifest.Kept(d.live.GetAnnotations()) || err != nil:
		d.remark = "."
		return true, err
	}
	tool, err := replace.AppliedByAnother(d.live, e.set.Options.FieldManager, func(fingerprint string) bool {
		return d.record.Fingerprint != "" && d.record.Fingerprint != fingerprint && d.record.Fingerprint != e.set.Key.Hash(fingerprint)
	})
	if tool != "" {
		d.remark = ", because the field manager " + tool + " applies all of it."
	}
	return tool != "", err
}

// readServed reads an object in a version that the server has today. If it has none, there is no object.
func (e *examiner) readServed(ctx context.Context, it *item) error {
	client := e.lookups.Client
	served, err := client.Served(ctx, it.ref())
	if err == nil {
		var resource tenant.Resource
		// A record made before its kind was known may have guessed the scope, and then names a member's object.
		if resource, err = client.Resource(served); err == nil && resource.Namespaced == (served.Namespace != "") {
			it.live, err = client.Get(ctx, served)
			it.read = err == nil
			return err
		}
	}
	if err == nil || meta.IsNoMatchError(err) {
		it.live, it.read, err = nil, true, nil
	}
	return err
}

// readOwned reads an object that has left the set, and reports whether it is still this set's.
func (e *examiner) readOwned(ctx context.Context, it *item) (bool, error) {
	if err := e.readServed(ctx, it); err != nil || it.live == nil || it.live.GetAnnotations()[v1alpha1.AnnotationOwner] != e.set.Owner {
		return false, err
	}
	table, err := ownership.Of(it.live)
	ours := table.Fields(ownership.Applier(e.set.Options.FieldManager))
	if controller := metav1.GetControllerOf(it.live); controller != nil && !ours.Has(ownership.OwnerReferencePath(controller.UID)) {
		return false, err
	}
	// A crash can come between a create and the record of its UID.
	unrecorded := it.record.UID == "" && (it.record.Revision == "" || it.record.Action == v1alpha1.ActionCreate) && !ours.Empty()
	return unrecorded || it.record.UID == it.live.GetUID(), err
}

func (e *examiner) rehearsePrune(ctx context.Context, d *decision) (_ verdict, err error) {
	// The spec's propagation is about replacements: its Orphan would leak what a pruned object runs.
	force := replace.Force{Propagation: deletionPropagation(d.record.Removal.Propagation), GracePeriodSeconds: e.set.Options.Force.GracePeriodSeconds}
	d.request, d.findings, err = replace.ReviewPrune(ctx, e.lookups, d.live, e.set.Options.FieldManager, force)
	d.request.Record, d.rules = d.record, policy.Rules{Approvals: e.set.Options.Approvals}
	if e.leaving {
		// Whoever deletes the whole set has asked for this delete.
		d.request.Record.Removal.Manual = false
	} else if d.rules.DefaultApproval = e.set.Options.Force.Approval; err == nil {
		d.request.Awaits, err = e.awaitedPods(ctx, d.item)
	}
	_, d.hold = policy.Allow(d.request, d.rules, e.now)

	// A set that is being removed waits for nobody.
	refused, _ := errors.AsType[*refusal.Error](err)
	switch letGo := e.leaving && d.hold != nil && !refusal.Transient(err); {
	case refused != nil && (letGo || refused.Reason == v1alpha1.ReasonLockOut):
		d.remark, d.warns = ": "+refused.Message, true
		return release, nil
	case err != nil:
		return failed, err
	case letGo:
		d.remark, d.warns = ", because it is protected."+d.findings.Describe(), true
		return release, nil
	}
	return e.rehearseDelete(ctx, d)
}

func (e *examiner) awaitedPods(ctx context.Context, it *item) (string, error) {
	pods, err := e.lookups.PodsThatUse(ctx, it.live)
	if len(pods) == 0 {
		return "", err
	}
	return "the Pod " + refusal.ShortList(pods) + " no longer uses it", nil
}

func (e *examiner) rehearseDelete(ctx context.Context, d *decision) (verdict, error) {
	err := e.lookups.Client.RehearseDelete(ctx, d.request.Object, d.request.Deletion)
	if refusal.Undeletable(err) {
		d.remark = ", because Kubernetes never lets it be deleted."
		return release, nil
	}
	return prune, err
}

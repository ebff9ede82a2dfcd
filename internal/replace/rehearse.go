package replace

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Rehearsal is a replacement whose delete and create have both passed as dry runs. Only a
// Rehearsal can start a Replacement.
type Rehearsal struct {
	Entry Entry
	Witness
	kinds.Findings

	deletion tenant.Deletion
	// unrehearsed are the leftovers after the first.
	unrehearsed []v1alpha1.Leftover
}

// Rehearse plans the replacement of entry.Old by entry.New, or says why it must not be started.
func Rehearse(ctx context.Context, lookups *kinds.Lookups, entry Entry, force Force, witness *Witness) (Plan, error) {
	change, err := newChange(ctx, lookups, entry, force)
	if err != nil {
		return Plan{}, err
	}
	// The create comes first, so that a typo is called a typo under every policy.
	err = rehearseCreate(ctx, change)
	if force.PolicyFor(entry.Old) == v1alpha1.ForceNever && (err == nil || refusal.LacksRight(err)) {
		return Plan{}, forceNotAllowed(entry, witness)
	}
	if err != nil {
		return Plan{}, err
	}
	r := &Rehearsal{Entry: entry, Witness: *witness}
	if err := r.rehearseUpdate(ctx, change); err != nil {
		return Plan{}, err
	}
	if err := change.Review(ctx); err != nil {
		return Plan{}, err
	}
	if r.Findings = change.Findings; r.UsedBy != "" {
		return Plan{}, r.inUse(lookups.Remedies)
	}
	if err := r.rehearseDeletes(ctx, change, force); err != nil {
		return Plan{}, err
	}
	if err := r.measure(ctx, change); err != nil {
		return Plan{}, err
	}
	r.Entry.New, r.Entry.Orphans, r.Entry.AwaitsPods = change.New, change.Orphans(), change.AwaitsPods
	r.Entry.Orphaned = force.Propagation == "" && change.Propagation == metav1.DeletePropagationOrphan && kinds.Of(entry.Old).OrphanFate != nil
	return Plan{Action: v1alpha1.ActionRecreate, Result: r.Entry.New, Warnings: change.Warnings, Recreate: r}, nil
}

func newChange(ctx context.Context, lookups *kinds.Lookups, entry Entry, force Force) (*kinds.Change, error) {
	table, err := ownership.Of(entry.Old)
	if err != nil {
		return nil, err
	}
	change := &kinds.Change{
		Lookups: lookups, Old: entry.Old, Manager: entry.Manager, Confidential: entry.Confidential, Ours: writtenBy(table, entry.Manager), Propagation: force.Propagation,
		Definition: func() (*unstructured.Unstructured, error) { return Definition(entry.Old) },
	}
	change.New, err = withLivingOwners(ctx, lookups, entry.New, entry.Declared)
	if apierrors.IsForbidden(err) {
		change.Unchecked = append(change.Unchecked, lookups.Client.Account.String()+" may not read the object's owners, so references to them cannot be carried over")
		return change, nil
	}
	return change, err
}

// rehearseCreate passes only if the old object is all that stands in the way.
func rehearseCreate(ctx context.Context, change *kinds.Change) error {
	if err := refuseOversized(change.New); err != nil {
		return err
	}
	reply, err := kinds.RehearsePost(ctx, change.Lookups.Client, change.Old, change.New, change.Manager)
	change.Warnings = reply.Warnings
	switch {
	case err == nil:
		return ErrChanged
	case apierrors.IsAlreadyExists(err) && !refusal.ByWebhook(err):
		return nil
	case refusal.OverQuota(err) != nil:
		return change.CheckQuota(ctx, err)
	}
	return err
}

// rehearseUpdate sends an update that changes nothing. If validation refuses even that, the user's
// change is not the cause. And since validation answers before policies do, the rejection of the
// real change may have hidden a policy that has frozen the object.
func (r *Rehearsal) rehearseUpdate(ctx context.Context, change *kinds.Change) error {
	refused := change.TryUpdate(ctx)
	switch {
	case refusal.Structural(refused):
		if r.Rejection != "" {
			r.Doubt = "it accepts no update at all, so the change may not be the cause"
		}
		return nil
	case !refusal.Denial(refused) || refusal.LacksRight(refused):
		return refused
	}
	// A policy that would not let the old object be created either is no freeze: the recreate is how the user complies.
	switch _, err := change.RehearseOld(ctx); {
	case refusal.Transient(err) && !apierrors.IsAlreadyExists(err):
		return err
	case !refusal.SameRule(refused, err):
		return refused
	}
	change.Cautions = append(change.Cautions, "a policy refuses the old definition, so it could not be restored")
	return nil
}

// measure asks the server for the new object's share of a quota, if its kind has more than a count.
func (r *Rehearsal) measure(ctx context.Context, change *kinds.Change) error {
	if kinds.Of(change.New).Usage == nil {
		return nil
	}
	twin := &Twin{Client: change.Lookups.Client, Live: change.Old, Body: change.New, Manager: change.Manager}
	object, err := twin.get(ctx)
	if err == nil {
		r.Entry.Usage, err = change.DefaultedUsage(object, twin.refused)
	}
	return err
}

func (r *Rehearsal) rehearseDeletes(ctx context.Context, change *kinds.Change, force Force) error {
	client := change.Lookups.Client
	r.deletion = tenant.Deletion{UID: change.Old.GetUID(), Propagation: change.Propagation, GracePeriodSeconds: force.GracePeriodSeconds}
	if grace := force.GracePeriodSeconds; grace != nil && *grace == 0 {
		r.Cautions = append(r.Cautions, "gracePeriodSeconds is 0, so containers may keep running after the object is gone")
	}
	if err := client.RehearseDelete(ctx, tenant.RefOf(change.Old), r.deletion); err != nil {
		return err
	}
	first := min(1, len(change.Retiring))
	r.unrehearsed = change.Retiring[first:]
	return rehearseLeftovers(ctx, client, change.Old.GetNamespace(), change.Retiring[:first])
}

// Request is what policy.Allow has to judge, as far as the rehearsal knows it.
func (r *Rehearsal) Request() policy.Delete {
	return policy.Delete{
		Purpose: policy.Recreate, Object: tenant.RefOf(r.Entry.Old), Deletion: r.deletion, Protected: r.Protected(), Scope: r.Scope,
		Revision: r.Entry.Revision, Requested: r.Rejection == "", Unproven: r.Doubt != "", Drifted: r.Drifted, Rerun: isRerun(r.Fields),
	}
}

// RehearseOtherLeftovers completes the rehearsal of a replacement that is about to start.
func (r *Rehearsal) RehearseOtherLeftovers(ctx context.Context, client *tenant.Client) error {
	return rehearseLeftovers(ctx, client, r.Entry.Old.GetNamespace(), r.unrehearsed)
}

// rehearseLeftovers shows that the handover can end.
func rehearseLeftovers(ctx context.Context, client *tenant.Client, namespace string, leftovers []v1alpha1.Leftover) error {
	for _, leftover := range leftovers {
		deletion := tenant.Deletion{UID: leftover.UID, Propagation: metav1.DeletePropagationBackground}
		// It may have gone since it was listed.
		if err := client.RehearseDelete(ctx, kinds.OrphanRef(namespace, leftover), deletion); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

package replace

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// ErrChanged means that the object changed between being read and being written.
var ErrChanged = refusal.Retry("it changed while it was being synced.")

// Settled reports, without a request, that live is this revision as the server first returned it.
func Settled(target *Target, live *unstructured.Unstructured, last Record) bool {
	if last.Revision != target.Revision {
		return false
	}
	e, err := newEdit(nil, target, live, last)
	return err == nil && e.settled()
}

// Decide works out, with reads and dry runs only, what it takes to bring live, which may be nil, in
// line with target. It plans a recreate only with a witness.
func Decide(ctx context.Context, lookups *kinds.Lookups, target *Target, live *unstructured.Unstructured, last Record) (Plan, error) {
	plan, err := decide(ctx, lookups, target, live, last)
	return target.withLastApplied(lookups.Client, live, plan), err
}

func decide(ctx context.Context, lookups *kinds.Lookups, target *Target, live *unstructured.Unstructured, last Record) (Plan, error) {
	if live == nil && target.Force.Policy != v1alpha1.ForceNever {
		target = target.stamped()
	}
	if live == nil {
		return planCreate(ctx, lookups, target)
	}
	e, err := newEdit(lookups, target, live, last)
	if err != nil {
		return Plan{}, err
	}
	if e.settled() {
		return Plan{Action: v1alpha1.ActionNone, Result: live}, nil
	}
	if err := e.prepare(ctx); err != nil {
		return Plan{}, err
	}
	if err := e.refuseConflicts(ctx); err != nil {
		return Plan{}, err
	}
	if err := e.takeOver(ctx); err != nil {
		return Plan{}, err
	}
	witness, err := e.findWayOrWitness(ctx)
	if err != nil {
		return Plan{}, err
	}
	if witness == nil {
		return e.planUpdate(ctx)
	}
	return planRecreate(ctx, lookups, target, live, witness)
}

func planRecreate(ctx context.Context, lookups *kinds.Lookups, target *Target, live *unstructured.Unstructured, witness *Witness) (Plan, error) {
	entry, err := entryFor(ctx, lookups, target, live)
	if err != nil {
		return Plan{}, err
	}
	return Rehearse(ctx, lookups, entry, target.Force, witness)
}

// findWayOrWitness returns nil once a way to make the change in place has passed as a dry run.
func (e *edit) findWayOrWitness(ctx context.Context) (*Witness, error) {
	rejection := e.tryApply(ctx)
	if rejection != nil && !MayPassOtherwise(rejection) && !refusal.Denial(rejection) {
		return nil, rejection
	}

	// The user may have asked for a recreate, whatever an update would do.
	guarded, err := e.guardedChanges(ctx)
	if err != nil {
		return nil, err
	}
	onChange := e.last.Edit == policy.MustRecreate
	if len(guarded) > 0 || onChange && e.known() {
		return e.unlessDrifted(ctx, askedFor(guarded), rejection)
	}

	if witness, err := e.tryOtherWays(ctx, rejection); witness != nil || err != nil {
		return witness, err
	}
	return e.checkOutcome(ctx, onChange)
}

// unlessDrifted keeps a request for a recreate from passing for an approval to undo somebody's change.
func (e *edit) unlessDrifted(ctx context.Context, asked *Witness, rejection error) (*Witness, error) {
	if !e.known() || e.last.Undrifted(e.target, e.live, e.table.Fields(e.us)) == nil && e.stale.Empty() {
		return asked, nil
	}
	witness, err := e.tryOtherWays(ctx, rejection)
	if refusal.Transient(err) || witness != nil && witness.Drifted {
		return witness, err
	}
	return asked, nil
}

// MayPassOtherwise reports whether a change that an apply could not make may pass as an Overwrite.
func MayPassOtherwise(rejection error) bool {
	return refusal.Structural(rejection) || refusal.Unsorted(rejection) && refusal.Transient(rejection)
}

// checkOutcome looks at what the dry run that passed would really change.
func (e *edit) checkOutcome(ctx context.Context, onChange bool) (*Witness, error) {
	ignored, err := e.ignoredChanges(ctx)
	switch {
	case err != nil:
		return nil, err
	case onChange && (len(ignored) > 0 || !sameSpec(e.live, e.result) || (e.last.UID == e.live.GetUID() || e.target.OneOff) && !SameContent(e.live, e.result)):
		// With no revision on record to compare with, OnChange goes by the content.
		return askedFor(ignored), nil
	case len(ignored) > 0:
		return nil, refusal.New(v1alpha1.ReasonChangeIgnored,
			"the API server would accept the change to %s and then ignore it. To recreate the object instead, name the field in the annotation %s.",
			refusal.ShortList(ignored), v1alpha1.AnnotationRecreateOn)
	}
	return nil, nil
}

// known reports whether the record describes this very object.
func (e *edit) known() bool { return e.last.UID == e.live.GetUID() && e.last.Revision != "" }

func planCreate(ctx context.Context, lookups *kinds.Lookups, target *Target) (Plan, error) {
	client, dryRun := lookups.Client, tenant.Write{Manager: target.Manager, DryRun: true}
	reply, err := kinds.AskEveryRange(func() (tenant.Reply, error) { return client.Create(ctx, target.Manifest, dryRun) })
	if refusal.Unsorted(err) && refusal.Transient(err) {
		if _, verdict := client.Post(ctx, target.Manifest, dryRun); verdict != nil {
			err = verdict
		}
	}
	if err != nil {
		return Plan{}, err
	}
	if err := refuseDeadOwners(ctx, lookups, target.Manifest); err != nil {
		return Plan{}, err
	}
	write := func(ctx context.Context) (*unstructured.Unstructured, error) {
		reply, err := client.Create(ctx, target.Manifest, tenant.Write{Manager: target.Manager})
		if err != nil || len(target.Ignored) == 0 {
			return reply.Object, err
		}
		// The create has to be recorded whatever follows, and the next update lets go of the fields too.
		if released, err := releaseUndeclared(ctx, client, reply.Object, target, nil); err == nil {
			return released, nil
		}
		return reply.Object, nil
	}
	return Plan{Action: v1alpha1.ActionCreate, Result: reply.Object, Warnings: reply.Warnings, Write: write}, nil
}

// refuseDeadOwners keeps a mistyped owner reference from handing the object to the garbage
// collector. An owner that the tenant may not read is taken on trust.
func refuseDeadOwners(ctx context.Context, lookups *kinds.Lookups, manifest *unstructured.Unstructured) error {
	if _, err := withLivingOwners(ctx, lookups, manifest, manifest); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// Swapped reports whether an apply was rejected because its UID is no longer the one under the name.
func Swapped(err error) bool { return slices.Contains(refusal.Fields(err), "metadata.uid") }

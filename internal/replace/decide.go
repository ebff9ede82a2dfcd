package replace

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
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
// line with target.
func Decide(ctx context.Context, survey *kinds.Survey, target *Target, live *unstructured.Unstructured, last Record) (Plan, error) {
	if live == nil {
		return planCreate(ctx, survey, target)
	}
	e, err := newEdit(survey, target, live, last)
	if err != nil {
		return Plan{}, err
	}
	if e.settled() {
		return Plan{Action: v1alpha1.ActionNone, Result: live}, nil
	}
	if err := e.prepare(); err != nil {
		return Plan{}, err
	}
	if err := e.refuseConflicts(ctx); err != nil {
		return Plan{}, err
	}

	rejection := e.try(ctx)
	if rejection != nil && !refusal.Structural(rejection) && !refusal.Denial(rejection) {
		return Plan{}, rejection
	}

	// The user has asked for a recreate, whatever an update would do.
	guarded, err := e.guardedChanges(ctx)
	if err != nil {
		return Plan{}, err
	}
	onChange := target.Force.PolicyFor(live) == v1alpha1.ForceOnChange && last.Revision != target.Revision
	if len(guarded) > 0 || onChange && e.known() {
		return e.planRecreate(ctx, guarded)
	}

	if refusal.Structural(rejection) {
		fits, err := e.repair(ctx)
		if err != nil {
			return Plan{}, err
		}
		if !fits {
			return e.planRecreate(ctx, refusal.Fields(rejection))
		}
	} else if rejection != nil {
		return Plan{}, rejection
	}

	ignored, err := e.ignoredChanges(ctx)
	if err != nil {
		return Plan{}, err
	}
	// With no revision on record to compare with, OnChange goes by the content.
	if onChange && (len(ignored) > 0 || !sameSpec(live, e.result)) {
		return e.planRecreate(ctx, ignored)
	}
	if len(ignored) > 0 {
		return Plan{}, refusal.New(v1alpha1.ReasonChangeIgnored,
			"the API server would accept the change to %s and then ignore it. To recreate the object instead, name the field in the annotation %s.",
			kinds.Some(ignored), v1alpha1.AnnotationRecreateOn)
	}
	return e.planUpdate()
}

// known reports whether the record describes this very object, with a hash that can be compared.
func (e *edit) known() bool {
	return e.last.UID == e.live.GetUID() && manifest.CurrentVersion(e.last.Revision)
}

func planCreate(ctx context.Context, survey *kinds.Survey, target *Target) (Plan, error) {
	client := survey.Client
	// An owner that the tenant may not read is taken on trust here, since nothing can be lost.
	if _, err := withLivingOwners(ctx, survey, target.Manifest, target.Manifest); err != nil && !apierrors.IsForbidden(err) {
		return Plan{}, err
	}
	reply, err := client.Create(ctx, target.Manifest, tenant.Write{Manager: target.Manager, DryRun: true})
	if err != nil {
		return Plan{}, err
	}
	write := func(ctx context.Context) (*unstructured.Unstructured, error) {
		reply, err := client.Create(ctx, target.Manifest, tenant.Write{Manager: target.Manager})
		if err != nil || len(target.Ignored) == 0 {
			return reply.Object, err
		}
		// The create has to be recorded whatever follows, and the next update lets go of the fields too.
		if released, err := releaseUndeclared(ctx, client, reply.Object, target); err == nil {
			return released, nil
		}
		return reply.Object, nil
	}
	return Plan{Action: v1alpha1.ActionCreate, Result: reply.Object, Warnings: reply.Warnings, Write: write}, nil
}

func (e *edit) planRecreate(ctx context.Context, fields []string) (Plan, error) {
	entry, err := entryFor(e.survey.Client, e.target, e.live)
	if err != nil {
		return Plan{}, err
	}
	return Rehearse(ctx, e.survey, entry, e.target.Force, fields)
}

// Swapped reports whether an apply was rejected because its UID is no longer the one under the name.
func Swapped(err error) bool { return slices.Contains(refusal.Fields(err), "metadata.uid") }

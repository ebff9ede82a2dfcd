package replace

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// tryApply runs the change as a plain apply, and keeps the result if it passes.
func (e *edit) tryApply(ctx context.Context) error {
	reply, err := kinds.AskEveryRange(func() (tenant.Reply, error) {
		return e.lookups.Client.Apply(ctx, WithUID(e.body, e.live), tenant.Write{Manager: e.target.Manager, DryRun: true})
	})
	if Swapped(err) {
		return ErrChanged
	}
	e.result, e.warnings = reply.Object, reply.Warnings
	return err
}

// tryOtherWays overwrites the object where an apply was rejected, or would not do all that it should.
func (e *edit) tryOtherWays(ctx context.Context, rejection error) (*Witness, error) {
	onlyOurs := rejection == nil && e.inheritsNothing()
	switch {
	case refusal.Denial(rejection):
		return nil, rejection
	case onlyOurs && (!kinds.IsCustom(e.live) || e.dropped().Empty()):
		return nil, nil
	}
	edited, unedited := e.last.Edits(e.target, e.live, e.table.Fields(e.us))
	if rejection != nil {
		Borrow(e.body, e.live, unedited)
	}
	if refusal.Structural(rejection) && e.cannotUpdate() {
		return e.witnessWithoutSearch(rejection)
	}
	overwrite, err := e.newOverwrite(edited)
	if err != nil {
		return nil, err
	}
	witness, err := overwrite.Rehearse(ctx)
	if err != nil || onlyOurs && e.applyWillDo(ctx, overwrite, witness) {
		return nil, err
	}
	if witness != nil {
		return witness, nil
	}
	return nil, e.choose(overwrite)
}

// applyWillDo judges an apply that prunes a custom resource. It takes an emptied map or list away,
// or makes it null, and then a default can return. That is put up with only to avoid a delete, and
// only if no value differs.
func (e *edit) applyWillDo(ctx context.Context, overwrite *Overwrite, witness *Witness) bool {
	if witness == nil {
		return SameContent(e.result, overwrite.Reply.Object)
	}
	missed := differences(overwrite.Desired, e.result)
	// An empty map gets the defaults of its fields, and a null does not. The twin has been asked for already.
	if twin, _ := e.twin.get(ctx); twin != nil {
		places := setOf(fieldsOf(missed))
		missed = append(missed, where(differences(twin, e.result), func(d difference) bool { return places.holds(d.field) })...)
	}
	return !witness.lacksRequired && !slices.ContainsFunc(missed, func(d difference) bool { return !isHollow(d.from) || !isHollow(d.to) })
}

func (e *edit) choose(overwrite *Overwrite) error {
	e.overwrite, e.result, e.warnings = overwrite, overwrite.Reply.Object, overwrite.Reply.Warnings
	if e.target.Conflicts == v1alpha1.ConflictsFail {
		return e.refuseToTake(overwrite.Removed)
	}
	return nil
}

// cannotUpdate needs the record of what admission rewrote, which a confidential object lacks.
func (e *edit) cannotUpdate() bool {
	cannotUpdate := kinds.Of(e.live).CannotUpdate
	return cannotUpdate != nil && (e.known() || e.asLastApplied()) && !e.target.Confidential && cannotUpdate(e.live, e.body)
}

// witnessWithoutSearch spares the search for a way where the kind is known to have none.
func (e *edit) witnessWithoutSearch(rejection error) (*Witness, error) {
	desired, err := e.desired(ownership.Schema{TypeConverter: managedfields.NewDeducedTypeConverter()})
	if err != nil {
		return nil, err
	}
	changes := blamed(differences(e.live, desired), rejection)
	drifted := drift(changes, e.live, e.last.Undrifted(e.target, e.live, e.table.Fields(e.us)))
	if len(drifted) > 0 {
		changes = drifted
	}
	witness := witnessOf(changes, refusal.Cause(rejection, redact.New(e.target.Confidential, e.live, desired)))
	witness.Drifted = len(drifted) > 0
	return witness, nil
}

func (e *edit) newOverwrite(edited *fieldpath.Set) (*Overwrite, error) {
	converter, err := e.lookups.Client.Schema(e.live.GroupVersionKind().GroupVersion())
	if errors.Is(err, tenant.ErrNoSchema) {
		// The server merges by the same guess when it has no schema.
		converter, err = managedfields.NewDeducedTypeConverter(), nil
	}
	if err != nil {
		return nil, err
	}
	schema := ownership.Schema{TypeConverter: converter}
	desired, err := e.desired(schema)
	if err != nil {
		return nil, err
	}
	present, err := schema.Fields(desired)
	if err != nil {
		return nil, err
	}
	if e.declared, err = schema.Fields(e.target.Declared()); err != nil {
		return nil, err
	}
	overwrite := &Overwrite{
		Client: e.lookups.Client, Live: e.live, Desired: desired, Writer: overwriteManager, Twin: e.twin, Adopting: e.adopting(), Confidential: e.target.Confidential,
		Undrifted: e.last.Undrifted(e.target, e.live, e.table.Fields(e.us)), Edited: edited.Union(e.dropped()).Union(e.stale), Obstacles: e.obstacles(present),
	}
	if overwrite.Undrifted != nil {
		// A list can have lost an item while we still own the others.
		overwrite.foreign = fieldsAt(desired, e.declared.Leaves().Difference(overwrite.Undrifted))
	}
	if e.known() && e.target.Strategy == v1alpha1.StrategyReplace {
		overwrite.foreign = append(overwrite.foreign, fieldsAt(e.live, e.stale)...)
	}
	return overwrite, nil
}

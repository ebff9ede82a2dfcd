package patch

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// change is the start or an edit of a patch, from its first dry run to its write.
type change struct {
	footprint
	lookups *kinds.Lookups
	target  *replace.Target
	schema  ownership.Schema
	// restores means that the change brings back saved values, which no message may show.
	restores bool
}

func (c *change) plan(ctx context.Context, last replace.Record) (replace.Plan, error) {
	reply, rejection := c.lookups.Client.Apply(ctx, replace.WithUID(c.target.Manifest, c.live), tenant.Write{Manager: c.manager, DryRun: true})
	// A field that an edit drops is withdrawn, not pruned: pruning would remove an overwritten one.
	dropped := ownership.Filter(c.held, func(path fieldpath.Path) bool { return !ownership.Has(c.target.Manifest, path) })
	interrupted := !c.table.Fields(ownership.Entries(c.manager)...).Equals(c.table.Fields(ownership.Applier(c.manager)))
	switch {
	case replace.Swapped(rejection):
		return replace.Plan{}, replace.ErrChanged
	case rejection == nil && dropped.Empty() && !interrupted:
		return c.planApply(reply)
	case rejection != nil && !replace.MayPassOtherwise(rejection) && (dropped.Empty() || !refusal.Denial(rejection)):
		return replace.Plan{}, rejection
	}
	return c.planWithout(ctx, dropped, last, rejection != nil)
}

// planWithout plans a change that no apply can make, because it was rejected or withdraws fields.
func (c *change) planWithout(ctx context.Context, dropped *fieldpath.Set, last replace.Record, rejected bool) (replace.Plan, error) {
	undos := c.undos(dropped, v1alpha1.PatchRestore)
	c.restores = slices.ContainsFunc(undos, func(u undo) bool { return u.restore })
	patched, err := c.schema.Merge(c.undone(undos), c.target.Manifest)
	if err != nil {
		return replace.Plan{}, err
	}
	edited, unedited := last.Edits(c.target, c.live, c.held)
	if rejected {
		replace.Borrow(patched, c.live, unedited)
	}
	plan, err := c.planOverwrite(ctx, patched, edited.Union(dropped), last.Undrifted(c.target, c.live, c.table.Fields(ownership.Applier(c.manager))))
	if plan.Action == v1alpha1.ActionNone && c.changesUnforeseeably(dropped) {
		plan.Action = v1alpha1.ActionUpdate
	}
	if c.restores {
		hide := c.hiding(undos, patched)
		for i, warning := range plan.Warnings {
			plan.Warnings[i] = hide.Text(warning)
		}
		if err != nil && !errors.Is(err, replace.ErrChanged) {
			err = refusal.Explain(err, hide)
		}
	}
	return plan, err
}

func (c *change) planApply(rehearsed tenant.Reply) (replace.Plan, error) {
	plan, after, err := c.planFor(rehearsed)
	if err != nil || plan.Action == v1alpha1.ActionNone && after.Equal(c.table) {
		return plan, err
	}
	plan.Write = func(ctx context.Context) (*unstructured.Unstructured, error) {
		// The saved values and the check for conflicts are only as good as the read behind them.
		body := replace.WithUID(c.target.Manifest, c.live)
		body.SetResourceVersion(c.live.GetResourceVersion())
		reply, err := c.lookups.Client.Apply(ctx, body, tenant.Write{Manager: c.manager})
		if replace.Swapped(err) {
			err = replace.ErrChanged
		}
		return reply.Object, err
	}
	return plan, nil
}

// planOverwrite makes the target equal to patched: in place if at all possible, else by a recreate.
func (c *change) planOverwrite(ctx context.Context, patched *unstructured.Unstructured, edited, undrifted *fieldpath.Set) (replace.Plan, error) {
	client := c.lookups.Client
	body, err := replace.Definition(patched)
	if err != nil {
		return replace.Plan{}, err
	}
	if carry := kinds.Of(body).CarryAddresses; carry != nil {
		carry(c.live, body)
	}
	overwrite := &replace.Overwrite{
		Client: client, Live: c.live, Desired: patched, Writer: c.manager, Edited: edited, Undrifted: undrifted, Confidential: c.restores,
		Twin: &replace.Twin{Client: client, Live: c.live, Body: body, Manager: c.manager},
	}
	witness, err := overwrite.Rehearse(ctx)
	if err != nil {
		return replace.Plan{}, err
	}
	if witness != nil {
		entry := replace.Entry{Old: c.live, New: body, Declared: c.target.Manifest, Manager: c.manager, Revision: c.target.Revision, Shared: true, Confidential: c.restores}
		return replace.Rehearse(ctx, c.lookups, entry, c.target.Force, witness)
	}
	declared, err := c.schema.Fields(c.target.Manifest)
	if err != nil {
		return replace.Plan{}, err
	}
	plan, _, err := c.planFor(overwrite.Reply)
	plan.Write = func(ctx context.Context) (*unstructured.Unstructured, error) {
		live, err := overwrite.Write(ctx, func(table ownership.Table) ownership.Table { return table.Give(ownership.Applier(c.manager), declared) })
		if err != nil {
			return nil, err
		}
		return c.handOver(ctx, client, live, c.target.Manifest, c.saved.earlierOwners)
	}
	return plan, err
}

// planFor describes the change whose dry run has passed, and returns who would own what.
func (c *change) planFor(rehearsed tenant.Reply) (replace.Plan, ownership.Table, error) {
	after, err := ownership.Of(rehearsed.Object)
	if err != nil {
		return replace.Plan{}, after, err
	}
	if ignored := replace.Uncleared(c.target.Manifest, c.live, rehearsed.Object, after.Fields(ownership.Applier(c.manager))); len(ignored) > 0 {
		return replace.Plan{}, after, refusal.New(v1alpha1.ReasonChangeIgnored,
			"the API server would accept the empty value for %s and then ignore it. Remove it from the patch.", refusal.ShortList(ignored))
	}
	plan := replace.Plan{Action: v1alpha1.ActionUpdate, Result: rehearsed.Object, Warnings: rehearsed.Warnings, Rivals: c.table.Losers(after, c.manager)}
	if replace.SameContent(c.live, rehearsed.Object) {
		plan.Action = v1alpha1.ActionNone
	}
	return plan, after, nil
}

// implied returns Saved.Implied, with the defaults that result gains.
func (c *change) implied(declared *fieldpath.Set, result *unstructured.Unstructured) (json.RawMessage, error) {
	present, err := c.schema.Fields(result)
	if err != nil {
		return nil, err
	}
	gained := ownership.Filter(present, func(path fieldpath.Path) bool { return !ownership.Has(c.live, path) })
	if implied := parsed(c.saved.Implied).Union(gained).Difference(declared); !implied.Empty() {
		return implied.ToJSON()
	}
	return nil, nil
}

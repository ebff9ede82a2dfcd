package patch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Ending is how a patch ends.
type Ending struct {
	Mode       v1alpha1.PatchEnding
	TransferTo string
	Saved      Saved
}

// PlanEnd rehearses the end of a patch, and names the fields that will have to stay.
//
// The plan's Write changes the content first and the ownership second. Whatever the patch still
// holds is what is left to do, so it can be repeated after a crash.
func PlanEnd(ctx context.Context, client *tenant.Client, sight Sight, ending Ending) (plan replace.Plan, staying []string, err error) {
	plan = replace.Plan{Action: v1alpha1.ActionNone, Result: sight.Live}
	if ending.Saved, err = ending.Saved.Observe(sight); err != nil {
		return plan, nil, err
	}
	f, err := footprintOn(sight.Live, sight.Manager, ending.Saved)
	if err != nil || f.held.Empty() {
		return plan, nil, err
	}
	var undos []undo
	if ending.Mode == v1alpha1.PatchRestore || ending.Mode == v1alpha1.PatchUnpatch {
		if f.changesUnforeseeably(f.held) {
			return replace.Plan{Action: v1alpha1.ActionUpdate}, nil, nil
		}
		undos = f.undos(f.held, ending.Mode)
	}
	possible, err := replace.LargestAccepted(undos, func(undos []undo) (bool, error) {
		result, err := f.rehearse(ctx, client, undos)
		if result != nil {
			plan.Result = result
		}
		return result != nil, err
	})
	if err != nil {
		return plan, nil, err
	}
	for _, u := range undos {
		if !slices.ContainsFunc(possible, func(other undo) bool { return other.root.Equals(u.root) }) {
			staying = append(staying, u.root.String())
		}
	}
	if !replace.SameContent(f.live, plan.Result) {
		plan.Action = v1alpha1.ActionUpdate
	}
	plan.Write = func(ctx context.Context) (*unstructured.Unstructured, error) {
		live, err := f.end(ctx, client, possible, ending)
		return live, f.explain(err, possible)
	}
	return plan, staying, nil
}

func (f footprint) end(ctx context.Context, client *tenant.Client, undos []undo, ending Ending) (*unstructured.Unstructured, error) {
	live := f.live
	if edited := f.undone(undos); !ownership.SameValue(edited.Object, live.Object) {
		reply, err := client.Overwrite(ctx, edited, tenant.Write{Manager: f.manager})
		if err != nil {
			return nil, err
		}
		live = reply.Object
	}
	return f.handOver(ctx, client, live, nil, ending.heirs)
}

// explain says why an ending has to wait, without the values that it would bring back.
func (f footprint) explain(err error, undos []undo) error {
	if err == nil || errors.Is(err, replace.ErrChanged) {
		return err
	}
	hide := f.hiding(undos, f.undone(undos))
	if refusal.Transient(err) || refusal.LacksRight(err) {
		return refusal.Explain(err, hide)
	}
	return refusal.New(v1alpha1.ReasonDenied,
		"its ending is denied: %s. The earlier values are kept, and it is tried again until that passes. If it is those values that are denied, put the patch back with onDelete: Retain, and remove it again.",
		refusal.Cause(err, hide))
}

// hiding returns a Redactor that knows every part of the values that undos bring back, names and numbers too.
func (f footprint) hiding(undos []undo, written *unstructured.Unstructured) redact.Redactor {
	var values []any
	for _, u := range undos {
		values = append(values, u.earlier)
	}
	return redact.WithValues(values, written, f.live)
}

// rehearse returns the object after undos, or nil if validation rejects them or they would change its meaning.
func (f footprint) rehearse(ctx context.Context, client *tenant.Client, undos []undo) (*unstructured.Unstructured, error) {
	reply, err := client.Overwrite(ctx, f.undone(undos), tenant.Write{Manager: f.manager, DryRun: true})
	switch {
	case refusal.Structural(err), refusal.BreaksSchema(err), refusal.TooLarge(err):
		return nil, nil
	case err != nil:
		return nil, f.explain(err, undos)
	case !slices.ContainsFunc(undos, func(u undo) bool { return u.overwritten && !u.restore }):
		// Going back to what was there cannot give the object a meaning that it never had.
		return reply.Object, nil
	}
	if changed, err := f.changesMeaning(client, undos, reply.Object); changed || err != nil {
		return nil, err
	}
	return reply.Object, nil
}

// changesMeaning reports whether the server made up for a removed field with something that the
// object never had, such as one replica, or an emptyDir in place of a ConfigMap.
func (f footprint) changesMeaning(client *tenant.Client, undos []undo, result *unstructured.Unstructured) (bool, error) {
	for _, u := range undos {
		value, present := ownership.Get(result, u.root)
		name := u.root[len(u.root)-1].FieldName
		// Without a selector, an object selects nothing or everything.
		if u.overwritten && (present && !ownership.SameValue(value, u.earlier) || !present && name != nil && *name == "selector") {
			return true, nil
		}
	}
	schema, err := schemaOf(client, f.live)
	if err != nil {
		return false, err
	}
	fields, err := schema.Fields(result)
	return err == nil && slices.ContainsFunc(ownership.Paths(fields), func(path fieldpath.Path) bool { return !ownership.Has(f.live, path) }), err
}

// heirs returns who gets a field that the patch leaves behind. table has only the other managers.
func (e Ending) heirs(path fieldpath.Path, table ownership.Table) []ownership.Owner {
	_, patched := e.Saved.Fields[path.String()]
	ownerless := len(table.OwnersOf(path)) == 0
	if e.Mode != v1alpha1.PatchTransfer && (e.Mode != v1alpha1.PatchUnpatch || e.TransferTo == "" || !patched || !ownerless) {
		return e.Saved.earlierOwners(path, table)
	}
	// The fields join the manager's existing entry: under a second one, its own next write would conflict.
	if owners := table.Owners(); !slices.Contains(owners, ownership.Applier(e.TransferTo)) && slices.Contains(owners, ownership.Updater(e.TransferTo)) {
		return []ownership.Owner{ownership.Updater(e.TransferTo)}
	}
	return []ownership.Owner{ownership.Applier(e.TransferTo)}
}

// handOver leaves the patch's manager with only what is in kept, which may be nil, and gives the rest to heirs.
func (f footprint) handOver(ctx context.Context, client *tenant.Client, live, kept *unstructured.Unstructured,
	heirs func(fieldpath.Path, ownership.Table) []ownership.Owner,
) (*unstructured.Unstructured, error) {
	ours := ownership.Entries(f.manager)
	isKept := func(path fieldpath.Path) bool { return kept != nil && ownership.Has(kept, path) }
	var outdated error
	live, err := replace.Reassign(ctx, client, live, f.manager, func(current *unstructured.Unstructured, before ownership.Table) ownership.Table {
		held := before.Fields(ours...)
		rest := before.Release(held, ours...)
		// A field that was left alone for another manager's sake has to be undone after all if that one has let go.
		now, err := footprintOn(current, f.manager, f.saved)
		leftToUs := held.Intersection(f.others).Difference(now.others)
		if err != nil || slices.ContainsFunc(ownership.Paths(leftToUs), func(path fieldpath.Path) bool { return !isKept(path) }) {
			outdated = replace.ErrChanged
			return before
		}
		after := rest
		for _, path := range ownership.Paths(held) {
			owners := []ownership.Owner{ownership.Applier(f.manager)}
			if !isKept(path) {
				owners = heirs(path, rest)
			}
			for _, owner := range owners {
				after = after.Give(owner, fieldpath.NewSet(path))
			}
		}
		return after
	})
	return live, cmp.Or(err, outdated)
}

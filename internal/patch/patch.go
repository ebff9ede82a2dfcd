// Package patch applies part of an object that somebody else owns, and ends such a patch.
package patch

import (
	"context"
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

const maxManagerLength = 128

// Manager returns the field manager of a patch. owner is the ForceSync's namespace/name.
func Manager(owner, patch string) string {
	name := ownership.PatchPrefix + owner + "/" + patch
	if len(name) <= maxManagerLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", sum[:8])
	return name[:maxManagerLength-len(suffix)] + suffix
}

var isPatch = ownership.Owner.IsPatch

// Decide works out, with reads and dry runs only, what it takes to lay target over the object in
// sight, which saved has observed. It also returns the values to store before the plan is carried out.
func Decide(ctx context.Context, lookups *kinds.Lookups, target *replace.Target, sight Sight, last replace.Record, saved Saved) (replace.Plan, Saved, error) {
	client, live := lookups.Client, sight.Live
	f, err := footprintOn(live, target.Manager, saved)
	if err != nil {
		return replace.Plan{}, saved, err
	}
	schema, err := schemaOf(client, live)
	if err != nil {
		return replace.Plan{}, saved, err
	}
	target = fitted(target, live, schema)
	if err := f.refuseConflicts(ctx, client, target); err != nil {
		return replace.Plan{}, saved, err
	}
	change := &change{footprint: f, lookups: lookups, target: target, schema: schema}
	plan, err := change.plan(ctx, last)
	if err != nil {
		return replace.Plan{}, saved, err
	}
	declared, err := schema.Fields(target.Manifest)
	if err == nil {
		err = refuseNulls(target.WithNulls, declared, plan.Result)
	}
	if err == nil {
		saved, err = saved.extend(sight, f, declared, plan.Result)
	}
	if err == nil {
		saved.Implied, err = change.implied(declared, plan.Result)
	}
	if err == nil {
		plan.DroppedItems = f.droppedItems(saved, declared, plan.Result)
	}
	return plan, saved, err
}

// CheckSettled refuses a patch whose fields are in place, but which asks for more.
func CheckSettled(client *tenant.Client, target *replace.Target, live *unstructured.Unstructured) error {
	if target.WithNulls == nil {
		return nil
	}
	schema, err := schemaOf(client, live)
	if err != nil {
		return err
	}
	declared, err := schema.Fields(target.Manifest)
	if err != nil {
		return err
	}
	return refuseNulls(target.WithNulls, declared, live)
}

func schemaOf(client *tenant.Client, live *unstructured.Unstructured) (ownership.Schema, error) {
	converter, err := client.Schema(live.GroupVersionKind().GroupVersion())
	return ownership.Schema{TypeConverter: converter}, err
}

func (f footprint) refuseConflicts(ctx context.Context, client *tenant.Client, target *replace.Target) error {
	conflicts, err := replace.Conflicts(ctx, client, target.Manifest, f.live, f.manager)
	if err != nil {
		return err
	}
	// Taking a field from another patch would only make that one take it back.
	err = replace.RefuseConflict(f.table, conflicts, func(owner ownership.Owner) bool { return isPatch(owner) && owner.Manager != f.manager },
		" Two patches cannot both set it: remove it from one of them.", 0)
	if err != nil || target.Conflicts != v1alpha1.ConflictsFail {
		return err
	}
	return replace.RefuseConflict(f.table, conflicts, func(owner ownership.Owner) bool { return owner.Manager != f.manager },
		" Remove the field from the patch, or set spec.conflicts: Take.", 0)
}

// Package patch applies part of an object that somebody else owns, and ends such a patch.
package patch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

const (
	managerPrefix    = "forcesync/"
	maxManagerLength = 128
)

// Manager returns the field manager of a patch. owner is the ForceSync's namespace/name.
func Manager(owner, patch string) string {
	name := managerPrefix + owner + "/" + patch
	if len(name) <= maxManagerLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", sum[:8])
	return name[:maxManagerLength-len(suffix)] + suffix
}

func isPatch(owner ownership.Owner) bool { return strings.HasPrefix(owner.Manager, managerPrefix) }

// footprint is a patch's share of a live object.
type footprint struct {
	live    *unstructured.Unstructured
	table   ownership.Table
	manager string
	// held includes the Update entry that an interrupted withdrawal leaves.
	held, others *fieldpath.Set
}

func footprintOn(live *unstructured.Unstructured, manager string) (footprint, error) {
	table, err := ownership.Of(live)
	return footprint{live, table, manager, table.Fields(ownership.Entries(manager)...), table.Others(ownership.Entries(manager)...)}, err
}

// Decide works out, with reads and dry runs only, what it takes to lay target over live. It also
// returns the earlier values, which must be stored before the plan is carried out. siblings has
// those of other patches on live, by their managers.
func Decide(ctx context.Context, lookups *kinds.Lookups, target *replace.Target, live *unstructured.Unstructured, last replace.Record,
	saved Saved, siblings map[string]Saved,
) (replace.Plan, Saved, error) {
	client := lookups.Client
	f, err := footprintOn(live, target.Manager)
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
	if last.UID != live.GetUID() && f.held.Empty() {
		saved = Saved{}
	}
	change := &change{footprint: f, lookups: lookups, target: target, schema: schema, saved: saved}
	plan, err := change.plan(ctx, last)
	if err != nil {
		return replace.Plan{}, saved, err
	}
	saved, err = saved.extend(f, schema, target.Manifest, plan.Result, last.Revision != target.Revision, siblings)
	return plan, saved, err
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
		"Two patches cannot both set it: remove it from one of them.")
	if err != nil || target.Conflicts != v1alpha1.ConflictsFail {
		return err
	}
	return replace.RefuseConflict(f.table, conflicts, func(owner ownership.Owner) bool { return owner.Manager != f.manager },
		"Remove the field from the patch, or set spec.conflicts: Take.")
}

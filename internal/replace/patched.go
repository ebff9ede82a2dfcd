package replace

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// maxCopyBytes keeps a JSON patch that copies a value into itself from filling the memory.
const maxCopyBytes = 3 << 20

func init() { jsonpatch.AccumulatedCopySizeLimit = maxCopyBytes }

// Patch is a strategic, merge or JSON patch, as kubectl patch takes it. It is made once.
type Patch struct {
	Type types.PatchType `json:"type"`
	JSON []byte          `json:"json"`
}

// Names reports whether a patch, which may be nil, has a field of that name anywhere.
func (p *Patch) Names(field string) bool { return p != nil && bytes.Contains(p.JSON, []byte(field)) }

// apply does here what the server would, because the server does not show a result that it refuses.
func (p *Patch) apply(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	text, err := live.MarshalJSON()
	if err != nil {
		return nil, err
	}
	switch p.Type {
	case types.MergePatchType:
		text, err = jsonpatch.MergePatch(text, p.JSON)
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(p.JSON); err == nil {
			text, err = operations.Apply(text)
		}
	case types.StrategicMergePatchType:
		typed, unknown := scheme.Scheme.New(live.GroupVersionKind())
		if unknown != nil || kinds.IsCustom(live) {
			return nil, errors.New("this kind takes no strategic patch, so make its type merge")
		}
		text, err = strategicpatch.StrategicMergePatch(text, p.JSON, typed)
	default:
		err = fmt.Errorf("its type is %q, and not strategic, merge or JSON", p.Type)
	}
	patched := &unstructured.Unstructured{}
	if err == nil {
		err = patched.UnmarshalJSON(text)
	}
	if err == nil && (tenant.RefOf(patched) != tenant.RefOf(live) || patched.GetUID() != live.GetUID() || patched.GetResourceVersion() != live.GetResourceVersion()) {
		err = errors.New("it names another object, UID or resourceVersion than the live one")
	}
	return patched, err
}

// DecidePatch is Decide for a target that has a Patch.
func DecidePatch(ctx context.Context, lookups *kinds.Lookups, target *Target, live *unstructured.Unstructured) (Plan, error) {
	client := lookups.Client
	patched, err := target.Patch.apply(live)
	if err != nil {
		// The libraries quote the values that they stumble over.
		return Plan{}, refusal.New(v1alpha1.ReasonInvalidManifest, "the patch cannot be applied: %s. Correct it.", refusal.Cause(err, redact.New(target.Confidential, live, patched)))
	}
	if sameDefinition(live, patched) {
		return Plan{Action: v1alpha1.ActionNone, Result: live}, nil
	}
	body, err := Definition(patched)
	if err != nil {
		return Plan{}, err
	}
	if carry := kinds.Of(body).CarryAddresses; carry != nil {
		carry(live, body)
	}
	table, err := ownership.Of(live)
	if err != nil {
		return Plan{}, err
	}
	us := ownership.Applier(target.Manager)
	overwrite := &Overwrite{
		Client: client, Live: live, Desired: patched, Writer: target.Manager, Confidential: target.Confidential, Edited: fieldpath.NewSet(),
		Twin: &Twin{Client: client, Live: live, Body: body, Manager: target.Manager},
	}
	witness, err := overwrite.Rehearse(ctx)
	if err != nil {
		return Plan{}, err
	}
	if witness != nil {
		return Rehearse(ctx, lookups, patchedEntry(target, live, body, table.Fields(us)), target.Force, witness)
	}
	plan := Plan{Action: v1alpha1.ActionUpdate, Result: overwrite.Reply.Object, Warnings: overwrite.Reply.Warnings}
	if sameDefinition(live, plan.Result) {
		return Plan{Action: v1alpha1.ActionNone, Result: live}, nil
	}
	plan.Write = func(ctx context.Context) (*unstructured.Unstructured, error) {
		written, err := overwrite.Write(ctx, func(table ownership.Table) ownership.Table { return table })
		if err != nil {
			return nil, err
		}
		// What the manager had applied goes back to that entry, or its next apply would conflict with itself.
		kept, err := Reassign(ctx, client, written, target.Manager, func(_ *unstructured.Unstructured, now ownership.Table) ownership.Table {
			writer := ownership.Updater(target.Manager)
			applied := now.Fields(writer).Intersection(table.Fields(us))
			return now.Release(applied, writer).Give(us, applied)
		})
		if err != nil {
			// Trying again would make the patch twice.
			return written, nil //nolint:nilerr // The patch has been made.
		}
		return kept, nil
	}
	return plan, nil
}

// patchedEntry is a copy of live with the patch made. Everybody gets back the fields that they had.
func patchedEntry(target *Target, live, body *unstructured.Unstructured, applied *fieldpath.Set) Entry {
	declared := target.stamped().Manifest
	Borrow(declared, body, applied.Leaves().Difference(markPaths))
	return Entry{
		Old: live, New: withStamp(body, target.Revision), Declared: declared, Manager: target.Manager, Revision: target.Revision,
		Shared: true, Confidential: target.Confidential,
	}
}

package replace

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// A one-off run has no record of earlier ones. What it creates carries its revision instead, so that
// the next run knows the object for its own, and does not recreate it for the same manifest.

// stamped returns the target with its revision in the manifest, as the operator's always has it.
func (t *Target) stamped() *Target {
	if !t.OneOff {
		return t
	}
	stamped := *t
	stamped.Manifest = withStamp(t.Manifest, t.Revision)
	return &stamped
}

func withStamp(object *unstructured.Unstructured, revision string) *unstructured.Unstructured {
	object = object.DeepCopy()
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), map[string]string{v1alpha1.AnnotationRevision: revision}))
	return object
}

// StampOf returns the revision that an object was created or last changed from, if it says.
func StampOf(live *unstructured.Unstructured) string {
	return live.GetAnnotations()[v1alpha1.AnnotationRevision]
}

// createField stands in the history for the cause of a forced create.
const createField = "metadata.name"

// CreateAnew plans the replacement of whatever has a manifest's name.
func CreateAnew(ctx context.Context, lookups *kinds.Lookups, target *Target, live *unstructured.Unstructured) (Plan, error) {
	return planRecreate(ctx, lookups, target, live, askedFor([]string{createField}))
}

// ErrForged is for a journal that no run would have written for its record.
var ErrForged = refusal.New(v1alpha1.ReasonDenied, "the journal of its interrupted replacement is about another object, and is not followed. Find out who wrote it, and delete it.")

// errOtherChange is for a request that cannot take the place of the one that was interrupted.
var errOtherChange = refusal.New(v1alpha1.ReasonDenied, "an interrupted command has deleted it for another change. That has to be finished first, "+
	"because this one is a patch, is refused, or would cost claims or Pods.")

// Rebuild returns the entry that target leads to. Whoever may write Secrets can write a one-off run's
// journal, so only the old object is taken from there, and for a patch what was made of that.
//
// If target is an edit that cannot take the rehearsed object's place, it returns the stored entry, and
// why. To create that is better than to leave the object missing, unless a person can decide.
func Rebuild(ctx context.Context, client *tenant.Client, stored Entry, target *Target) (_ Entry, outdated, err error) {
	if !stored.isAbout(tenant.RefOf(target.Manifest)) {
		return Entry{}, nil, ErrForged
	}
	edited := stored.Revision != target.Revision
	if stored.Edit = nil; target.Patch != nil {
		if edited || !stored.Shared {
			return stored, errOtherChange, nil
		}
		return stored, nil, nil
	}
	if edited {
		edit, err := (&advance{Replacement: Resume(stored), in: Input{Target: target}, client: client}).rehearseEdit(ctx, false)
		if edit == nil {
			return stored, errOtherChange, err
		}
	}
	entry, err := entryFor(ctx, &kinds.Lookups{Client: client}, target, stored.Old)
	if err == nil && entry.isRefusedForWhatItCarries(ctx, client) {
		// The journal's old object would be restored in its place.
		entry.New = entry.Declared.DeepCopy()
	}
	entry.Orphaned, entry.Orphans, entry.AwaitsPods, entry.Usage, entry.earlier = stored.Orphaned, stored.Orphans, stored.AwaitsPods, stored.Usage, &stored
	return entry, nil, err
}

// isRefusedForWhatItCarries leaves out the addresses, which the old object may still hold.
func (e *Entry) isRefusedForWhatItCarries(ctx context.Context, client *tenant.Client) bool {
	if len(e.Carried()) == 0 {
		return false
	}
	body := e.New.DeepCopy()
	if drop := kinds.Of(body).DropAddresses; drop != nil {
		drop(e.Declared, body)
	}
	_, err := kinds.RehearsePost(ctx, client, e.Old, body, e.Manager)
	return err != nil && !isOutage(err) && !apierrors.IsAlreadyExists(err) && refusal.OverQuota(err) == nil
}

func (e *Entry) isAbout(ref tenant.Ref) bool {
	is := func(object *unstructured.Unstructured) bool {
		return object != nil && tenant.GroupKind(tenant.RefOf(object)) == tenant.GroupKind(ref) && object.GetNamespace() == ref.Namespace && object.GetName() == ref.Name
	}
	return is(e.Old) && is(e.New) && e.Declared != nil && (e.Latest == nil || is(e.Latest)) && OwnLeftovers(ref, e.Orphans)
}

// OwnLeftovers reports whether a workload's controller could have made all of these.
func OwnLeftovers(workload tenant.Ref, leftovers []v1alpha1.Leftover) bool {
	return !slices.ContainsFunc(leftovers, func(leftover v1alpha1.Leftover) bool {
		// The controller shortens a long name to make room for its suffix.
		return !kinds.MayLeave(workload, leftover) || !strings.HasPrefix(leftover.Name, workload.Name[:min(len(workload.Name), 50)])
	})
}

// Carried names what the new object gets from the old one, and not from the manifest.
func (e *Entry) Carried() []string {
	if e.Shared {
		return nil
	}
	return ChangedFields(e.Declared, e.New)
}

// NotCarried names the fields beyond the metadata that others have set on the old object, and that the new one lacks.
func (r *Rehearsal) NotCarried(ctx context.Context, client *tenant.Client) (fields []string) {
	old := r.Entry.Old
	table, err := ownership.Of(old)
	if err != nil || r.Entry.Shared {
		return nil
	}
	others := where(table.Owners(), func(owner ownership.Owner) bool {
		return owner.Subresource == "" && !kinds.IsControlPlane(owner.Manager)
	})
	disposable, own := without(old, lasting(old)...), writtenBy(table, r.Entry.Manager)
	lacking := func(fields *fieldpath.Set, next *unstructured.Unstructured) *fieldpath.Set {
		return ownership.Filter(fields, func(path fieldpath.Path) bool {
			return !ownership.InMetadata(path) && !isHollow(valueAt(disposable, path)) && !ownership.Has(next, path)
		})
	}
	// Keys of a ConfigMap or a Secret are losses.
	suspects := lacking(table.Fields(others...).Leaves().Difference(own), r.Entry.New)
	if suspects.Empty() || len(r.Losses) > 0 {
		return nil
	}
	next := WithDefaults(ctx, client, r)
	lacking(suspects, next).Iterate(func(path fieldpath.Path) {
		fields = append(fields, strings.TrimPrefix(ownership.FirstMissing(next, path).String(), "."))
	})
	return slices.Compact(fields)
}

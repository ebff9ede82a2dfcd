package plugin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/tenant"
)

// asApplied returns the ForceSync as it would be once the file is applied: with the settings that
// others have put on the live one, its approvals, and the status, which knows what there is to prune.
func (p *plugin) asApplied(ctx context.Context, user *tenant.Client, object manifest.Object) (*v1alpha1.ForceSync, error) {
	file, err := decodeForceSync(object.Unstructured)
	if err != nil {
		return nil, err
	}
	live, err := user.Get(ctx, tenant.RefOf(object.Unstructured))
	if meta.IsNoMatchError(err) {
		p.notes.line(yellow, "note: this cluster has no ForceSync API, so the settings of %s were not validated", file.Name)
		return file, nil
	}
	if err != nil {
		return nil, err
	}
	applied, err := dryRunApply(ctx, user, object.Unstructured, live)
	if !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		if err != nil {
			return nil, err
		}
		return decodeLeniently(applied)
	}
	p.notes.line(yellow, "note: the settings of %s were not validated, and are the file's alone: %s", file.Name, redact.For(object.Unstructured).Error(err))
	if live != nil {
		stored, err := decodeLeniently(live)
		if err != nil {
			return nil, err
		}
		file.UID, file.Status, file.Annotations = stored.UID, stored.Status, labels.Merge(stored.Annotations, file.Annotations)
	}
	return file, nil
}

// dryRunApply applies as the manager that owns the spec, so that just what it has dropped goes.
func dryRunApply(ctx context.Context, user *tenant.Client, file, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	table, err := ownership.Of(cmp.Or(live, file))
	if err != nil {
		return nil, err
	}
	owner := ownerOfSpec(table)
	reply, err := user.Apply(ctx, file, tenant.Write{Manager: owner.Manager, DryRun: true})
	if err != nil || owner.Operation == metav1.ManagedFieldsOperationApply {
		return reply.Object, err
	}
	// A client-side apply, or Helm 3, removes for itself what the file no longer has.
	dropped, others := fieldpath.NewSet(), table.Others(owner)
	table.Fields(owner).Iterate(func(path fieldpath.Path) {
		if !ownership.InMetadata(path) && !ownership.Has(file, path) && !ownership.Touches(others, path) {
			dropped.Insert(path)
		}
	})
	return ownership.Without(reply.Object, dropped), nil
}

// ownerOfSpec returns the manager that wrote the manifests or, failing that, any of the spec.
func ownerOfSpec(table ownership.Table) ownership.Owner {
	owners := table.Owners()
	for _, path := range [][]string{{"spec", "manifestsFrom"}, {"spec", "manifests"}, {"spec", "patches"}, {"spec"}} {
		at := slices.IndexFunc(owners, func(owner ownership.Owner) bool {
			return ownership.Touches(table.Fields(owner), ownership.FieldPath(path...))
		})
		if at >= 0 {
			return owners[at]
		}
	}
	return ownership.Applier(v1alpha1.CommandLineManager)
}

func decodeForceSync(object *unstructured.Unstructured) (*v1alpha1.ForceSync, error) {
	text, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	sync := &v1alpha1.ForceSync{}
	unknownFields, err := strictjson.UnmarshalStrict(text, sync)
	return sync, cmp.Or(err, errors.Join(unknownFields...))
}

// decodeLeniently is for what the server returns, which may have the fields of a newer release.
func decodeLeniently(object *unstructured.Unstructured) (*v1alpha1.ForceSync, error) {
	sync := &v1alpha1.ForceSync{}
	return sync, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, sync)
}

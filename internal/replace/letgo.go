package replace

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/tenant"
)

// releasedManager owns only the annotation released. Without any entry, the server would give the
// whole object to before-first-apply, with which the next tool's changes conflict.
const releasedManager = "forcesync-released"

func annotationPath(key string) fieldpath.Path {
	return ownership.FieldPath("metadata", "annotations", key)
}

var markPaths = fieldpath.NewSet(ownerMarkPath, revisionMarkPath, annotationPath(v1alpha1.AnnotationSpared), annotationPath(v1alpha1.AnnotationRolled))

// LetGo takes manager's ownership and marks off an object, in one write that changes no value.
func LetGo(ctx context.Context, client *tenant.Client, live *unstructured.Unstructured, manager string) error {
	table, err := ownership.Of(live)
	if err != nil {
		return err
	}
	ours := oursAmong(table, manager)
	table = table.Release(table.Fields(ours...), ours...).Forget(markPaths)
	edited := ownership.Without(live, markPaths)
	entries, err := table.Entries()
	// The entry of a pause goes with it.
	if err == nil && table.Others().Leaves().Difference(fieldpath.NewSet(annotationPath(v1alpha1.AnnotationPausedUntil))).Empty() {
		released := annotationPath(v1alpha1.AnnotationReleased)
		ownership.Put(edited, released, "true")
		entries, err = table.Give(ownership.Updater(releasedManager), fieldpath.NewSet(released)).Entries()
	}
	if err != nil {
		return err
	}
	edited.SetManagedFields(entries)
	_, err = client.Overwrite(ctx, edited, tenant.Write{Manager: releasedManager})
	return err
}

// oursAmong includes the entry of an earlier fieldManager. An export that another tool has applied also has the marks, but beside ours.
func oursAmong(table ownership.Table, manager string) []ownership.Owner {
	ours := slices.Concat(ownership.Entries(manager), ownership.Entries(overwriteManager))
	if !table.Fields(ours...).Has(ownerMarkPath) {
		ours = append(ours, table.OwnersOf(ownerMarkPath)...)
	}
	return ours
}

// AppliedByAnother names a tool that applies all that manager has of live, so that the object has
// become that tool's. changed means that manager has lost fields since the last sync.
func AppliedByAnother(live *unstructured.Unstructured, manager string, changed func(fingerprint string) bool) (string, error) {
	table, err := ownership.Of(live)
	ours := oursAmong(table, manager)
	all := table.Fields(ours...)
	// An empty map, such as the labels that a chart leaves blank, is no field.
	fields := ownership.Filter(all.Leaves().Difference(markPaths), func(path fieldpath.Path) bool { return !isHollow(valueAt(live, path)) })
	if fields.Empty() && !changed(ownership.Fingerprint(live, all)) {
		return "", err
	}
	for _, owner := range table.Owners() {
		isTool := owner.Operation == metav1.ManagedFieldsOperationApply && owner.Subresource == "" && !owner.IsPatch() && !slices.Contains(ours, owner)
		if isTool && fields.Difference(ownership.AsStored(table.Fields(owner))).Empty() {
			return owner.Manager, err
		}
	}
	return "", err
}

// IsMarkedBy reports whether manager has applied owner's mark. An operator may copy that to its own objects.
func IsMarkedBy(live *unstructured.Unstructured, owner, manager string) bool {
	if owner == "" || live.GetAnnotations()[v1alpha1.AnnotationOwner] != owner {
		return false
	}
	table, err := ownership.Of(live)
	return err == nil && table.Fields(ownership.Applier(manager)).Has(ownerMarkPath)
}

package patch

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// This file finds the writes of an owner that managedFields do not record.

var clientSideApply = ownership.Updater("kubectl-client-side-apply")

// lastApplied is the manifest of the last client-side kubectl apply. It is empty if there was none.
type lastApplied struct{ manifest unstructured.Unstructured }

func lastAppliedOn(live *unstructured.Unstructured, table ownership.Table) (last lastApplied) {
	// kubectl replace rewrites the annotation from an export, which has the patch's values.
	if slices.Contains(table.OwnersOf(ownership.FieldPath("metadata", "annotations", corev1.LastAppliedConfigAnnotation)), clientSideApply) {
		// One that is damaged says nothing.
		_ = last.manifest.UnmarshalJSON([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]))
	}
	return last
}

func (l lastApplied) has(path fieldpath.Path) bool   { return ownership.Has(&l.manifest, path) }
func (l lastApplied) lacks(path fieldpath.Path) bool { return l.manifest.Object != nil && !l.has(path) }

// holders returns who has a field, patches aside. A client-side apply of the value that is there
// already takes no field, but means the same.
func (v *saver) holders(path fieldpath.Path) []ownership.Owner {
	holders := withoutPatches(v.table.OwnersOf(path))
	if len(holders) == 0 && v.leaves.Has(path) && v.lastApplied.has(path) && ownership.Same(&v.lastApplied.manifest, v.Live, path) {
		return []ownership.Owner{clientSideApply}
	}
	return holders
}

// stringDataHolders returns who applies a Secret's key as stringData. They change its value in data without taking it.
func (v *saver) stringDataHolders(path fieldpath.Path) []ownership.Owner {
	if v.Live.GetKind() != "Secret" || len(path) != 2 || !ownership.Under(path, ownership.FieldPath("data")) {
		return nil
	}
	return withoutPatches(v.table.OwnersOf(append(ownership.FieldPath("stringData"), path[1])))
}

// ownerWroteUnrecorded reports whether the owner has removed a field by a client-side apply, or set it as stringData.
func (v *saver) ownerWroteUnrecorded(path fieldpath.Path, earlier Earlier) bool {
	if !ownership.Has(v.Live, path) {
		return earlier.LastApplied && v.lastApplied.lacks(path) && earlier.isOwner(clientSideApply)
	}
	return len(v.holders(path)) == 0 && slices.ContainsFunc(v.stringDataHolders(path), earlier.isOwner) && !v.hasPatchedValue(path)
}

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
	writers := table.OwnersOf(ownership.FieldPath("metadata", "annotations", corev1.LastAppliedConfigAnnotation))
	err := last.manifest.UnmarshalJSON([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]))
	// An export has the patch's values, whether it is applied or kubectl replace puts it into the annotation.
	if err != nil || !slices.Contains(writers, clientSideApply) || last.manifest.GetUID() != "" || last.manifest.GetResourceVersion() != "" {
		return lastApplied{}
	}
	return last
}

// digest is empty for a field that the manifest lacks.
func (l lastApplied) digest(path fieldpath.Path) string {
	if !ownership.Has(&l.manifest, path) {
		return ""
	}
	return digestAt(&l.manifest, path)
}

// stringDataHolders returns who applies a Secret's key as stringData. They change its value in data without taking it.
func (v *saver) stringDataHolders(path fieldpath.Path) []ownership.Owner {
	if v.Live.GetKind() != "Secret" || len(path) != 2 || !ownership.Under(path, ownership.FieldPath("data")) {
		return nil
	}
	return withoutPatches(v.table.OwnersOf(append(ownership.FieldPath("stringData"), path[1])))
}

// ownerWroteUnrecorded reports whether the owner has set a field as stringData, or whether its
// client-side apply has removed the field or taken over the value that was there.
func (v *saver) ownerWroteUnrecorded(path fieldpath.Path, earlier Earlier) bool {
	applied := v.lastApplied.digest(path)
	reapplied := v.lastApplied.manifest.Object != nil && applied != earlier.LastApplied && earlier.isOwner(clientSideApply)
	switch {
	case !ownership.Has(v.Live, path):
		return reapplied && applied == ""
	case len(v.holders(path)) > 0 || !v.leaves.Has(path):
		return false
	}
	return reapplied && applied == digestAt(v.Live, path) || slices.ContainsFunc(v.stringDataHolders(path), earlier.isOwner) && !v.hasPatchedValue(path)
}

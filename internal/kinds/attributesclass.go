package kinds

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func init() {
	register("storage.k8s.io", "VolumeAttributesClass", Kind{Check: checkAttributesClass})
}

func checkAttributesClass(ctx context.Context, change *Change) error {
	var users []string
	claims, claimsErr := listed[corev1.PersistentVolumeClaim](ctx, change.Lookups, "v1", "PersistentVolumeClaim", "")
	for _, claim := range claims {
		classes := []string{ptr.Deref(claim.Spec.VolumeAttributesClassName, ""), ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, "")}
		if moving := claim.Status.ModifyVolumeStatus; moving != nil {
			classes = append(classes, moving.TargetVolumeAttributesClassName)
		}
		if slices.Contains(classes, change.Old.GetName()) {
			users = append(users, "the claim "+claim.Namespace+"/"+claim.Name)
		}
	}
	volumes, volumesErr := listed[corev1.PersistentVolume](ctx, change.Lookups, "v1", "PersistentVolume", "")
	for _, volume := range volumes {
		if ptr.Deref(volume.Spec.VolumeAttributesClassName, "") == change.Old.GetName() {
			users = append(users, "the volume "+volume.Name)
		}
	}
	return change.noteUsers("it is used by", users, cmp.Or(claimsErr, volumesErr))
}

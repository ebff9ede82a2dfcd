package kinds

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/manifest"
)

func init() {
	register("", "PersistentVolume", Kind{
		Assigned: []manifest.Pointer{{"spec", "claimRef"}},
		Bindings: []fieldpath.Path{fieldpath.MakePathOrDie("spec", "claimRef")},
		Check:    checkVolume,
	})
}

func checkVolume(_ context.Context, change *Change) error {
	volume, err := decode[corev1.PersistentVolume](change.Old)
	if err != nil {
		return err
	}
	if claim := volume.Spec.ClaimRef; claim != nil && volume.Status.Phase == corev1.VolumeBound {
		change.UsedBy = "the volume is bound to the claim " + claim.Namespace + "/" + claim.Name
	}
	fate := "the storage behind it may be deleted"
	if volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		fate = "the storage behind it stays"
	}
	change.Losses = append(change.Losses, "it is a volume, and "+fate+" (reclaim policy "+string(volume.Spec.PersistentVolumeReclaimPolicy)+")")
	return nil
}

package kinds

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

func init() {
	register("", "PersistentVolumeClaim", Kind{
		Assigned: []manifest.Pointer{{"spec", "volumeName"}, {"spec", "storageClassName"}},
		Bindings: []fieldpath.Path{fieldpath.MakePathOrDie("spec", "volumeName")},
		Usage:    claimUsage,
		Check:    checkClaim,
		Health:   claimHealth,
		Cause:    claimCause,
	})
}

func checkClaim(ctx context.Context, change *Change) error {
	pods, err := listed[corev1.Pod](ctx, change.Lookups, "v1", "Pod", change.Old.GetNamespace())
	if err := change.unlessForbidden(err, "list pods, to see whether one uses the claim"); err != nil {
		return err
	}
	var users []string
	for _, pod := range pods {
		// Kubernetes does not hold a claim for a Pod that was never scheduled.
		if pod.Spec.NodeName != "" && slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == change.Old.GetName()
		}) {
			users = append(users, pod.Name)
		}
	}
	if len(users) > 0 {
		change.UsedBy = "the claim is used by the Pod " + refusal.ShortList(users)
	}
	fate, err := volumeFate(ctx, change.Lookups, text(change.Old.Object, "spec", "volumeName"))
	change.Losses = append(change.Losses, fate)
	return change.unlessForbidden(err, "get persistentvolumes, to read the reclaim policy")
}

func volumeFate(ctx context.Context, lookups *Lookups, name string) (string, error) {
	if name == "" {
		return "it is a claim, though not bound to a volume yet", nil
	}
	volume, err := tenant.Read[corev1.PersistentVolume](ctx, lookups.Client, tenant.Ref{APIVersion: "v1", Kind: "PersistentVolume", Name: name})
	switch {
	case err != nil:
		return "its volume " + name + " may be deleted with its data", err
	case volume == nil:
		return "it is a claim, though its volume " + name + " does not exist", nil
	case volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain:
		return "its volume " + name + " keeps its data (reclaim policy Retain) but is Released, and no claim binds to it until its claimRef is cleared", nil
	}
	return fmt.Sprintf("the data on its volume %s is deleted (reclaim policy %s)", name, volume.Spec.PersistentVolumeReclaimPolicy), nil
}

// A retained volume goes on naming the UID of the claim that was deleted. Clearing that binds it to
// the new one without a check that it fits, so that is left to a person.
func claimHealth(claim *unstructured.Unstructured) (Health, bool) {
	volume := text(claim.Object, "spec", "volumeName")
	if volume == "" || text(claim.Object, "status", "phase") != string(corev1.ClaimPending) {
		return Health{}, false
	}
	return Health{Reason: v1alpha1.ReasonWaitingForHealth, NeedsHelp: true, Message: fmt.Sprintf(
		`it is not bound to its volume %[1]s yet. If that is Released, it still names an earlier claim in spec.claimRef. To let this one have it: `+
			`kubectl patch pv %[2]s -p '{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}'`, volume, asArgument(volume))}, true
}

// A claim that binds on first use would wait for ever for a Pod of a later wave.
func claimCause(ctx context.Context, lookups *Lookups, claim *unstructured.Unstructured) (Cause, error) {
	ref := tenant.Ref{APIVersion: "storage.k8s.io/v1", Kind: "StorageClass", Name: text(claim.Object, "spec", "storageClassName")}
	if ref.Name == "" || text(claim.Object, "spec", "volumeName") != "" {
		return Cause{}, nil
	}
	class, err := remember(lookups, question{"get", ref}, func() (*storagev1.StorageClass, error) {
		return tenant.Read[storagev1.StorageClass](ctx, lookups.Client, ref)
	})
	switch {
	case class != nil:
		return Cause{Harmless: ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer}, nil
	case err == nil:
		return Cause{Message: "Its StorageClass " + ref.Name + " does not exist"}, nil
	case !apierrors.IsForbidden(err):
		return Cause{}, err
	}
	events, err := lookups.events(ctx, claim.GetNamespace(), "type=Normal,involvedObject.kind=PersistentVolumeClaim")
	return Cause{Harmless: slices.ContainsFunc(events, func(event corev1.Event) bool {
		// The second takes the place of the first once a Pod names the claim.
		return event.InvolvedObject.UID == claim.GetUID() && (event.Reason == "WaitForFirstConsumer" || event.Reason == "WaitForPodScheduled")
	})}, err
}

// asArgument keeps text that is no object's name out of a command.
func asArgument(name string) string {
	if len(content.IsDNS1123Subdomain(name)) > 0 {
		return "NAME"
	}
	return name
}

func claimUsage(object *unstructured.Unstructured) (corev1.ResourceList, error) {
	claim, err := decode[corev1.PersistentVolumeClaim](object)
	size := *claim.Spec.Resources.Requests.Storage()
	class := corev1.ResourceName(ptr.Deref(claim.Spec.StorageClassName, "") + ".storageclass.storage.k8s.io/")
	return corev1.ResourceList{
		corev1.ResourceRequestsStorage:                size,
		class + corev1.ResourceRequestsStorage:        size,
		class + corev1.ResourcePersistentVolumeClaims: *resource.NewQuantity(1, resource.DecimalSI),
	}, err
}

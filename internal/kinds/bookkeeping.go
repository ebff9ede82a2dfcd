package kinds

import (
	"slices"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var bookkeepingPrefixes = []string{
	v1alpha1.AnnotationRolled,
	v1alpha1.AnnotationSpared,
	"batch.kubernetes.io/",
	"cloud.google.com/neg-status",
	"cni.projectcalico.org/containerID",
	"cni.projectcalico.org/podIP",
	"deployment.kubernetes.io/",
	"deprecated.daemonset.template.generation",
	"endpoints.kubernetes.io/",
	"k8s.v1.cni.cncf.io/network-status",
	"kubernetes.io/metadata.name",
	"kubernetes.io/service-account.uid",
	"pv.kubernetes.io/",
	"volume.beta.kubernetes.io/storage-provisioner",
	"volume.kubernetes.io/",
}

// IsBookkeeping reports whether a label or an annotation is a controller's note about one
// incarnation. It stays through a change in place, and is not carried to a new object.
func IsBookkeeping(key string) bool {
	return slices.ContainsFunc(bookkeepingPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// IsControlPlane reports whether a field manager is one of Kubernetes' own programs. k3s is all of them in one.
func IsControlPlane(manager string) bool {
	return slices.Contains([]string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s"}, manager)
}

//go:build e2e

package e2e_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var readWriteOnce = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}

func storage(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

// hostPathClass returns an expandable class with some volumes, so that no provisioner is needed.
func (n *tenant) hostPathClass(volumes int) string {
	n.create(&storagev1.StorageClass{
		ObjectMeta:           metav1.ObjectMeta{Name: n.namespace},
		Provisioner:          "kubernetes.io/no-provisioner",
		AllowVolumeExpansion: new(true),
	})
	for i := range volumes {
		name := fmt.Sprint(n.namespace, "-", i)
		n.create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			StorageClassName: n.namespace,
			AccessModes:      readWriteOnce,
			Capacity:         storage("1Gi"),
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				HostPath: &corev1.HostPathVolumeSource{Path: "/var/tmp/" + name, Type: new(corev1.HostPathDirectoryOrCreate)},
			},
		}})
	}
	return n.namespace
}

func statefulSet(class, size string) *appsv1.StatefulSet {
	labels := map[string]string{"app": subject}
	template := podTemplate(labels, serve)
	container := &template.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: "/data"})
	return &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{
		Replicas:    new(int32(replicas)),
		ServiceName: subject,
		Selector:    &metav1.LabelSelector{MatchLabels: labels},
		Template:    template,
		// The setting under which a careless delete costs the claims.
		PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{
			WhenDeleted: appsv1.DeletePersistentVolumeClaimRetentionPolicyType,
		},
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data"},
			Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: &class,
				AccessModes:      readWriteOnce,
				Resources:        corev1.VolumeResourceRequirements{Requests: storage(size)},
			},
		}},
	}}
}

func (n *tenant) claimSizes() map[types.UID]string {
	var claims corev1.PersistentVolumeClaimList
	n.list(&claims)
	sizes := map[types.UID]string{}
	for _, claim := range claims.Items {
		n.Expect(claim.DeletionTimestamp).To(BeNil())
		sizes[claim.UID] = claim.Spec.Resources.Requests.Storage().String()
	}
	return sizes
}

func TestClaimTemplateGrowsWithoutRestartingAPod(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	class := n.hostPathClass(replicas)
	expand := v1alpha1.Force{VolumeClaims: v1alpha1.VolumeClaimsExpand}
	n.apply(expand, statefulSet(class, "1Gi"))
	n.await(v1alpha1.ReasonReady)
	old := live[appsv1.StatefulSet](n)
	grown := n.claimSizes()
	n.Expect(grown).To(And(HaveLen(replicas), HaveEach("1Gi")))
	for uid := range grown {
		grown[uid] = "2Gi"
	}

	moments := n.podsDuring(func() {
		n.apply(expand, statefulSet(class, "2Gi"))
		n.expectOneReplacement(old)
		n.Eventually(n.claimSizes).Should(Equal(grown))
	})

	for _, now := range moments {
		n.Expect(now.count(serving)).To(Equal(replicas))
		for uid, pod := range moments[0] {
			n.Expect(now[uid].Status.ContainerStatuses).To(ConsistOf(And(
				HaveField("ContainerID", pod.Status.ContainerStatuses[0].ContainerID), HaveField("RestartCount", BeZero()))))
		}
	}
	current := live[appsv1.StatefulSet](n)
	n.Expect(current.Status.UpdatedReplicas).To(BeEquivalentTo(replicas), "no rollout should be pending")
	n.Expect(moments[len(moments)-1]).To(HaveEach(HaveField("OwnerReferences", ConsistOf(HaveField("UID", current.UID)))))
}

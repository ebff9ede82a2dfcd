//go:build e2e

package e2e_test

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func service(app string) *corev1.Service {
	return &corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{"app": app}, Ports: []corev1.ServicePort{{Port: 80}}}}
}

func readyEndpoints(all ...discoveryv1.EndpointSlice) (count int) {
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, false) {
				count++
			}
		}
	}
	return count
}

func (n *tenant) awaitEndpoints(count int) {
	n.t.Helper()
	n.Eventually(func() int {
		var list discoveryv1.EndpointSliceList
		n.list(&list)
		return readyEndpoints(list.Items...)
	}).Should(Equal(count))
}

// endpointsDuring returns each number of ready endpoints that the Service has, from and until it has count.
func (n *tenant) endpointsDuring(count int, change func()) (counts []int) {
	n.t.Helper()
	n.awaitEndpoints(count)
	for _, state := range statesDuring(n, &discoveryv1.EndpointSliceList{}, &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressTypeIPv4}, func() {
		change()
		n.awaitEndpoints(count)
	}) {
		ready := 0
		for _, slice := range state {
			ready += readyEndpoints(slice)
		}
		counts = append(counts, ready)
	}
	n.t.Log("ready endpoints:", slices.Compact(slices.Clone(counts)))
	n.Expect(len(counts)).To(BeNumerically(">", 1), "the endpoints should have changed")
	return counts
}

func TestServiceKeepsItsEndpointsThroughASelectorChange(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	n.apply(v1alpha1.Force{}, service("old"), deployment(appsv1.RollingUpdateDeploymentStrategyType, "old"))
	n.await(v1alpha1.ReasonReady)
	old := live[appsv1.Deployment](n)

	n.Expect(n.endpointsDuring(replicas, func() {
		n.apply(v1alpha1.Force{}, service("new"), deployment(appsv1.RollingUpdateDeploymentStrategyType, "new"))
		n.expectOneReplacement(old)
	})).To(HaveEach(BeNumerically(">", 0)))
}

func TestQuorumKeepsTwoEndpointsWhileItGainsAClaimTemplate(t *testing.T) {
	t.Parallel()
	const members = 3
	n := newTenant(t)
	set := statefulSet(n.hostPathClass(2*members), "1Gi")
	set.Spec.Replicas = new(int32(members))
	budget := &policyv1.PodDisruptionBudget{Spec: policyv1.PodDisruptionBudgetSpec{Selector: set.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(1))}}
	n.apply(v1alpha1.Force{}, service(subject), budget, set)
	n.await(v1alpha1.ReasonReady)
	old := live[appsv1.StatefulSet](n)
	wal := *set.Spec.VolumeClaimTemplates[0].DeepCopy()
	wal.Name = "wal"
	set.Spec.VolumeClaimTemplates = append(set.Spec.VolumeClaimTemplates, wal)
	container := &set.Spec.Template.Spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "wal", MountPath: "/wal"})

	n.Expect(n.endpointsDuring(members, func() {
		n.apply(v1alpha1.Force{}, service(subject), budget, set)
		n.expectOneReplacement(old)
	})).To(HaveEach(BeNumerically(">=", members-1)))
	n.Expect(n.claimSizes()).To(HaveLen(2 * members))
}

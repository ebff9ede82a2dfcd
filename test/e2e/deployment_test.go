//go:build e2e

package e2e_test

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const replicas = 2

func deployment(strategy appsv1.DeploymentStrategyType, app string) *appsv1.Deployment {
	labels := map[string]string{"app": app}
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(replicas)),
		Strategy: appsv1.DeploymentStrategy{Type: strategy},
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: podTemplate(labels, serve),
	}}
}

// changeSelector returns what the Pods went through, up to when only the new Deployment's are left.
func (n *tenant) changeSelector(strategy appsv1.DeploymentStrategyType) []moment {
	n.t.Helper()
	n.apply(v1alpha1.Force{}, deployment(strategy, "old"))
	n.await(v1alpha1.ReasonReady)
	old := live[appsv1.Deployment](n)

	return n.podsDuring(func() {
		n.apply(v1alpha1.Force{}, deployment(strategy, "new"))
		n.expectOneReplacement(old)
		n.Eventually(func(g Gomega) {
			var sets appsv1.ReplicaSetList
			n.list(&sets)
			g.Expect(sets.Items).To(ConsistOf(HaveField("OwnerReferences", ConsistOf(HaveField("UID", live[appsv1.Deployment](n).UID)))))
			var pods corev1.PodList
			n.list(&pods)
			g.Expect(pods.Items).To(And(HaveLen(replicas), HaveEach(HaveField("Labels", HaveKeyWithValue("app", "new")))))
		}).Should(Succeed())
	})
}

func TestSelectorChangesWithReadyPodsNeverBelowTheReplicaCount(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	for _, now := range n.changeSelector(appsv1.RollingUpdateDeploymentStrategyType) {
		n.Expect(now.count(serving)).To(BeNumerically(">=", replicas))
	}
}

func TestSelectorChangesWithoutOverlapUnderTheRecreateStrategy(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	n.expectNoOverlap(n.changeSelector(appsv1.RecreateDeploymentStrategyType))
}

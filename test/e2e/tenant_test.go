//go:build e2e

package e2e_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/test/cli"
)

// subject names each test's ForceSync and the object in it.
const subject = "app"

// A tenant is a test's own namespace, whose account has the admin role there and nothing else.
type tenant struct {
	*WithT
	t         *testing.T
	ctx       context.Context
	namespace string
}

func newTenant(t *testing.T) *tenant {
	n := &tenant{WithT: NewWithT(t), t: t, ctx: t.Context()}
	n.SetDefaultEventuallyTimeout(patience)
	n.SetDefaultEventuallyPollingInterval(200 * time.Millisecond)

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: release + "-"}}
	n.create(namespace)
	n.namespace = namespace.Name
	account := metav1.ObjectMeta{Namespace: n.namespace, Name: "forcesync"}
	n.Expect(cluster.Create(n.ctx, &corev1.ServiceAccount{ObjectMeta: account})).To(Succeed())
	n.Expect(cluster.Create(n.ctx, &rbacv1.RoleBinding{
		ObjectMeta: account,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: n.namespace, Name: account.Name}},
	})).To(Succeed())

	t.Cleanup(func() {
		if t.Failed() {
			ctx := context.WithoutCancel(n.ctx)
			report(ctx, "get", "forcesyncs", "--namespace", n.namespace, "--output", "jsonpath-as-json={.items[*].status}")
			report(ctx, "get", "all,persistentvolumeclaims,events", "--namespace", n.namespace)
		}
	})
	return n
}

// create makes an object that is deleted when the test ends.
func (n *tenant) create(object client.Object) {
	n.t.Helper()
	n.Expect(cluster.Create(n.ctx, object)).To(Succeed())
	n.t.Cleanup(func() { n.Expect(cluster.Delete(context.WithoutCancel(n.ctx), object)).To(Succeed()) })
}

func (n *tenant) run(program cli.Program, args ...string) string {
	n.t.Helper()
	output, err := program.Run(n.ctx, args...)
	n.Expect(err).NotTo(HaveOccurred())
	return output
}

// apply makes the ForceSync hold these manifests alone.
func (n *tenant) apply(force v1alpha1.Force, manifests ...client.Object) {
	n.t.Helper()
	var inline []runtime.RawExtension
	for _, manifest := range manifests {
		kind, err := cluster.GroupVersionKindFor(manifest)
		n.Expect(err).NotTo(HaveOccurred())
		manifest.GetObjectKind().SetGroupVersionKind(kind)
		manifest.SetName(subject)
		inline = append(inline, runtime.RawExtension{Object: manifest})
	}
	n.Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		sync := &v1alpha1.ForceSync{ObjectMeta: metav1.ObjectMeta{Namespace: n.namespace, Name: subject}}
		_, err := controllerutil.CreateOrUpdate(n.ctx, cluster, sync, func() error {
			sync.Spec = v1alpha1.ForceSyncSpec{Force: force, Manifests: inline}
			return nil
		})
		return err
	})).To(Succeed())
}

// await returns the status once Ready has the reason for the current generation.
func (n *tenant) await(reason string) v1alpha1.ForceSyncStatus {
	n.t.Helper()
	var sync *v1alpha1.ForceSync
	n.Eventually(func(g Gomega) {
		sync = live[v1alpha1.ForceSync](n)
		g.Expect(meta.FindStatusCondition(sync.Status.Conditions, v1alpha1.ConditionReady)).To(And(
			Not(BeNil()), HaveField("ObservedGeneration", sync.Generation), HaveField("Reason", reason)))
	}).Should(Succeed())
	return sync.Status
}

// expectOneReplacement waits for Ready, with a history of just the step from old to the live object.
func (n *tenant) expectOneReplacement(old client.Object) {
	n.t.Helper()
	status := n.await(v1alpha1.ReasonReady)
	current := old.DeepCopyObject().(client.Object)
	n.Expect(cluster.Get(n.ctx, client.ObjectKeyFromObject(old), current)).To(Succeed())
	n.Expect(current.GetUID()).NotTo(Equal(old.GetUID()))
	n.Expect(status.History).To(ConsistOf(And(
		HaveField("OldUID", old.GetUID()), HaveField("NewUID", current.GetUID()), HaveField("Outcome", v1alpha1.OutcomeReplaced))))
}

// live reads the object of a type that is named subject.
func live[T any, P interface {
	*T
	client.Object
}](n *tenant) P {
	n.t.Helper()
	object := P(new(T))
	n.Expect(cluster.Get(n.ctx, client.ObjectKey{Namespace: n.namespace, Name: subject}, object)).To(Succeed())
	return object
}

func (n *tenant) list(into client.ObjectList) {
	n.t.Helper()
	n.Expect(cluster.List(n.ctx, into, client.InNamespace(n.namespace))).To(Succeed())
}

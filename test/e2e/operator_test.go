//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// leader returns the name of the Pod that holds the Lease, if one does.
func (n *tenant) leader() string {
	holder := n.run(kubectl, "get", "lease/forcesync.forcesync.dev", "--namespace", release, "--output", "jsonpath={.spec.holderIdentity}")
	pod, _, _ := strings.Cut(holder, "_")
	return pod
}

// This test is not parallel: it takes the operator away from the others.
func TestStandbyFinishesTheReplacementOfAKilledLeader(t *testing.T) {
	n := newTenant(t)
	hold := func(finalizers string) {
		n.run(kubectl, "patch", "job", subject, "--namespace", n.namespace, "--type=json", "--patch", finalizers)
	}
	n.apply(v1alpha1.Force{}, job("echo first"))
	n.await(v1alpha1.ReasonReady)
	hold(`[{"op": "add", "path": "/metadata/finalizers", "value": ["example.com/hold"]}]`)
	old := live[batchv1.Job](n)
	n.apply(v1alpha1.Force{}, job("echo second"))
	n.await(v1alpha1.ReasonWaitingForDeletion)
	n.Eventually(func() *batchv1.Job { return live[batchv1.Job](n) }).Should(And(
		HaveField("DeletionTimestamp", Not(BeNil())), HaveField("Finalizers", ConsistOf("example.com/hold"))))

	killed := n.leader()
	n.run(kubectl, "delete", "pod", killed, "--namespace", release, "--grace-period=0", "--force")
	// A container outlives its Pod for a moment, in which the old leader could finish the work itself.
	n.Eventually(n.leader).ShouldNot(Equal(killed))
	hold(`[{"op": "remove", "path": "/metadata/finalizers"}]`)

	n.expectOneReplacement(old)
	n.Expect(n.leader()).NotTo(BeElementOf("", killed))
	n.Expect(live[batchv1.Job](n).Status.Succeeded).To(BeEquivalentTo(1))
	journals := v1alpha1.Prefix + "journal-of=" + string(live[v1alpha1.ForceSync](n).UID)
	n.Eventually(func() string {
		return n.run(kubectl, "get", "secrets", "--namespace", release, "--selector", journals, "--output=name")
	}).Should(BeEmpty())
}

func TestSampleWorksInTheDefaultNamespaceWithNoOtherStep(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	inDefault := kubectl.With("--namespace", "default")
	sample := "../../config/samples/configmap.yaml"

	g.Expect(inDefault.Run(t.Context(), "create", "--filename", sample)).Error().NotTo(HaveOccurred())
	g.Expect(inDefault.Run(t.Context(), "wait", "--filename", sample, "--for=condition=Ready", timeout)).Error().NotTo(HaveOccurred())

	g.Expect(inDefault.Run(t.Context(), "get", "configmap/settings", "--output", "jsonpath={.data.greeting}")).To(Equal("hello"))
	g.Expect(inDefault.Run(t.Context(), "delete", "forcesync/settings", "configmap/settings")).Error().NotTo(HaveOccurred())
}

func TestImageKnowsTimeZones(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	// Kolkata is 5:30 ahead of UTC all year.
	localNow := time.Now().UTC().Add(5*time.Hour + 30*time.Minute)
	openingAt := func(local time.Time) v1alpha1.Force {
		return v1alpha1.Force{Windows: []v1alpha1.Window{{
			Schedule: fmt.Sprintf("%d %d * * *", local.Minute(), local.Hour()), TimeZone: "Asia/Kolkata",
		}}}
	}
	settings := func(value string) *corev1.ConfigMap {
		return &corev1.ConfigMap{Immutable: new(true), Data: map[string]string{"key": value}}
	}
	closed, open := openingAt(localNow.Add(12*time.Hour)), openingAt(localNow.Add(-10*time.Minute))
	n.apply(closed, settings("old"))
	n.await(v1alpha1.ReasonReady)
	old := live[corev1.ConfigMap](n)

	n.apply(closed, settings("new"))
	status := n.await(v1alpha1.ReasonOutsideWindow)
	n.Expect(meta.IsStatusConditionFalse(status.Conditions, v1alpha1.ConditionSynced)).To(BeTrue())
	n.Expect(live[corev1.ConfigMap](n).UID).To(Equal(old.UID))

	n.apply(open, settings("new"))
	n.expectOneReplacement(old)
}

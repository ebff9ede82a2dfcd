package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestBudgetCountsWhatAChangeAddsAndNotWhatItFrees(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceRequestsCPU: resource.MustParse(amount)}
	}
	pod, mortalPod := parsed(t, "apiVersion: v1, kind: Pod, spec: {}"), parsed(t, "apiVersion: v1, kind: Pod, spec: {activeDeadlineSeconds: 9}")
	// The quota counts only Pods without a deadline, and has 8 in use. An empty use is one that is not raised.
	for name, test := range map[string]struct {
		change growth
		larger bool
		use    string
	}{
		"create":           {growth{next: pod, needed: cpu("2")}, true, "10"},
		"grows":            {growth{old: pod, next: pod, freed: cpu("2"), needed: cpu("3")}, true, "9"},
		"stays the same":   {growth{old: pod, next: pod, freed: cpu("2"), needed: cpu("2")}, false, ""},
		"shrinks":          {growth{old: pod, next: pod, freed: cpu("3"), needed: cpu("2")}, false, ""},
		"enters the scope": {growth{old: mortalPod, next: pod, freed: cpu("2"), needed: cpu("2")}, false, "10"},
		"leaves the scope": {growth{old: pod, next: mortalPod, freed: cpu("2"), needed: cpu("9")}, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			quota := &corev1.ResourceQuota{
				Spec:   corev1.ResourceQuotaSpec{Scopes: []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeNotTerminating}},
				Status: corev1.ResourceQuotaStatus{Used: cpu("8")},
			}
			var use string
			if total, raised := test.change.raised(quota)[corev1.ResourceRequestsCPU]; raised {
				use = total.String()
			}
			g.Expect(use).To(Equal(test.use))
			g.Expect(test.change.isLarger()).To(Equal(test.larger))
			g.Expect(quota.Status.Used).To(Equal(cpu("8")))
		})
	}
}

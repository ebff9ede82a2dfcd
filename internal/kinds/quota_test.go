package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestOverrunCountsTheOldShareAsFree(t *testing.T) {
	const (
		pod       = "apiVersion: v1, kind: Pod, spec: {}"
		mortalPod = "apiVersion: v1, kind: Pod, spec: {activeDeadlineSeconds: 9}"
		claim     = "apiVersion: v1, kind: PersistentVolumeClaim"
		// ResourceClaims have no estimate.
		devices = "apiVersion: resource.k8s.io/v1, kind: ResourceClaim"
	)
	// The quota has 8 of 10 in use. refuser is its name if the server has said that it counts the object.
	part := func(object, amount, refuser string) share {
		found := share{object: parsed(t, object), amounts: corev1.ResourceList{}, refuser: refuser}
		if amount != "" {
			found.amounts["units"] = resource.MustParse(amount)
		}
		return found
	}
	for name, test := range map[string]struct {
		scope     string
		old, next share
		total     string
		unsure    bool
	}{
		"fits exactly":                 {old: part(pod, "3", "q"), next: part(pod, "5", "q")},
		"one too many":                 {old: part(pod, "3", "q"), next: part(pod, "6", "q"), total: "11"},
		"asks for none":                {old: part(pod, "3", "q"), next: part(pod, "", "")},
		"leaves the scope":             {scope: "Terminating", old: part(mortalPod, "3", "q"), next: part(pod, "9", "")},
		"enters the scope":             {scope: "Terminating", old: part(pod, "3", ""), next: part(mortalPod, "3", "q"), total: "11"},
		"a scope that the server told": {scope: "VolumeAttributesClass", old: part(claim, "4", "q"), next: part(claim, "4", "q")},
		"a scope untold for the old":   {scope: "VolumeAttributesClass", old: part(claim, "1", ""), next: part(claim, "3", "q"), total: "11", unsure: true},
		"a scope untold for both":      {scope: "VolumeAttributesClass", old: part(claim, "4", ""), next: part(claim, "4", "")},
		"a share that the server told": {old: part(devices, "3", "q"), next: part(devices, "3", "q")},
		"a share untold":               {old: part(devices, "", ""), next: part(devices, "3", "q"), total: "11", unsure: true},
		"more than the whole quota":    {old: part(devices, "", ""), next: part(devices, "11", "q"), total: "19"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			quota, err := decode[corev1.ResourceQuota](parsed(t, "metadata: {name: q}, spec: {scopes: ["+test.scope+"]}, status: {hard: {units: '10'}, used: {units: '8'}}"))
			g.Expect(err).NotTo(HaveOccurred())

			excess, sure := overrun(quota, test.old, test.next)

			want := ""
			if test.total != "" {
				want = "units would come to " + test.total + " of 10"
			}
			g.Expect(excess).To(Equal(want))
			g.Expect(sure).To(Equal(!test.unsure))
		})
	}
}

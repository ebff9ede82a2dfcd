package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestEachWayInWhichAPodUsesAnObjectIsFound(t *testing.T) {
	for spec, kind := range map[string]string{
		"serviceAccountName: x":                                             "ServiceAccount",
		"imagePullSecrets: [{name: x}]":                                     "Secret",
		"volumes: [{configMap: {name: x}}]":                                 "ConfigMap",
		"volumes: [{secret: {secretName: x}}]":                              "Secret",
		"volumes: [{azureFile: {secretName: x}}]":                           "Secret",
		"volumes: [{cephfs: {secretRef: {name: x}}}]":                       "Secret",
		"volumes: [{csi: {nodePublishSecretRef: {name: x}}}]":               "Secret",
		"volumes: [{projected: {sources: [{configMap: {name: x}}]}}]":       "ConfigMap",
		"volumes: [{projected: {sources: [{secret: {name: x}}]}}]":          "Secret",
		"containers: [{envFrom: [{configMapRef: {name: x}}]}]":              "ConfigMap",
		"initContainers: [{envFrom: [{secretRef: {name: x}}]}]":             "Secret",
		"containers: [{env: [{valueFrom: {configMapKeyRef: {name: x}}}]}]":  "ConfigMap",
		"containers: [{env: [{}, {valueFrom: {secretKeyRef: {name: x}}}]}]": "Secret",
	} {
		g := NewWithT(t)
		pod, err := decode[corev1.Pod](parsed(t, "spec: {"+spec+"}"))
		g.Expect(err).NotTo(HaveOccurred())
		for _, candidate := range []string{"ServiceAccount", "Secret", "ConfigMap"} {
			g.Expect(needsOf(&pod.Spec)[need{candidate, "x"}]).To(Equal(candidate == kind), "%s in %s", candidate, spec)
		}
	}
}

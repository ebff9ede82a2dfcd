package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestOnlyTheSetsOwnClaimsHaveATemplate(t *testing.T) {
	g := NewWithT(t)
	set, err := decode[appsv1.StatefulSet](parsed(t, `metadata: {name: db}, spec: {replicas: 2, selector: {matchLabels: {app: db}},
volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 2Gi}}}}]}`))
	g.Expect(err).NotTo(HaveOccurred())
	for metadata, isOwn := range map[string]bool{
		"name: data-db-1":                           true,
		"name: data-db-5, labels: {app: db}":        true,
		"name: data-db-20240101":                    false,
		"name: data-db-backup-0, labels: {app: db}": false,
	} {
		claim, err := decode[corev1.PersistentVolumeClaim](parsed(t, "metadata: {"+metadata+"}"))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(templateOf(set, claim) != nil).To(Equal(isOwn), metadata)
	}
}

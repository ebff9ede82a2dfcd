package envtest

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// firstImage is a JSONPath in a workload.
const firstImage = ".spec.template.spec.containers[0].image"

const (
	webService = `{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`
	webAccount = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}`
	dataClaim  = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
		spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	innerNamespace = `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}`
)

// webDeployment is named web, has the label app=web on its Pods, and says nothing about replicas.
func webDeployment(tag string) string { return webWorkloadWithTag("Deployment", "web", tag) }

func autoscalerIn(version string) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/%s, kind: HorizontalPodAutoscaler, metadata: {name: web},
		spec: {maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`, version)
}

func (h *harness) inWave(wave int, manifest string) string {
	h.t.Helper()
	return h.annotated(manifest, v1alpha1.AnnotationWave, strconv.Itoa(wave))
}

func (h *harness) ownerOf(kind, name string) string {
	h.t.Helper()
	return h.get(kind, name).GetAnnotations()[v1alpha1.AnnotationOwner]
}

// writeOrder lists the accepted writes to targets as resource/name, without repeats in a row.
func (h *harness) writeOrder(filters ...requestFilter) []string {
	var order []string
	for _, r := range h.requests(append(filters, isTargetWrite, request.accepted)...) {
		order = append(order, r.Resource+"/"+r.Name)
	}
	return slices.Compact(order)
}

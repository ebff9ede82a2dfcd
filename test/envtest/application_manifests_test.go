package envtest

import "fmt"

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

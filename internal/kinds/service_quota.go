package kinds

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func serviceUsage(object *unstructured.Unstructured) (corev1.ResourceList, error) {
	service, err := decode[corev1.Service](object)
	var balancers, ports int64
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
		balancers = 1
	}
	for _, port := range service.Spec.Ports {
		if port.NodePort != 0 || allocatesNodePorts(service) {
			ports++
		}
	}
	return corev1.ResourceList{
		corev1.ResourceServicesLoadBalancers: *resource.NewQuantity(balancers, resource.DecimalSI),
		corev1.ResourceServicesNodePorts:     *resource.NewQuantity(ports, resource.DecimalSI),
	}, err
}

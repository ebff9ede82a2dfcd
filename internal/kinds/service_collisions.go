package kinds

import (
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// The allocator fails on a port that the old Service holds, and that error would hide any other.
func setAsideOwnNodePorts(old, body *unstructured.Unstructured) {
	before, after, err := decodeBoth[corev1.Service](old, body)
	if err != nil || after.Spec.Type != corev1.ServiceTypeNodePort && after.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return
	}
	spec, ports := specAndPorts(body)
	for i, port := range after.Spec.Ports {
		if slices.Contains(nodePorts(before), port.NodePort) {
			delete(ports[i], "nodePort")
		}
	}
	if needsHealthCheckPort(after) && slices.Contains(nodePorts(before), after.Spec.HealthCheckNodePort) {
		delete(spec, "healthCheckNodePort")
	}
}

// A dry run checks neither the range nor, for ports that were set aside, their being used twice.
func checkNodePorts(lookups *Lookups, before, after *corev1.Service) error {
	for _, port := range nodePorts(after) {
		if !slices.Contains(nodePorts(before), port) && !lookups.NodePorts.Contains(int(port)) {
			return refusal.New(v1alpha1.ReasonInvalidManifest,
				"the nodePort %d is outside the range %s. Choose one inside it, or give ForceSync the cluster's range with --node-port-range.", port, lookups.NodePorts.String())
		}
	}
	for i, port := range after.Spec.Ports {
		// TCP and UDP may share a nodePort, if they share the port too.
		clashes := func(other corev1.ServicePort) bool { return other.NodePort == port.NodePort && other.Port != port.Port }
		if port.NodePort != 0 && (port.NodePort == after.Spec.HealthCheckNodePort || slices.ContainsFunc(after.Spec.Ports[:i], clashes)) {
			return refusal.New(v1alpha1.ReasonInvalidManifest, "the nodePort %d is used twice. Give each port its own.", port.NodePort)
		}
	}
	return nil
}

// holderOf names what has a clusterIP. A dry run does not notice.
func holderOf(ctx context.Context, lookups *Lookups, namespace, ip string) (string, error) {
	if parsed, err := netip.ParseAddr(ip); err == nil {
		ip = parsed.String()
	}
	address, err := tenant.Read[networkingv1.IPAddress](ctx, lookups.Client, tenant.Ref{APIVersion: "networking.k8s.io/v1", Kind: "IPAddress", Name: ip})
	if address != nil && address.Spec.ParentRef != nil {
		return "Service " + address.Spec.ParentRef.Namespace + "/" + address.Spec.ParentRef.Name, nil
	}
	if !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
		return "", err
	}
	services, err := listed[corev1.Service](ctx, lookups, "v1", "Service", "")
	if apierrors.IsForbidden(err) {
		// The tenant's own namespace cannot prove the address free, but can prove it taken.
		services, _ = listed[corev1.Service](ctx, lookups, "v1", "Service", namespace)
	}
	for _, service := range services {
		if slices.Contains(service.Spec.ClusterIPs, ip) {
			return "Service " + service.Namespace + "/" + service.Name, nil
		}
	}
	return "", err
}

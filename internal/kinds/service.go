package kinds

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

var (
	clusterIPFields = []manifest.Pointer{{"spec", "clusterIP"}, {"spec", "clusterIPs"}}
	nodePortFields  = []manifest.Pointer{{"spec", "ports", "*", "nodePort"}, {"spec", "healthCheckNodePort"}}
)

func init() {
	register("", "Service", Kind{
		Assigned:       slices.Concat(clusterIPFields, nodePortFields),
		Ignores:        staysHeadless,
		CarryAddresses: carryServiceAddresses,
		DropAddresses:  dropServiceAddresses,
		SetAside:       setAsideOwnNodePorts,
		Usage:          serviceUsage,
		HasDependents:  true,
		Check:          checkService,
	})
}

func isHeadless(service *unstructured.Unstructured) bool {
	return text(service.Object, "spec", "clusterIP") == corev1.ClusterIPNone
}

func staysHeadless(live, body *unstructured.Unstructured) []string {
	after, err := decode[corev1.Service](body)
	if err == nil && isHeadless(live) && len(clusterIPs(after)) == 0 && after.Spec.Type != corev1.ServiceTypeExternalName {
		return []string{"/spec/clusterIP"}
	}
	return nil
}

func clusterIPs(service *corev1.Service) []string {
	if len(service.Spec.ClusterIPs) == 0 && service.Spec.ClusterIP != "" {
		return []string{service.Spec.ClusterIP}
	}
	return service.Spec.ClusterIPs
}

func nodePorts(service *corev1.Service) []int32 {
	ports := []int32{service.Spec.HealthCheckNodePort}
	for _, port := range service.Spec.Ports {
		ports = append(ports, port.NodePort)
	}
	return slices.DeleteFunc(ports, func(port int32) bool { return port == 0 })
}

func allocatesNodePorts(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeNodePort ||
		service.Spec.Type == corev1.ServiceTypeLoadBalancer && ptr.Deref(service.Spec.AllocateLoadBalancerNodePorts, true)
}

// specAndPorts returns the maps of a Service that decodes, for editing in place.
func specAndPorts(service *unstructured.Unstructured) (spec map[string]any, ports []map[string]any) {
	spec, _ = service.Object["spec"].(map[string]any)
	items, _ := spec["ports"].([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		ports = append(ports, fields)
	}
	return spec, ports
}

func needsHealthCheckPort(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func checkService(ctx context.Context, change *Change) error {
	if text(change.Old.Object, "spec", "type") == string(corev1.ServiceTypeLoadBalancer) {
		change.Losses = append(change.Losses, "its load balancer goes with it, and may come back with another address")
	}
	if err := findHandMadeEndpoints(ctx, change); err != nil || change.New == nil {
		return err
	}
	before, after, err := decodeBoth[corev1.Service](change.Old, change.New)
	if err != nil {
		return err
	}
	if err := checkNodePorts(change.Lookups, before, after); err != nil {
		return err
	}
	if ips := clusterIPs(after); len(ips) > 0 && ips[0] != corev1.ClusterIPNone && ips[0] == before.Spec.ClusterIP {
		change.Keeps = append(change.Keeps, "its address "+ips[0])
	}
	for _, ip := range clusterIPs(after) {
		if ip == corev1.ClusterIPNone || slices.Contains(before.Spec.ClusterIPs, ip) {
			continue
		}
		holder, err := holderOf(ctx, change.Lookups, after.Namespace, ip)
		if holder != "" {
			return refusal.New(v1alpha1.ReasonInvalidManifest, "the clusterIP %s is in use by %s. Choose a free one, or leave it out.", ip, holder)
		}
		if err := change.unlessForbidden(err, "get ipaddresses or list services cluster-wide, to see whether the clusterIP "+ip+" is free"); err != nil {
			return err
		}
	}
	return nil
}

// The server deletes a Service's Endpoints with it, and without a selector nothing writes them again.
func findHandMadeEndpoints(ctx context.Context, change *Change) error {
	if selector, _, _ := unstructured.NestedMap(change.Old.Object, "spec", "selector"); len(selector) > 0 {
		return nil
	}
	ref := tenant.RefOf(change.Old)
	ref.Kind = "Endpoints"
	endpoints, err := change.Lookups.Client.Get(ctx, ref)
	// Endpoints that the same ForceSync declares are put back as drift.
	if owner := v1alpha1.AnnotationOwner; endpoints != nil && endpoints.Object["subsets"] != nil &&
		(endpoints.GetAnnotations()[owner] == "" || endpoints.GetAnnotations()[owner] != change.Old.GetAnnotations()[owner]) {
		change.Losses = append(change.Losses, "it has no selector, and its Endpoints, which others wrote, go with it")
	}
	return change.unlessForbidden(err, "get endpoints, to see whether hand-written ones go with it")
}

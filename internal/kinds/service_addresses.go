package kinds

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
)

func carryServiceAddresses(old, body *unstructured.Unstructured) {
	before, after, err := decodeBoth[corev1.Service](old, body)
	spec, ports := specAndPorts(body)
	if err != nil || spec == nil || after.Spec.Type == corev1.ServiceTypeExternalName {
		// The rehearsal says what is wrong with a body that does not decode.
		return
	}
	if ips := usableClusterIPs(before, after); len(ips) > 0 {
		spec["clusterIP"] = ips[0]
		_ = unstructured.SetNestedStringSlice(spec, ips, "clusterIPs")
	} else if after.Spec.ClusterIP != before.Spec.ClusterIP && slices.Equal(after.Spec.ClusterIPs, before.Spec.ClusterIPs) {
		// A patch changed clusterIP, and the list still has the old one.
		delete(spec, "clusterIPs")
	}
	carryNodePorts(before, after, spec, ports)
}

func carryNodePorts(before, after *corev1.Service, spec map[string]any, ports []map[string]any) {
	taken := nodePorts(after)
	for i, carried := range formerNodePorts(before, after) {
		if after.Spec.Ports[i].NodePort == 0 && ports[i] != nil && carried != 0 && allocatesNodePorts(after) && !slices.Contains(taken, carried) {
			ports[i]["nodePort"] = int64(carried)
		}
	}
	if carried := before.Spec.HealthCheckNodePort; after.Spec.HealthCheckNodePort == 0 && carried != 0 && !slices.Contains(taken, carried) &&
		needsHealthCheckPort(after) {
		spec["healthCheckNodePort"] = int64(carried)
	}
}

func usableClusterIPs(before, after *corev1.Service) []string {
	if len(clusterIPs(after)) > 0 || before.Spec.ClusterIP == corev1.ClusterIPNone || len(before.Spec.ClusterIPs) != len(before.Spec.IPFamilies) {
		return nil
	}
	families := after.Spec.IPFamilies
	if len(families) == 0 {
		families = before.Spec.IPFamilies
		if ptr.Deref(after.Spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack) == corev1.IPFamilyPolicySingleStack {
			families = families[:min(1, len(families))]
		}
	}
	var ips []string
	for _, family := range families {
		at := slices.Index(before.Spec.IPFamilies, family)
		if at < 0 {
			break
		}
		ips = append(ips, before.Spec.ClusterIPs[at])
	}
	return ips
}

// formerNodePorts returns the nodePort that each new port had: by its name, or else by its number.
func formerNodePorts(before, after *corev1.Service) []int32 {
	former, unmatched := make([]int32, len(after.Spec.Ports)), slices.Clone(before.Spec.Ports)
	for _, same := range []func(old, port corev1.ServicePort) bool{
		func(old, port corev1.ServicePort) bool { return old.Name == port.Name },
		func(old, port corev1.ServicePort) bool {
			return old.Port == port.Port && old.Protocol == cmp.Or(port.Protocol, corev1.ProtocolTCP)
		},
	} {
		for i, port := range after.Spec.Ports {
			if at := slices.IndexFunc(unmatched, func(old corev1.ServicePort) bool { return same(old, port) }); at >= 0 && former[i] == 0 {
				former[i], unmatched = unmatched[at].NodePort, slices.Delete(slices.Clone(unmatched), at, at+1)
			}
		}
	}
	return former
}

func dropServiceAddresses(declared, body *unstructured.Unstructured) {
	for _, field := range nodePortFields {
		field.Remove(body.Object)
		field.Copy(declared.Object, body.Object)
	}
	if !isHeadless(body) {
		for _, field := range clusterIPFields {
			field.Copy(declared.Object, body.Object)
		}
	}
}

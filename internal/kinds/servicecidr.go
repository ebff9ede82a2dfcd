package kinds

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
)

func init() {
	register("networking.k8s.io", "ServiceCIDR", Kind{Check: checkServiceCIDR})
}

// A range is held by each address in it that no other range has too.
func checkServiceCIDR(ctx context.Context, change *Change) error {
	ranges, rangesErr := listed[networkingv1.ServiceCIDR](ctx, change.Lookups, change.Old.GetAPIVersion(), "ServiceCIDR", "")
	addresses, addressesErr := listed[networkingv1.IPAddress](ctx, change.Lookups, change.Old.GetAPIVersion(), "IPAddress", "")
	var users []string
	for _, address := range addresses {
		holders := slices.DeleteFunc(slices.Clone(ranges), func(r networkingv1.ServiceCIDR) bool {
			return r.DeletionTimestamp != nil || !slices.ContainsFunc(r.Spec.CIDRs, func(cidr string) bool { return inRange(address.Name, cidr) })
		})
		if parent := address.Spec.ParentRef; len(holders) == 1 && holders[0].UID == change.Old.GetUID() && parent != nil {
			users = append(users, parent.Namespace+"/"+parent.Name)
		}
	}
	return change.noteUsers("it has the address of the Service", users, cmp.Or(rangesErr, addressesErr))
}

func inRange(ip, cidr string) bool {
	address, _ := netip.ParseAddr(ip)
	prefix, _ := netip.ParsePrefix(cidr)
	return prefix.Contains(address)
}

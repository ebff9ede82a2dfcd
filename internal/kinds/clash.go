package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
)

// exclusiveFields hold what often only one object may have.
var exclusiveFields = slices.Concat(nodePortFields, []manifest.Pointer{{"spec", "clusterIP"}, {"spec", "rules", "*", "host"}, {"spec", "hostnames", "*"}})

// Clash reports whether two objects of one kind want the same node port, address or host.
func Clash(a, b *unstructured.Unstructured) bool {
	return slices.ContainsFunc(exclusiveFields, func(field manifest.Pointer) bool {
		return slices.ContainsFunc(field.Values(a.Object), func(value any) bool {
			return value != "None" && slices.ContainsFunc(field.Values(b.Object), func(other any) bool { return ownership.SameValue(value, other) })
		})
	})
}

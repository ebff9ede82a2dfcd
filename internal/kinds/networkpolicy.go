package kinds

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

func init() {
	register("networking.k8s.io", "NetworkPolicy", Kind{Rederive: rederivePolicyTypes})
}

// With the old policyTypes, a first egress rule would not be enforced, and removing the last would deny all egress.
func rederivePolicyTypes(live, body *unstructured.Unstructured, others *fieldpath.Set) {
	path, egress := ownership.FieldPath("spec", "policyTypes"), ownership.FieldPath("spec", "egress")
	if ownership.Has(body, path) || others.Has(path) || others.Has(egress) {
		return
	}
	types := []any{"Ingress"}
	if rules, _, _ := unstructured.NestedSlice(body.Object, "spec", "egress"); len(rules) > 0 {
		types = append(types, "Egress")
	}
	if current, _ := ownership.Get(live, path); !ownership.SameValue(current, types) {
		ownership.Put(body, path, types)
	}
}

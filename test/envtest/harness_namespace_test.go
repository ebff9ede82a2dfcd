package envtest

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// newHarnessIn is newHarness in a namespace of a fixed name, with no operator yet. It is for tests
// that pin fingerprints, which hash the namespace as part of the owner annotation.
func newHarnessIn(t *testing.T, namespace string) *harness {
	t.Helper()
	h := newHarness(t, withoutOperator())
	h.namespace, h.options.WatchNamespaces = namespace, nil
	// Under -count, an earlier run has left the namespace behind.
	if h.exists("Namespace", namespace) {
		for _, object := range h.list("ForceSync") {
			h.edit("ForceSync", object.GetName(), "metadata: {finalizers: null}")
		}
		h.must(client.IgnoreNotFound(h.client.Delete(h.ctx, h.reference("Namespace", namespace))))
		h.waitGone("Namespace", namespace)
	}
	h.addNamespace(namespace)
	h.grantNamespaceAdmin()
	return h
}

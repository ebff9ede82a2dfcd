package envtest

import (
	"cmp"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
)

const syncVerbs = "get,list,watch,create,patch,delete"

// withNarrowRole gives the tenant what docs/reference/rights.md asks for to recreate some resources, such as
// "jobs,pods", and the rights without which a delete is held. It has none of the optional ones.
func withNarrowRole(resources string) harnessOption {
	return withRights(allow(syncVerbs, "*", resources), allow("list", "", "persistentvolumeclaims,resourcequotas"),
		allow("get,list,delete", "", "pods"), allow("get,list,delete", "apps", "replicasets,controllerrevisions"))
}

// forEachRole runs a test as admin, and under the narrow role for some resources. admin is given
// those resources too, as an aggregated role does for a custom one.
func forEachRole(t *testing.T, resources string, test func(*harness)) {
	t.Helper()
	t.Parallel()
	t.Run("admin", func(t *testing.T) {
		h := newHarness(t, asNamespaceAdmin())
		h.grant(allow(syncVerbs, "*", resources))
		test(h)
	})
	t.Run("narrow role", func(t *testing.T) { test(newHarness(t, withNarrowRole(resources))) })
}

// runChangesInEachRole is runChanges under forEachRole. It skips on a Kubernetes before 1.minor.
func runChangesInEachRole(t *testing.T, resources string, minor uint, changes map[string]change) {
	t.Helper()
	needKubernetes(t, minor)
	t.Parallel()
	for name, c := range changes {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, resources, func(h *harness) {
				fs := h.syncBefore(h.merged(c.base, cmp.Or(c.before, "{}")), c.setup...)
				if c.between != nil {
					c.between(h)
				}
				fs.expectOutcome(h.merged(c.base, cmp.Or(c.after, "{}")), c.want)
			})
		})
	}
}

// anyKubernetes is the oldest minor version that is supported.
const anyKubernetes = 30

// needKubernetes skips the test on a server before 1.minor.
func needKubernetes(t *testing.T, minor uint) {
	t.Helper()
	info, err := discovery.NewDiscoveryClientForConfigOrDie(sharedCluster.Admin.Config).ServerVersion()
	if err != nil {
		t.Fatal(err)
	}
	if version.MustParseGeneric(info.GitVersion).Minor() < minor {
		t.Skipf("this needs Kubernetes 1.%d", minor)
	}
}

package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyWhatTheControllerMadeIsItsLeftover(t *testing.T) {
	workload := parsed(t, `apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db,
  managedFields: [{manager: own-controller, operation: Update, subresource: status}, {manager: helm, operation: Apply}]}`)
	for name, test := range map[string]struct {
		identity, manager string
		want              bool
	}{
		"the control plane's":         {"name: db-0, generateName: db-", "kube-controller-manager", true},
		"on k3s":                      {"name: db-0", "k3s", true},
		"of whoever writes status":    {"name: db-0", "own-controller", true},
		"a user's":                    {"name: backup", "kubectl-run", false},
		"a user's with a like name":   {"name: db-backup", "kubectl-run", false},
		"of the workload's installer": {"name: db-test", "helm", false},
		"another workload's":          {"name: dbadmin-0", "kube-controller-manager", false},
	} {
		pod := parsed(t, "apiVersion: v1, kind: Pod, metadata: {"+test.identity+", labels: {app: db}, managedFields: [{manager: "+test.manager+
			`, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:labels": {".": {}, "f:app": {}}}}}]}`)
		NewWithT(t).Expect(madeFor(workload, pod)).To(Equal(test.want), name)
	}
}

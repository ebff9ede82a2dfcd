package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// parsed takes the inside of an object, in YAML's flow style.
func parsed(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("---\n{"+fields+"}"), &object.Object)).To(Succeed())
	return object
}

func TestCustomResourcesAreToldByTheirGroup(t *testing.T) {
	for apiVersion, want := range map[string]bool{
		"v1": false, "apps/v1": false, "networking.k8s.io/v1": false, "rbac.authorization.k8s.io/v1": false, "flowcontrol.apiserver.k8s.io/v1": false,
		"example.invalid/v1": true, "gateway.networking.k8s.io/v1": true, "snapshot.storage.k8s.io/v1": true, "cluster.x-k8s.io/v1": true,
	} {
		NewWithT(t).Expect(IsCustom(parsed(t, "kind: Thing, apiVersion: "+apiVersion))).To(Equal(want), apiVersion)
	}
}

func TestStatusProtectsACustomResourceFromARecreateAlone(t *testing.T) {
	for name, test := range map[string]struct {
		fields          string
		recreate, prune bool
	}{
		"no status":                 {fields: "spec: {}"},
		"an empty status":           {fields: "status: {}"},
		"a status":                  {fields: "status: {phase: Running}", recreate: true},
		"a finalizer":               {fields: "metadata: {finalizers: [example.invalid/data]}", recreate: true, prune: true},
		"the collector's finalizer": {fields: "metadata: {finalizers: [foregroundDeletion]}"},
	} {
		t.Run(name, func(t *testing.T) {
			g, old := NewWithT(t), parsed(t, "apiVersion: example.invalid/v1, kind: Thing, "+test.fields)
			recreate, prune := &Change{Old: old, New: old}, &Change{Old: old}
			recreate.checkCustom()
			prune.checkCustom()
			g.Expect(recreate.Protected()).To(Equal(test.recreate), "from a recreate")
			g.Expect(prune.Protected()).To(Equal(test.prune), "from a prune")
		})
	}
}

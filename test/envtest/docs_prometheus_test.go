package envtest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// A Widget stands in for the Prometheus, and the test itself for prometheus-operator.
func TestRecipeGrowsThePrometheusDisks(t *testing.T) {
	const size = ".spec.storage.volumeClaimTemplate.spec.resources.requests.storage"
	h := newHarness(t)
	h.provideStorage(true, databaseClaims...)
	h.apply("admin", widgetCRD)
	shown := strings.NewReplacer(
		"monitoring.coreos.com/v1", "$NS.example.invalid/v1", "kind: Prometheus", "kind: Widget", "prometheus-main-db", "data", "prometheus-main", "db",
	).Replace(h.example("Grow a Prometheus's disks"))
	withoutPatch := func(document string) *unstructured.Unstructured {
		object := h.parseExample(document)
		unstructured.RemoveNestedField(object.Object, "spec", "patches")
		return object
	}
	fs := h.applyExample(withoutPatch(markedEdit.ReplaceAllString(shown, "$1: $2")))
	h.waitExists(widgetKind, "main")
	h.apply("operator", h.merged(h.merged(databaseSet("10Gi"), deleteClaims), h.ownedByWidget("main")))
	database := h.waitDatabase()

	h.applyExample(h.parseExample(shown))

	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("Widget main"))
	h.Expect(h.field(widgetKind, "main", size)).To(Equal("10Gi"))
	fs.approve("StatefulSet", "db")
	database.expectUndisturbed()
	h.waitClaimSize("20Gi", databaseClaims...)
	h.waitField(widgetKind, "main", size, "20Gi")

	h.applyExample(withoutPatch(strings.Replace(shown, "paused: true", "paused: false", 1)))

	fs.waitReady()
	// The operator deletes its StatefulSet if this update is refused.
	h.editAs("operator", "StatefulSet", "db", "spec: {volumeClaimTemplates: ["+claimTemplate("data", "20Gi")+"]}")
	h.Expect(getTyped[appsv1.StatefulSet](h, "db").OwnerReferences).To(ConsistOf(HaveField("UID", h.uid(widgetKind, "main"))))
	h.Expect(h.livingUIDs("Pod")).To(Equal(database.pods))
}

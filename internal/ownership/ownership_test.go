package ownership

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

const service = `{"apiVersion": "v1", "kind": "Service",
 "metadata": {"name": "dns", "labels": {"team": "a"}, "managedFields": [
  {"manager": "helm", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {
   "f:metadata": {"f:labels": {"f:team": {}}},
   "f:spec": {"f:ports": {"k:{\"port\":53,\"protocol\":\"TCP\"}": {".": {}, "f:name": {}, "f:port": {}}}}}},
  {"manager": "editor", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {
   "f:spec": {"f:ports": {"k:{\"port\":53,\"protocol\":\"UDP\"}": {".": {}, "f:name": {}, "f:port": {}, "f:protocol": {}}}}}},
  {"manager": "balancer", "operation": "Update", "subresource": "status", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": {
   "f:status": {"f:loadBalancer": {}}}}]},
 "spec": {"ports": [{"name": "udp", "port": 53, "protocol": "UDP"}, {"name": "tcp", "port": 53}]}}`

func parse(t *testing.T) (*unstructured.Unstructured, Table) {
	t.Helper()
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(object.UnmarshalJSON([]byte(service))).To(Succeed())
	table, err := Of(object)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return object, table
}

func port(protocol string, below ...any) fieldpath.Path {
	return fieldpath.MakePathOrDie(append([]any{"spec", "ports", fieldpath.KeyByFields("port", 53, "protocol", protocol)}, below...)...)
}

func TestItemWithoutAProtocolIsTheTCPOne(t *testing.T) {
	g := NewWithT(t)
	object, _ := parse(t)
	for protocol, name := range map[string]string{"TCP": "tcp", "UDP": "udp"} {
		found, _ := Get(object, port(protocol, "name"))
		g.Expect(found).To(Equal(name))
	}
	g.Expect(Has(object, port("SCTP"))).To(BeFalse())
}

func TestPutMakesWhatIsOnTheWayAndRemoveUndoesIt(t *testing.T) {
	g := NewWithT(t)
	object, _ := parse(t)
	original := object.DeepCopy()
	g.Expect(FirstMissing(object, port("SCTP", "name"))).To(HaveLen(3))

	Put(object, port("SCTP", "name"), "sctp")
	item, _ := Get(object, port("SCTP"))
	g.Expect(item).To(Equal(map[string]any{"name": "sctp", "port": int64(53), "protocol": "SCTP"}))

	Remove(object, port("SCTP"))
	g.Expect(object).To(Equal(original))
}

func TestForgetReleasesAllBelowAPathAndLeavesTheRest(t *testing.T) {
	g := NewWithT(t)
	object, before := parse(t)
	after := before.Forget(fieldpath.NewSet(port("UDP"))).Give(Applier("us"), fieldpath.NewSet(port("UDP", "name")))

	g.Expect(after.OwnersOf(port("UDP", "name"))).To(ConsistOf(Applier("us")))
	g.Expect(after.Fields(Applier("helm")).Equals(before.Fields(Applier("helm")))).To(BeTrue())
	g.Expect(before.Losers(after, "us")).To(ConsistOf("editor"))
	g.Expect(before.OwnersOf(port("UDP", "name"))).To(ConsistOf(Updater("editor")), "the receiver must not change")

	entries, err := after.Entries()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(entries).To(HaveExactElements(HaveField("Manager", "helm"), HaveField("Manager", "balancer"), HaveField("Manager", "us")))
	object.SetManagedFields(entries)
	reread, err := Of(object)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(reread.Equal(after)).To(BeTrue())
}

// Fingerprints are stored in the status. A release that changes them rehearses every object once more.
func TestFingerprintFollowsOnlyOwnedValues(t *testing.T) {
	g := NewWithT(t)
	object, table := parse(t)
	owned := table.Fields(Applier("helm"))
	original := Fingerprint(object, owned)

	Put(object, port("UDP", "name"), "theirs")
	g.Expect(Fingerprint(object, owned)).To(Equal(original))

	object.SetLabels(map[string]string{"team": "b"})
	g.Expect(Fingerprint(object, owned)).NotTo(Equal(original))
	g.Expect(SameContent(Fingerprint(object, owned), original)).To(BeTrue())

	Put(object, port("TCP", "name"), "ours")
	g.Expect(SameContent(Fingerprint(object, owned), original)).To(BeFalse())
	g.Expect(SameContent("", "")).To(BeFalse(), "no fingerprint is no proof")
}

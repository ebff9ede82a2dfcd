package envtest

import (
	"encoding/json"
	"fmt"
	"slices"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// webWorkload is named web and selects app. Its Pods also have tier=web, whatever app is.
func webWorkload(kind, app string) string { return webWorkloadWithTag(kind, app, "1") }

func webWorkloadWithTag(kind, app, tag string) string {
	return fmt.Sprintf(`
		apiVersion: apps/v1
		kind: %s
		metadata: {name: web}
		spec:
		  selector: {matchLabels: {app: %[2]s}}
		  template:
		    metadata: {labels: {app: %[2]s, tier: web}}
		    spec: {containers: [{name: web, image: "example.invalid/web:%s"}]}`, kind, app, tag)
}

func (h *harness) twoReplicas(kind, app string) string {
	return h.merged(webWorkload(kind, app), "spec: {replicas: 2}")
}

// databaseSet is the StatefulSet db, with two replicas and claims of the class $NS.
func databaseSet(size string) string {
	return fmt.Sprintf(`
		apiVersion: apps/v1
		kind: StatefulSet
		metadata: {name: db}
		spec:
		  replicas: 2
		  serviceName: db
		  selector: {matchLabels: {app: db}}
		  template:
		    metadata: {labels: {app: db}}
		    spec: {containers: [{name: db, image: "example.invalid/db:1", volumeMounts: [{name: data, mountPath: /data}]}]}
		  volumeClaimTemplates: [%s]`, claimTemplate("data", size))
}

func claimTemplate(name, size string) string {
	return fmt.Sprintf(`{metadata: {name: %s},
		spec: {accessModes: [ReadWriteOnce], storageClassName: $NS, resources: {requests: {storage: %s}}}}`, name, size)
}

// databaseClaims are the claims of databaseSet.
var databaseClaims = []string{"data-db-0", "data-db-1"}

// provideStorage makes the class $NS, and a volume $NS-claim for each of the claims to come.
func (h *harness) provideStorage(expandable bool, claims ...string) {
	h.t.Helper()
	h.apply("admin", fmt.Sprintf(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NS},
		provisioner: kubernetes.io/no-provisioner, allowVolumeExpansion: %t}`, expandable))
	for _, claim := range claims {
		h.apply("admin", fmt.Sprintf(`
			apiVersion: v1
			kind: PersistentVolume
			metadata: {name: $NS-%[1]s}
			spec:
			  accessModes: [ReadWriteOnce]
			  capacity: {storage: 10Gi}
			  storageClassName: $NS
			  claimRef: {namespace: $NS, name: %[1]s}
			  csi: {driver: example.invalid, volumeHandle: $NS-%[1]s}`, claim))
		h.waitField("PersistentVolume", "$NS-"+claim, ".status.phase", "Available")
	}
}

func (h *harness) waitBound(claims ...string) {
	h.t.Helper()
	for _, claim := range claims {
		h.waitField("PersistentVolumeClaim", claim, ".status.phase", "Bound")
	}
}

func (h *harness) waitClaimSize(size string, claims ...string) {
	h.t.Helper()
	for _, claim := range claims {
		h.waitField("PersistentVolumeClaim", claim, ".spec.resources.requests.storage", size)
	}
}

// livingUIDs returns, sorted, the UIDs of the objects of a kind that are not being deleted.
func (h *harness) livingUIDs(kind string) []types.UID {
	h.t.Helper()
	uids := []types.UID{}
	for _, object := range h.list(kind) {
		if object.GetDeletionTimestamp() == nil {
			uids = append(uids, object.GetUID())
		}
	}
	slices.Sort(uids)
	return uids
}

// waitAdopted waits until the owner controls every object of a kind.
func (h *harness) waitAdopted(kind string, owner types.UID) {
	h.t.Helper()
	h.Eventually(func() (controllers []types.UID) {
		for _, object := range h.list(kind) {
			var uid types.UID
			// On Kubernetes 1.30, a claim's owner is not marked as its controller.
			if owners := object.GetOwnerReferences(); len(owners) == 1 {
				uid = owners[0].UID
			}
			controllers = append(controllers, uid)
		}
		return controllers
	}).Should(HaveEach(owner), "the controller of each %s", kind)
}

// autoscale writes replicas through the scale subresource, as a HorizontalPodAutoscaler does.
func (h *harness) autoscale(kind, name string, replicas int) {
	h.t.Helper()
	h.must(h.client.SubResource("scale").Patch(h.ctx, h.reference(kind, name),
		h.mergePatch(fmt.Sprintf("spec: {replicas: %d}", replicas)), client.FieldOwner("kube-controller-manager")))
}

// fieldOwners returns the managers of a field, given as its keys in managedFields, such as "f:data", "f:key".
func (h *harness) fieldOwners(kind, name string, keys ...string) []string {
	h.t.Helper()
	var owners []string
	for _, entry := range h.get(kind, name).GetManagedFields() {
		var fields map[string]any
		h.must(json.Unmarshal([]byte(entry.FieldsV1.GetRawString()), &fields))
		if _, owned, _ := unstructured.NestedFieldNoCopy(fields, keys...); owned {
			owners = append(owners, entry.Manager)
		}
	}
	return owners
}

package envtest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func attributesClass(iops string) string {
	return `{apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, metadata: {name: $NS}, driverName: example.invalid, parameters: {iops: "` + iops + `"}}`
}

func TestAttributesClassIsInUseWhileAClaimNamesIt(t *testing.T) {
	needKubernetes(t, 34)
	h := newHarness(t, withRights())
	h.grantClusterWide(allow(syncVerbs, "storage.k8s.io", "volumeattributesclasses"), allow("list", "", "persistentvolumeclaims,persistentvolumes"))
	fs := h.syncBefore(attributesClass("3000"))
	h.apply("user", h.merged(baseClaim, "spec: {volumeAttributesClassName: $NS}"))

	fs.setManifests(h.unprotected(attributesClass("6000")))
	h.Expect(fs.waitReason(v1alpha1.ReasonInUse)).To(containAll("parameters.iops", h.expand("the claim $NS/app")))
	h.expectDeleted()

	h.delete("PersistentVolumeClaim", "app")
	h.waitGone("PersistentVolumeClaim", "app")
	fs.requestSync()
	h.waitField("VolumeAttributesClass", "$NS", ".parameters.iops", "6000")
}

func TestUsersThatTheTenantMayNotListHoldNothing(t *testing.T) {
	needKubernetes(t, 34)
	forEachRole(t, "configmaps", func(h *harness) {
		h.grantClusterWide(allow(syncVerbs, "storage.k8s.io", "volumeattributesclasses"))
		fs := h.syncBefore(attributesClass("3000"))
		fs.expectOutcome(attributesClass("6000"), isRecreated)
		fs.waitEvent(v1alpha1.EventCaution, "may not look for what uses it")
	})
}

func deviceClaim(request string) string {
	return `{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: gpu},
		spec: {devices: {requests: [{name: ` + request + `, exactly: {deviceClassName: gpu.example.invalid}}]}}}`
}

func TestResourceClaimIsInUseWhileItIsReserved(t *testing.T) {
	needKubernetes(t, 34)
	forEachRole(t, "resourceclaims", func(h *harness) {
		fs := h.syncBefore(deviceClaim("train"))
		h.editStatus("ResourceClaim", "gpu", `{reservedFor: [{apiGroup: example.invalid, resource: trainers, name: one, uid: abc}],
			allocation: {devices: {results: [{request: train, driver: example.invalid, pool: pool, device: first}]}}}`)

		fs.setManifests(deviceClaim("serve"))
		h.Expect(fs.waitReason(v1alpha1.ReasonInUse)).To(ContainSubstring("trainers/one"))
		h.expectDeleted()

		h.editStatus("ResourceClaim", "gpu", "{reservedFor: null, allocation: null}")
		h.waitField("ResourceClaim", "gpu", ".spec.devices.requests[0].name", "serve")
	})
}

// A second range changes the answer to every dry run of a Service, so it gets a cluster of its own.
func TestSecondServiceCIDR(t *testing.T) {
	needKubernetes(t, 33)
	h := newHarness(t, onOwnCluster(), asNamespaceAdmin())
	h.grantClusterWide(allow(syncVerbs, "networking.k8s.io", "servicecidrs"), allow("get,list", "networking.k8s.io", "ipaddresses"))
	addresses := func(cidr string) string {
		return "{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: second}, spec: {cidrs: [" + cidr + "]}}"
	}
	ranges := h.syncNamed("ranges", "", addresses("10.200.0.0/24"))
	ranges.waitReady()
	fs := h.sync("", h.merged(h.merged(baseService, balancerOn("a", 30040)), "spec: {clusterIP: 10.200.0.9}"))
	fs.waitSynced()

	// Each rehearsal could be checked against the wrong range.
	for _, class := range []string{"b", "c", "d", "e", "f", "g"} {
		fs.recreateWith("Service", "app", h.unprotected(h.merged(baseService, balancerOn(class, 30040))))
	}
	h.Expect(h.field("Service", "app", ".spec.clusterIP")).To(Equal("10.200.0.9"))
	h.Expect(fs.events(v1alpha1.ReasonInvalidManifest)).To(BeEmpty())

	old, recreated := h.uid("ServiceCIDR", "second"), h.deletedUIDs()
	h.Expect(recreated).NotTo(ContainElement(old))
	ranges.setManifests(addresses("10.201.0.0/24"))
	h.Expect(ranges.waitReason(v1alpha1.ReasonInUse)).To(ContainSubstring(h.expand("the Service $NS/app")))
	h.expectDeleted(recreated...)

	h.apply("admin", h.merged(addresses("10.200.0.0/23"), "metadata: {name: wider}"))
	ranges.requestSync()
	h.Eventually(h.deletedUIDs).Should(ContainElement(old), "an address that another range has too holds nothing")
}

// podOnClaim mounts the claim cache. Without a node, it was never scheduled.
func podOnClaim(node string) string {
	return `{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {nodeName: "` + node + `", containers: [{` + baseContainer + `}],
		volumes: [{name: cache, persistentVolumeClaim: {claimName: cache}}]}}`
}

func TestPodThatWasNeverScheduledUsesNoClaim(t *testing.T) {
	runChangesInEachRole(t, "persistentvolumeclaims", anyKubernetes, map[string]change{"mistyped class": {
		base: baseClaim, setup: []string{podOnClaim("")}, want: isRecreatedApproved,
		before: "metadata: {name: cache}", after: "{metadata: {name: cache}, spec: {storageClassName: fast}}",
	}})
}

func TestClaimInUseSaysWhatIsAtStakeAndHowToKeepIt(t *testing.T) {
	forEachRole(t, "persistentvolumeclaims", func(h *harness) {
		fs := h.syncBoundClaim()
		h.apply("user", podOnClaim("node"))

		fs.setManifests(h.merged(h.cacheClaim("ReadWriteOnce"), "spec: {resources: {requests: {storage: 500Mi}}}"))

		h.Expect(fs.waitReason(v1alpha1.ReasonInUse)).To(containAll("spec.resources.requests.storage", "Pod reader", "its data", "undo the change"))
	})
}

func TestClaimThatSomeoneGrewCanBeKeptByIgnoringTheField(t *testing.T) {
	forEachRole(t, "persistentvolumeclaims", func(h *harness) {
		const size = "/spec/resources/requests/storage"
		h.provideStorage(true, "cache")
		fs := h.sync("", h.cacheClaim("ReadWriteOnce"))
		fs.waitReady()

		h.editAs("autoresizer", "PersistentVolumeClaim", "cache", "spec: {resources: {requests: {storage: 20Gi}}}")
		h.Expect(beforeApproval(fs.waitReason(v1alpha1.ReasonDrifted))).To(ContainSubstring(size + " in spec.ignoreFields"))

		fs.edit("ignoreFields: [{paths: [" + size + "]}]")
		fs.waitReady()
		h.expectDeleted()
	})
}

func TestRecreatedClaimOnARetainedVolumeSaysWhatToClear(t *testing.T) {
	forEachRole(t, "persistentvolumeclaims", func(h *harness) {
		pinned := func(accessMode string) string {
			return h.unprotected(h.merged(h.cacheClaim(accessMode), "spec: {volumeName: $NS-cache}"))
		}
		h.provideStorage(false, "cache")
		h.edit("PersistentVolume", "$NS-cache", "spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}")
		fs := h.sync("", pinned("ReadWriteOnce"))
		fs.waitReady()

		fs.recreateWith("PersistentVolumeClaim", "cache", pinned("ReadWriteMany"))

		h.Expect(fs.waitReason(v1alpha1.ReasonWaitingForHealth)).To(containAll(h.expand("kubectl patch pv $NS-cache"), `{"claimRef":{"uid":null`))
	})
}

func TestVolumeThatK3sBoundIsNotCarriedToTheNewClaim(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, baseClaim)
	h.editAs("k3s", "PersistentVolumeClaim", "app", "spec: {volumeName: old-volume}")

	h.syncPatches(patchOf("class", "force: {policy: IfImmutable, approval: Automatic}",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: app}, spec: {storageClassName: fast}}"))

	h.Expect(h.field("PersistentVolumeClaim", "app", ".spec.storageClassName")).To(Equal("fast"))
	h.Expect(h.field("PersistentVolumeClaim", "app", ".spec.volumeName")).To(BeEmpty())
}

func TestOwnShareOfAQuotaWithoutAnEstimateStopsNoRecreate(t *testing.T) {
	silver := []string{quotaOf("silver", `hard: {requests.storage: 2Gi},
		scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: In, values: [silver]}]}`)}
	gpus := []string{quotaOf("gpus", `hard: {gpu.example.invalid.deviceclass.resource.k8s.io/devices: "1"}`)}
	const inSilver = "spec: {volumeAttributesClassName: silver}"
	runChangesInEachRole(t, "persistentvolumeclaims,resourceclaims", 34, map[string]change{
		"a scope": {
			base: baseClaim, setup: silver, before: inSilver, want: isRecreatedApproved,
			after: "spec: {volumeAttributesClassName: silver, accessModes: [ReadWriteMany]}",
		},
		"a scope that it outgrows": {
			base: baseClaim, setup: silver, before: inSilver, want: isRefusedFor("quota silver"),
			after: "spec: {volumeAttributesClassName: silver, resources: {requests: {storage: 3Gi}}}",
		},
		"devices": {base: deviceClaim("train"), setup: gpus, after: deviceClaim("serve"), want: isRecreated},
	})
}

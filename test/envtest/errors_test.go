package envtest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestMistakeThatNoRetryCuresStallsAndNamesTheManifest(t *testing.T) {
	deployment := baseWorkload("Deployment")
	withContainer := func(fields string) string { return "spec: {template: {spec: {" + containerWith(fields) + "}}}" }
	ownedBy := func(fields string) string {
		return "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, " + fields + "}]}"
	}
	for name, c := range map[string]struct{ mistake, cause string }{
		"misspelt quantity":          {withContainer("resources: {limits: {memory: 1GB}}"), "like 2Gi"},
		"owner without a name":       {ownedBy("uid: abc"), "owner"},
		"owner that does not exist":  {ownedBy("name: absent, uid: abc"), "absent"},
		"apiVersion without version": {"apiVersion: apps", "apiVersion"},
		"apiVersion that is a path":  {"apiVersion: ../elsewhere", "apiVersion"},
		"repeated port that is also an env value": {
			withContainer(`env: [{name: PORT, value: "8080"}], ports: [{name: web, containerPort: 8080}, {name: metrics, containerPort: 8080}]`), "8080",
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachRole(t, "deployments,configmaps", func(h *harness) {
				expectStalled := func(fs *forceSync) {
					h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(And(MatchRegexp(`Deployment (\S+/)?app`), ContainSubstring(c.cause)))
					fs.expectRefusal(c.cause)
				}
				fs := h.sync("", h.merged(deployment, c.mistake))
				expectStalled(fs)

				fs.setManifests(deployment)
				fs.waitSynced()
				sinceTheEdit := fromNow()
				fs.setManifests(h.merged(deployment, c.mistake))
				expectStalled(fs)
				h.Expect(h.requests(sinceTheEdit, isTargetWrite)).To(BeEmpty())
				h.Expect(h.requests()).NotTo(ContainElement(HaveField("Path", ContainSubstring("elsewhere"))))
			})
		})
	}
}

func TestWebhooksOwnInternalErrorIsRetried(t *testing.T) {
	forEachRole(t, "configmaps", func(h *harness) {
		webhook := h.mutate("CREATE", "configmaps")
		webhook.refuseWith(http.StatusInternalServerError, "context deadline exceeded")

		fs := h.sync("", plainConfigMap("app", "one"))
		h.Expect(fs.waitReason(v1alpha1.ReasonRetrying)).To(ContainSubstring("context deadline exceeded"))

		webhook.patchWith("[]")
		fs.waitReady()
	})
}

func TestCreateThatGetsA404EndsInARestore(t *testing.T) {
	forEachRole(t, "rolebindings,roles", func(h *harness) {
		reader := func(role string) string {
			return h.unprotected(h.merged(baseBinding, "roleRef: {kind: Role, name: "+role+"}"))
		}
		for _, role := range []string{"old", "new"} {
			h.apply("admin", `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: `+role+`},
				rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`)
		}
		fs := h.syncBefore(reader("old"))
		release := h.hold("RoleBinding", "app")
		fs.setManifests(reader("new"))
		h.waitTerminating("RoleBinding", "app")

		h.delete("Role", "new")
		release()

		h.Expect(fs.waitReason(v1alpha1.ReasonRestored)).To(ContainSubstring(`"new" not found`))
		h.Expect(h.field("RoleBinding", "app", ".roleRef.name")).To(Equal("old"))
	})
}

// crowdedConfigMap has so many keys that it fits in etcd only without managedFields, which a POST
// drops and an apply does not.
func crowdedConfigMap(value string) string {
	data := map[string]string{"key": value}
	for i := range 18000 {
		data[fmt.Sprintf("catalogue.product.description.short.key%06d", i)] = "x"
	}
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "immutable": true, "data": ` + toJSON(data) + "}"
}

func TestWhatAnApplyCannotHoldIsRestoredByAPost(t *testing.T) {
	h := newHarness(t, withNarrowRole("configmaps"))
	h.post(platform, crowdedConfigMap("one"))
	h.deny("CREATE", "configmaps", refusesTwoForReal)

	h.sync("", h.unprotected(frozenConfigMap("app", "two"))).waitReason(v1alpha1.ReasonRestored)

	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
	h.Expect(h.requests(isTargetWrite, onVerb("create"), request.created)).To(HaveLen(1))
}

func TestSizeIsJudgedAsEtcdWouldStoreIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ manifest, reason, value string }{
		"too many keys for managedFields": {crowdedConfigMap("two"), v1alpha1.ReasonTooLarge, "one"},
		"large only when it is escaped": {
			strings.Replace(frozenConfigMap("app", "two"), "{key:", `{rules: "`+strings.Repeat("<a><b>1</b></a>", 45000)+`", key:`, 1), v1alpha1.ReasonReady, "two",
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, withNarrowRole("configmaps"))
			fs := h.syncFrozen("")
			h.putSource(sourceKeys{"app.gz": h.gzipped(c.manifest)})

			fs.set(fromSource)

			fs.waitReason(c.reason)
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal(c.value))
		})
	}
}

func TestResourceIsTriedAgainWhileItsNewSchemaTakesEffect(t *testing.T) {
	h := newHarness(t)
	set := func(field string) []string {
		return []string{
			crdWithSpec("Gadget", "{type: object, properties: {a: {type: string}, "+field+": {type: string}}}"),
			"{apiVersion: $NS.example.invalid/v1, kind: Gadget, metadata: {name: app}, spec: {" + field + ": set}}",
		}
	}
	fs := h.sync("", set("b")...)
	fs.waitReady()
	h.failRequests(1, http.StatusBadRequest, onResource("gadgets"), isDryRun)

	fs.setManifests(set("c")...)

	fs.waitReady()
	h.Expect(fs.events(v1alpha1.ReasonInvalidManifest)).To(BeEmpty())
}

package envtest

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/controllers"
	"github.com/forcesync/forcesync/test/controlplane"
)

func TestTenantWithoutRightsIsDeniedUntilItHasThem(t *testing.T) {
	h := newHarness(t, withRights())
	fs := h.sync("", plainConfigMap("app", "one"))
	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(And(containAll("app", tenantAccount, "configmaps"), MatchRegexp("(?i)grant|bind")))
	h.Expect(h.exists("ConfigMap", "app")).To(BeFalse())

	h.grantNamespaceAdmin()
	fs.waitReady()
}

func TestMissingAccountIsNamedThoughItHasRights(t *testing.T) {
	h := newHarness(t)
	h.delete("ServiceAccount", tenantAccount)
	fs := h.sync("", plainConfigMap("app", "one"))
	h.Expect(fs.waitReason(v1alpha1.ReasonServiceAccountNotFound)).To(And(ContainSubstring(tenantAccount), MatchRegexp("(?i)create")))
	h.Expect(h.requests(isTenants)).To(BeEmpty())

	h.apply("admin", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: forcesync}}`)
	fs.waitReady()
}

func TestServiceAccountNameChoosesWhoActs(t *testing.T) {
	h := newHarness(t)
	h.sync("serviceAccountName: default", plainConfigMap("app", "one")).waitReason(v1alpha1.ReasonDenied)
	h.Expect(h.requests(isTenants)).To(HaveEach(HaveField("User", HaveSuffix(":default"))))
}

func TestMissingRightIsFoundBeforeTheDelete(t *testing.T) {
	t.Parallel()
	verbs := []string{"get", "list", "watch", "patch", "update", "create", "delete"}
	for _, missing := range []string{"create", "delete"} {
		t.Run(missing, func(t *testing.T) {
			others := slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool { return verb == missing })
			h := newHarness(t, withRights(allow(strings.Join(others, ","), "", "configmaps")))
			h.apply("forcesync", frozenConfigMap("app", "one"))
			fs := h.syncFrozen("")
			fs.setValue("two")
			h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(ContainSubstring("may not " + missing + " configmaps"))
			fs.expectUntouched()
		})
	}
}

func TestTenantWithoutWatchRightsStillReplaces(t *testing.T) {
	fs := newHarness(t, withRights(allow("get,patch,update,create,delete", "", "configmaps"))).syncFrozen("")
	release := fs.startHeld()
	release()
	fs.expectReplaced("two")
}

func TestNamespaceAdminReachesNoFurther(t *testing.T) {
	t.Parallel()
	for name, manifest := range map[string]string{
		"another namespace": `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: default}}`,
		"the journals":      `{apiVersion: v1, kind: Secret, metadata: {name: app, namespace: forcesync-system}}`,
		"the cluster":       baseStorageClass,
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			h.sync("", manifest).waitReason(v1alpha1.ReasonDenied)
			h.Expect(h.requests(isTargetWrite, request.accepted)).To(BeEmpty())
		})
	}
}

func TestTenantsShareNoRights(t *testing.T) {
	h := newHarness(t, withRights(), withNamespace("mighty"))
	h.syncNamed("$NS-mighty/app", "", h.merged(plainConfigMap("theirs", "one"), "metadata: {namespace: $NS}")).waitReady()
	h.sync("", plainConfigMap("app", "one")).waitReason(v1alpha1.ReasonDenied)
}

func TestBindingBeyondTheTenantsRightsIsNotDeleted(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.syncBefore(baseBinding).expectOutcome(h.merged(baseBinding, "roleRef: {name: cluster-admin}"), isRefusedFor("not currently held"))
}

func TestCheckThatTheTenantMayNotMakeHoldsTheDelete(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("", baseService)
	fs.waitReady()
	fs.setManifests(h.merged(baseService, "spec: {clusterIP: 10.96.0.121}"))
	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("10.96.0.121"))
	h.expectDeleted()
}

func TestRightsLostDuringTheWait(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, spec string) (*harness, replacing) {
		t.Helper()
		h := newHarness(t)
		fs := h.syncFrozen(spec)
		release := fs.startHeld()
		h.revokeRights()
		release()
		fs.waitReason(v1alpha1.ReasonDenied)
		return h, fs
	}
	t.Run("are waited for", func(t *testing.T) {
		h, fs := start(t, "")
		h.Expect(fs.get().Finalizers).To(ConsistOf(v1alpha1.Finalizer))
		h.grantNamespaceAdmin()
		fs.expectReplaced("two")
	})
	t.Run("do not keep a deleted ForceSync for ever", func(t *testing.T) {
		h, fs := start(t, "force: {blockedAfterSeconds: 3}")
		fs.delete()
		fs.waitGone()
		h.Consistently(fs.journals).ShouldNot(BeEmpty())
		journal := fs.journals()[0].Name
		warning := fs.waitEvent(v1alpha1.EventAbandoned, "journal")
		h.Expect(warning.Type).To(Equal(corev1.EventTypeWarning))
		h.Expect(warning.Note).To(Or(ContainSubstring(string(fs.uid)), ContainSubstring(strings.TrimSuffix(journal, "-0"))))
	})
}

func TestOperatorHasNoRightsOnTargets(t *testing.T) {
	h := newHarness(t, withoutOperator())
	for group, resources := range map[string][]string{
		"":                          {"configmaps", "secrets", "pods", "services", "persistentvolumeclaims", "namespaces"},
		"apps":                      {"deployments", "statefulsets"},
		"batch":                     {"jobs"},
		"rbac.authorization.k8s.io": {"roles", "rolebindings"},
		"example.invalid":           {"widgets"},
	} {
		for _, resource := range resources {
			for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete"} {
				asked := authorizationv1.ResourceAttributes{Namespace: h.namespace, Verb: verb, Group: group, Resource: resource}
				h.Expect(h.may(controlplane.OperatorUser, asked)).To(BeFalse(), "%s %s", verb, resource)
			}
		}
	}
	for resource, allowed := range map[string]bool{"serviceaccounts": true, "users": false, "groups": false} {
		asked := authorizationv1.ResourceAttributes{Verb: "impersonate", Resource: resource}
		h.Expect(h.may(controlplane.OperatorUser, asked)).To(Equal(allowed), "impersonate %s", resource)
	}
}

func TestForceSyncInTheOperatorsNamespaceIsRefused(t *testing.T) {
	h := newHarness(t, withOperatorOptions(func(o *controllers.Options) { o.WatchNamespaces = []string{o.Namespace} }))
	h.apply("admin", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: $NS, namespace: forcesync-system}}`)
	fs := h.syncNamed("forcesync-system/$NS", "serviceAccountName: $NS", plainConfigMap("app", "one"))
	t.Cleanup(fs.delete)

	fs.expectRefusal(controlplane.OperatorNamespace)
	h.Expect(h.requests(isTenants)).To(BeEmpty())
}

func TestRejectedValuesReachNoMessage(t *testing.T) {
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {password: x}}`
	env := func(entries string) string { return containerWith("env: [" + entries + "]") }
	inTemplate := func(podSpec string) string { return "spec: {template: {spec: {" + podSpec + "}}}" }
	runChanges(t, map[string]change{
		"stringData that is a list": {base: secret, after: "stringData: {password: [" + secretMarker + "]}", want: isRefusedFor("stringData")},
		"data that is not base64":   {base: secret, after: "data: {other: " + secretMarker + "}", want: isRefusedFor("data")},
		"data that is a string":     {base: secret, after: "data: " + secretMarker, want: isRefusedFor("data")},
		"bad registry credentials": {
			base: secret, after: "{type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: " + secretMarker + "}}",
			want: isRefusedFor("dockerconfigjson"),
		},
		"env value that is a map": {
			base: baseWorkload("Deployment"), after: inTemplate(env("{name: A, value: {is: " + secretMarker + "}}")), want: isRefusedFor("env"),
		},
		"env entry that is a string": {
			base: baseWorkload("Deployment"), after: inTemplate(env("PASSWORD=" + secretMarker)), want: isRefusedFor("env"),
		},
		"Pod diff": {
			base: basePod, before: "spec: {" + env("{name: A, value: "+secretMarker+"}") + "}",
			after: "spec: {restartPolicy: Sometimes, " + env("{name: A, value: new}") + "}", want: isRefusedFor("restartPolicy"),
		},
		"Job template dump": {base: jobWithTag("app", "1"), after: inTemplate("dnsPolicy: Sometimes"), want: isRefusedFor("dnsPolicy")},
	})
}

func TestBindingToARoleThatDoesNotExistIsHeld(t *testing.T) {
	h := newHarness(t)
	fs := h.syncBefore(baseBinding)

	fs.setManifests(h.merged(baseBinding, "roleRef: {name: veiw}"))

	h.Expect(fs.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("ClusterRole veiw does not exist"))
	h.expectDeleted()
}

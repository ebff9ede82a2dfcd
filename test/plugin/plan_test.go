package plugin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/internal/plugin"
)

type planned struct {
	Name, Action, Reason, ApprovalID string
	Fields                           []string
}

func (u *user) plan(code int, input, flags string) []planned {
	u.t.Helper()
	var report struct{ Objects []planned }
	u.Expect(json.Unmarshal([]byte(u.run(code, input, "plan -f - -o json "+flags).stdout), &report)).To(Succeed())
	return report.Objects
}

func does(action, name string) OmegaMatcher {
	return And(HaveField("Action", action), HaveField("Name", name))
}

func job(value string) string {
	return fmt.Sprintf(`---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {suspend: true, template: {spec: {restartPolicy: Never,
 containers: [{name: a, image: example.invalid/a, env: [{name: TOKEN, value: %s}, {name: SAME, value: constant}]}]}}}}
`, value)
}

func TestPlanExitCodesTellOutcomesApartAndNothingIsWritten(t *testing.T) {
	u := newUser(t)
	u.apply(frozen("a", "one") + settings("one"))
	versions := func() string { return u.get("configmap/a", ".metadata") + u.get("configmap/settings", ".metadata") }
	before := versions()

	u.Expect(u.plan(plugin.ExitOK, frozen("a", "one")+settings("one"), "")).To(ConsistOf(does("None", "a"), does("None", "settings")))
	u.Expect(u.plan(plugin.ExitChanges, frozen("b", "one")+settings("two"), "")).To(ConsistOf(does("Create", "b"), does("Update", "settings")))
	u.Expect(u.plan(plugin.ExitRecreates, frozen("a", "two")+settings("two"), "")).To(ContainElement(
		planned{Name: "a", Action: "Recreate", Fields: []string{"data.key"}}))
	u.Expect(u.plan(plugin.ExitError, frozen("a", "two"), "--policy Never")).To(ConsistOf(HaveField("Reason", "ForceNotAllowed")))
	u.Expect(u.plan(plugin.ExitError, frozen("a", "two")+settings("two, bad key: x"), "")).To(ConsistOf(does("Recreate", "a"), does("Refuse", "settings")))

	u.Expect(versions()).To(Equal(before))
	u.Expect(u.uid("configmap/b")).To(BeEmpty())
}

func TestPlanDiffMasksSecretAndEnvValues(t *testing.T) {
	u := newUser(t)
	// A client-side apply leaves a copy of each value in an annotation.
	u.kubectl(password("hunter2")+job("hunter4")+settings("one"), "apply", "-n", u.namespace, "-f", "-")
	for _, flags := range []string{"", "-o yaml"} {
		printed := u.run(plugin.ExitRecreates, password("hunter3")+job("hunter5")+settings("two"), "plan -f - "+flags)
		u.Expect(printed.stdout).To(And(
			ContainSubstring("-  key: one"), ContainSubstring("+  key: two"),
			ContainSubstring("+  key: '*** (after)'"), ContainSubstring("value: '*** (before)'"), ContainSubstring("spec.template"),
		))
		u.Expect(printed.stdout + printed.stderr).NotTo(MatchRegexp("hunter|aHVudGVy|constant|\x1b"))
	}
	refused := u.run(plugin.ExitError, job("73914826"), "plan -f -")
	u.Expect(refused.stdout).To(And(ContainSubstring("expected string"), Not(ContainSubstring("73914826"))))
}

func TestPlanOfAForceSyncTakesSourcesFromTheInputOrTheCluster(t *testing.T) {
	u := newUser(t)
	first := u.wrap(password("one")+settings("one"), "--prune")
	u.Expect(u.plan(plugin.ExitChanges, first, "")).To(ConsistOf(does("Create", "password"), does("Create", "settings")))
	u.deploy(password("one")+settings("one"), "--prune")
	u.plan(plugin.ExitOK, first, "")
	u.plan(plugin.ExitOK, u.kubectl("", "get", "forcesync/app", "-n", u.namespace, "-o", "yaml"), "")

	second := u.wrap(password("two"), "--prune")
	u.Expect(u.plan(plugin.ExitRecreates, second, "")).To(ConsistOf(does("Update", "password"), does("Delete", "settings")))
	_, withoutSource, _ := strings.Cut(second, "\n---\n")
	u.Expect(u.run(plugin.ExitError, withoutSource, "plan -f -").stderr).To(ContainSubstring("has another digest"))
}

func TestApprovalIDOfAPlanIsTheOperators(t *testing.T) {
	u := newUser(t)
	u.deploy(frozen("a", "one"), "")
	next := u.wrap(frozen("a", "two"), "--approval Manual")
	id := u.plan(plugin.ExitRecreates, next, "")[0].ApprovalID
	u.Expect(id).NotTo(BeEmpty())
	u.apply(next)
	u.Eventually(u.get).WithArguments("forcesync/app", ".status.objects[0].approvalID").Should(Equal(id))
}

func TestPlanRefusesAMistypedForceSync(t *testing.T) {
	u := newUser(t)
	u.Expect(u.run(plugin.ExitError, inline("prun: true"), "plan -f -").stderr).To(ContainSubstring(`unknown field "spec.prun"`))
	u.Expect(u.run(plugin.ExitError, inline("force: {policy: never}"), "plan -f -").stderr).To(ContainSubstring(`spec.force.policy: Unsupported value: "never"`))
}

func TestPlanSeesFieldsThatAnotherManagerWouldDrop(t *testing.T) {
	u := newUser(t)
	u.kubectl(settings("one, extra: two"), "apply", "--server-side", "--field-manager", "helm", "-n", u.namespace, "-f", "-")
	u.plan(plugin.ExitOK, settings("one"), "")
	u.Expect(u.run(plugin.ExitChanges, settings("one"), "plan -f - --field-manager helm").stdout).To(ContainSubstring("-  extra: two"))
}

func TestPlanHasOnlyTheUsersRights(t *testing.T) {
	u := newUser(t)
	u.plan(plugin.ExitChanges, settings("one"), "--as system:serviceaccount:"+u.namespace+":forcesync")
	u.Expect(u.plan(plugin.ExitError, settings("one"), "--as stranger")).To(ConsistOf(HaveField("Reason", "Denied")))
}

func TestPlanCreatesANamespaceWithItsContents(t *testing.T) {
	u := newUser(t)
	u.namespace += "-new"
	input := fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}\n", u.namespace) + settings("one")
	u.Expect(u.plan(plugin.ExitChanges, input, "")).To(HaveExactElements(does("Create", u.namespace), does("Create", "settings")))
}

func TestPlanRefusesALockOutAsTheOperatorDoes(t *testing.T) {
	u := newUser(t)
	binding := fmt.Sprintf(`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: forcesync},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: forcesync, namespace: %s}]}
`, u.namespace)
	lockedOut := ConsistOf(HaveField("Reason", "LockOut"))

	u.Expect(u.plan(plugin.ExitError, inline("", binding), "")).To(lockedOut)
	u.Expect(u.plan(plugin.ExitError, binding, "--as system:serviceaccount:"+u.namespace+":forcesync")).To(lockedOut)
	u.Expect(u.plan(plugin.ExitRecreates, binding, "")).To(ConsistOf(does("Recreate", "forcesync")), "the administrator does not need the binding")

	u.apply(inline("", binding))
	u.Eventually(u.get).WithArguments("forcesync/app", ".status.objects[0].reason").Should(Equal("LockOut"))
}

func TestPlanForeseesTheEndOfAPatch(t *testing.T) {
	t.Parallel()
	for ending, c := range map[string]struct {
		code          int
		action, value string
	}{
		"Restore": {plugin.ExitChanges, "Update", "original"},
		"Unpatch": {plugin.ExitChanges, "Update", ""},
		"Retain":  {plugin.ExitOK, "None", "patched"},
	} {
		t.Run(ending, func(t *testing.T) {
			u := newUser(t)
			u.apply(settings("original"))
			u.apply(inline("patches: [{name: p, onDelete: "+ending+", manifest: "+strings.TrimPrefix(settings("patched"), "---\n")+"}]", frozen("a", "one")))
			u.run(plugin.ExitOK, "", "sync app --wait --timeout 1m")
			without := inline("", frozen("a", "one"))

			u.Expect(u.plan(c.code, without, "")).To(ConsistOf(does("None", "a"), does(c.action, "settings")))

			u.apply(without)
			u.run(plugin.ExitOK, "", "sync app --wait --timeout 1m")
			u.Expect(u.get("configmap/settings", ".data.key")).To(Equal(c.value))
		})
	}
}

func TestPlanGoesByTheSettingsThatAnApplyWouldLeave(t *testing.T) {
	t.Parallel()
	for name, flag := range map[string]string{"server-side": "--server-side=true", "client-side": "--server-side=false"} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			apply := func(text string) {
				u.kubectl(text, "apply", flag, "-n", u.namespace, "-f", "-")
				u.run(plugin.ExitOK, "", "sync app --wait --timeout 1m")
			}
			apply(inline("force: {policy: Never}", frozen("a", "one"), settings("one")))
			u.kubectl("", "patch", "forcesync/app", "-n", u.namespace, "--type=merge", "-p", `{"spec": {"prune": true}}`)
			// The policy has left the file, so it goes. prune was never in the file, so it stays.
			next := inline("", frozen("a", "two"))

			u.Expect(u.plan(plugin.ExitRecreates, next, "")).To(ConsistOf(does("Recreate", "a"), does("Delete", "settings")))

			apply(next)
			u.Expect(u.get("configmap/a", ".data.key")).To(Equal("two"))
			u.Expect(u.uid("configmap/settings")).To(BeEmpty())
		})
	}
}

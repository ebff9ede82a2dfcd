package plugin

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/internal/plugin"
)

func TestPlanSaysWhereToGetAKeyedApprovalID(t *testing.T) {
	u := newUser(t)
	release := func(value string) string {
		return strings.Replace(password(value), "stringData", "immutable: true, stringData", 1)
	}
	u.deploy(release("hunter2"), "--approval Manual")
	old := u.uid("secret/password")
	u.Expect(u.plan(plugin.ExitOK, u.wrap(release("hunter2"), "--approval Manual"), "")).To(ConsistOf(does("None", "password")))
	next := u.wrap(release("hunter3"), "--approval Manual")

	u.Expect(u.plan(plugin.ExitRecreates, next, "")).To(ConsistOf(And(does("Recreate", "password"), HaveField("ApprovalID", ""))))
	u.Expect(u.run(plugin.ExitRecreates, next, "plan -f -").stdout).To(ContainSubstring("dryRun: true"))

	change := func(patch string) {
		u.kubectl("", "patch", "forcesync/app", "-n", u.namespace, "--type=merge", "-p", patch)
	}
	change(`{"spec": {"dryRun": true}}`)
	u.apply(next)
	const id = ".status.objects[0].approvalID"
	u.Eventually(u.get).WithArguments("forcesync/app", id).ShouldNot(BeEmpty())
	change(`{"spec": {"dryRun": false}, "metadata": {"annotations": {"forcesync.dev/approve": "` + u.get("forcesync/app", id) + `"}}}`)
	u.Eventually(u.uid).WithArguments("secret/password").ShouldNot(BeElementOf(old, ""))
}

func TestPlanQuotesNoStringFromASecretSource(t *testing.T) {
	u := newUser(t)
	release := func(value string) string {
		return "---\n{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {all.yaml: \"" + strings.ReplaceAll(settings(value), "\n", `\n`) + "\"}}\n" +
			inline("manifestsFrom: [{kind: Secret, name: source}]")
	}
	u.apply(release("hunter2"))
	u.run(plugin.ExitOK, "", "sync app --wait --timeout 1m")

	for _, flags := range []string{"", "-o json"} {
		u.Expect(u.run(plugin.ExitChanges, release("hunter3"), "plan -f - "+flags).stdout).To(And(ContainSubstring("key: "), Not(ContainSubstring("hunter"))))
	}
}

package plugin

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/internal/plugin"
)

func TestWrapPipelineInstallsAndUpgradesThroughKubectl(t *testing.T) {
	u := newUser(t)
	release := func(manifests string) {
		u.apply(u.kubectl(manifests, "forcesync", "wrap", "app", "-f", "-", "--prune"))
		u.kubectl("", "forcesync", "sync", "app", "--wait", "-n", u.namespace)
	}
	release(frozen("a", "one") + password("first") + settings("one"))
	frozenUID, secretUID := u.uid("configmap/a"), u.uid("secret/password")
	u.Expect(u.get("secret/password", ".data.key")).To(Equal("Zmlyc3Q="))
	u.Expect(u.get("forcesync/app", "")).NotTo(Or(ContainSubstring("first"), ContainSubstring("Zmlyc3Q")))

	release(frozen("a", "two") + password("second"))
	u.Expect(u.get("secret/password", ".data.key")).To(Equal("c2Vjb25k"))
	u.Expect(u.uid("secret/password")).To(Equal(secretUID))
	u.Expect(u.uid("configmap/a")).NotTo(BeElementOf("", frozenUID))
	u.Expect(u.uid("configmap/settings")).To(BeEmpty())
}

func TestSetThatOutgrowsTheForceSyncMovesToASourceUntouched(t *testing.T) {
	u := newUser(t)
	u.deploy(frozen("a", "one"), "--prune")
	uid := u.uid("configmap/a")
	large := strings.Repeat("x", 200<<10)
	u.deploy(frozen("a", "one")+settings(large), "--prune")
	u.Expect(u.get("forcesync/app", ".spec.manifests")).To(BeEmpty())
	u.Expect(u.get("configmap/settings", ".data.key")).To(HaveLen(len(large)))
	u.Expect(u.uid("configmap/a")).To(Equal(uid))
}

func TestHalfAppliedReleaseChangesNothing(t *testing.T) {
	u := newUser(t)
	u.deploy(settings("one")+password("first"), "")
	source, forceSync, _ := strings.Cut(u.wrap(settings("two")+password("second"), ""), "\n---\n")
	u.apply(source)
	u.Eventually(u.status).Should(ContainSubstring("DigestMismatch"))
	u.Expect(u.get("secret/password", ".data.key")).To(Equal("Zmlyc3Q="))

	u.apply(forceSync)
	u.run(plugin.ExitOK, "", "sync app --wait")
	u.Expect(u.get("secret/password", ".data.key")).To(Equal("c2Vjb25k"))
}

func TestPlanOfWrapsOutputGoesByTheSpecFile(t *testing.T) {
	u := newUser(t)
	u.deploy(frozen("a", "one"), "")
	u.Expect(u.plan(plugin.ExitRecreates, u.wrap(frozen("a", "two"), ""), "")).To(ConsistOf(does("Recreate", "a")))
	ignoring := u.wrap(frozen("a", "two"), u.specFlag("ignoreFields: [{paths: [/data/key]}]"))
	u.Expect(u.run(plugin.ExitOK, ignoring, "plan -f -").stdout).To(ContainSubstring("1 unchanged"))
}

package plugin

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/internal/plugin"
)

const pausedUntil = `.metadata.annotations.forcesync\.dev/paused-until`

func TestPauseKeepsAHotfixUntilItIsEnded(t *testing.T) {
	u := newUser(t)
	u.deploy(settings("one"), "")
	earliest := time.Now().Add(48 * time.Hour).Truncate(time.Second)

	paused := u.run(plugin.ExitOK, "", "pause cm/settings --for 48h")

	until := u.get("configmap/settings", pausedUntil)
	u.Expect(paused).To(Equal(result{stdout: "ConfigMap " + u.namespace + "/settings is paused until " + until + ".\n"}))
	u.Expect(time.Parse(time.RFC3339, until)).To(And(BeTemporally(">=", earliest), BeTemporally("<=", time.Now().Add(48*time.Hour))))
	u.Expect(u.get("configmap/settings", `.metadata.managedFields[?(@.manager=="forcesync-cli")].fieldsV1`)).To(ContainSubstring("paused-until"))
	u.kubectl("", "patch", "configmap/settings", "-n", u.namespace, "-p", `{"data": {"key": "hotfix"}}`)
	u.run(plugin.ExitOK, "", "sync app")
	u.Eventually(u.get).WithArguments("forcesync/app", ".status.lastHandledRequestedAt").
		Should(Equal(u.get("forcesync/app", `.metadata.annotations.forcesync\.dev/requested-at`)))
	u.Expect(u.status()).To(And(ContainSubstring("Paused"), ContainSubstring(until)))
	u.Expect(u.get("configmap/settings", ".data.key")).To(Equal("hotfix"))

	u.Expect(u.run(plugin.ExitOK, "", "pause configmap/settings --for 0").stdout).To(ContainSubstring("is not paused"))

	u.Eventually(u.get).WithArguments("configmap/settings", ".data.key").Should(Equal("one"))
	u.Expect(u.get("configmap/settings", pausedUntil)).To(BeEmpty())
}

func TestPauseOfAnUnmanagedObjectSaysSo(t *testing.T) {
	u := newUser(t)
	u.apply(settings("one"))

	paused := u.run(plugin.ExitOK, "", "pause configmap/settings -o json")

	u.Expect(paused.stderr).To(ContainSubstring("no mark of a ForceSync"))
	u.Expect(paused.stdout).To(MatchJSON(`{"pausedUntil": "` + u.get("configmap/settings", pausedUntil) + `"}`))
	u.Expect(u.run(plugin.ExitOK, "", "pause configmap/settings --for 0 -o json").stdout).To(MatchJSON(`{"pausedUntil": null}`))
}

func TestPauseRefusesBadArguments(t *testing.T) {
	u := newUser(t)
	u.apply(settings("one"))
	for arguments, want := range map[string]string{
		"app":                           "kubectl forcesync suspend",
		"configmap/absent":              "not found",
		"gadget/settings":               `"gadget"`,
		"configmap/settings --for=-1h":  "negative",
		"configmap/settings --for soon": "soon",
	} {
		u.Expect(u.run(plugin.ExitError, "", "pause "+arguments).stderr).To(ContainSubstring(want))
	}
	u.Expect(u.get("configmap/settings", pausedUntil)).To(BeEmpty())
}

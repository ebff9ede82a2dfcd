package plugin

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/internal/plugin"
)

func TestSuspensionOutlastsAnApplyAndResumeLeavesNoOwner(t *testing.T) {
	for _, how := range []string{"--server-side=true", "--server-side=false"} {
		t.Run(how, func(t *testing.T) {
			u := newUser(t)
			apply := func(spec, value string) {
				u.kubectl(inline(spec, settings(value)), "apply", how, "-n", u.namespace, "-f", "-")
			}
			apply("", "one")
			u.run(plugin.ExitOK, "", "sync app --wait")
			u.Expect(u.run(plugin.ExitOK, "", "resume app").stdout).To(ContainSubstring("is not suspended"))
			u.Expect(u.run(plugin.ExitOK, "", "suspend app")).To(Equal(result{stdout: "ForceSync " + u.namespace + "/app is suspended.\n"}))
			u.Expect(u.run(plugin.ExitOK, "", "suspend app").stdout).To(ContainSubstring("is already suspended"))
			const ours = `.metadata.managedFields[?(@.manager=="forcesync-cli")].fieldsV1`
			u.Expect(u.get("forcesync/app", ours)).To(ContainSubstring("f:suspend"))

			apply("", "two")
			u.Eventually(u.status).Should(ContainSubstring("kubectl forcesync resume app -n " + u.namespace))
			u.Expect(u.get("configmap/settings", ".data.key")).To(Equal("one"))

			u.Expect(u.run(plugin.ExitOK, "", "resume app")).To(Equal(result{stdout: "ForceSync " + u.namespace + "/app is resumed.\n"}))
			u.Eventually(u.get).WithArguments("configmap/settings", ".data.key").Should(Equal("two"))
			u.Expect(u.get("forcesync/app", ours)).To(And(ContainSubstring("requested-at"), Not(ContainSubstring("f:suspend"))))
			apply("suspend: true", "two")
			u.Expect(u.get("forcesync/app", ".spec.suspend")).To(Equal("true"))
		})
	}
}

func TestManifestThatSetsSuspendIsNamedAndAppliesAgainAfterResume(t *testing.T) {
	u := newUser(t)
	u.apply(inline("suspend: false"))
	u.Expect(u.run(plugin.ExitOK, "", "suspend app").stderr).To(ContainSubstring("kubectl had set spec.suspend to false"))
	u.Expect(u.run(plugin.ExitOK, "", "resume app -o json").stdout).To(MatchJSON(`{"suspend": false, "changed": true}`))

	u.apply(inline("suspend: true"))
	u.Expect(u.run(plugin.ExitOK, "", "resume app").stderr).To(ContainSubstring("kubectl had set spec.suspend to true"))
	u.Expect(u.get("forcesync/app", ".spec.suspend")).To(Equal("false"))
	u.apply(inline("suspend: true"))
	u.Expect(u.get("forcesync/app", ".spec.suspend")).To(Equal("true"))
}

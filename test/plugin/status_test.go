package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/plugin"
)

func TestStatusWatchFollowsAReplacement(t *testing.T) {
	u := newUser(t)
	u.deploy(frozen("a", "one"), "")
	setFinalizers := func(list string) {
		u.kubectl("", "patch", "configmap/a", "-n", u.namespace, "--type=merge", "-p", `{"metadata":{"finalizers":`+list+`}}`)
	}
	setFinalizers(`["example.com/hold"]`)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out, ended := gbytes.NewBuffer(), make(chan int, 1)
	go func() { ended <- u.start(ctx, "status app --watch", genericiooptions.IOStreams{Out: out, ErrOut: out}) }()
	u.Eventually(out).Should(gbytes.Say(`Not shown: 1 Synced.*\n.*: Ready, 1/1 synced`))

	u.apply(u.wrap(frozen("a", "two"), ""))
	u.Eventually(out).Should(gbytes.Say(`ConfigMap/a +Recreate +WaitingForDeletion .*example.com/hold`))
	setFinalizers("null")
	u.Eventually(out).Should(gbytes.Say(`ConfigMap/a +Recreate +Synced`))

	u.kubectl("", "delete", "forcesync/app", "-n", u.namespace)
	u.Eventually(ended).Should(Receive(Equal(plugin.ExitError)))
	u.Expect(string(out.Contents())).To(And(ContainSubstring("was deleted"), Not(ContainSubstring("\x1b"))))
}

func TestStatusNeedsGetAndWatchingNeedsWatch(t *testing.T) {
	u := newUser(t)
	u.deploy(frozen("a", "one"), "")
	grant := func(verb string) {
		u.kubectl("", "create", "role", verb, "-n", u.namespace, "--verb", verb, "--resource", "forcesyncs")
		u.kubectl("", "create", "rolebinding", verb, "-n", u.namespace, "--role", verb, "--user", "reader")
	}
	start := func(arguments string) string {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		out := gbytes.NewBuffer()
		u.start(ctx, arguments+" --as reader", genericiooptions.IOStreams{Out: out, ErrOut: out})
		return string(out.Contents())
	}

	grant("get")
	u.Eventually(start).WithArguments("status app").Should(HaveSuffix("Ready, 1/1 synced.\n"))
	u.Eventually(start).WithArguments("status app --watch").Should(ContainSubstring(`cannot watch resource "forcesyncs"`))

	grant("watch")
	u.Eventually(start).WithArguments("status app --watch").Should(HaveSuffix("synced.\nerror: context deadline exceeded\n"))
}

func TestStatusAsJSONLeavesOutInlineSecrets(t *testing.T) {
	u := newUser(t)
	u.kubectl(inline("", password("hunter2")), "apply", "-n", u.namespace, "-f", "-")
	u.run(plugin.ExitOK, "", "sync app --wait")
	printed := u.run(plugin.ExitOK, "", "status app -o json").stdout
	var sync v1alpha1.ForceSync
	u.Expect(json.Unmarshal([]byte(printed), &sync)).To(Succeed())
	u.Expect(sync.Status.Objects).To(ConsistOf(HaveField("Name", "password")))
	u.Expect(printed).NotTo(ContainSubstring("hunter2"))
}

func TestMissingForceSyncIsNamed(t *testing.T) {
	u := newUser(t)
	for _, command := range []string{"status", "sync", "approve", "suspend", "resume"} {
		u.Expect(u.run(plugin.ExitError, "", command+" absent").stderr).To(ContainSubstring("ForceSync absent not found in namespace " + u.namespace))
	}
}

func TestSyncWaitEndsWithTheOutcome(t *testing.T) {
	u := newUser(t)
	u.deploy(frozen("a", "one"), "")
	u.Expect(u.get("forcesync/app", ".status.lastHandledRequestedAt")).NotTo(BeEmpty())
	u.Expect(u.get("forcesync/app", ".metadata.managedFields[*].manager")).To(ContainSubstring("forcesync-cli"))

	u.apply(u.wrap(frozen("a", "two"), "--policy Never"))
	u.Expect(u.run(plugin.ExitError, "", "sync app --wait").stderr).To(ContainSubstring("ForceNotAllowed"))

	u.apply(u.wrap(frozen("a", "two"), "--approval Manual"))
	u.Eventually(u.status).Should(ContainSubstring("AwaitingApproval"))
	u.Expect(u.run(plugin.ExitError, "", "sync app --wait --timeout 1s").stderr).To(MatchRegexp("(after|within) 1s"))

	u.apply(inline("dryRun: true", frozen("a", "two")))
	u.Expect(u.run(plugin.ExitOK, "", "sync app --wait").stdout).To(MatchRegexp("ConfigMap/a +Recreate +DryRun"))

	u.apply(inline("suspend: true", frozen("a", "two")))
	u.Expect(u.run(plugin.ExitError, "", "sync app").stderr).To(ContainSubstring("kubectl forcesync resume app -n " + u.namespace))
}

func TestLargeSetPrintsAFewLinesUnlessAllAreAskedFor(t *testing.T) {
	u := newUser(t)
	release := func(value string) (manifests string) {
		for i := range 40 {
			manifests += frozen(fmt.Sprint("c", i), value)
		}
		return manifests
	}
	u.deploy(release("one"), "")
	// One replacement at a time makes a status for each.
	u.apply(u.wrap(release("two"), u.specFlag("force: {maxInFlight: 1}")))
	printed := u.run(plugin.ExitOK, "", "sync app --wait").stdout
	u.Expect(printed).To(HaveSuffix("Ready, 40/40 synced.\n"))
	u.Expect(strings.Count(printed, "\n")).To(BeNumerically("<", 15), printed)
	for _, arguments := range []string{"status app --all", "sync app --wait --all"} {
		u.Expect(strings.Count(u.run(plugin.ExitOK, "", arguments).stdout, "ConfigMap/c")).To(Equal(40), arguments)
	}
}

func TestKubectlCompletesThePluginsArguments(t *testing.T) {
	u := newUser(t)
	u.apply(inline(""))
	for _, command := range []string{"status", "suspend", "resume"} {
		u.Expect(u.kubectl("", "__complete", "forcesync", command, "-n", u.namespace, "a")).To(HavePrefix("app\n"))
	}
	u.Expect(u.kubectl("", "__complete", "forcesync", "status", "-n", "kube-pub")).To(HavePrefix("kube-public\n"))
	u.Expect(u.kubectl("", "forcesync", "version")).To(HavePrefix("kubectl forcesync version "))
}

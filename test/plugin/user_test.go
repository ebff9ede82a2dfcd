package plugin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/forcesync/forcesync/internal/plugin"
	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

var namespaces atomic.Int32

// user works in a namespace of its own, whose tenant has the admin role.
type user struct {
	*WithT
	t         *testing.T
	namespace string
	home      string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	u := &user{
		WithT: newGomega(t), t: t, namespace: fmt.Sprintf("user-%d", namespaces.Add(1)),
		home: t.TempDir(),
	}
	u.apply(fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: forcesync}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: forcesync}
roleRef: {kind: ClusterRole, name: admin}
subjects: [{kind: ServiceAccount, name: forcesync, namespace: %[1]s}]
`, u.namespace))
	return u
}

type result struct {
	stdout, stderr string
}

func (u *user) start(ctx context.Context, arguments string, streams genericiooptions.IOStreams) int {
	commandLine := []string{"kubectl-forcesync", "--kubeconfig", cluster.Admin.Kubeconfig, "--cache-dir", u.home, "-n", u.namespace}
	return plugin.Run(ctx, append(commandLine, strings.Fields(arguments)...), streams)
}

// run runs the plugin in this process, and expects an exit code.
func (u *user) run(code int, input, arguments string) result {
	u.t.Helper()
	var stdout, stderr strings.Builder
	got := u.start(u.t.Context(), arguments, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &stdout, ErrOut: &stderr})
	u.Expect(got).To(Equal(code), "exit code of %s, which printed:\n%s%s", arguments, &stdout, &stderr)
	return result{stdout: stdout.String(), stderr: stderr.String()}
}

// kubectl runs the real program, which finds the plugin on its PATH.
func (u *user) kubectl(input string, args ...string) string {
	u.t.Helper()
	kubectl := cli.Isolated(controlplane.Program("kubectl"), cluster.Admin.Kubeconfig, u.home).Reading(input)
	kubectl.Env = append(kubectl.Env, "PATH="+programs)
	stdout, err := kubectl.Run(u.t.Context(), args...)
	u.Expect(err).NotTo(HaveOccurred())
	return stdout
}

func (u *user) apply(text string) {
	u.t.Helper()
	u.kubectl(text, "apply", "--server-side", "-n", u.namespace, "-f", "-")
}

func (u *user) get(object, path string) string {
	u.t.Helper()
	return u.kubectl("", "get", object, "-n", u.namespace, "--ignore-not-found", "-o", "jsonpath={"+path+"}")
}

func (u *user) uid(object string) string {
	u.t.Helper()
	return u.get(object, ".metadata.uid")
}

func (u *user) wrap(manifests, flags string) string {
	u.t.Helper()
	return u.run(plugin.ExitOK, manifests, "wrap app -f - "+flags).stdout
}

// specFlag returns the flag that gives these fields to wrap.
func (u *user) specFlag(fields string) string {
	u.t.Helper()
	path := filepath.Join(u.home, "spec.yaml")
	u.Expect(os.WriteFile(path, []byte(fields), 0o600)).To(Succeed())
	return "--spec " + path
}

// deploy applies the manifests as ForceSync app, and waits until it is ready.
func (u *user) deploy(manifests, flags string) {
	u.t.Helper()
	u.apply(u.wrap(manifests, flags))
	u.run(plugin.ExitOK, "", "sync app --wait --timeout 1m")
}

func (u *user) status() string {
	u.t.Helper()
	return u.run(plugin.ExitOK, "", "status app").stdout
}

func frozen(name, value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, immutable: true, data: {key: %s}}\n", name, value)
}

func settings(value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {key: %s}}\n", value)
}

func password(value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {key: %s}}\n", value)
}

func claim(mode string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [%s], resources: {requests: {storage: 1Gi}}}}\n", mode)
}

// inline returns ForceSync app with the manifests that the functions above return.
func inline(spec string, manifests ...string) string {
	list := strings.NewReplacer("---\n", "", "\n", "").Replace(strings.Join(manifests, ","))
	return fmt.Sprintf("---\n{apiVersion: forcesync.dev/v1alpha1, kind: ForceSync, metadata: {name: app}, spec: {manifests: [%s], %s}}\n", list, spec)
}

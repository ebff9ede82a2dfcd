package envtest

import (
	"context"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/forcesync/forcesync/internal/plugin"
	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

// kubectl runs the real program as an administrator in the test's namespace, and returns its output.
func (h *harness) kubectl(stdin string, args ...string) string {
	h.t.Helper()
	return h.mustRun("kubectl", stdin, args)
}

// helm is like kubectl.
func (h *harness) helm(args ...string) string {
	h.t.Helper()
	return h.mustRun("helm", "", args)
}

func (h *harness) mustRun(program, stdin string, args []string) string {
	h.t.Helper()
	output, err := h.run(program, stdin, args...)
	h.Expect(err).NotTo(HaveOccurred(), "%s %s\n%s", program, strings.Join(args, " "), output)
	return output
}

// run is kubectl or helm for a command that may fail. The output includes standard error.
func (h *harness) run(program, stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(h.ctx, waitTimeout)
	defer cancel()
	// Without the separator, kubectl 1.30 takes YAML that starts with a brace for JSON.
	command := cli.Isolated(controlplane.Program(program), h.cluster.Admin.Kubeconfig, h.t.TempDir()).
		Reading("---\n"+h.expand(stdin)).Command(ctx, "--namespace="+h.namespace)
	for _, arg := range args {
		command.Args = append(command.Args, h.expand(arg))
	}
	output, err := command.CombinedOutput()
	return string(output), err
}

// plugin runs kubectl forcesync in this process as an administrator, and returns all its output.
func (h *harness) plugin(stdin string, args ...string) string {
	var output strings.Builder
	args = append([]string{"kubectl-forcesync", "--kubeconfig", h.cluster.Admin.Kubeconfig, "--cache-dir", h.t.TempDir(), "--namespace", h.namespace}, args...)
	plugin.Run(h.ctx, args, genericiooptions.IOStreams{In: strings.NewReader(stdin), Out: &output, ErrOut: &output})
	return output.String()
}

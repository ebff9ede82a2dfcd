package envtest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

// CONTRIBUTING.md says how a page is followed.

var (
	fencedBlock = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	fileName    = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	prompt      = regexp.MustCompile(`(?m)^\$ `)
	answeredYes = regexp.MustCompile(`(?m)^.* \[y/N\] y\n`)
	// varying is what differs between two runs of a command: gaps, UIDs, and the widths of columns.
	varying = regexp.MustCompile(`\s*\\\.\\\.\\\.\s*|[0-9a-f-]{36}|  +`)
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(projectRoot, path))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func howTos(t *testing.T) (paths []string) {
	t.Helper()
	pages, err := os.ReadDir(filepath.Join(projectRoot, "docs/how-to"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for _, page := range pages {
		paths = append(paths, "docs/how-to/"+page.Name())
	}
	return paths
}

// reader is an administrator with a shell, kubectl, Helm and both plugins, in the test's namespace.
type reader struct {
	*harness
	home  string
	shell cli.Program
}

func (h *harness) newReader() *reader {
	h.t.Helper()
	home := h.t.TempDir()
	config, err := clientcmd.LoadFromFile(h.cluster.Admin.Kubeconfig)
	h.must(err)
	config.Contexts[config.CurrentContext].Namespace = h.namespace
	kubeconfig, plugin := filepath.Join(home, "kubeconfig"), filepath.Join(home, "plugins", "forcesync")
	self, err := os.Executable()
	h.must(errors.Join(err, clientcmd.WriteToFile(*config, kubeconfig), os.CopyFS(plugin, os.DirFS(configDir+"/helm-plugin")),
		os.Symlink(self, filepath.Join(plugin, "helm-forcesync")), os.Symlink(self, filepath.Join(home, "kubectl-forcesync"))))
	shell := cli.Isolated("bash", kubeconfig, home).With("-e", "-o", "pipefail", "-c")
	shell.Env = append(shell.Env, "HELM_DATA_HOME="+home, "PATH="+home+":"+controlplane.Program("")+":"+os.Getenv("PATH"))
	return &reader{h, home, shell}
}

func (r *reader) save(name string, documents ...string) {
	r.t.Helper()
	path := filepath.Join(r.home, name)
	r.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("---\n"+r.expand(joinDocuments(documents...))), 0o600)))
}

func (r *reader) try(commands string) (string, error) {
	ctx, cancel := context.WithTimeout(r.ctx, 2*waitTimeout)
	defer cancel()
	command := r.shell.Command(ctx, commands)
	command.Dir, command.WaitDelay = r.home, waitTimeout
	output, err := command.CombinedOutput()
	return strings.ReplaceAll(string(output), r.namespace, "default"), err
}

func (r *reader) enter(commands string) {
	r.t.Helper()
	output, err := r.try(commands)
	r.Expect(err).NotTo(HaveOccurred(), "%s\n%s", commands, output)
}

func (r *reader) follow(page string) {
	r.t.Helper()
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; language {
		case "yaml":
			if name := fileName.FindStringSubmatch(text); name != nil {
				r.save(name[1], text)
			}
		case "sh":
			r.enter(text)
		case "console":
			for _, exchange := range prompt.Split(text, -1)[1:] {
				command, shown, _ := strings.Cut(exchange, "\n")
				r.expectOutput(command, shown)
			}
		}
	}
}

// expectOutput lets a command fail only if the page shows what it prints.
func (r *reader) expectOutput(command, shown string) {
	r.t.Helper()
	if shown == "" {
		r.enter(command)
		return
	}
	if answeredYes.MatchString(shown) {
		command, shown = command+" --yes", answeredYes.ReplaceAllString(shown, "")
	}
	var lines []string
	for line := range strings.Lines(shown) {
		lines = append(lines, varying.ReplaceAllString(regexp.QuoteMeta(strings.TrimSpace(line)), ".*"))
	}
	output, _ := r.try(command)
	r.Expect(output).To(MatchRegexp("(?s)"+strings.Join(lines, ".*")), command)
}

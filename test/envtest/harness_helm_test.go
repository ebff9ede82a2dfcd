package envtest

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/forcesync/forcesync/test/controlplane"
)

// helmUser has a real Helm, with this test program installed as its plugin.
type helmUser struct {
	*harness
	program string
	isHelm4 bool
	// data is where Helm keeps plugins, and temp that of each process for temporary files.
	data, temp string
	env        []string
}

func forEachHelm(t *testing.T, test func(*testing.T, func(*testing.T, ...harnessOption) *helmUser)) {
	t.Helper()
	t.Parallel()
	for name, program := range map[string]string{"helm4": controlplane.Program("helm"), "helm3": os.Getenv("HELM3")} {
		t.Run(name, func(t *testing.T) {
			if program == "" {
				t.Skip("HELM3 does not name a Helm 3; make test sets it")
			}
			test(t, func(t *testing.T, options ...harnessOption) *helmUser {
				u := &helmUser{harness: newUser(t, options...), program: program, isHelm4: name == "helm4", data: t.TempDir(), temp: t.TempDir()}
				u.installPlugin()
				return u
			})
		})
	}
}

// withEachHelm is forEachHelm for a test that needs one user.
func withEachHelm(t *testing.T, test func(*helmUser)) {
	t.Helper()
	forEachHelm(t, func(t *testing.T, newUser func(*testing.T, ...harnessOption) *helmUser) { test(newUser(t)) })
}

func (u *helmUser) installPlugin() {
	u.t.Helper()
	dir := u.t.TempDir()
	self, err := os.Executable()
	u.must(errors.Join(err, os.CopyFS(dir, os.DirFS(configDir+"/helm-plugin")), os.Symlink(self, filepath.Join(dir, "helm-forcesync"))))
	u.start("plugin install " + dir).exits(0)
}

func (u *helmUser) prepareHelm(args string) *process {
	u.t.Helper()
	p := u.prepare(u.program, "", strings.Fields(u.expand(args))...)
	p.command.Env = slices.Concat(p.command.Env, u.env, []string{"HELM_DATA_HOME=" + u.data, "TMPDIR=" + u.temp})
	return p
}

// start runs Helm with arguments that have no spaces in them.
func (u *helmUser) start(args string) *process {
	u.t.Helper()
	return u.prepareHelm(args).start()
}

// revisions returns the statuses of the release shop, by revision.
func (u *helmUser) revisions() map[string]string {
	u.t.Helper()
	statuses := map[string]string{}
	for _, record := range slices.Concat(u.list("Secret"), u.list("ConfigMap")) {
		if labels := record.GetLabels(); labels["owner"] == "helm" {
			statuses[labels["version"]] = labels["status"]
		}
	}
	return statuses
}

package envtest

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/forcesync/forcesync/pkg/force"
	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

// These helpers are for the fronts that have no operator. Their user is the tenant's account, and
// their requests are recorded, and meet the test's faults, as an operator's do.

func (h *harness) userConfig(connected context.Context) *rest.Config {
	config := rest.CopyConfig(h.cluster.Admin.Config)
	config.Impersonate.UserName = tenantUser(h.namespace)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &faultTransport{next: next, traffic: h.traffic, connected: connected}
	})
	return config
}

// forceClient returns a new client, which knows nothing of earlier ones.
func (h *harness) forceClient() *force.Client {
	h.t.Helper()
	return h.forceClientUntil(h.ctx)
}

func (h *harness) forceClientUntil(connected context.Context, options ...force.Option) *force.Client {
	h.t.Helper()
	client, err := force.New(h.userConfig(connected), append([]force.Option{force.WithNamespace(h.namespace)}, options...)...)
	h.must(err)
	return client
}

func (h *harness) objects(manifests ...string) (objects []runtime.Object) {
	h.t.Helper()
	for _, object := range h.parse(manifests...) {
		objects = append(objects, object)
	}
	return objects
}

// forceApply is a forced apply by a new client.
func (h *harness) forceApply(manifests ...string) force.Request {
	h.t.Helper()
	return h.forceClient().Apply(h.objects(manifests...)...).Force().Timeout(waitTimeout)
}

func (h *harness) do(request force.Request) force.Result {
	h.t.Helper()
	result, err := request.Timeout(waitTimeout).Do(h.ctx)
	h.must(err)
	h.Expect(result.Done).To(BeTrue())
	return result
}

// journals returns the names of the namespace's Secrets that are ForceSync's own.
func (h *harness) journals() (names []string) {
	h.t.Helper()
	for _, secret := range h.list("Secret") {
		if journalName.MatchString(secret.GetName()) {
			names = append(names, secret.GetName())
		}
	}
	return names
}

// process is a program that the user has started.
type process struct {
	h       *harness
	command *exec.Cmd
	// output has both streams.
	output *logBuffer
	cutOff context.CancelFunc
	ended  chan struct{}
}

// userKubeconfig returns a file that leads to the cluster by way of the test, until connected ends.
func (h *harness) userKubeconfig(connected context.Context) string {
	h.t.Helper()
	config := h.userConfig(connected)
	transport, err := rest.TransportFor(config)
	h.must(err)
	target, err := url.Parse(config.Host)
	h.must(err)
	server := httptest.NewUnstartedServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
	})
	server.Config.ErrorLog, server.EnableHTTP2 = log.New(io.Discard, "", 0), true
	server.StartTLS()
	h.t.Cleanup(server.Close)
	path := filepath.Join(h.t.TempDir(), "kubeconfig")
	h.must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server.URL, InsecureSkipTLSVerify: true}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: "none"}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: h.namespace}},
		CurrentContext: "test",
	}, path))
	return path
}

// prepare returns a process that has yet to start. It finds this test program on its PATH as the kubectl plugin.
func (h *harness) prepare(program, stdin string, args ...string) *process {
	h.t.Helper()
	connected, cutOff := context.WithCancel(h.ctx)
	home := h.t.TempDir()
	self, err := os.Executable()
	h.must(errors.Join(err, os.Symlink(self, filepath.Join(home, "kubectl-forcesync"))))
	p := &process{h: h, output: &logBuffer{}, cutOff: cutOff, ended: make(chan struct{})}
	p.command = cli.Isolated(program, h.userKubeconfig(connected), home).Reading(stdin).Command(h.ctx, args...)
	p.command.Env = append(p.command.Env, "PATH="+home)
	p.command.Stdout = io.MultiWriter(p.output, h.log)
	p.command.Stderr, p.command.SysProcAttr = p.command.Stdout, &syscall.SysProcAttr{Setsid: true}
	return p
}

func (p *process) start() *process {
	p.h.t.Helper()
	p.h.must(p.command.Start())
	go func() {
		_ = p.command.Wait() // The exit code is read later.
		close(p.ended)
	}()
	p.h.t.Cleanup(p.kill)
	return p
}

// forcesync starts the real kubectl with the plugin. Any manifests go to -f -.
func (h *harness) forcesync(args []string, manifests ...string) *process {
	h.t.Helper()
	if args = append([]string{"forcesync"}, args...); len(manifests) > 0 {
		args = append(args, "-f", "-")
	}
	return h.prepare(controlplane.Program("kubectl"), h.blockYAML(manifests), args...).start()
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// signal reaches the process's children too, as a terminal's does.
func (p *process) signal(signal syscall.Signal) {
	if !p.hasEnded() {
		_ = syscall.Kill(-p.command.Process.Pid, signal) // It may just have ended.
	}
}

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	p.cutOff()
	<-p.ended
}

// wait returns the exit code.
func (p *process) wait() int {
	p.h.t.Helper()
	p.h.Eventually(p.ended).Should(BeClosed(), "%v should end", p.command.Args)
	return p.command.ProcessState.ExitCode()
}

// exits returns the output.
func (p *process) exits(code int) string {
	p.h.t.Helper()
	p.h.Expect(p.wait()).To(Equal(code), "the exit code of %v, which printed:\n%s", p.command.Args, p.output)
	return p.output.String()
}

func (p *process) waitOutput(words ...string) {
	p.h.t.Helper()
	p.h.Eventually(p.output.String).Should(containAll(words...))
}

package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/forcesync/forcesync/internal/helm"
	"github.com/forcesync/forcesync/internal/tenant"
)

// helmRun is one Helm process, and what is done about its requests.
type helmRun struct {
	*plugin
	flags   *helmFlags
	history helm.History
	// work outlasts Helm's requests, and ends at the second interrupt.
	work context.Context

	// current is the revision that Helm is writing. It is nil until a plan has been accepted.
	current atomic.Pointer[revision]

	// turn is held while a plan is made or package force writes. Helm sends some writes at once, and
	// after an interrupt it rolls back beside its own upgrade.
	turn sync.Mutex

	mu sync.Mutex
	// putOff are the changes of old records that wait for the next revision to be accepted.
	putOff []*helm.Request
}

func (p *plugin) runHelm(ctx context.Context, flags *helmFlags, args []string) error {
	kind, err := helm.RecordKind(os.Getenv("HELM_DRIVER"))
	if err != nil {
		return err
	}
	user, err := p.user()
	if err != nil {
		return err
	}
	// Helm may read values from standard input.
	p.readsStdin = true
	run := &helmRun{plugin: p, flags: flags, history: helm.History{Client: user, Kind: kind}, work: ctx}
	if flags.isDryRun() {
		return run.dryRun(ctx, args)
	}
	// Standard output is Helm's.
	p.out = p.notes
	first, second, stopSignals := interrupts(ctx)
	defer stopSignals()
	run.work = second
	err = run.execute(args, p.streams.Out, func(request *helm.Request) (*http.Response, error) { return run.handle(first, request) })
	run.catchUp()
	if current := run.current.Load(); current != nil {
		err = errors.Join(err, current.end())
	}
	if err != nil && p.exitCode != ExitOK {
		p.notes.paragraph(red, "error: "+err.Error())
		return nil
	}
	return err
}

// execute runs the user's own Helm against a proxy, and takes over its exit code.
func (r *helmRun) execute(args []string, stdout io.Writer, handle func(*helm.Request) (*http.Response, error)) (err error) {
	config, err := r.connection.ToRESTConfig()
	if err != nil {
		return err
	}
	proxy, err := helm.Listen(config, handle)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, proxy.Close()) }()
	// A terminal sends its Ctrl-C to Helm too. Nobody else would send Helm a SIGTERM that is meant for the command.
	terminated, stop := signal.NotifyContext(r.work, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	command := exec.CommandContext(terminated, cmp.Or(os.Getenv("HELM_BIN"), "helm"), args...)
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	command.Env, command.Stdin, command.Stdout, command.Stderr = proxy.Environment(os.Environ()), r.streams.In, stdout, r.streams.ErrOut
	if err := command.Run(); command.ProcessState == nil {
		return fmt.Errorf("run Helm: %w", err)
	}
	if !command.ProcessState.Success() {
		r.exitCode = max(command.ProcessState.ExitCode(), ExitError)
	}
	return nil
}

// handle sees each request of Helm. Once starting has ended, no further replacement begins.
func (r *helmRun) handle(starting context.Context, request *helm.Request) (*http.Response, error) {
	current := r.current.Load()
	switch {
	case !request.Writes():
	case request.IsAboutRecord() && (request.Verb == "delete" || request.Verb == "update" && current == nil):
		r.mu.Lock()
		defer r.mu.Unlock()
		r.putOff = append(r.putOff, request)
		return request.Pretend()
	case request.IsAboutRecord() && request.Verb == "create":
		return r.beginRevision(starting, request)
	case current == nil:
	case request.IsAboutRecord():
		release, err := request.Release()
		if err != nil {
			return helm.Refuse(err)
		}
		current.beforeRecord(starting, release)
	case request.Verb == "delete":
		return current.delete(request)
	case request.WritesContent():
		return current.write(starting, request)
	}
	return request.Forward()
}

// beginRevision plans at Helm's first write of a revision, which is its record. A refusal there leaves no trace.
func (r *helmRun) beginRevision(starting context.Context, request *helm.Request) (*http.Response, error) {
	release, err := request.Release()
	if err == nil {
		err = r.accept(starting, release)
	}
	if err != nil {
		r.takePutOff()
		// Helm puts "failed to create" before this.
		return helm.Refuse(fmt.Errorf("stopped by the plugin before the new revision: %w", err))
	}
	r.catchUp()
	return request.Forward()
}

func (r *helmRun) accept(starting context.Context, release *helm.Release) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	failed := r.current.Load()
	if failed != nil {
		// The rollback takes over what that has left unfinished.
		failed.stop()
	}
	next, err := r.newRevision(r.work, release, failed)
	if err == nil {
		// To get back as much as can be is better than to stay in a failed upgrade.
		err = next.agree(starting, next.plan, r.flags.ignoreRefusals || next.undoes)
	}
	if err == nil {
		next.start()
		r.current.Store(next)
	}
	return err
}

func (r *helmRun) takePutOff() (changes []*helm.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	changes, r.putOff = r.putOff, nil
	return changes
}

// catchUp sends what was put off, such as the deletes of --history-max. If one fails, the next upgrade asks again.
func (r *helmRun) catchUp() {
	for _, request := range r.takePutOff() {
		request.ForwardLate(r.work)
	}
}

func (r *helmRun) historyIn(namespace string) helm.History {
	return helm.History{Client: r.history.Client, Kind: r.history.Kind, Namespace: namespace}
}

// names reports whether a request is about an object.
func (r *helmRun) names(request *helm.Request, object tenant.Ref) bool {
	if request.Name != object.Name || request.Namespace != object.Namespace || request.Resource.Group != tenant.GroupKind(object).Group {
		return false
	}
	resource, err := r.history.Client.Resource(object)
	return err == nil && resource.Resource == request.Resource.Resource
}

// Package controlplane runs a throwaway Kubernetes control plane on loopback: etcd, kube-apiserver
// and kube-controller-manager, from the directory in KUBEBUILDER_ASSETS. It has no nodes, so Pods
// stay Pending. It never reads or writes the user's kubeconfig.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

const (
	assetsVariable = "KUBEBUILDER_ASSETS"
	// startTimeout is generous because a busy machine may be compiling at the same time.
	startTimeout = 3 * time.Minute
)

// Options say what to put on the control plane.
type Options struct {
	// ConfigDir is the project's config directory. If it is set, the CRD and the shipped RBAC are
	// installed. Otherwise the cluster is bare.
	ConfigDir string
}

// Identity is a user of the control plane.
type Identity struct {
	// Config has no client-side rate limit. Copy it before changing it.
	Config *rest.Config
	// Kubeconfig is the path of a file that lasts until Stop.
	Kubeconfig string
}

// ControlPlane is a running cluster without nodes.
type ControlPlane struct {
	// Admin may do anything.
	Admin Identity
	// Operator is OperatorUser, with the shipped rights alone. It is set if Options.ConfigDir was.
	Operator Identity

	dir               string
	environment       *envtest.Environment
	controllerManager *exec.Cmd
	watchdog          *watchdog
}

// Start returns once the controllers are at work. The caller must call Stop. If the process
// dies first, the servers end with it.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	if os.Getenv(assetsVariable) == "" {
		return nil, fmt.Errorf("set %s to a directory with etcd, kube-apiserver and kube-controller-manager, or use make", assetsVariable)
	}
	dir, err := os.MkdirTemp("", "forcesync-controlplane-")
	if err != nil {
		return nil, err
	}
	plane := &ControlPlane{dir: dir, environment: newEnvironment(dir)}
	if plane.watchdog, err = startWatchdog(ctx, dir); err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	if err := plane.start(ctx, options); err != nil {
		return nil, errors.Join(err, plane.Stop())
	}
	return plane, nil
}

// Program returns the path of a program, such as kubectl, that comes with the control plane.
func Program(name string) string {
	return filepath.Join(os.Getenv(assetsVariable), name)
}

func newEnvironment(dir string) *envtest.Environment {
	environment := &envtest.Environment{
		// Left unset, USE_EXISTING_CLUSTER would point everything at the user's own cluster.
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  time.Minute,
	}
	environment.ControlPlane.Etcd = &envtest.Etcd{DataDir: filepath.Join(dir, "etcd")}
	server := environment.ControlPlane.GetAPIServer()
	// A directory of our own keeps the certificates through a restart.
	server.CertDir = dir
	server.Configure().
		Set("service-cluster-ip-range", "10.96.0.0/16").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Disable("disable-admission-plugins").
		// Without these two, open watches delay a shutdown by a minute.
		Set("shutdown-watch-termination-grace-period", "1s").
		Set("shutdown-send-retry-after", "true")
	return environment
}

func (p *ControlPlane) start(ctx context.Context, options Options) error {
	if _, err := p.environment.Start(); err != nil {
		return err
	}
	// envtest makes certificates for webhooks, outside our directory. There are none.
	err := p.environment.WebhookInstallOptions.Cleanup()
	if err != nil {
		return err
	}
	if p.Admin, err = p.AddUser("admin", "system:masters"); err != nil {
		return err
	}
	// The garbage collector looks for new kinds only every 30 seconds, so the CRD goes in first.
	if options.ConfigDir != "" {
		if err := p.install(ctx, options.ConfigDir); err != nil {
			return err
		}
	}
	return p.startControllerManager(ctx)
}

// AddUser makes credentials for a user, who has only the rights that are bound to the name or groups.
func (p *ControlPlane) AddUser(name string, groups ...string) (Identity, error) {
	user, err := p.environment.AddUser(envtest.User{Name: name, Groups: groups}, &rest.Config{QPS: -1})
	if err != nil {
		return Identity{}, fmt.Errorf("add user %s: %w", name, err)
	}
	kubeconfig, err := user.KubeConfig()
	if err != nil {
		return Identity{}, fmt.Errorf("add user %s: %w", name, err)
	}
	path := filepath.Join(p.dir, name+".kubeconfig")
	return Identity{Config: user.Config(), Kubeconfig: path}, os.WriteFile(path, kubeconfig, 0o600)
}

// RestartAPIServer stops the API server and starts it again, with the same address, data and credentials.
func (p *ControlPlane) RestartAPIServer() error {
	server := p.environment.ControlPlane.GetAPIServer()
	if err := server.Stop(); err != nil {
		return fmt.Errorf("stop the API server: %w", err)
	}
	// Start leaves the rendered flags here, and would add them to the configured ones.
	server.Args = nil
	return server.Start()
}

// Stop ends the programs and removes their files.
func (p *ControlPlane) Stop() error {
	defer p.watchdog.dismiss()
	p.stopControllerManager()
	return errors.Join(p.environment.Stop(), os.RemoveAll(p.dir))
}

// await repeats check until it passes, and otherwise returns its last error.
func await(ctx context.Context, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	return errors.Join(err, last)
}

// Demo shows a replacement and a refused typo, by the command line and by the operator, on a throwaway control plane. Run it with "make demo".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

const storyTimeout = 3 * time.Minute

func main() {
	programs := flag.String("programs", "bin", "the directory with forcesync and kubectl-forcesync")
	flag.Parse()
	log.SetLogger(logr.Discard())

	// The signals stay caught until the exit, so that a second Ctrl-C cannot cut the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, *programs)
	switch {
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "Interrupted.")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, programs string) (err error) {
	if programs, err = filepath.Abs(programs); err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "forcesync-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()

	say("Starting etcd, kube-apiserver, kube-controller-manager and the operator on loopback.")
	plane, err := controlplane.Start(ctx, controlplane.Options{ConfigDir: "config"})
	if err != nil {
		return err
	}
	defer func() {
		say("Stopping the control plane and removing its files.")
		err = errors.Join(err, plane.Stop())
	}()

	ctx, cancel := context.WithTimeout(ctx, storyTimeout)
	defer cancel()
	var operatorLog strings.Builder
	operator := cli.Isolated(filepath.Join(programs, "forcesync"), plane.Operator.Kubeconfig, home).
		Command(ctx, "--namespace="+controlplane.OperatorNamespace, "--health-probe-bind-address=0")
	operator.Stderr = &operatorLog
	if err := operator.Start(); err != nil {
		return err
	}

	s := story{kubectl: cli.Isolated(controlplane.Program("kubectl"), plane.Admin.Kubeconfig, home)}
	s.kubectl.Env = append(s.kubectl.Env, "PATH="+programs)
	if err = s.tellCommandLine(ctx); err == nil {
		err = s.tellOperator(ctx)
	}
	cancel()
	_ = operator.Wait() // It reports only that it was killed.
	if err != nil {
		return fmt.Errorf("%w\nThe operator's log:\n%s", err, &operatorLog)
	}
	return nil
}

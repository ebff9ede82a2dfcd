package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/forcesync/forcesync/test/controlplane"
)

// operator is cmd/forcesync as a process of its own, with its default settings and the shipped rights.
type operator struct {
	dir        string
	kubeconfig string

	program        string
	metricsAddress string
	process        *exec.Cmd
}

// restart returns once a new process is at work.
func (o *operator) restart(ctx context.Context) (err error) {
	o.stop()
	if o.program == "" {
		if o.program, err = build(ctx, o.dir, "forcesync"); err != nil {
			return err
		}
	}
	if o.metricsAddress, err = freeAddress(ctx); err != nil {
		return err
	}
	process := exec.CommandContext(ctx, o.program,
		"--kubeconfig="+o.kubeconfig,
		"--namespace="+controlplane.OperatorNamespace,
		"--health-probe-bind-address=0",
		"--metrics-bind-address="+o.metricsAddress,
		"--metrics-secure=false",
	)
	logPath := filepath.Join(o.dir, "operator.log")
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	process.Stdout, process.Stderr = log, log
	if err := process.Start(); err != nil {
		return err
	}
	o.process = process

	err = o.await(ctx, time.Minute, func(metrics map[string]*dto.MetricFamily) bool {
		return sum(metrics["controller_runtime_max_concurrent_reconciles"]) > 0
	})
	if err != nil {
		output, _ := os.ReadFile(logPath)
		return fmt.Errorf("start the operator: %w\n%s", err, output)
	}
	return nil
}

// build compiles one of the project's programs into dir.
func build(ctx context.Context, dir, name string) (string, error) {
	program := filepath.Join(dir, name)
	compiler := exec.CommandContext(ctx, "go", "build", "-o", program, "./cmd/"+name)
	compiler.Dir = projectRoot
	if output, err := compiler.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, output)
	}
	return program, nil
}

func (o *operator) stop() {
	if o.process == nil {
		return
	}
	// It may have ended already, on the terminal's Ctrl-C.
	_ = o.process.Process.Kill()
	_ = o.process.Wait()
	o.process = nil
}

// awaitPasses returns once this process has made so many passes and has no other to make.
func (o *operator) awaitPasses(ctx context.Context, count int) error {
	return o.await(ctx, patience, func(metrics map[string]*dto.MetricFamily) bool {
		return sum(metrics["controller_runtime_reconcile_total"]) >= count &&
			sum(metrics["controller_runtime_active_workers"])+sum(metrics["workqueue_depth"]) == 0
	})
}

func (o *operator) await(ctx context.Context, timeout time.Duration, done func(map[string]*dto.MetricFamily) bool) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, timeout, false, func(ctx context.Context) (bool, error) {
		var metrics map[string]*dto.MetricFamily
		metrics, last = o.metrics(ctx)
		return last == nil && done(metrics), nil
	})
	return errors.Join(err, last)
}

func (o *operator) metrics(ctx context.Context) (map[string]*dto.MetricFamily, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+o.metricsAddress+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return parseMetrics(response.Body)
}

// peakMiB is the most resident memory that this process has had.
func (o *operator) peakMiB() (float64, error) {
	process, err := procfs.NewProc(o.process.Process.Pid)
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return float64(status.VmHWM) / (1 << 20), err
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

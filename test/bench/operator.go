package main

import (
	"bytes"
	"context"
	"encoding/json"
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
	// The process outlives ctx, which bounds only the start.
	process := exec.CommandContext(context.WithoutCancel(ctx), o.program,
		"--kubeconfig="+o.kubeconfig,
		"--namespace="+controlplane.OperatorNamespace,
		"--health-probe-bind-address=0",
		"--metrics-bind-address="+o.metricsAddress,
		"--metrics-secure=false",
		"--zap-time-encoding=rfc3339nano",
	)
	log, err := os.Create(o.logPath())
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
		output, _ := os.ReadFile(o.logPath())
		return fmt.Errorf("start the operator: %w\n%s", err, output)
	}
	return nil
}

func (o *operator) logPath() string { return filepath.Join(o.dir, "operator.log") }

// syncedAt is when the process's cache had synced. controller-runtime starts the workers then.
func (o *operator) syncedAt() (time.Time, error) {
	output, err := os.ReadFile(o.logPath())
	for line := range bytes.Lines(output) {
		var entry struct {
			At      time.Time `json:"ts"`
			Message string    `json:"msg"`
		}
		if json.Unmarshal(line, &entry) == nil && entry.Message == "Starting workers" {
			return entry.At, nil
		}
	}
	return time.Time{}, errors.Join(errors.New("the operator's log does not say when its workers started"), err)
}

// requests is how many this process has sent, as itself or as a tenant.
func (o *operator) requests(ctx context.Context) (int, error) {
	metrics, err := o.metrics(ctx)
	return sum(metrics["rest_client_requests_total"]), err
}

func (o *operator) cpuSeconds() (float64, error) {
	process, err := procfs.NewProc(o.process.Process.Pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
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

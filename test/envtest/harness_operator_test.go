package envtest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/forcesync/forcesync/controllers"
)

// operator is one life of the operator. Nothing in its memory reaches the next.
type operator struct {
	// cutOff fails the requests that are waiting or yet to come.
	cutOff context.CancelFunc
	// stop shuts the operator down as SIGTERM does, and waits for that.
	stop func()
}

// startOperator starts an operator, beside any that is running.
func (h *harness) startOperator() {
	h.t.Helper()
	connected, cutOff := context.WithCancel(h.ctx)
	config := rest.CopyConfig(h.cluster.Operator.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return &faultTransport{next: next, traffic: h.traffic, connected: connected}
	})
	manager, err := controllers.NewManager(config, ctrl.Options{
		Logger:  h.log.logger(),
		Metrics: metricsserver.Options{BindAddress: "0"},
	}, h.options)
	h.must(err)

	running, cancel := context.WithCancel(h.ctx)
	ended := make(chan error, 1)
	go func() { ended <- manager.Start(running) }()

	started := &operator{cutOff: cutOff, stop: sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil && connected.Err() == nil {
			h.t.Errorf("the operator ended with an error: %v", err)
		}
		cutOff()
	})}
	h.t.Cleanup(started.crash)
	h.operator = started
}

// crash ends the operator as SIGKILL does: no further request leaves it.
func (o *operator) crash() {
	o.cutOff()
	o.stop()
}

// restartOperator crashes the operator and starts another.
func (h *harness) restartOperator() {
	h.t.Helper()
	h.operator.crash()
	h.startOperator()
}

type logBuffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

// logger is more verbose than --zap-log-level=debug, and less than the level at which client-go prints bodies.
func (l *logBuffer) logger() logr.Logger {
	return funcr.New(func(prefix, args string) {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		fmt.Fprintln(&l.text, time.Now().Format(stampLayout), prefix, args)
	}, funcr.Options{Verbosity: 2})
}

func (l *logBuffer) String() string {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.String()
}

func (l *logBuffer) Write(text []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(text)
}

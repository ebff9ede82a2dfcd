package envtest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type sendRequest func() (*http.Response, error)

// fault stands in for the API server for a number of requests.
type fault struct {
	filters   []requestFilter
	remaining int
	inject    func(connected context.Context, r request, send sendRequest) (*http.Response, error)
}

func (t *traffic) addFault(f *fault) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.faults = append(t.faults, f)
}

// takeFault calls the filters under the lock, so they may keep count.
func (t *traffic) takeFault(r request) *fault {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, f := range t.faults {
		if f.remaining > 0 && r.passes(f.filters) {
			f.remaining--
			return f
		}
	}
	return nil
}

// clearFaults withdraws the faults that have not struck yet.
func (h *harness) clearFaults() {
	h.traffic.mutex.Lock()
	defer h.traffic.mutex.Unlock()
	h.traffic.faults = nil
}

// nthRequest passes the nth request that it sees, counting from 1. It goes last among a fault's filters.
func nthRequest(n int) requestFilter {
	return func(request) bool {
		n--
		return n == 0
	}
}

// gate holds one request, so that the test can act at an exact point. The test then calls release,
// or crashes the operator.
type gate struct {
	h        *harness
	held     atomic.Pointer[request]
	released chan struct{}
}

// pauseBefore holds the next such request before it is sent.
func (h *harness) pauseBefore(filters ...requestFilter) *gate {
	g := &gate{h: h, released: make(chan struct{})}
	h.traffic.addFault(&fault{filters, 1, func(connected context.Context, r request, send sendRequest) (*http.Response, error) {
		g.hold(connected, r)
		return send()
	}})
	return g
}

// pauseAfter holds the reply to the next such request. After a crash, the reply is lost.
func (h *harness) pauseAfter(filters ...requestFilter) *gate {
	g := &gate{h: h, released: make(chan struct{})}
	h.traffic.addFault(&fault{filters, 1, func(connected context.Context, r request, send sendRequest) (*http.Response, error) {
		response, err := send()
		g.hold(connected, r)
		if err == nil && connected.Err() != nil {
			_ = response.Body.Close()
			return nil, errCutOff
		}
		return response, err
	}})
	return g
}

func (g *gate) hold(connected context.Context, r request) {
	g.held.Store(&r)
	select {
	case <-g.released:
	case <-connected.Done():
	}
}

func (g *gate) reached() bool { return g.held.Load() != nil }

// wait returns the request once it is held.
func (g *gate) wait() request {
	g.h.t.Helper()
	g.h.Eventually(g.reached).Should(BeTrue(), "the operator never made the request")
	return *g.held.Load()
}

func (g *gate) release() { close(g.released) }

// failRequests answers the next such requests with an HTTP error, without sending them. The result counts them.
func (h *harness) failRequests(times, code int, filters ...requestFilter) *atomic.Int32 {
	return h.addErrorFault(times, code, false, filters)
}

// failReplies is failRequests for requests that do take effect, as when a proxy gives up waiting.
func (h *harness) failReplies(times, code int, filters ...requestFilter) *atomic.Int32 {
	return h.addErrorFault(times, code, true, filters)
}

func (h *harness) addErrorFault(times, code int, takesEffect bool, filters []requestFilter) *atomic.Int32 {
	struck := &atomic.Int32{}
	h.traffic.addFault(&fault{filters, times, func(_ context.Context, r request, send sendRequest) (*http.Response, error) {
		defer struck.Add(1)
		if takesEffect {
			response, err := send()
			if err != nil {
				return nil, err
			}
			_ = response.Body.Close()
		}
		resource := schema.GroupResource{Group: r.APIGroup, Resource: r.Resource}
		status := apierrors.NewGenericServerResponse(code, r.Verb, resource, r.Name, "injected fault", 0, false).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		recorder := httptest.NewRecorder()
		recorder.Header().Set("Content-Type", "application/json")
		recorder.WriteHeader(code)
		err := json.NewEncoder(recorder).Encode(status)
		return recorder.Result(), err
	}})
	return struck
}

// watchStream is the body of an open watch.
type watchStream struct {
	io.ReadCloser
	request   request
	connected context.Context
	frozen    atomic.Pointer[chan struct{}]
	dropped   atomic.Bool
	closed    atomic.Bool
}

func (w *watchStream) Close() error {
	w.closed.Store(true)
	return w.ReadCloser.Close()
}

func (w *watchStream) Read(buffer []byte) (int, error) {
	n, err := w.ReadCloser.Read(buffer)
	if thawed := w.frozen.Load(); thawed != nil {
		select {
		case <-*thawed:
		case <-w.connected.Done():
		}
	}
	if w.dropped.Load() {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

// watches waits until such a watch has been opened, and returns them all.
func (h *harness) watches(filters []requestFilter) []*watchStream {
	h.t.Helper()
	var streams []*watchStream
	h.Eventually(func() int {
		h.traffic.mutex.Lock()
		defer h.traffic.mutex.Unlock()
		for _, stream := range h.traffic.watches {
			if stream.request.passes(filters) && stream.connected.Err() == nil && !stream.dropped.Load() {
				streams = append(streams, stream)
			}
		}
		return len(streams)
	}).ShouldNot(BeZero(), "the operator has opened no such watch")
	return streams
}

// freezeWatches delays the events of open watches until thaw, which makes the caches behind them stale.
func (h *harness) freezeWatches(filters ...requestFilter) (thaw func()) {
	h.t.Helper()
	thawed := make(chan struct{})
	for _, stream := range h.watches(filters) {
		stream.frozen.Store(&thawed)
	}
	return func() { close(thawed) }
}

// dropWatches breaks open watches. Events that a freeze has delayed are lost.
func (h *harness) dropWatches(filters ...requestFilter) {
	h.t.Helper()
	for _, stream := range h.watches(filters) {
		stream.dropped.Store(true)
		_ = stream.Close()
	}
}

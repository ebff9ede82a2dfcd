package controllers

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// leaseDuration is controller-runtime's default.
const leaseDuration = 15 * time.Second

var errLeaseOver = errors.New("this operator's lease has run out, so another may be the leader")

// leaseGuard stops the writes of a leader whose lease has run out by its own clock. One that was frozen
// would otherwise act on what it knew before, for as long as it takes to find out that it is deposed.
type leaseGuard struct {
	clock clock.PassiveClock
	// renewedAt is when the last accepted write of the lease was sent. It is nil until this process leads.
	renewedAt atomic.Pointer[time.Time]
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// observe wraps the leader election's transport.
func (g *leaseGuard) observe(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		sentAt := g.clock.Now()
		response, err := next.RoundTrip(request)
		if err == nil && request.Method != http.MethodGet && response.StatusCode/100 == 2 && strings.Contains(request.URL.Path, "/leases") {
			g.renewedAt.Store(&sentAt)
		}
		return response, err
	})
}

// guard wraps all other transports.
func (g *leaseGuard) guard(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if renewedAt := g.renewedAt.Load(); renewedAt != nil && request.Method != http.MethodGet && g.clock.Since(*renewedAt) >= leaseDuration {
			return nil, errLeaseOver
		}
		return next.RoundTrip(request)
	})
}

package tenant

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// throttleMemory is how long an account is treated as throttled after the server has last said so.
	throttleMemory = time.Minute
	// writePatience keeps slow rehearsals from delaying the create of an object that is missing.
	writePatience = 2 * time.Second
)

// throttles sends the requests of a throttled account one at a time. The server tells all that it turns
// away to come back at the same moment, so sent together they would be turned away again and again.
type throttles struct {
	mu       sync.Mutex
	accounts map[Account]*throttle
}

type throttle struct {
	turn *semaphore.Weighted
	end  *time.Timer
}

type throttledTransport struct {
	*throttles
	account Account
	next    http.RoundTripper
}

func (t throttledTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if throttled := t.of(t.account); throttled != nil {
		defer throttled.await(request)()
	}
	response, err := t.next.RoundTrip(request)
	// Priority and fairness answers in plain text. A disruption budget's 429 is a Status.
	if err == nil && response.StatusCode == http.StatusTooManyRequests && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		t.note(t.account)
	}
	return response, err
}

// await returns when it is the request's turn, or when it cannot wait any longer.
func (t *throttle) await(request *http.Request) (done func()) {
	ctx := request.Context()
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, writePatience)
		defer cancel()
	}
	if t.turn.Acquire(ctx, 1) != nil {
		return func() {}
	}
	return func() { t.turn.Release(1) }
}

func (t *throttles) of(account Account) *throttle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.accounts[account]
}

func (t *throttles) note(account Account) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.accounts[account]; known != nil {
		known.end.Reset(throttleMemory)
		return
	}
	t.accounts[account] = &throttle{semaphore.NewWeighted(1), time.AfterFunc(throttleMemory, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.accounts, account)
	})}
}

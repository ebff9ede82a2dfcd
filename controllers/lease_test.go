package controllers

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
)

func TestLeaderWhoseLeaseHasRunOutWritesNothing(t *testing.T) {
	g, clock := NewWithT(t), clocktesting.NewFakeClock(time.Now())
	lease, code := &leaseGuard{clock: clock}, http.StatusOK
	server := roundTripper(func(*http.Request) (*http.Response, error) { return &http.Response{StatusCode: code}, nil })
	send := func(through http.RoundTripper, method, path string) error {
		_, err := through.RoundTrip(httptest.NewRequest(method, path, nil)) //nolint:bodyclose // There is no body.
		return err
	}
	renew := func() {
		g.Expect(send(lease.observe(server), http.MethodPut, "/apis/coordination.k8s.io/v1/leases/a")).To(Succeed())
	}
	write := func() error { return send(lease.guard(server), http.MethodPatch, "/apis/batch/v1/jobs/a") }

	renew()
	clock.Step(leaseDuration - time.Second)
	g.Expect(write()).To(Succeed())

	clock.Step(time.Second)
	code = http.StatusConflict
	renew()
	g.Expect(write()).To(MatchError(errLeaseOver))
	g.Expect(send(lease.guard(server), http.MethodGet, "/apis/batch/v1/jobs/a")).To(Succeed())

	code = http.StatusOK
	renew()
	g.Expect(write()).To(Succeed())
}

// Package tenant is the only way to reach a target: clients and watches that impersonate a
// ServiceAccount.
package tenant

import (
	"fmt"
	"net/http"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

// Cluster holds what all tenants share: the connection, and what the server says about its kinds.
type Cluster struct {
	config    *rest.Config
	transport http.RoundTripper
	catalog   *catalog
	schemas   *schemas
	throttles *throttles
}

// Connect prepares clients for the API server of config. It sends no request.
func Connect(config *rest.Config) (*Cluster, error) {
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	// The server's priority and fairness is the rate limit.
	config.QPS = -1
	// Warnings can quote values, so they are returned to the caller and never logged.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	base, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to the API server: %w", err)
	}
	kinds, err := discovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: base, Timeout: requestTimeout})
	if err != nil {
		return nil, fmt.Errorf("connect to the API server: %w", err)
	}
	return &Cluster{config, base, &catalog{discovery: kinds}, &schemas{discovery: kinds}, &throttles{accounts: map[Account]*throttle{}}}, nil
}

// As returns a client that impersonates a ServiceAccount.
func (c *Cluster) As(account Account) (*Client, error) {
	// Impersonation has to wrap the transport: a client built on a shared one ignores config.Impersonate.
	impersonating := transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: account.User()}, c.transport)
	return c.client(account, throttledTransport{c.throttles, account, impersonating})
}

// Direct returns a client that impersonates nobody, for a one-off run.
func (c *Cluster) Direct() (*Client, error) {
	return c.client(Account{}, throttledTransport{c.throttles, Account{}, c.transport})
}

// ForJournals returns the operator's own client. All tenants share it, so none of its requests waits for another.
func (c *Cluster) ForJournals() (*Client, error) { return c.client(Account{}, c.transport) }

func (c *Cluster) client(account Account, roundTripper http.RoundTripper) (*Client, error) {
	httpClient := &http.Client{Transport: roundTripper}
	restClient, err := rest.UnversionedRESTClientForConfigAndClient(c.config, httpClient)
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	return &Client{Account: account, Actor: account.Actor(), cluster: c, http: httpClient, rest: restClient}, nil
}

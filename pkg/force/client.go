package force

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Client makes requests as the user of its configuration. It is safe for concurrent use.
type Client struct {
	api       *tenant.Client
	scheme    runtime.ObjectTyper
	manager   string
	namespace string
	remedies  refusal.Remedies

	actor       atomic.Pointer[tenant.Actor]
	rooms       rollout.Rooms
	firstStatus rollout.FirstStatus
}

// Option is a setting of a [Client].
type Option func(*Client)

// WithFieldManager sets the name under which fields are applied. The default is forcesync. Under the
// name kubectl, objects are left so that both kinds of kubectl apply go on working.
func WithFieldManager(name string) Option { return func(c *Client) { c.manager = name } }

// WithNamespace sets the namespace of objects that name none, and of the journal of a cluster-scoped
// object. The default is default.
func WithNamespace(name string) Option { return func(c *Client) { c.namespace = name } }

// WithScheme sets how the kinds of typed objects are found. The default knows Kubernetes' own.
func WithScheme(kinds runtime.ObjectTyper) Option { return func(c *Client) { c.scheme = kinds } }

// Wording has the sentences with which messages say how to go on. The defaults name this package's methods.
type Wording struct {
	// Force follows a change that needs a recreate, and ForceConflicts a field that another manager has.
	Force, ForceConflicts string
	// Retry follows a create that was refused after the delete.
	Retry string
	// KeepClaims follows claims that cannot grow.
	KeepClaims string
}

// WithWording is for a program that shows messages to people who use it, and not this package.
func WithWording(wording Wording) Option {
	return func(c *Client) {
		c.remedies = refusal.Remedies{
			refusal.AllowRecreate: wording.Force, refusal.TakeField: wording.ForceConflicts, refusal.RetryRestored: wording.Retry, refusal.KeepClaims: wording.KeepClaims,
			refusal.UseOtherAccount: "Make the change as another user.",
			refusal.LeaveToOwner:    "Change the manifest in that ForceSync.",
			refusal.SplitSet:        "Change fewer objects at once.",
		}
	}
}

// New returns a client for the cluster of config. It sends no request.
func New(config *rest.Config, options ...Option) (*Client, error) {
	c := &Client{scheme: scheme.Scheme, manager: "forcesync", namespace: "default"}
	WithWording(Wording{
		Force: "To allow a recreate, call Force.", ForceConflicts: "Leave the field out, or call ForceConflicts.",
		Retry: "Change the object, or call Retry.", KeepClaims: "Remove the cause, or call KeepClaims.",
	})(c)
	for _, option := range options {
		option(c)
	}
	if config == nil || c.manager == "" || c.namespace == "" {
		return nil, errors.New("force.New needs a configuration, and a field manager and a namespace that are not empty")
	}
	cluster, err := tenant.Connect(config)
	if err != nil {
		return nil, err
	}
	if c.api, err = cluster.Direct(); err != nil {
		return nil, err
	}
	return c, nil
}

// apiFor returns a client that knows who it is, if the delete of one of the objects could lock it out.
func (c *Client) apiFor(ctx context.Context, objects []manifest.Object) (*tenant.Client, error) {
	if !slices.ContainsFunc(objects, func(object manifest.Object) bool {
		kind := object.GroupVersionKind().GroupKind()
		return kind.Group == rbacv1.GroupName || kind == schema.GroupKind{Kind: "ServiceAccount"} || kind == namespaceKind
	}) {
		return c.api, nil
	}
	if c.actor.Load() == nil {
		actor, err := c.api.WhoAmI(ctx)
		if err != nil && !refusal.Denial(err) {
			return nil, err
		}
		c.actor.Store(&actor)
	}
	api := *c.api
	api.Actor = *c.actor.Load()
	return &api, nil
}

package plugin

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
)

var forceSyncKind = v1alpha1.GroupVersion.WithKind("ForceSync")

// cluster is the connection that kubectl's flags describe.
type cluster struct {
	client.WithWatch
	namespace string
}

func (p *plugin) connect() (*cluster, error) {
	namespace, _, err := p.connection.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	config, err := p.connection.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	// The server's own fairness limits the rate; the default of 5 a second would stall a plan.
	config.QPS = -1
	config.WarningHandlerWithContext = rest.NoWarnings{}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	connected, err := client.NewWithWatch(config, client.Options{Scheme: scheme})
	return &cluster{WithWatch: connected, namespace: namespace}, err
}

// user returns a client for targets, with the user's own rights.
func (p *plugin) user() (*tenant.Client, error) {
	config, err := p.connection.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	connected, err := tenant.Connect(config)
	if err != nil {
		return nil, err
	}
	return connected.Direct()
}

func (c *cluster) forceSync(ctx context.Context, name string) (*v1alpha1.ForceSync, error) {
	sync := &v1alpha1.ForceSync{}
	err := c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: name}, sync)
	switch {
	case meta.IsNoMatchError(err):
		return nil, errors.New("this cluster has no ForceSync API: install the operator, or choose another --context")
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("ForceSync %s not found in namespace %s", name, c.namespace)
	}
	return sync, err
}

// edit writes a change to the ForceSync as it is at the time of the write, unless nothing changes.
func (c *cluster) edit(ctx context.Context, name string, change func(*v1alpha1.ForceSync) error) (sync *v1alpha1.ForceSync, err error) {
	// A busy operator writes the status often, and each write is a conflict.
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	err = retry.RetryOnConflict(backoff, func() error {
		if sync, err = c.forceSync(ctx, name); err != nil {
			return err
		}
		before := sync.DeepCopy()
		if err := change(sync); err != nil || reflect.DeepEqual(before, sync) {
			return err
		}
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		return c.Patch(ctx, sync, patch, client.FieldOwner(v1alpha1.CommandLineManager))
	})
	return sync, err
}

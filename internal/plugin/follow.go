package plugin

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// follow gives observe the current state of a ForceSync and each later one, until it has seen enough.
func (c *cluster) follow(ctx context.Context, name string, observe func(*v1alpha1.ForceSync) (done bool, err error)) error {
	// A single look needs no right to watch.
	sync, err := c.forceSync(ctx, name)
	if err != nil {
		return err
	}
	if done, err := observe(sync); done || err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(logr.NewContext(ctx, logr.Discard()))
	defer fail(nil)
	_, err = watchtools.UntilWithSync(ctx, oneForceSync{ctx, fail, c, name}, sync, nil, func(event watch.Event) (bool, error) {
		if event.Type == watch.Deleted {
			return false, fmt.Errorf("ForceSync %s was deleted", name)
		}
		return observe(event.Object.(*v1alpha1.ForceSync))
	})
	if wait.Interrupted(err) {
		return context.Cause(ctx)
	}
	return err
}

// oneForceSync is a cache.ListerWatcher. A request that fails ends the command, where an informer
// would try again for ever.
type oneForceSync struct {
	ctx     context.Context
	fail    context.CancelCauseFunc
	cluster *cluster
	name    string
}

// List is a get, so that it needs no right to list.
func (o oneForceSync) List(metav1.ListOptions) (runtime.Object, error) {
	sync, err := o.cluster.forceSync(o.ctx, o.name)
	if err != nil {
		o.fail(err)
		return nil, err
	}
	return &v1alpha1.ForceSyncList{Items: []v1alpha1.ForceSync{*sync}}, nil
}

func (o oneForceSync) Watch(options metav1.ListOptions) (watch.Interface, error) {
	// The first watch has no resourceVersion, and with an older etcd the server refuses bookmarks for that.
	options.AllowWatchBookmarks = false
	watcher, err := o.cluster.Watch(o.ctx, &v1alpha1.ForceSyncList{},
		&client.ListOptions{Namespace: o.cluster.namespace, Raw: &options}, client.MatchingFields{"metadata.name": o.name})
	if err != nil {
		o.fail(err)
	}
	return watcher, err
}

// IsWatchListSemanticsUnSupported keeps the informer from trying a watch that older servers refuse.
func (oneForceSync) IsWatchListSemanticsUnSupported() bool { return true }

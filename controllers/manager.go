package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/kinds"
	manifests "github.com/forcesync/forcesync/internal/source"
	"github.com/forcesync/forcesync/internal/tenant"
)

const (
	// DefaultConcurrent is how many ForceSyncs are reconciled at once, unless Options says otherwise.
	DefaultConcurrent = 16
	// DefaultMemoryLimit is that of the chart.
	DefaultMemoryLimit = 1 << 30

	orphanSweepInterval = time.Hour
)

// Options are the operator's settings.
type Options struct {
	// Namespace is the operator's own. Journals are kept there, and ForceSyncs there are refused.
	Namespace string
	// WatchNamespaces limits the operator to some namespaces. Empty means all.
	WatchNamespaces []string
	Concurrent      int
	// MemoryLimit is the process's, in bytes.
	MemoryLimit int64
	// NodePortRange is the API server's, which a dry run does not check.
	NodePortRange utilnet.PortRange
	// Clock is for windows, blockedAfterSeconds and timestamps.
	Clock clock.PassiveClock
	// FirstStatusWait is how long a new custom resource may take to get a status. Zero means 30 seconds.
	FirstStatusWait time.Duration
	// NoCache drops after every pass what a restart would lose, to show that nothing depends on it.
	NoCache bool
}

// NewManager returns a manager that runs the ForceSync controller. It sets the scheme and the cache itself.
func NewManager(config *rest.Config, settings ctrl.Options, options Options) (ctrl.Manager, error) {
	options.Concurrent = cmp.Or(options.Concurrent, DefaultConcurrent)
	options.NodePortRange = cmp.Or(options.NodePortRange, kinds.DefaultNodePorts)
	options.Clock = cmp.Or[clock.PassiveClock](options.Clock, clock.RealClock{})
	config = rest.CopyConfig(config)
	config.QPS = -1
	lease := &leaseGuard{clock: clock.RealClock{}}
	settings.LeaseDuration, settings.LeaderElectionConfig = new(leaseDuration), rest.CopyConfig(config)
	settings.LeaderElectionConfig.Wrap(lease.observe)
	config.Wrap(lease.guard)

	settings.Scheme = runtime.NewScheme()
	if err := errors.Join(v1alpha1.AddToScheme(settings.Scheme), corev1.AddToScheme(settings.Scheme), eventsv1.AddToScheme(settings.Scheme)); err != nil {
		return nil, err
	}
	settings.Cache = cache.Options{DefaultTransform: keepOnlyApprover}
	if len(options.WatchNamespaces) > 0 {
		settings.Cache.DefaultNamespaces = map[string]cache.Config{}
	}
	for _, namespace := range options.WatchNamespaces {
		settings.Cache.DefaultNamespaces[namespace] = cache.Config{}
	}
	mgr, err := ctrl.NewManager(config, settings)
	if err != nil {
		return nil, fmt.Errorf("make the manager: %w", err)
	}
	direct, err := client.New(config, client.Options{Scheme: settings.Scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	cluster, err := tenant.Connect(config)
	if err != nil {
		return nil, err
	}
	own, err := cluster.ForJournals()
	if err != nil {
		return nil, err
	}
	r := &reconciler{
		Options: options, cache: mgr.GetCache(), api: direct, cluster: cluster,
		journals: journal.Store{Client: own, Namespace: options.Namespace},
		events:   newEventSender(direct),
		shares:   newShares(options.Concurrent), memory: manifests.NewMemory(cmp.Or(options.MemoryLimit, DefaultMemoryLimit)),
	}
	r.firstStatus.Wait, r.startup.interrupted = options.FirstStatusWait, sets.New[types.NamespacedName]()
	return mgr, errors.Join(r.register(mgr), mgr.Add(manager.RunnableFunc(r.sweepOrphans)), mgr.Add(manager.RunnableFunc(r.finishAtShutdown)))
}

func (r *reconciler) register(mgr ctrl.Manager) error {
	targets := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
		r.watches, r.wake = tenant.NewWatches(ctx), queue.Add
		return nil
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&v1alpha1.ForceSync{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: needsReconcile})).
		Watches(&v1alpha1.ForceSync{}, handler.Funcs{CreateFunc: r.startup.prioritize}).
		WatchesMetadata(&corev1.ServiceAccount{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		WatchesRawSource(targets).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: r.Concurrent,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](10*time.Millisecond, 10*time.Second),
			UsePriorityQueue:        new(true),
			SkipNameValidation:      new(true),
		}).
		Complete(r)
}

// needsReconcile leaves out the operator's own status writes.
func needsReconcile(update event.UpdateEvent) bool {
	old, next := update.ObjectOld, update.ObjectNew
	lostFinalizer := controllerutil.ContainsFinalizer(old, v1alpha1.Finalizer) && !controllerutil.ContainsFinalizer(next, v1alpha1.Finalizer)
	return old.GetUID() != next.GetUID() || old.GetGeneration() != next.GetGeneration() || lostFinalizer ||
		predicate.AnnotationChangedPredicate{}.Update(update)
}

// usersOf returns the ForceSyncs that act as an account.
func (r *reconciler) usersOf(ctx context.Context, account client.Object) []ctrl.Request {
	var list v1alpha1.ForceSyncList
	if err := r.cache.List(ctx, &list, client.InNamespace(account.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		return nil
	}
	var requests []ctrl.Request
	for i := range list.Items {
		if fs := &list.Items[i]; fs.Spec.ServiceAccountName == account.GetName() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(fs)})
		}
	}
	return requests
}

// sweepOrphans removes the journals of ForceSyncs whose finalizer somebody removed by hand.
func (r *reconciler) sweepOrphans(ctx context.Context) error {
	uidOf := func(ctx context.Context, name types.NamespacedName) (types.UID, error) {
		found, err := r.lookup(ctx, name)
		return found.UID, err
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := r.journals.SweepOrphans(ctx, r.WatchNamespaces, uidOf); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Could not sweep orphaned journals")
		}
	}, orphanSweepInterval)
	return nil
}

func accountMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}}
}

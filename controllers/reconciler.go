package controllers

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/source"
	"github.com/forcesync/forcesync/internal/tenant"
)

// recordTimeout bounds the last status write, which goes on through a shutdown.
const recordTimeout = 15 * time.Second

// roomPoll is how often a large ForceSync asks for its share of the memory.
const roomPoll = 250 * time.Millisecond

type reconciler struct {
	Options
	cache    client.Reader
	api      client.Client
	cluster  *tenant.Cluster
	journals journal.Store
	events   *eventSender

	// watches and wake are set before the first reconcile.
	watches *tenant.Watches
	wake    func(ctrl.Request)

	masterKey atomic.Pointer[[]byte]
	// journalOwners had a journal when the operator started.
	journalOwners atomic.Pointer[sets.Set[types.UID]]
	rooms         rollout.Rooms
	firstStatus   rollout.FirstStatus
	startup       startup
	shares        *shares
	memory        *source.Memory

	trackers sync.Map // types.NamespacedName → *tracker
}

// tracker is what is remembered about one ForceSync between reconciles.
type tracker struct {
	// turn is held during a pass, since the last one at a shutdown does not come from the queue.
	turn sync.Mutex

	uid     types.UID
	cache   rollout.Cache
	sources source.Loader
	client  *tenant.Client

	// generation and requestedAt are those of the last full resync, at resyncedAt.
	generation  int64
	requestedAt string
	resyncedAt  time.Time
	// answeredAt is when a deleted ForceSync last had no request fail.
	answeredAt time.Time
	// halfAppliedAt is when a source stopped fitting the spec, until that is reported.
	halfAppliedAt time.Time
	// resourceVersion is that of the operator's last write.
	resourceVersion string
	// records are the status's, as last read or written. Unlike the rest, other ForceSyncs' passes read them.
	records atomic.Pointer[[]v1alpha1.ObjectStatus]
	// swept means that no journal is left that the status does not name.
	swept  bool
	unsent []*eventsv1.Event
	// shownReason labels the readiness metric.
	shownReason string
}

// Reconcile runs one pass over a ForceSync, and records it.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (result ctrl.Result, _ error) {
	if r.startup.mustWait(request.NamespacedName) {
		// Workers that put back thousands of ForceSyncs at full speed would slow those that go first.
		time.Sleep(headStartPoll)
		return ctrl.Result{RequeueAfter: time.Nanosecond}, nil
	}
	if !r.shares.take(request) {
		return ctrl.Result{}, nil
	}
	defer func() {
		for _, next := range r.shares.giveBack(request.Namespace) {
			r.wake(next)
		}
	}()
	defer func() {
		if r.startup.passed(request.NamespacedName) {
			// The queue would keep its high priority for ever.
			result.Priority = new(0)
		}
	}()
	fs, err := r.read(ctx, request)
	if fs == nil {
		if err == nil {
			r.forget(request.NamespacedName)
		}
		return ctrl.Result{}, err
	}
	tracker := r.trackerOf(ctx, request, fs)
	if fs.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(fs, v1alpha1.Finalizer) {
		r.forget(request.NamespacedName)
		return ctrl.Result{}, nil
	}
	tracker.turn.Lock()
	defer tracker.turn.Unlock()
	if ctx.Err() != nil {
		return ctrl.Result{}, nil
	}
	return r.pass(ctx, fs, tracker, false)
}

// pass deletes nothing if the operator is stopping.
func (r *reconciler) pass(ctx context.Context, fs *v1alpha1.ForceSync, tracker *tracker, stopping bool) (_ ctrl.Result, err error) {
	store, before := &store{reconciler: r, tracker: tracker, fs: fs}, fs.DeepCopy()
	store.publish()
	if err := store.holdFinalizer(ctx); err != nil {
		return resultOf(&rollout.Report{}, err)
	}
	runner := &rollout.Runner{Store: store, Clock: r.Clock, Cache: &tracker.cache, OwnerExists: r.ownerExists, Stopping: stopping}
	defer func() {
		if !tracker.sources.EndPass(tracker.cache.HeldBytes()) {
			tracker.cache.ForgetManifests()
		}
	}()
	set := r.load(ctx, before, tracker, runner)
	if set.Problem == source.ErrNoRoom && !isInterrupted(fs) {
		return ctrl.Result{RequeueAfter: roomPoll}, nil
	}
	store.key, store.wrapped = set.Key, tracker.sources.Wrapped(before, set.Key)
	set.Options.ApprovalOrigin = store.approvalOrigin(set)
	grace := tracker.excuseHalfApplied(before, &set, r.Clock.Now())
	report := run(ctx, runner, before, set)
	report.RetryAfter(grace)

	if !stopping {
		store.discardSources(ctx, runner.Client, report)
	}

	// What was done has to be recorded even if the operator is stopping: a Job that is not may run twice.
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if fs.DeletionTimestamp != nil && !stopping {
		err = store.closeDeleted(recording, report, runner, &set.Options)
	} else {
		err = store.close(recording, report)
	}
	store.wakeOwners(ctx, before)
	if grace == 0 {
		warnOfProblem(before, report)
	}
	tracker.unsent = append(tracker.unsent, logged(ctx, before, report)...)
	// Events would compete with the next batch of replacements, so they wait for it.
	if !report.NextBatch || err != nil || ctx.Err() != nil {
		r.events.send(tracker.unsent)
		tracker.unsent = nil
	}
	tracker.observe(store.fs, report)
	if r.NoCache {
		tracker.cache.Forget()
		tracker.sources.Forget()
	}
	report.RetryAfter(max(tracker.nextResyncIn(fs), time.Millisecond))
	return resultOf(report, err)
}

func resultOf(report *rollout.Report, err error) (ctrl.Result, error) {
	switch {
	case errors.Is(err, rollout.ErrStale), apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return ctrl.Result{RequeueAfter: 10 * time.Millisecond}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: report.RetryIn}, nil
}

// read returns a ForceSync that is no older than the operator's last write to it, or nil if there is none.
func (r *reconciler) read(ctx context.Context, request ctrl.Request) (*v1alpha1.ForceSync, error) {
	fs := &v1alpha1.ForceSync{}
	err := r.cache.Get(ctx, request.NamespacedName, fs)
	if known, ok := r.trackers.Load(request.NamespacedName); ok && err == nil {
		if order, incomparable := resourceversion.CompareResourceVersion(fs.ResourceVersion, known.(*tracker).resourceVersion); incomparable == nil && order < 0 {
			fs = &v1alpha1.ForceSync{}
			err = r.api.Get(ctx, request.NamespacedName, fs)
		}
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return fs, nil
}

func (r *reconciler) trackerOf(ctx context.Context, request ctrl.Request, fs *v1alpha1.ForceSync) *tracker {
	if known, ok := r.trackers.Load(request.NamespacedName); ok && known.(*tracker).uid == fs.UID {
		return known.(*tracker)
	}
	r.forget(request.NamespacedName)
	fresh := &tracker{uid: fs.UID, swept: !r.mayHaveJournals(ctx, fs.UID)}
	fresh.cache.Rooms, fresh.cache.FirstStatus = &r.rooms, &r.firstStatus
	fresh.sources.Memory = r.memory
	wake := func() { r.wake(request) }
	fresh.cache.Follower, fresh.sources.Follower = r.watches.Follower(wake), r.watches.Follower(wake)
	r.trackers.Store(request.NamespacedName, fresh)
	return fresh
}

func (r *reconciler) forget(name types.NamespacedName) {
	if known, ok := r.trackers.LoadAndDelete(name); ok {
		r.events.send(known.(*tracker).unsent)
		known.(*tracker).cache.Close()
		known.(*tracker).sources.Close()
		known.(*tracker).sources.EndPass(0)
		known.(*tracker).forgetMetrics(name)
	}
}

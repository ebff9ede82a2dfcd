package controllers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

// recordTimeout bounds the last status write, which goes on through a shutdown.
const recordTimeout = 15 * time.Second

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

	trackers sync.Map // types.NamespacedName → *tracker
}

// tracker is what is remembered about one ForceSync between reconciles.
type tracker struct {
	uid    types.UID
	memory rollout.Cache
	client *tenant.Client
	// resourceVersion is that of the operator's last write.
	resourceVersion string
	// swept means that no journal is left that the status does not name.
	swept  bool
	unsent []*eventsv1.Event
	// shownReason labels the readiness metric.
	shownReason string
}

// Reconcile runs one pass over a ForceSync, and records it.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	fs, err := r.read(ctx, request)
	if fs == nil {
		if err == nil {
			r.forget(request.NamespacedName)
		}
		return ctrl.Result{}, err
	}
	tracker := r.trackerOf(request, fs)
	ledger := &ledger{reconciler: r, tracker: tracker, fs: fs}
	if fs.DeletionTimestamp != nil && !ledger.hasFinalizer() {
		r.forget(request.NamespacedName)
		return ctrl.Result{}, nil
	}

	input := rollout.Input{ForceSync: fs.DeepCopy(), Store: ledger.forPass(), Cache: &tracker.memory, Clock: r.Clock, NodePorts: r.NodePortRange}
	input.Client, input.Obstacle = r.tenantOf(ctx, fs, tracker)
	report := rollout.Run(ctx, input)

	// What was done has to be recorded even if the operator is stopping: a Job that is not may run twice.
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	err = ledger.close(recording, report)
	tracker.unsent = append(tracker.unsent, logged(ctx, fs, report.Events)...)
	// Events would compete with the next batch of replacements, so they wait for it.
	if !report.NextBatch || err != nil || ctx.Err() != nil {
		r.events.send(tracker.unsent)
		tracker.unsent = nil
	}
	tracker.observe(ledger.fs, report)
	switch {
	case errors.Is(err, journal.ErrStale), apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return ctrl.Result{RequeueAfter: 10 * time.Millisecond}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	next := max(tracker.memory.NextFullResyncIn(fs), time.Millisecond)
	if report.RetryIn > 0 {
		next = min(next, report.RetryIn)
	}
	return ctrl.Result{RequeueAfter: next}, nil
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

func (r *reconciler) trackerOf(request ctrl.Request, fs *v1alpha1.ForceSync) *tracker {
	if known, ok := r.trackers.Load(request.NamespacedName); ok && known.(*tracker).uid == fs.UID {
		return known.(*tracker)
	}
	r.forget(request.NamespacedName)
	fresh := &tracker{uid: fs.UID}
	fresh.memory.Follower = r.watches.Follower(func() { r.wake(request) })
	r.trackers.Store(request.NamespacedName, fresh)
	return fresh
}

func (r *reconciler) forget(name types.NamespacedName) {
	if known, ok := r.trackers.LoadAndDelete(name); ok {
		r.events.send(known.(*tracker).unsent)
		known.(*tracker).memory.Close()
		known.(*tracker).forgetMetrics(name)
	}
}

// tenantOf returns the client to act with, or the reason why there is none.
func (r *reconciler) tenantOf(ctx context.Context, fs *v1alpha1.ForceSync, tracker *tracker) (*tenant.Client, error) {
	if fs.Namespace == r.Namespace {
		return nil, refusal.New(v1alpha1.ReasonDenied,
			"%s is the operator's own namespace, where a ForceSync could read every tenant's journal. Move it to another namespace.", r.Namespace)
	}
	account := tenant.Account{Namespace: fs.Namespace, Name: fs.Spec.ServiceAccountName}
	// Impersonation works for an account that does not exist, so it has to be looked up.
	key := client.ObjectKey{Namespace: account.Namespace, Name: account.Name}
	err := r.cache.Get(ctx, key, accountMetadata())
	if apierrors.IsNotFound(err) {
		// An account made together with the ForceSync may not have reached the cache.
		err = r.api.Get(ctx, key, accountMetadata())
	}
	if apierrors.IsNotFound(err) {
		return nil, refusal.New(v1alpha1.ReasonServiceAccountNotFound,
			"%s does not exist. Create it and give it a role: kubectl create serviceaccount %[2]s -n %[3]s; "+
				"kubectl create rolebinding %[2]s -n %[3]s --clusterrole=admin --serviceaccount=%[3]s:%[2]s", account, account.Name, account.Namespace)
	}
	if err != nil {
		return nil, refusal.Retry("Could not look up %s: %v.", account, err)
	}
	if tracker.client == nil || tracker.client.Account != account {
		if tracker.client, err = r.cluster.As(account); err != nil {
			return nil, fmt.Errorf("act as %s: %w", account, err)
		}
	}
	return tracker.client, nil
}

package controllers

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const (
	// shutdownTime fits into a Pod's default grace period of 30 seconds.
	shutdownTime = 20 * time.Second
	// quickDelete is how long an old object may have been going, and still be waited for.
	quickDelete  = 2 * time.Second
	shutdownPoll = 100 * time.Millisecond
)

// finishAtShutdown creates the objects whose deletes have landed, once ctx has ended. The lease is still held then.
// It sends the Events until it is done.
func (r *reconciler) finishAtShutdown(ctx context.Context) error {
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	sent := make(chan error, 1)
	go func() { sent <- r.events.Start(sending) }()
	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer cancel()
	var finishing sync.WaitGroup
	r.trackers.Range(func(name, known any) bool {
		finishing.Go(func() { r.finish(grace, ctrl.Request{NamespacedName: name.(types.NamespacedName)}, known.(*tracker)) })
		return true
	})
	finishing.Wait()
	stopSending()
	return <-sent
}

func (r *reconciler) finish(ctx context.Context, request ctrl.Request, tracker *tracker) {
	tracker.turn.Lock()
	defer tracker.turn.Unlock()
	anyRecord := func(holds func(v1alpha1.ObjectStatus) bool) bool {
		records := tracker.records.Load()
		return records != nil && slices.ContainsFunc(*records, func(record v1alpha1.ObjectStatus) bool { return record.InFlight() && holds(record) })
	}
	for ; anyRecord(func(v1alpha1.ObjectStatus) bool { return true }); time.Sleep(shutdownPoll) {
		fs, _ := r.read(ctx, request)
		if fs == nil || fs.UID != tracker.uid {
			return
		}
		// The watches have ended.
		tracker.cache.Resync(false)
		if _, err := r.pass(ctx, fs, tracker, true); err != nil || ctx.Err() != nil || !anyRecord(endsSoon) {
			return
		}
	}
}

func endsSoon(record v1alpha1.ObjectStatus) bool {
	return record.Reason == v1alpha1.ReasonRecreating || record.Reason == v1alpha1.ReasonRestoring ||
		record.Reason == v1alpha1.ReasonWaitingForDeletion && time.Since(record.Replacement.StartedAt.Time).Abs() < quickDelete
}

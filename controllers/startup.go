package controllers

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const (
	// headStart bounds how long a namespace that hangs can keep the others from starting.
	headStart     = 5 * time.Second
	headStartPoll = 50 * time.Millisecond
)

// startup orders the first passes: replacements that a restart has interrupted, then what has changed,
// then the idle. Until the first have had a pass, nothing keeps their room in a quota from being given away.
type startup struct {
	mu          sync.Mutex
	at          time.Time
	interrupted sets.Set[types.NamespacedName]
}

// prioritize sees every ForceSync before the workers start. The idle ones keep the low priority that
// controller-runtime gives to all.
func (s *startup) prioritize(_ context.Context, created event.CreateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	fs, name := created.Object.(*v1alpha1.ForceSync), client.ObjectKeyFromObject(created.Object)
	if !created.IsInInitialList || isIdle(fs) {
		return
	}
	priority := 0
	if isInterrupted(fs) {
		priority = 1
		s.mu.Lock()
		s.interrupted.Insert(name)
		s.mu.Unlock()
	}
	queue.(priorityqueue.PriorityQueue[ctrl.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, ctrl.Request{NamespacedName: name})
}

// mustWait reports whether a ForceSync has to let others go first.
func (s *startup) mustWait(name types.NamespacedName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.at.IsZero() {
		s.at = time.Now()
	}
	return len(s.interrupted) > 0 && !s.interrupted.Has(name) && time.Since(s.at) < headStart
}

func (s *startup) passed(name types.NamespacedName) (wentFirst bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wentFirst = s.interrupted.Has(name)
	s.interrupted.Delete(name)
	return wentFirst
}

func isIdle(fs *v1alpha1.ForceSync) bool {
	return fs.Status.ObservedGeneration == fs.Generation && meta.IsStatusConditionTrue(fs.Status.Conditions, v1alpha1.ConditionReady)
}

func isInterrupted(fs *v1alpha1.ForceSync) bool {
	return slices.ContainsFunc(fs.Status.Objects, func(record v1alpha1.ObjectStatus) bool { return record.InFlight() })
}

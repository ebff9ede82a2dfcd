package controllers

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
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

// startup lets the replacements that a restart has interrupted go first. Until their ForceSyncs
// have had a pass, nothing keeps their room in a quota from being given away.
type startup struct {
	begin     sync.Once
	headStart context.Context
	end       context.CancelFunc

	mu          sync.Mutex
	interrupted map[types.NamespacedName]bool
}

// mustWait reports whether a ForceSync has to let others go first. It waits a moment for that to end, since
// workers that put back thousands of ForceSyncs at full speed would slow those others. forceSyncs is a cache.
func (s *startup) mustWait(ctx context.Context, forceSyncs client.Reader, name types.NamespacedName) bool {
	s.begin.Do(func() {
		s.headStart, s.end = context.WithTimeout(context.Background(), headStart)
		if s.interrupted = interrupted(ctx, forceSyncs); len(s.interrupted) == 0 {
			s.end()
		}
	})
	s.mu.Lock()
	first := s.interrupted[name]
	s.mu.Unlock()
	if first {
		return false
	}
	select {
	case <-s.headStart.Done():
		return false
	case <-time.After(headStartPoll):
		return true
	}
}

func (s *startup) passed(name types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.interrupted, name); len(s.interrupted) == 0 {
		s.end()
	}
}

func interrupted(ctx context.Context, forceSyncs client.Reader) map[types.NamespacedName]bool {
	var list v1alpha1.ForceSyncList
	if err := forceSyncs.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil
	}
	names := map[types.NamespacedName]bool{}
	for i := range list.Items {
		if fs := &list.Items[i]; isInterrupted(fs) {
			names[client.ObjectKeyFromObject(fs)] = true
		}
	}
	return names
}

// prioritize orders the queue after a restart: replacements under way, then what has changed. The
// idle ForceSyncs keep the low priority that controller-runtime gives to all.
func prioritize(_ context.Context, created event.CreateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	ordered, isOrdered := queue.(priorityqueue.PriorityQueue[ctrl.Request])
	if priority, hasWork := priorityOf(created.Object.(*v1alpha1.ForceSync)); isOrdered && created.IsInInitialList && hasWork {
		ordered.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(created.Object)})
	}
}

func priorityOf(fs *v1alpha1.ForceSync) (priority int, hasWork bool) {
	if isInterrupted(fs) {
		return 1, true
	}
	return 0, fs.Status.ObservedGeneration != fs.Generation || !meta.IsStatusConditionTrue(fs.Status.Conditions, v1alpha1.ConditionReady)
}

func isInterrupted(fs *v1alpha1.ForceSync) bool {
	return slices.ContainsFunc(fs.Status.Objects, func(record v1alpha1.ObjectStatus) bool { return record.InFlight() })
}

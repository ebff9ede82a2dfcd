package controllers

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	mu          sync.Mutex
	at          time.Time
	interrupted map[types.NamespacedName]bool
}

// mustWait reports whether a ForceSync has to let others go first. forceSyncs is a cache.
func (s *startup) mustWait(ctx context.Context, forceSyncs client.Reader, name types.NamespacedName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.at.IsZero() {
		s.at, s.interrupted = time.Now(), interrupted(ctx, forceSyncs)
	}
	return len(s.interrupted) > 0 && !s.interrupted[name] && time.Since(s.at) < headStart
}

func (s *startup) passed(name types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.interrupted, name)
}

func interrupted(ctx context.Context, forceSyncs client.Reader) map[types.NamespacedName]bool {
	var list v1alpha1.ForceSyncList
	if err := forceSyncs.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil
	}
	names := map[types.NamespacedName]bool{}
	for i := range list.Items {
		if fs := &list.Items[i]; slices.ContainsFunc(fs.Status.Objects, func(record v1alpha1.ObjectStatus) bool { return record.InFlight() }) {
			names[client.ObjectKeyFromObject(fs)] = true
		}
	}
	return names
}

package rollout

import (
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Cache is what passes over one ForceSync remember to save requests. Nothing in it is needed for
// safety: a restart loses it all.
type Cache struct {
	// Follower is nil in a preview.
	Follower *tenant.Follower

	generation   int64
	requestedAt  string
	fullResyncAt time.Time
	lastCreateAt time.Time

	set     *set
	targets []tenant.Ref
	trouble backoff
	objects map[key]*cached
}

type cached struct {
	// seen is the object as it was last found in sync.
	seen struct {
		resourceVersion, revision string
		health                    kinds.Health
		notGrown                  string
	}
	trouble backoff
	// unlaunched means that the create of the record's Launch is known not to have happened.
	unlaunched bool
	// vanished is how long a Job has been missing.
	vanished backoff
	fight    fight
	// queued is the revision that has passed its rehearsal and waits for a slot.
	queued string
	// awaitsQuota means that the change was last put off for others at a quota.
	awaitsQuota bool

	replacement *replace.Replacement
	journal     string
	deleteNoted bool
}

// begin starts a pass, and reports whether it has to read everything again.
func (m *Cache) begin(fs *v1alpha1.ForceSync) (fullResync bool) {
	requestedAt := fs.Annotations[v1alpha1.AnnotationRequestedAt]
	asked := m.generation != fs.Generation || m.requestedAt != requestedAt
	if !asked && m.NextFullResyncIn(fs) > 0 {
		return false
	}
	m.generation, m.requestedAt, m.fullResyncAt = fs.Generation, requestedAt, time.Now()
	m.forgetVerdicts()
	if asked {
		m.trouble = backoff{}
		for _, cached := range m.objects {
			cached.trouble, cached.fight = backoff{}, fight{}
		}
	}
	return true
}

func (m *Cache) forgetVerdicts() {
	for _, cached := range m.objects {
		cached.seen.resourceVersion, cached.queued = "", ""
	}
}

// NextFullResyncIn returns the time left of the ForceSync's interval.
func (m *Cache) NextFullResyncIn(fs *v1alpha1.ForceSync) time.Duration {
	return time.Duration(fs.Spec.IntervalSeconds)*time.Second - time.Since(m.fullResyncAt)
}

func (m *Cache) follow(client *tenant.Client, refs []tenant.Ref) {
	if m.Follower != nil {
		m.Follower.Follow(client, refs)
	}
}

// Stored drops the replacements that a status, now written, no longer has.
func (m *Cache) Stored(status *v1alpha1.ForceSyncStatus) {
	inFlight := map[key]bool{}
	for i := range status.Objects {
		inFlight[keyOf(&status.Objects[i])] = status.Objects[i].InFlight()
	}
	for key, cached := range m.objects {
		flying, listed := inFlight[key]
		if !flying {
			cached.forgetReplacement()
		}
		if !listed {
			delete(m.objects, key)
		}
	}
}

// Close ends the watches, and the creates that wait on them.
func (m *Cache) Close() {
	m.follow(nil, nil)
	for _, cached := range m.objects {
		cached.forgetReplacement()
	}
}

func (m *cached) forgetReplacement() {
	if m.replacement != nil {
		m.replacement.Stop()
	}
	m.replacement, m.journal, m.deleteNoted = nil, "", false
}

// backoff is a run of passes that ended for the same reason. The back-off goes by its age, because
// watches can wake any number of passes in no time.
type backoff struct {
	reason string
	since  time.Time
}

func (s *backoff) age(reason string) time.Duration {
	if s.reason != reason {
		*s = backoff{reason, time.Now()}
	}
	return time.Since(s.since)
}

// delay returns when to look again, or 0 if only a watch, an edit or the interval can bring news.
func (s *backoff) delay(reason string) time.Duration {
	age := s.age(reason)
	switch reason {
	case v1alpha1.ReasonRecreating:
		return min(max(age/4, 10*time.Millisecond), 500*time.Millisecond)
	case v1alpha1.ReasonRetrying, v1alpha1.ReasonApplying:
		return min(max(age/2, 10*time.Millisecond), 10*time.Second)
	case v1alpha1.ReasonDenied, v1alpha1.ReasonKindNotFound, v1alpha1.ReasonNamespaceNotFound, v1alpha1.ReasonInUse,
		v1alpha1.ReasonOwnedByOther, v1alpha1.ReasonLockOut,
		v1alpha1.ReasonSourceNotFound, v1alpha1.ReasonSourceEmpty, v1alpha1.ReasonDigestMismatch:
		return min(max(age/2, time.Second), 30*time.Second)
	}
	return 0
}

// pollDelay is how often an object is read when a wait has no watch to wake it.
func (s *backoff) pollDelay(reason string) time.Duration {
	return min(max(s.age(reason)/10, 200*time.Millisecond), 5*time.Second)
}

package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Cache is what the calls about one set remember to save requests. Nothing in it is needed for
// safety, and it can be dropped between any two.
type Cache struct {
	// Follower watches the objects. It may be nil.
	Follower *tenant.Follower
	// Rooms is shared by the sets of a process. It may be nil.
	Rooms *Rooms
	// FirstStatus is shared too. Without it, no first status is waited for.
	FirstStatus *FirstStatus

	// reservedIn are the namespaces in which Rooms has something of this set.
	reservedIn map[string]bool
	members    *members
	// version is that of the manifests which the verdicts in objects are about.
	version string
	objects map[key]*cached
	trouble backoff
	// fullResync holds until the next call.
	fullResync bool
	// The server takes a moment to act on a new object, on one that others depend on, and on a CRD's new schema.
	lastCreateAt, prerequisiteAt, redefinedAt time.Time
}

type cached struct {
	seen    seen
	trouble backoff
	fight   fight
	inquiry inquiry
	// statefulSets are those that a custom resource has or had, as last listed.
	statefulSets map[tenant.Ref]types.UID
	// vanished is how long a Job, or the target of an ending, has been missing.
	vanished backoff
	// launchFailed means that the create of the stored Launch is known not to have happened.
	launchFailed bool
	// queued is the revision that has passed its rehearsal and waits for a slot.
	queued string
	// held is a recreate that has passed its rehearsal, and waits for a window or a person.
	held *replace.Plan
	// awaitsQuota means that the change was last put off for others at a quota.
	awaitsQuota bool

	// replacement is the one in the batch journal.
	replacement *replace.Replacement
	journal     string
	// saved is a patch's part of the batch savedIn.
	saved   patch.Saved
	savedIn string
}

// seen is an object as it was last found in sync.
type seen struct {
	resourceVersion, revision string
	health                    kinds.Health
	notGrown, notice          string
}

func (c *Cache) of(k key) *cached {
	if c.objects == nil {
		c.objects = map[key]*cached{}
	}
	if c.objects[k] == nil {
		c.objects[k] = &cached{}
	}
	return c.objects[k]
}

func (c *Cache) membersOf(client *tenant.Client, set Set, records []v1alpha1.ObjectStatus) (*members, error) {
	if c.members != nil && c.members.from == set.Manifests && c.members.scopesHold(client, records) {
		return c.members, nil
	}
	// A manifest's annotations can change what is to be done without changing its revision.
	if c.members != nil || c.version == "" || c.version != set.Manifests.Version {
		c.forgetVerdicts()
	}
	c.members, c.version = nil, set.Manifests.Version
	resolved, err := resolve(client, &set, records)
	if err == nil {
		c.members = resolved
	}
	return c.members, err
}

// Resync makes the next call read every object again. If a person has asked for it, back-offs end too.
func (c *Cache) Resync(asked bool) {
	c.fullResync = true
	c.forgetVerdicts()
	if asked {
		c.trouble = backoff{}
		for _, object := range c.objects {
			object.trouble, object.fight, object.inquiry.askedAt = backoff{}, fight{}, time.Time{}
		}
	}
}

func (c *Cache) forgetVerdicts() {
	for _, object := range c.objects {
		object.seen.resourceVersion, object.queued, object.held = "", "", nil
	}
}

// HeldBytes estimates the memory of the rehearsals that are kept for held recreates.
func (c *Cache) HeldBytes() (size int64) {
	for _, object := range c.objects {
		if object.held != nil {
			entry := &object.held.Recreate.Entry
			size += manifest.Cost(entry.Old) + manifest.Cost(entry.New) + manifest.Cost(entry.Declared)
		}
	}
	return size
}

// ForgetManifests drops all that refers to the set's manifests.
func (c *Cache) ForgetManifests() {
	c.members = nil
	for _, object := range c.objects {
		object.held = nil
	}
}

// Stored drops what records, now written, no longer have.
func (c *Cache) Stored(records []v1alpha1.ObjectStatus) {
	inFlight := map[key]bool{}
	for i := range records {
		inFlight[keyOf(&records[i])] = records[i].InFlight()
	}
	for key, object := range c.objects {
		flying, listed := inFlight[key]
		if object.launchFailed = false; !flying {
			object.keep(nil, "")
		}
		if !listed {
			delete(c.objects, key)
		}
	}
}

// Forget drops all but the watches, and what is shared with other sets.
func (c *Cache) Forget() {
	c.Stored(nil)
	*c = Cache{Follower: c.Follower, Rooms: c.Rooms, FirstStatus: c.FirstStatus, reservedIn: c.reservedIn}
}

// Close ends the watches, and the creates that wait on them.
func (c *Cache) Close() {
	c.Follower.Follow(nil, nil)
	c.reserve(nil)
	for _, object := range c.objects {
		object.keep(nil, "")
	}
}

func (c *cached) keep(replacement *replace.Replacement, journal string) {
	if c.replacement != nil {
		c.replacement.Pause()
	}
	c.replacement, c.journal = replacement, journal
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

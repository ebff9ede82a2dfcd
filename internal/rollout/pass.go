package rollout

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// pass is one call of a Runner: the items, and the report that grows as they are dealt with.
type pass struct {
	*Runner
	set     Set
	options *Options
	// members is nil if the set has a problem.
	members *members
	items   []*item
	journal *journalReader
	// wideLookups keeps the lists that are made once in a pass.
	wideLookups *kinds.Lookups
	// services are as the pass found them, so that work on any item may read them.
	services []unsettledService

	// leaving means that the whole set is being removed.
	leaving bool
	// fullResync means that the watches are not trusted, and every object is read.
	fullResync bool
	// createFailing means that an object was deleted and cannot be created.
	createFailing atomic.Bool
	// statusLost means that the loss of the records has been reported.
	statusLost atomic.Bool
	// followsMore means that something to watch has been found since the pass began.
	followsMore atomic.Bool

	// redefined are the kinds whose CRDs a plan would have updated by now.
	redefined []schema.GroupKind

	mu     sync.Mutex
	report Report
}

func (r *Runner) newPass(set Set, state State) *pass {
	p := &pass{Runner: r, set: set, options: &set.Options, journal: &journalReader{store: r.Store, others: r.Others}}
	p.wideLookups, r.Cache.Rooms = &kinds.Lookups{Client: r.Client}, cmp.Or(r.Cache.Rooms, &Rooms{})
	p.fullResync, r.Cache.fullResync = r.Cache.fullResync, false
	p.report = Report{History: slices.Clone(state.History), Problem: set.Problem}
	if set.Problem == nil {
		var err error
		if p.members, err = r.Cache.membersOf(r.Client, set, state.Records); err != nil {
			p.report.Problem = refusal.Explain(err, redact.For())
		}
	}
	if problem := p.report.Problem; problem != nil {
		p.retryIn(r.Cache.trouble.delay(problem.Reason))
	} else {
		r.Cache.trouble = backoff{}
	}
	p.gatherItems(state)
	p.findUnsettledServices()
	// A watch has to be in place before the read, or a change between the two is missed.
	p.follow()
	return p
}

// gatherItems pairs the members with their records. Records without a member follow.
func (p *pass) gatherItems(state State) {
	records, stored := state.Records, map[key]*v1alpha1.ObjectStatus{}
	for i := range records {
		stored[keyOf(&records[i])] = &records[i]
	}
	add := func(k key, m *member) {
		it := newItem(k, m, stored[k], p.Cache.of(k), state.Retry)
		it.keyHashes(p.set.Key)
		p.items = append(p.items, it)
		delete(stored, k)
	}
	if p.members != nil {
		for _, m := range p.members.list {
			add(m.key, m)
		}
	}
	for i := range records {
		// Whoever can write a one-off run's records must not choose what it creates.
		if k := keyOf(&records[i]); stored[k] == &records[i] && p.set.OneOff == nil {
			add(k, nil)
		}
	}
}

func (p *pass) follow() {
	if p.Client == nil {
		p.Cache.Close()
		return
	}
	var refs, whole []tenant.Ref
	for _, it := range p.items {
		if it.record.Patch != nil && (it.record.InFlight() || it.member != nil && it.member.target.Force.Policy != v1alpha1.ForceNever) {
			// A patch recreates its target from the last state that it had.
			whole = append(whole, it.ref())
		}
		refs = slices.AppendSeq(append(refs, it.ref()), maps.Keys(it.cached.statefulSets))
		for _, leftover := range it.record.Leftovers {
			refs = append(refs, kinds.OrphanRef(it.record.Namespace, leftover))
		}
	}
	p.Cache.Follower.Follow(p.Client, refs, whole...)
}

// lookups returns a fresh view of the cluster for the work on a stage.
func (p *pass) lookups(stage ...*item) *kinds.Lookups {
	lookups := &kinds.Lookups{Client: p.Client, NodePorts: p.options.NodePorts, Changing: map[tenant.Ref]bool{}, OfThePass: p.wideLookups, Remedies: p.options.Remedies}
	for _, it := range stage {
		lookups.Changing[it.ref()] = lookups.Changing[it.ref()] || it.member == nil || it.isEdited()
	}
	if p.members != nil {
		lookups.Manifests = p.members.manifests
	}
	return lookups
}

// departed returns the items that have left the set.
func (p *pass) departed() []*item {
	return where(p.items, func(it *item) bool { return it.member == nil })
}

func (p *pass) retryIn(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.RetryAfter(delay)
}

// retryAt looks in between too, because a timer does not follow a clock that is set or a machine that sleeps.
func (p *pass) retryAt(when time.Time) {
	p.retryIn(min(max(when.Sub(p.Clock.Now()), time.Millisecond), 10*time.Minute))
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// split returns the items that pass a test, and the others.
func split[T any](items []T, test func(T) bool) (passed, others []T) {
	return where(items, test), slices.DeleteFunc(slices.Clone(items), test)
}

// groupBy splits sorted items where their place changes.
func groupBy(items []*item, placeOf func(*item) place) [][]*item {
	var groups [][]*item
	for i, it := range items {
		if i == 0 || placeOf(it) != placeOf(items[i-1]) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], it)
	}
	return groups
}

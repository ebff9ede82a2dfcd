package rollout

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/tenant"
)

// access is how far a stage may go, given the stages before it.
type access int

const (
	fullAccess access = iota
	// repairOnly puts right what has drifted, while new revisions wait for an earlier wave's health.
	repairOnly
	lookOnly
)

// listAbove is the number of objects of one kind from which a list is cheaper than reading each.
const listAbove = 16

func (p *pass) syncStages(ctx context.Context) {
	members := where(p.items, func(it *item) bool { return it.member != nil })
	allowed, done := fullAccess, 0
	for _, stage := range groupBy(members, func(it *item) place { return it.member.place }) {
		if done > 0 && !p.dryRun {
			allowed = max(allowed, p.accessAfter(members[:done], stage[0].member.place))
		}
		p.syncStage(ctx, stage, allowed)
		done += len(stage)
	}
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

func (p *pass) accessAfter(earlier []*item, next place) access {
	allowed := fullAccess
	for _, it := range earlier {
		earlierWave := it.member.place.wave < next.wave
		switch {
		case it.state == Pending:
			// It waits for something further back, which has set the limit already.
		case it.state != Synced && (!it.blocksOnlyItself || earlierWave):
			return lookOnly
		case it.health.Reason == "":
		case kinds.For(it.key.kind).DefinesKinds, earlierWave && p.spec.Readiness == v1alpha1.ReadinessHealthy:
			allowed = repairOnly
		}
	}
	return allowed
}

// syncStage writes nothing until every object of the stage has passed its rehearsal.
func (p *pass) syncStage(ctx context.Context, stage []*item, allowed access) {
	open := where(stage, func(it *item) bool { return it.state == Pending && !p.cachedAsSynced(it) })
	open = p.keepQueued(open)
	p.readTogether(ctx, open)
	lookups := p.lookups(open...)
	p.eachWidely(open, func(it *item) error { return p.examine(ctx, lookups, it, allowed) })
	if !slices.ContainsFunc(open, (*item).stopsStage) {
		// These can be thousands, which a stage that is held would try again on every pass.
		p.each(where(open, func(it *item) bool { return it.state == Pending && it.plan.Recreate != nil }), func(it *item) error {
			return it.plan.Recreate.RehearseOtherLeftovers(ctx, p.Client)
		})
	}

	changes := where(open, func(it *item) bool { return it.state == Pending && it.plan.Action != "" })
	if at := slices.IndexFunc(open, (*item).stopsStage); at >= 0 {
		for _, it := range changes {
			p.mark(it, v1alpha1.ReasonPending, "waits for "+open[at].String()+".")
		}
		return
	}
	p.carryOut(ctx, changes)
	if slices.ContainsFunc(changes, func(it *item) bool { return kinds.For(it.key.kind).DefinesKinds }) {
		p.Client.ForgetKinds()
	}
}

func (it *item) stopsStage() bool {
	unrehearsed := it.record.Reason == v1alpha1.ReasonRetrying || it.record.Reason == v1alpha1.ReasonApplying
	return !it.blocksOnlyItself && (it.state >= Held && it.record.Reason != v1alpha1.ReasonDeletionBlocked || it.state == Working && unrehearsed)
}

// cachedAsSynced takes an item as synced, without a request, if the watch has seen no change since it last was.
func (p *pass) cachedAsSynced(it *item) bool {
	seen := it.cached.seen
	sighting, watched := p.Cache.Follower.Peek(it.ref())
	if !watched || seen.resourceVersion == "" || seen.resourceVersion != sighting.ResourceVersion || it.record.InFlight() ||
		seen.revision != it.member.target.Revision || seen.revision != it.record.Revision || sighting.UID != it.record.UID {
		return false
	}
	p.markSynced(it, seen.health, seen.notGrown)
	return true
}

// readTogether reads with one list the objects that make up much of their collection. If it
// cannot, they are read one by one.
func (p *pass) readTogether(ctx context.Context, items []*item) {
	collections := map[tenant.Ref][]*item{}
	for _, it := range where(items, func(it *item) bool { return !it.read }) {
		collection := it.ref()
		collection.Name = ""
		collections[collection] = append(collections[collection], it)
	}
	for collection, wanted := range collections {
		population := p.Cache.Follower.Population(wanted[0].ref())
		if len(wanted) < listAbove || population == 0 || population > 2*len(wanted) {
			continue
		}
		listed, err := tenant.List[map[string]any](ctx, p.Client, collection, "")
		if err != nil {
			continue
		}
		byName := map[string]*unstructured.Unstructured{}
		for _, content := range listed {
			object := &unstructured.Unstructured{Object: content}
			object.SetAPIVersion(collection.APIVersion)
			object.SetKind(collection.Kind)
			byName[object.GetName()] = object
		}
		for _, it := range wanted {
			it.live, it.read = byName[it.key.name], true
		}
	}
}

func (p *pass) readLive(ctx context.Context, it *item) (err error) {
	if !it.read {
		it.live, err = p.Client.Get(ctx, it.ref())
		it.read = err == nil
	}
	return err
}

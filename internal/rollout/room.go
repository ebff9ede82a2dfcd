package rollout

import (
	"context"
	"slices"
	"sync"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
)

// Rooms is what the sets of one process have been granted of each namespace's quotas, and have not
// used yet. Its zero value is ready.
type Rooms struct {
	namespaces sync.Map // string → *room
}

type room struct {
	// turn is held while a stage's changes are granted. That can take a request, so mu guards the map.
	turn    sync.Mutex
	mu      sync.Mutex
	demands map[*Cache][]kinds.Demand
}

func (r *Rooms) of(namespace string) *room {
	found, _ := r.namespaces.LoadOrStore(namespace, &room{demands: map[*Cache][]kinds.Demand{}})
	return found.(*room)
}

func (r *room) keep(set *Cache, demands []kinds.Demand) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.demands[set] = demands; len(demands) == 0 {
		delete(r.demands, set)
	}
}

func (r *room) ofOthers(set *Cache) (demands []kinds.Demand) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for other, theirs := range r.demands {
		if other != set {
			demands = append(demands, theirs...)
		}
	}
	return demands
}

// reserve makes demands, by namespace, all that the set keeps room for.
func (c *Cache) reserve(demands map[string][]kinds.Demand) {
	for namespace := range c.reservedIn {
		c.Rooms.of(namespace).keep(c, demands[namespace])
	}
	c.reservedIn = nil
	for namespace := range demands {
		c.reserveIn(namespace, demands[namespace])
	}
}

func (c *Cache) reserveIn(namespace string, demands []kinds.Demand) {
	if c.reservedIn == nil {
		c.reservedIn = map[string]bool{}
	}
	c.reservedIn[namespace] = true
	c.Rooms.of(namespace).keep(c, demands)
}

// awaitedCreates returns what the replacements under way will need, by namespace.
func (p *pass) awaitedCreates() map[string][]kinds.Demand {
	demands := map[string][]kinds.Demand{}
	for _, it := range where(p.items, func(it *item) bool { return it.isDeleted() && it.cached.replacement != nil && it.key.namespace != "" }) {
		demand := it.cached.replacement.Demand()
		demand.Gone = it.record.Replacement.Step != v1alpha1.StepWaitingForDeletion
		demands[it.key.namespace] = append(demands[it.key.namespace], demand)
	}
	return demands
}

// shareRoom returns the changes of one namespace that leave room for the create of every
// replacement there, whichever set it belongs to. The others wait, and are rehearsed again.
// mayGo is asked before each change is granted, and told of each that is.
func (p *pass) shareRoom(ctx context.Context, namespace string, changes []*decision, mayGo func(*decision) bool, goes func(*decision)) {
	room, own := p.Cache.Rooms.of(namespace), p.awaitedCreates()[namespace]
	room.turn.Lock()
	defer room.turn.Unlock()
	var budget *kinds.Budget
	if earlier := slices.Concat(own, room.ofOthers(p.Cache)); namespace != "" &&
		(slices.ContainsFunc(earlier, func(demand kinds.Demand) bool { return demand.Replaces }) || slices.ContainsFunc(changes, (*decision).recreates)) {
		budget = &kinds.Budget{Lookups: p.lookups(), Namespace: namespace}
		for _, demand := range earlier {
			budget.Reserve(demand)
		}
	}
	for _, d := range changes {
		if mayGo(d) && p.fitsBudget(ctx, budget, d) {
			goes(d)
			own = append(own, d.demand())
		}
	}
	p.Cache.reserveIn(namespace, own)
}

func (d *decision) recreates() bool { return d.plan.Recreate != nil }

func (d *decision) demand() kinds.Demand {
	if d.recreates() {
		return d.plan.Recreate.Entry.Demand()
	}
	return kinds.Demand{Old: d.live, Next: d.plan.Result}
}

func (p *pass) fitsBudget(ctx context.Context, budget *kinds.Budget, d *decision) bool {
	if d.cached.awaitsQuota = false; budget == nil {
		return true
	}
	whyNot, err := budget.Grant(ctx, d.demand())
	if err != nil {
		p.fail(d.item, err)
	} else if whyNot != "" {
		d.cached.awaitsQuota = true
		p.mark(d.item, v1alpha1.ReasonApplying, "waiting for other changes to finish, because "+whyNot+".")
	}
	return err == nil && whyNot == ""
}

package rollout

import (
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
)

// ownWorkers is how many objects one ForceSync writes at once. On a busy server, more only make each
// create queue for longer while its object is absent.
const ownWorkers = 12

// spareWorkers speed up rehearsals, during which nothing is absent: the server answers many reads
// with one trip to etcd. All ForceSyncs share them, so that admission webhooks are not swamped.
var spareWorkers = semaphore.NewWeighted(64)

// each does work for several items at once. An error becomes the item's state.
func (p *pass) each(items []*item, work func(*item) error) {
	p.share(items, 0, work)
}

// eachWidely is each for rehearsals: it adds the spare workers that are free.
func (p *pass) eachWidely(items []*item, work func(*item) error) {
	borrowed := 0
	for ownWorkers+borrowed < len(items) && spareWorkers.TryAcquire(1) {
		borrowed++
	}
	p.share(items, borrowed, work)
}

func (p *pass) share(items []*item, borrowed int, work func(*item) error) {
	queue := make(chan *item, len(items))
	for _, it := range items {
		queue <- it
	}
	close(queue)
	var group sync.WaitGroup
	for worker := range min(ownWorkers+borrowed, len(items)) {
		group.Go(func() {
			if worker < borrowed {
				defer spareWorkers.Release(1)
			}
			for it := range queue {
				p.workOn(it, work)
			}
		})
	}
	group.Wait()
}

func (p *pass) workOn(it *item, work func(*item) error) {
	// One tenant's odd object must not take down the replacements of all the others.
	defer func() {
		if cause := recover(); cause != nil {
			p.fail(it, fmt.Errorf("internal error: %v", cause))
		}
	}()
	if err := work(it); err != nil {
		p.fail(it, err)
	}
}

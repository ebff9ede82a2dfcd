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
	p.share(items, ownWorkers, work)
}

// eachWidely is each for rehearsals: it adds the spare workers that are free.
func (p *pass) eachWidely(items []*item, work func(*item) error) {
	workers := ownWorkers
	for workers < len(items) && spareWorkers.TryAcquire(1) {
		workers++
	}
	defer spareWorkers.Release(int64(workers - ownWorkers))
	p.share(items, workers, work)
}

func (p *pass) share(items []*item, workers int, work func(*item) error) {
	queue := make(chan *item, len(items))
	for _, it := range items {
		queue <- it
	}
	close(queue)
	var group sync.WaitGroup
	for range min(workers, len(items)) {
		group.Go(func() {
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

package rollout

import (
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// ownWorkers is how many objects one set works on at once.
	ownWorkers = 12
	// replacers is how many of those may be between a delete and its create. On a busy server, more
	// only make each create queue for longer while its object is absent.
	replacers = 3
)

// spareWorkers speed up rehearsals, during which nothing is absent: the server answers many reads
// with one trip to etcd. All sets share them, so that admission webhooks are not swamped.
var spareWorkers = semaphore.NewWeighted(64)

// each does work for several items, or their decisions, at once. An error becomes the item's reason.
func each[T interface{ self() *item }](p *pass, items []T, work func(T) error) {
	run(items, work, func(one T, err error) { p.fail(one.self(), err) })
}

func run[T any](items []T, work func(T) error, fail func(T, error)) { share(items, 0, work, fail) }

// runWidely is run for rehearsals: it adds the spare workers that are free.
func runWidely[T any](items []T, work func(T) error, fail func(T, error)) {
	borrowed := 0
	for ownWorkers+borrowed < len(items) && spareWorkers.TryAcquire(1) {
		borrowed++
	}
	share(items, borrowed, work, fail)
}

func share[T any](items []T, borrowed int, work func(T) error, fail func(T, error)) {
	queue := make(chan T, len(items))
	for _, one := range items {
		queue <- one
	}
	close(queue)
	var group sync.WaitGroup
	for worker := range min(ownWorkers+borrowed, len(items)) {
		group.Go(func() {
			if worker < borrowed {
				defer spareWorkers.Release(1)
			}
			for one := range queue {
				if err := guarded(one, work); err != nil {
					fail(one, err)
				}
			}
		})
	}
	group.Wait()
}

// guarded keeps one tenant's odd object from taking down the replacements of all the others.
func guarded[T any](one T, work func(T) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return work(one)
}

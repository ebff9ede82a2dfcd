package controllers

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
)

// shares keeps a namespace whose requests hang from taking all workers. Each may have fewer than are
// free, so the first gets half of them, the next a quarter, and one that has none always gets one.
type shares struct {
	workers int

	mu      sync.Mutex
	busy    int
	taken   map[string]int
	waiting map[string][]ctrl.Request
	listed  sets.Set[ctrl.Request]
}

func newShares(workers int) *shares {
	return &shares{workers: workers, taken: map[string]int{}, waiting: map[string][]ctrl.Request{}, listed: sets.New[ctrl.Request]()}
}

// take reports false for a request that has to wait. giveBack returns that later.
func (s *shares) take(request ctrl.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if taken := s.taken[request.Namespace]; taken == 0 || taken < s.workers-s.busy {
		s.taken[request.Namespace]++
		s.busy++
		return true
	}
	if !s.listed.Has(request) {
		s.listed.Insert(request)
		s.waiting[request.Namespace] = append(s.waiting[request.Namespace], request)
	}
	return false
}

// giveBack returns the requests whose turn may have come: two, so that a share can grow again.
func (s *shares) giveBack(namespace string) []ctrl.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.busy--
	if s.taken[namespace]--; s.taken[namespace] == 0 {
		delete(s.taken, namespace)
	}
	waiting := s.waiting[namespace]
	next := waiting[:min(len(waiting), 2)]
	if s.waiting[namespace] = waiting[len(next):]; len(next) == len(waiting) {
		delete(s.waiting, namespace)
	}
	s.listed.Delete(next...)
	return next
}

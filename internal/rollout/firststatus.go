package rollout

import (
	"cmp"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/kinds"
)

// FirstStatus is what the sets of one process have seen of which custom kinds get a status. Its zero value is ready.
type FirstStatus struct {
	// Wait is how long a new object may take to get one. Zero means 30 seconds.
	Wait time.Duration

	answered sync.Map // schema.GroupKind → bool
}

// awaitedUntil learns from a custom resource, and returns when the wait for its first status ends, or zero if there is none.
// One status outweighs any number of objects without: their controller may be down, or not watch their namespace.
func (f *FirstStatus) awaitedUntil(live *unstructured.Unstructured, now time.Time) time.Time {
	kind, wait := live.GroupVersionKind().GroupKind(), cmp.Or(f.Wait, 30*time.Second)
	if kinds.IsRunByController(live) {
		f.answered.Store(kind, true)
		return time.Time{}
	}
	age := now.Sub(live.GetCreationTimestamp().Time)
	if age >= wait {
		f.answered.LoadOrStore(kind, false)
	}
	// A clock that is far behind the server's must not prolong the wait.
	if answered, known := f.answered.Load(kind); age.Abs() >= wait || known && answered == false {
		return time.Time{}
	}
	return live.GetCreationTimestamp().Add(wait)
}

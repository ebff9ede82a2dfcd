package tenant

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Watches shares one watch for each account, resource and namespace among all who follow objects in it.
type Watches struct {
	ctx context.Context

	mu      sync.Mutex
	streams map[streamKey]*stream
}

type streamKey struct {
	account   Account
	resource  schema.GroupVersionResource
	namespace string
	whole     bool
}

// NewWatches returns watches that end with ctx.
func NewWatches(ctx context.Context) *Watches {
	return &Watches{ctx: ctx, streams: map[streamKey]*stream{}}
}

// Sighting is what a watch last said about a name. The zero value means that the name is free.
type Sighting struct {
	UID             types.UID
	ResourceVersion string
	Terminating     bool
	Finalizers      []string
}

// Follower is one party's interest in a set of objects.
type Follower struct {
	watches *Watches
	wake    func()
	// interests is guarded by watches.mu.
	interests map[Ref]*interest
}

type interest struct {
	follower *Follower
	stream   *stream
	name     string

	awaited types.UID
	onGone  func(context.Context)
	// last is the final state of the deleted object.
	last *unstructured.Unstructured
}

// Follower returns a follower that calls wake, which must not block, when one of its objects changes.
func (w *Watches) Follower(wake func()) *Follower {
	return &Follower{watches: w, wake: wake, interests: map[Ref]*interest{}}
}

// Follow makes refs the objects that f follows. It skips kinds that the server does not have.
// Those of refs that are in whole get a LastState with all their content.
func (f *Follower) Follow(client *Client, refs []Ref, whole ...Ref) {
	if f == nil {
		return
	}
	wanted := make(map[Ref]streamKey, len(refs))
	resources := map[Ref]*Resource{}
	for _, ref := range refs {
		kind := Ref{APIVersion: ref.APIVersion, Kind: ref.Kind}
		if _, asked := resources[kind]; !asked {
			resources[kind] = nil
			if resource, err := client.Resource(kind); err == nil {
				resources[kind] = &resource
			}
		}
		if resource := resources[kind]; resource != nil {
			wanted[ref] = streamKey{client.Account, resource.GroupVersionResource, ref.Namespace, resource.Scalable || slices.Contains(whole, ref)}
		}
	}

	w := f.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := f.interests
	f.interests = make(map[Ref]*interest, len(wanted))
	for ref, key := range wanted {
		if known := previous[ref]; known != nil && known.stream.key == key {
			f.interests[ref] = known
			delete(previous, ref)
			continue
		}
		if w.streams[key] == nil {
			w.streams[key] = w.open(client, key)
		}
		added := &interest{follower: f, stream: w.streams[key], name: ref.Name}
		added.stream.interests[ref.Name] = append(added.stream.interests[ref.Name], added)
		f.interests[ref] = added
	}
	for _, dropped := range previous {
		dropped.stream.drop(dropped)
	}
}

// Peek returns what the watch has seen of ref. It reports false while there is no working watch,
// and then the caller has to ask the server. A nil Follower has no watches.
func (f *Follower) Peek(ref Ref) (sighting Sighting, watched bool) {
	f.with(ref, func(i *interest) { sighting, watched = i.stream.objects[ref.Name], i.stream.current })
	return sighting, watched
}

// Population returns how many objects there are in the collection of ref, or 0 if that is not known.
func (f *Follower) Population(ref Ref) (count int) {
	f.with(ref, func(i *interest) { count = len(i.stream.objects) })
	return count
}

// LastState returns a deleted object as it was when it went, if the watch saw that. It may have only its metadata.
func (f *Follower) LastState(ref Ref, uid types.UID) (last *unstructured.Unstructured) {
	f.with(ref, func(i *interest) {
		if i.last != nil && i.last.GetUID() == uid {
			last = i.last
		}
	})
	return last
}

// OnGone runs then, and wakes the follower, as soon as the watch no longer sees uid under the
// name. A watch can lag, so then has to be harmless if the object is still there.
func (f *Follower) OnGone(ref Ref, uid types.UID, then func(context.Context)) {
	f.with(ref, func(i *interest) {
		// A second look at a lagging watch would only run then again, and wake the caller to ask again.
		looked := i.awaited == uid
		i.awaited, i.onGone = uid, then
		if i.stream.current && !looked {
			i.runIfGone()
		}
	})
}

func (f *Follower) with(ref Ref, use func(*interest)) {
	if f == nil {
		return
	}
	f.watches.mu.Lock()
	defer f.watches.mu.Unlock()
	if i := f.interests[ref]; i != nil {
		use(i)
	}
}

func (i *interest) runIfGone() bool {
	then := i.onGone
	if then == nil || i.stream.objects[i.name].UID == i.awaited {
		return false
	}
	i.onGone = nil
	go func() {
		then(i.follower.watches.ctx)
		i.follower.wake()
	}()
	return true
}

func (i *interest) notify() {
	if !i.runIfGone() {
		i.follower.wake()
	}
}

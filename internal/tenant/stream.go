package tenant

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
)

const (
	firstRewatchDelay = 100 * time.Millisecond
	lastRewatchDelay  = 30 * time.Second
)

// stream is one list and watch. Its fields are guarded by watches.mu.
type stream struct {
	watches *Watches
	key     streamKey
	stop    context.CancelFunc

	// current is false until the watch is open, and after it has failed.
	current   bool
	objects   map[string]Sighting
	interests map[string][]*interest
}

type source struct {
	list  func(context.Context) (runtime.Object, error)
	watch func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func (w *Watches) open(client *Client, key streamKey) *stream {
	ctx, stop := context.WithCancel(w.ctx)
	s := &stream{watches: w, key: key, stop: stop, interests: map[string][]*interest{}}
	go s.run(ctx, client)
	return s
}

func (s *stream) drop(dropped *interest) {
	s.interests[dropped.name] = slices.DeleteFunc(s.interests[dropped.name], func(i *interest) bool { return i == dropped })
	if len(s.interests[dropped.name]) == 0 {
		delete(s.interests, dropped.name)
	}
	if len(s.interests) == 0 {
		s.stop()
		delete(s.watches.streams, s.key)
	}
}

// source reads metadata only, except where an object's last event has more to tell: the result of
// a Job whose TTL is 0, the replicas of what can be scaled, and what a caller asks for whole.
func (s *stream) source(client *Client) (source, error) {
	if s.key.whole || s.key.resource == batchv1.SchemeGroupVersion.WithResource("jobs") {
		whole, err := dynamic.NewForConfigAndClient(client.cluster.config, client.http)
		if err != nil {
			return source{}, err
		}
		objects := whole.Resource(s.key.resource).Namespace(s.key.namespace)
		return source{func(ctx context.Context) (runtime.Object, error) { return objects.List(ctx, metav1.ListOptions{}) }, objects.Watch}, nil
	}
	partial, err := metadata.NewForConfigAndClient(client.cluster.config, client.http)
	if err != nil {
		return source{}, err
	}
	objects := partial.Resource(s.key.resource).Namespace(s.key.namespace)
	return source{func(ctx context.Context) (runtime.Object, error) { return objects.List(ctx, metav1.ListOptions{}) }, objects.Watch}, nil
}

// run keeps the stream current. Its errors are not reported: followers fall back to reading, and
// meet the same cause there if it matters.
func (s *stream) run(ctx context.Context, client *Client) {
	for delay := firstRewatchDelay; ctx.Err() == nil; delay = min(2*delay, lastRewatchDelay) {
		_ = s.listAndWatch(ctx, client)
		s.watches.mu.Lock()
		if s.current && ctx.Err() == nil {
			s.current, delay = false, firstRewatchDelay
			s.notifyAll(func(i *interest) { i.follower.wake() })
		}
		s.watches.mu.Unlock()
		pause(ctx, delay)
	}
}

func (s *stream) listAndWatch(ctx context.Context, client *Client) error {
	from, err := s.source(client)
	if err != nil {
		return err
	}
	objects, version, err := from.snapshot(ctx)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		timeout := int64(wait.Jitter(5*time.Minute, 1).Seconds())
		events, err := from.watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: &timeout})
		if err != nil {
			return err
		}
		if objects != nil {
			s.watches.mu.Lock()
			s.objects, s.current, objects = objects, true, nil
			s.notifyAll((*interest).notify)
			s.watches.mu.Unlock()
		}
		if version, err = s.consume(events, version); err != nil {
			return err
		}
		pause(ctx, firstRewatchDelay)
	}
	return nil
}

func (from source) snapshot(ctx context.Context) (objects map[string]Sighting, version string, err error) {
	list, err := from.list(ctx)
	if err != nil {
		return nil, "", err
	}
	objects = map[string]Sighting{}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		object := item.(metav1.Object)
		objects[object.GetName()] = SightingOf(object)
		return nil
	})
	return objects, list.(metav1.ListInterface).GetResourceVersion(), err
}

// consume applies events until the watch ends, and returns the version to resume from.
func (s *stream) consume(events watch.Interface, version string) (string, error) {
	defer events.Stop()
	for event := range events.ResultChan() {
		object, ok := event.Object.(metav1.Object)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		version = object.GetResourceVersion()
		if event.Type != watch.Bookmark {
			s.record(object, event.Type == watch.Deleted)
		}
	}
	return version, nil
}

func (s *stream) record(object metav1.Object, deleted bool) {
	s.watches.mu.Lock()
	defer s.watches.mu.Unlock()
	if deleted {
		delete(s.objects, object.GetName())
	} else {
		s.objects[object.GetName()] = SightingOf(object)
	}
	for _, i := range s.interests[object.GetName()] {
		// Of what is not watched whole, the last state matters only to a replacement.
		if whole, ok := object.(*unstructured.Unstructured); ok && deleted {
			i.last = whole
		} else if deleted && i.awaited == object.GetUID() {
			i.last = metadataOf(object)
		}
		i.notify()
	}
}

func metadataOf(object metav1.Object) *unstructured.Unstructured {
	last := &unstructured.Unstructured{}
	last.SetUID(object.GetUID())
	last.SetLabels(object.GetLabels())
	last.SetAnnotations(object.GetAnnotations())
	last.SetManagedFields(object.GetManagedFields())
	return last
}

func (s *stream) notifyAll(notify func(*interest)) {
	for _, interests := range s.interests {
		for _, i := range interests {
			notify(i)
		}
	}
}

// SightingOf returns what a watch would say about object.
func SightingOf(object metav1.Object) Sighting {
	return Sighting{object.GetUID(), object.GetResourceVersion(), object.GetDeletionTimestamp() != nil, object.GetFinalizers()}
}

func pause(ctx context.Context, delay time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
}

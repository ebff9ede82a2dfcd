//go:build e2e

package e2e_test

import (
	"maps"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// statesDuring returns every state that the namespace's objects of one kind pass through while
// change runs. Polling would miss some. marker is an object of that kind that does no harm.
func statesDuring[T any, P interface {
	*T
	client.Object
}](n *tenant, list client.ObjectList, marker P, change func()) []map[types.UID]T {
	n.t.Helper()
	n.list(list)
	now := map[types.UID]T{}
	n.Expect(meta.EachListItem(list, func(item runtime.Object) error {
		now[item.(P).GetUID()] = *item.(P)
		return nil
	})).To(Succeed())
	watcher, err := cluster.Watch(n.ctx, list, &client.ListOptions{Namespace: n.namespace, Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})
	n.Expect(err).NotTo(HaveOccurred())
	defer watcher.Stop()
	const room = 10000
	events := make(chan watch.Event, room)
	go func() {
		defer close(events)
		for event := range watcher.ResultChan() {
			events <- event
		}
	}()

	change()

	// Events come in order, so once the marker is seen, all before it have been.
	marker.SetNamespace(n.namespace)
	marker.SetName("marker")
	n.create(marker)

	states := []map[types.UID]T{now}
	for event := range events {
		n.Expect(event.Object).To(BeAssignableToTypeOf(marker))
		object := event.Object.(P)
		if object.GetUID() == marker.GetUID() {
			return states
		}
		now = maps.Clone(now)
		if now[object.GetUID()] = *object; event.Type == watch.Deleted {
			delete(now, object.GetUID())
		}
		states = append(states, now)
	}
	n.t.Fatal("the watch ended early")
	return nil
}

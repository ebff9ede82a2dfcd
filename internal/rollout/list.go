package rollout

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/tenant"
)

// listAbove is the number of objects of one kind from which a list is cheaper than reading each.
const listAbove = 16

// readTogether reads with one list the objects that make up much of their collection. The others are read one by one.
func (e *examiner) readTogether(ctx context.Context, items []*item) {
	collections := map[tenant.Ref][]*item{}
	for _, it := range where(items, func(it *item) bool { return !it.read }) {
		collection := it.ref()
		collection.Name = ""
		collections[collection] = append(collections[collection], it)
	}
	for collection, wanted := range collections {
		if len(wanted) < listAbove {
			continue
		}
		switch population := e.follower.Population(wanted[0].ref()); {
		case population > 0 && population <= 2*len(wanted):
			e.readFromList(ctx, collection, wanted, 0)
		case population == 0 && e.set.OneOff != nil:
			// A one-off run has no watch yet that could tell how large the collection is.
			e.readFromList(ctx, collection, wanted, 2*len(wanted))
		}
	}
}

// readFromList takes an object for absent only if the list has no limit.
func (e *examiner) readFromList(ctx context.Context, collection tenant.Ref, wanted []*item, limit int) {
	listed, err := tenant.ListSome[map[string]any](ctx, e.lookups.Client, collection, metav1.ListOptions{Limit: int64(limit)})
	if err != nil {
		return
	}
	byName := map[string]*unstructured.Unstructured{}
	for _, content := range listed {
		object := &unstructured.Unstructured{Object: content}
		object.SetAPIVersion(collection.APIVersion)
		object.SetKind(collection.Kind)
		byName[object.GetName()] = object
	}
	for _, it := range wanted {
		it.live = byName[it.key.name]
		it.read = it.live != nil || limit == 0
	}
}

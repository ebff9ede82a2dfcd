package kinds

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/internal/tenant"
)

// dependentData are the kinds that can hold the only copy of something, and are often given an owner.
var dependentData = []tenant.Ref{
	{APIVersion: "v1", Kind: "Secret"}, {APIVersion: "v1", Kind: "ConfigMap"}, {APIVersion: "discovery.k8s.io/v1", Kind: "EndpointSlice"},
}

// ownedData returns the objects of those kinds that have an owner, and that no controller of the
// control plane would make again. A kind that the tenant may not list is left out.
func (s *Lookups) ownedData(ctx context.Context, namespace string) ([]metav1.PartialObjectMetadata, error) {
	return remember(s, question{"owned data", tenant.Ref{Namespace: namespace}}, func() ([]metav1.PartialObjectMetadata, error) {
		lists, failures := make([][]metav1.PartialObjectMetadata, len(dependentData)), make([]error, len(dependentData))
		var listing sync.WaitGroup
		for i, collection := range dependentData {
			collection.Namespace = namespace
			listing.Go(func() {
				lists[i], failures[i] = tenant.List[metav1.PartialObjectMetadata](ctx, s.Client, collection, "")
				lists[i] = slices.DeleteFunc(lists[i], func(object metav1.PartialObjectMetadata) bool {
					return len(object.OwnerReferences) == 0 || isControlPlaneMade(&object)
				})
				for j := range lists[i] {
					lists[i][j].APIVersion, lists[i][j].Kind = collection.APIVersion, collection.Kind
				}
			})
		}
		listing.Wait()
		return slices.Concat(lists...), cmp.Or(slices.DeleteFunc(failures, apierrors.IsForbidden)...)
	})
}

func isControlPlaneMade(object *metav1.PartialObjectMetadata) bool {
	return strings.HasSuffix(object.Labels[discoveryv1.LabelManagedBy], "-controller.k8s.io") ||
		len(object.ManagedFields) > 0 && !slices.ContainsFunc(object.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return !IsControlPlane(entry.Manager) })
}

// findDependents names the data that a recreate takes along, and that no manifest brings back.
func (c *Change) findDependents(ctx context.Context) error {
	if c.New == nil || c.Propagation == metav1.DeletePropagationOrphan && len(c.Retiring) == 0 {
		return nil
	}
	owned, err := cmp.Or(c.Lookups.OfThePass, c.Lookups).ownedData(ctx, c.Old.GetNamespace())
	if err != nil {
		return err
	}
	for _, object := range owned {
		if collected, err := c.losesAll(ctx, object.Namespace, object.OwnerReferences); err != nil {
			return err
		} else if collected && !c.Lookups.declares(&object) {
			c.Dependents = append(c.Dependents, "the "+object.Kind+" "+object.Name)
		}
	}
	return nil
}

// losesAll reports whether one of owners goes, by itself or with an owner of its own, and each of the others may
// go in the same stage. An owner that the tenant may not read is taken to stay.
func (c *Change) losesAll(ctx context.Context, namespace string, owners []metav1.OwnerReference) (losesOne bool, _ error) {
	for _, owner := range owners {
		goes, err := c.isCollected(ctx, namespace, []metav1.OwnerReference{owner}, map[types.UID]bool{})
		if apierrors.IsForbidden(err) {
			return false, nil
		}
		mayGo := c.Lookups.Changing[tenant.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: namespace, Name: owner.Name}]
		if err != nil || !goes && !mayGo {
			return false, err
		}
		losesOne = losesOne || goes
	}
	return losesOne, nil
}

func (s *Lookups) declares(object *metav1.PartialObjectMetadata) bool {
	return slices.ContainsFunc(s.declared(object.GroupVersionKind().GroupKind(), object.Namespace), func(manifest *unstructured.Unstructured) bool {
		return manifest.GetName() == object.Name
	})
}

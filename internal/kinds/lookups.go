package kinds

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// DefaultNodePorts is the API server's default range.
var DefaultNodePorts = utilnet.PortRange{Base: 30000, Size: 2768}

// Lookups reads the surroundings of objects. The objects of a stage share one, so that each list
// is made once.
type Lookups struct {
	Client    *tenant.Client
	NodePorts utilnet.PortRange
	// Changing are the objects that the same stage may change or delete, so that none can be relied on.
	Changing map[tenant.Ref]bool
	// Manifests are those of the whole set.
	Manifests []*unstructured.Unstructured
	// Remedies word the ways on as the front knows them.
	Remedies refusal.Remedies
	// OfThePass keeps the lists that are too large to make for each stage. It may be nil.
	OfThePass *Lookups
	// Planned are the objects that earlier stages of a plan would have created.
	Planned map[tenant.Ref]bool

	answers sync.Map
}

type question struct {
	verb string
	ref  tenant.Ref
}

func remember[T any](s *Lookups, asked question, ask func() (T, error)) (T, error) {
	answer, _ := s.answers.LoadOrStore(asked, sync.OnceValues(ask))
	return answer.(func() (T, error))()
}

// listed returns a collection. Callers share the result, and must not change it.
func listed[T any](ctx context.Context, s *Lookups, apiVersion, kind, namespace string) ([]T, error) {
	collection := tenant.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace}
	return remember(s, question{fmt.Sprintf("list %T", *new(T)), collection}, func() ([]T, error) {
		return tenant.List[T](ctx, s.Client, collection, "")
	})
}

// Owner returns the object that an owner reference points at, or nil if that UID is gone.
func (s *Lookups) Owner(ctx context.Context, namespace string, reference metav1.OwnerReference) (*metav1.PartialObjectMetadata, error) {
	ref := tenant.Ref{APIVersion: reference.APIVersion, Kind: reference.Kind, Namespace: namespace, Name: reference.Name}
	owner, err := remember(s, question{"owner", ref}, func() (*metav1.PartialObjectMetadata, error) {
		served, err := s.Client.Served(ctx, ref)
		if meta.IsNoMatchError(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return tenant.Read[metav1.PartialObjectMetadata](ctx, s.Client, served)
	})
	if owner == nil || owner.UID != reference.UID {
		return nil, err
	}
	return owner, nil
}

// declared returns the set's manifests of a kind.
func (s *Lookups) declared(kind schema.GroupKind, namespace string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(s.Manifests), func(manifest *unstructured.Unstructured) bool {
		return manifest.GetNamespace() != namespace || manifest.GroupVersionKind().GroupKind() != kind
	})
}

package force

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/tenant"
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// read makes clean copies of objects, so that the caller may change its own afterwards.
func (c *Client) read(objects []runtime.Object) (all []manifest.Object, _ error) {
	var reader manifest.Reader
	for i, object := range objects {
		if parsed, isRead := object.(manifest.Object); isRead {
			// The commands have read their files already, and know where each object was written.
			all = append(all, parsed)
			continue
		}
		origin := fmt.Sprint("object ", i+1)
		text, err := c.encode(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		found, err := reader.Read(origin, text)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// encode fills in the kind, which a typed object usually lacks.
func (c *Client) encode(object runtime.Object) ([]byte, error) {
	if value := reflect.ValueOf(object); object == nil || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, errors.New("it is nil")
	}
	if _, isUnstructured := object.(runtime.Unstructured); !isUnstructured && object.GetObjectKind().GroupVersionKind().Empty() {
		kinds, _, err := c.scheme.ObjectKinds(object)
		if err != nil {
			return nil, fmt.Errorf("the scheme has no kind for %T: pass one that does to WithScheme", object)
		}
		object = object.DeepCopyObject()
		object.GetObjectKind().SetGroupVersionKind(kinds[0])
	}
	return json.Marshal(object)
}

func identityOf(object manifest.Object) manifest.Object {
	identity := &unstructured.Unstructured{}
	identity.SetGroupVersionKind(object.GroupVersionKind())
	identity.SetNamespace(object.GetNamespace())
	identity.SetName(object.GetName())
	return manifest.Object{Unstructured: identity, Origin: object.Origin}
}

// refOf gives a cluster-scoped object a namespace too, since it asks no server.
func (c *Client) refOf(object manifest.Object) tenant.Ref {
	ref := tenant.RefOf(object.Unstructured)
	ref.Namespace = cmp.Or(ref.Namespace, c.namespace)
	return ref
}

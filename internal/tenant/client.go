package tenant

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const (
	requestTimeout = time.Minute

	metadataOnly     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	metadataListOnly = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// Ref names an object or, without a name, a collection.
type Ref = v1alpha1.ObjectReference

// RefOf names object.
func RefOf(object *unstructured.Unstructured) Ref {
	return Ref{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// GroupKind is the kind of ref, whatever its version.
func GroupKind(ref Ref) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// Client makes requests as one account.
type Client struct {
	Account Account
	// Actor has to keep the rights to finish a replacement. It is Account, unless this is a plan for somebody else.
	Actor Actor

	dryRun  bool
	cluster *Cluster
	http    *http.Client
	rest    *rest.RESTClient
}

// DryRuns returns a client whose every write is a dry run.
func (c *Client) DryRuns() *Client {
	dry := *c
	dry.dryRun = true
	return &dry
}

// IsDryRun reports whether the client has come from DryRuns.
func (c *Client) IsDryRun() bool { return c.dryRun }

// RequestError is a failed request, with what it takes to say which right is missing.
type RequestError struct {
	Account   Account
	Verb      string
	Resource  schema.GroupResource
	Namespace string
	// Upsert means a create or an apply, which cannot miss its own object.
	Upsert bool
	Err    error
}

func (e *RequestError) Error() string { return fmt.Sprintf("%s %s: %v", e.Verb, e.Resource, e.Err) }
func (e *RequestError) Unwrap() error { return e.Err }

// Get returns the object, or nil if there is none.
func (c *Client) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	content, err := Read[map[string]any](ctx, c, ref)
	if content == nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: *content}, nil
}

// Read returns the object as a T, or nil if there is none.
func Read[T any](ctx context.Context, c *Client, ref Ref) (*T, error) {
	if ref.Name == "" || len(rest.IsValidPathSegmentName(ref.Name)) > 0 {
		// A reference in a manifest can hold any text, and no object has such a name.
		return nil, nil
	}
	object := new(T)
	request := c.rest.Get().Name(ref.Name)
	if _, partial := any(object).(*metav1.PartialObjectMetadata); partial {
		request.SetHeader("Accept", metadataOnly)
	}
	_, err := c.send(ctx, "get", ref, request, object)
	if apierrors.IsNotFound(err) {
		return nil, c.unlessServed(ref, err)
	}
	if err != nil {
		return nil, err
	}
	return object, nil
}

// List returns the objects of a collection that match a label selector, which may be empty.
func List[T any](ctx context.Context, c *Client, collection Ref, selector string) ([]T, error) {
	return ListSome[T](ctx, c, collection, metav1.ListOptions{LabelSelector: selector})
}

// ListSome is List with a field selector or a limit.
func ListSome[T any](ctx context.Context, c *Client, collection Ref, options metav1.ListOptions) ([]T, error) {
	var list struct {
		Items []T `json:"items"`
	}
	request := c.rest.Get().SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	if _, partial := any(list.Items).([]metav1.PartialObjectMetadata); partial {
		request.SetHeader("Accept", metadataListOnly)
	}
	_, err := c.send(ctx, "list", collection, request, &list)
	return list.Items, err
}

// Count returns the size of a collection without reading it.
func (c *Client) Count(ctx context.Context, collection Ref) (int64, error) {
	var page struct {
		Items    []struct{} `json:"items"`
		Metadata struct {
			Remaining int64 `json:"remainingItemCount"`
		} `json:"metadata"`
	}
	_, err := c.send(ctx, "list", collection, c.rest.Get().Param("limit", "1"), &page)
	return int64(len(page.Items)) + page.Metadata.Remaining, err
}

// Review asks the server a question, such as a SelfSubjectAccessReview, and fills in the answer.
func Review[T any](ctx context.Context, c *Client, kind Ref, question *T) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	_, err = c.send(ctx, "create", kind, c.rest.Post().SetHeader("Content-Type", "application/json").Body(body), question)
	return err
}

// send addresses request to the collection of ref, decodes the answer into reply, if any, and
// returns the server's warnings, which also come with an error.
func (c *Client) send(ctx context.Context, verb string, ref Ref, request *rest.Request, reply any) ([]string, error) {
	resource, err := c.Resource(ref)
	if err != nil {
		return nil, err
	}
	if !resource.Namespaced {
		ref.Namespace = ""
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	result := request.AbsPath(apiPath(resource.GroupVersion())).
		NamespaceIfScoped(ref.Namespace, ref.Namespace != "").Resource(resource.Resource).Do(ctx)
	var warnings []string
	for _, warning := range result.Warnings() {
		warnings = append(warnings, warning.Text)
	}
	if err := result.Error(); err != nil {
		return warnings, &RequestError{Account: c.Account, Verb: verb, Resource: resource.GroupResource(), Namespace: ref.Namespace, Err: err}
	}
	if reply == nil {
		return warnings, nil
	}
	body, _ := result.Raw()
	return warnings, json.Unmarshal(body, reply)
}

package tenant

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Write says who writes, and whether for real.
type Write struct {
	Manager string
	DryRun  bool
	// Yield makes an apply fail on another manager's field, where it would otherwise take it.
	Yield bool
}

// Reply is the server's answer to a write. Warnings come with an error too.
type Reply struct {
	Object   *unstructured.Unstructured
	Warnings []string
}

// Apply is a server-side apply. A uid or resourceVersion in body is a precondition.
func (c *Client) Apply(ctx context.Context, body *unstructured.Unstructured, write Write) (Reply, error) {
	request := c.rest.Patch(types.ApplyPatchType).Name(body.GetName()).Param("force", strconv.FormatBool(!write.Yield))
	return asUpsert(c.write(ctx, "patch", RefOf(body), request, body.Object, write))
}

func asUpsert(reply Reply, err error) (Reply, error) {
	if failed, ok := errors.AsType[*RequestError](err); ok {
		failed.Upsert = true
	}
	return reply, err
}

// Create is an apply that fails with a conflict if the name is taken. Unlike a POST, it leaves no
// Update entry behind to conflict with later applies.
func (c *Client) Create(ctx context.Context, body *unstructured.Unstructured, write Write) (Reply, error) {
	body = body.DeepCopy()
	// The server ignores a resourceVersion when it creates, and no object has this one.
	body.SetResourceVersion("1")
	return c.Apply(ctx, body, write)
}

// Post is a plain create. Under a name that is taken, the server runs every check before it
// answers AlreadyExists, which makes its dry run the rehearsal of a replacement.
func (c *Client) Post(ctx context.Context, body *unstructured.Unstructured, write Write) (Reply, error) {
	return asUpsert(c.write(ctx, "create", RefOf(body), c.rest.Post().SetHeader("Content-Type", "application/json"), body.Object, write))
}

// Merge sends a JSON merge patch. Nobody reads the answer, so it asks for the metadata alone.
func (c *Client) Merge(ctx context.Context, ref Ref, patch map[string]any, write Write) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	request := c.rest.Patch(types.MergePatchType).Name(ref.Name).Body(body).
		SetHeader("Accept", "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json")
	_, err = c.send(ctx, "patch", ref, write.options(request), nil)
	return err
}

// Annotate sets an annotation, or removes it if value is nil. A resourceVersion is a precondition.
func (c *Client) Annotate(ctx context.Context, ref Ref, key string, value *string, resourceVersion string, write Write) error {
	metadata := map[string]any{"annotations": map[string]*string{key: value}}
	if resourceVersion != "" {
		metadata["resourceVersion"] = resourceVersion
	}
	return c.Merge(ctx, ref, map[string]any{"metadata": metadata}, write)
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Overwrite makes the object equal to edited, a changed copy of the live one, provided that its
// resourceVersion still holds. It does what a PUT does, and needs only the right to patch.
func (c *Client) Overwrite(ctx context.Context, edited *unstructured.Unstructured, write Write) (Reply, error) {
	request := c.rest.Patch(types.JSONPatchType).Name(edited.GetName())
	return c.write(ctx, "patch", RefOf(edited), request, []operation{{"replace", "", edited.Object}}, write)
}

// Resize is Overwrite for a Pod's subresource resize, which takes only the containers' resources.
func (c *Client) Resize(ctx context.Context, edited *unstructured.Unstructured, write Write) (Reply, error) {
	request := c.rest.Patch(types.JSONPatchType).Name(edited.GetName()).SubResource("resize")
	return c.write(ctx, "patch", RefOf(edited), request, []operation{{"replace", "", edited.Object}}, write)
}

// SetManagedFields rewrites who owns the fields of live, provided that it has not changed since it was read.
func (c *Client) SetManagedFields(ctx context.Context, live *unstructured.Unstructured, entries []metav1.ManagedFieldsEntry, manager string) (Reply, error) {
	if len(entries) == 0 {
		// An empty list would mean "no change".
		entries = []metav1.ManagedFieldsEntry{{}}
	}
	return c.write(ctx, "patch", RefOf(live), c.rest.Patch(types.JSONPatchType).Name(live.GetName()), []operation{
		{"add", "/metadata/managedFields", entries},
		{"replace", "/metadata/resourceVersion", live.GetResourceVersion()},
	}, Write{Manager: manager})
}

func (c *Client) write(ctx context.Context, verb string, ref Ref, request *rest.Request, content any, write Write) (Reply, error) {
	body, err := json.Marshal(content)
	if err != nil {
		return Reply{}, err
	}
	object := &unstructured.Unstructured{}
	warnings, err := c.send(ctx, verb, ref, write.options(request).Body(body), &object.Object)
	if err != nil {
		object = nil
	}
	return Reply{object, warnings}, err
}

func (w Write) options(request *rest.Request) *rest.Request {
	request.Param("fieldManager", w.Manager)
	if w.DryRun {
		return request.Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict)
	}
	// The rehearsal was strict, and an apply rejects unknown fields anyway. This spares the server a second parse.
	return request.Param("fieldValidation", metav1.FieldValidationIgnore)
}

// Deletion is the delete of one incarnation of an object.
type Deletion struct {
	UID types.UID
	// ResourceVersion is a second precondition, if set.
	ResourceVersion    string
	Propagation        metav1.DeletionPropagation
	GracePeriodSeconds *int64
	DryRun             bool
}

// Delete deletes by UID. It returns the object if that is still terminating, and nil if it is gone.
func (c *Client) Delete(ctx context.Context, ref Ref, deletion Deletion) (*unstructured.Unstructured, error) {
	options := metav1.DeleteOptions{
		Preconditions:      &metav1.Preconditions{UID: &deletion.UID},
		PropagationPolicy:  &deletion.Propagation,
		GracePeriodSeconds: deletion.GracePeriodSeconds,
	}
	if deletion.ResourceVersion != "" {
		options.Preconditions.ResourceVersion = &deletion.ResourceVersion
	}
	request := c.rest.Delete().Name(ref.Name).SetHeader("Content-Type", "application/json")
	if deletion.DryRun {
		// The server reads the body alone. The query is for audit logs and proxies.
		options.DryRun = []string{metav1.DryRunAll}
		request.Param("dryRun", metav1.DryRunAll)
	}
	body, err := json.Marshal(options)
	if err != nil {
		return nil, err
	}
	remains := &unstructured.Unstructured{}
	if _, err := c.send(ctx, "delete", ref, request.Body(body), &remains.Object); err != nil {
		return nil, err
	}
	if remains.GetDeletionTimestamp() == nil {
		return nil, nil
	}
	return remains, nil
}

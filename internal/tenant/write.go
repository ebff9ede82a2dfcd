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
		SetHeader("Accept", metadataOnly)
	_, err = c.send(ctx, "patch", ref, c.options(write, request), nil)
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

// Operation is one step of a JSON patch.
type Operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// Overwrite makes the object equal to edited, a changed copy of the live one, provided that its
// resourceVersion still holds. It does what a PUT does, and needs only the right to patch.
func (c *Client) Overwrite(ctx context.Context, edited *unstructured.Unstructured, write Write) (Reply, error) {
	request := c.rest.Patch(types.JSONPatchType).Name(edited.GetName())
	return c.write(ctx, "patch", RefOf(edited), request, []Operation{{"replace", "", edited.Object}}, write)
}

// Resize is Overwrite for a Pod's subresource resize, which takes only the containers' resources.
func (c *Client) Resize(ctx context.Context, edited *unstructured.Unstructured, write Write) (Reply, error) {
	request := c.rest.Patch(types.JSONPatchType).Name(edited.GetName()).SubResource("resize")
	return c.write(ctx, "patch", RefOf(edited), request, []Operation{{"replace", "", edited.Object}}, write)
}

// SetManagedFields rewrites who owns the fields of live, provided that it has not changed since it was read.
func (c *Client) SetManagedFields(ctx context.Context, live *unstructured.Unstructured, entries []metav1.ManagedFieldsEntry, manager string) (Reply, error) {
	if len(entries) == 0 {
		// An empty list would mean "no change".
		entries = []metav1.ManagedFieldsEntry{{}}
	}
	return c.write(ctx, "patch", RefOf(live), c.rest.Patch(types.JSONPatchType).Name(live.GetName()), []Operation{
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
	warnings, err := c.send(ctx, verb, ref, c.options(write, request).Body(body), &object.Object)
	if err != nil {
		object = nil
	}
	return Reply{object, warnings}, err
}

func (c *Client) options(w Write, request *rest.Request) *rest.Request {
	request.Param("fieldManager", w.Manager)
	if w.DryRun || c.dryRun {
		return request.Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict)
	}
	// The rehearsal was strict, and an apply rejects unknown fields anyway. This spares the server a second parse.
	return request.Param("fieldValidation", metav1.FieldValidationIgnore)
}

// Insert creates a typed object, and does not read the answer.
func Insert[T any](ctx context.Context, c *Client, collection Ref, object *T, write Write) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	request := c.rest.Post().SetHeader("Content-Type", "application/json").SetHeader("Accept", metadataOnly).Body(body)
	_, err = c.send(ctx, "create", collection, c.options(write, request), nil)
	return err
}

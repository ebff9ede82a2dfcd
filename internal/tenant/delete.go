package tenant

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// Deletion is the delete of one incarnation of an object.
type Deletion struct {
	UID types.UID
	// ResourceVersion is a second precondition, if set.
	ResourceVersion    string
	Propagation        metav1.DeletionPropagation
	GracePeriodSeconds *int64
}

// RehearseDelete sends a delete as a dry run.
func (c *Client) RehearseDelete(ctx context.Context, ref Ref, deletion Deletion) error {
	_, err := c.DryRuns().Delete(ctx, ref, deletion) //nolint:forbidigo // It is a dry run.
	return err
}

// Delete deletes by UID. For a target, call replace.Delete, which asks for a permit.
// It returns the object if that is still terminating, and nil if it is gone.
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
	if c.dryRun {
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

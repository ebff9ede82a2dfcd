package tenant

import (
	"context"
	"encoding/json"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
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
	request := c.rest.Delete().Name(ref.Name).SetHeader("Content-Type", "application/json")
	body, err := json.Marshal(c.deleteOptions(deletion, request))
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

// Evict deletes a Pod by UID if its disruption budgets allow that. For a target, call replace.Evict.
func (c *Client) Evict(ctx context.Context, pod Ref, deletion Deletion) error {
	// A budget's refusal asks for a retry in 10 seconds, which client-go would sit out.
	request := c.rest.Post().Name(pod.Name).SubResource("eviction").SetHeader("Content-Type", "application/json").MaxRetries(0)
	body, err := json.Marshal(policyv1.Eviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: c.deleteOptions(deletion, request),
	})
	if err == nil {
		_, err = c.send(ctx, "evict", pod, request.Body(body), nil)
	}
	return err
}

func (c *Client) deleteOptions(deletion Deletion, request *rest.Request) *metav1.DeleteOptions {
	options := &metav1.DeleteOptions{
		Preconditions:      &metav1.Preconditions{UID: &deletion.UID},
		PropagationPolicy:  &deletion.Propagation,
		GracePeriodSeconds: deletion.GracePeriodSeconds,
	}
	if deletion.ResourceVersion != "" {
		options.Preconditions.ResourceVersion = &deletion.ResourceVersion
	}
	if c.dryRun {
		// The server reads the body alone. The query is for audit logs and proxies.
		options.DryRun = []string{metav1.DryRunAll}
		request.Param("dryRun", metav1.DryRunAll)
	}
	return options
}

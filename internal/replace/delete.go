package replace

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/tenant"
)

var (
	errNoPermit = errors.New("internal error: a delete without a permit")
	// errAlreadyGone means that somebody else deleted the old object first.
	errAlreadyGone = errors.New("the old object was already gone")
)

// Delete is the one way in which a target is deleted. The resourceVersion makes sure that what goes
// is what was reviewed. It returns the object while that is terminating.
func Delete(ctx context.Context, client *tenant.Client, permit policy.Permit, resourceVersion string) (*unstructured.Unstructured, error) {
	object, deletion, permitted := permit.Delete()
	if !permitted || resourceVersion == "" {
		return nil, errNoPermit
	}
	deletion.ResourceVersion = resourceVersion
	return client.Delete(ctx, object, deletion) //nolint:forbidigo // This is the delete that has a permit.
}

// Evict is Delete for a Pod whose disruption budgets have a say.
func Evict(ctx context.Context, client *tenant.Client, permit policy.Permit) error {
	pod, deletion, permitted := permit.Delete()
	if !permitted {
		return errNoPermit
	}
	// An eviction passes by the policies and webhooks that guard a delete.
	if err := client.RehearseDelete(ctx, pod, deletion); err != nil {
		return err
	}
	return client.Evict(ctx, pod, deletion) //nolint:forbidigo // This is the eviction that has a permit.
}

// deleteUnlessChanged is Delete for an object whose status may go on changing.
func deleteUnlessChanged(ctx context.Context, client *tenant.Client, permit policy.Permit, reviewed *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := reviewed
	for range conflictRetries {
		remains, err := Delete(ctx, client, permit, live.GetResourceVersion())
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return remains, err
		}
		switch live, err = client.Get(ctx, tenant.RefOf(reviewed)); {
		case err != nil:
			return nil, err
		case live == nil || live.GetUID() != reviewed.GetUID():
			return nil, errAlreadyGone
		case live.GetDeletionTimestamp() != nil:
			return live, nil
		case !sameDefinition(reviewed, live), kinds.HasFinished(reviewed) != kinds.HasFinished(live),
			kinds.IsRunByController(reviewed) != kinds.IsRunByController(live):
			return nil, ErrChanged
		}
	}
	return nil, ErrChanged
}

package kinds

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Change is a delete under review.
type Change struct {
	Lookups *Lookups
	Old     *unstructured.Unstructured
	// New takes the place of Old. It is nil for a prune.
	New *unstructured.Unstructured
	// Definition returns Old as the body of a create.
	Definition func() (*unstructured.Unstructured, error)
	// Ours is what Manager, who deletes, owns of Old.
	Manager string
	Ours    *fieldpath.Set
	// Confidential keeps the objects' strings out of messages.
	Confidential bool
	// Warnings are the server's about New.
	Warnings []string

	// Propagation is empty under Auto, until Review chooses.
	Propagation metav1.DeletionPropagation
	// AwaitsPods means that the create has to wait for the old Pods, because the delete does not.
	AwaitsPods bool
	// Retiring are the orphans that New does not adopt, and that have to be deleted.
	Retiring []v1alpha1.Leftover
	Findings

	// orphans are the dependents that are looked after once New exists.
	orphans []*unstructured.Unstructured
	// approved has, for some of them, what an approval of this change allows.
	approved map[types.UID]v1alpha1.Leftover
	// update is the answer to TryUpdate, once there is one.
	update *error
}

// TryUpdate returns the server's answer to an update of Old that changes nothing of substance.
func (c *Change) TryUpdate(ctx context.Context) error {
	if c.update == nil {
		c.update = new(c.Lookups.Client.Annotate(ctx, tenant.RefOf(c.Old), v1alpha1.Prefix+"rehearsal", new("true"), "", tenant.Write{Manager: c.Manager, DryRun: true}))
	}
	return *c.update
}

// Review chooses the propagation and finds out what the delete would cost. It returns a refusal
// for a delete that must not be sent at all.
func (c *Change) Review(ctx context.Context) error {
	kind, auto := Of(c.Old), c.Propagation == ""
	beforeHandover := c.Findings
	if auto {
		if err := c.choosePropagation(ctx); err != nil {
			return err
		}
	}
	if err := c.avoidHanging(ctx, beforeHandover); err != nil {
		return err
	}
	if loss, err := DataLossOf(c.Old, c.New); err != nil {
		return err
	} else if loss != "" {
		c.Losses = append(c.Losses, loss)
	}
	if kind.Check != nil {
		if err := kind.Check(ctx, c); err != nil {
			return err
		}
	}
	if IsCustom(c.Old) {
		c.checkCustom()
	}
	if err := c.rehearsePod(ctx); err != nil {
		return err
	}
	return c.checkCollected(ctx, auto && !kind.HasDependents && !IsCustom(c.Old))
}

// checkCollected looks at what the garbage collector would take.
func (c *Change) checkCollected(ctx context.Context, mayOrphan bool) error {
	if err := c.checkOwnedClaims(ctx, mayOrphan); err != nil {
		return err
	}
	return c.findDependents(ctx)
}

func (c *Change) choosePropagation(ctx context.Context) error {
	kind := Of(c.Old)
	c.Propagation = metav1.DeletePropagationBackground
	switch {
	case c.New == nil && kind.HasDependents:
		// What a Pod uses is pruned after its workload, and must not go while the Pod runs.
		c.Propagation = metav1.DeletePropagationForeground
	case c.New != nil && kind.Handover != nil:
		if err := kind.Handover(ctx, c); err != nil {
			return err
		}
		return c.findRetiring()
	}
	return nil
}

// acceptsNoUpdate reports whether Old is refused whoever updates it, the garbage collector included.
func (c *Change) acceptsNoUpdate(ctx context.Context) (bool, error) {
	err := c.TryUpdate(ctx)
	if refusal.Transient(err) {
		return false, err
	}
	return err != nil && !refusal.LacksRight(err), nil
}

// avoidHanging deletes in the background what accepts no update. Foreground and Orphan end when the
// garbage collector removes its finalizer, and that is an update. What was noted about a handover
// then no longer holds.
func (c *Change) avoidHanging(ctx context.Context, beforeHandover Findings) error {
	if c.Propagation == metav1.DeletePropagationBackground {
		return nil
	}
	if hangs, err := c.acceptsNoUpdate(ctx); !hangs {
		return err
	}
	runsPods := Of(c.Old).PodSpec != nil && c.Old.GetKind() != "Pod"
	if c.Propagation == metav1.DeletePropagationOrphan {
		loss := "what it owns goes with it"
		if runsPods {
			loss = "all its Pods stop at once, which is an outage"
		}
		c.Findings = beforeHandover
		c.Losses = append(c.Losses, "it accepts no update, so nothing can be orphaned: "+loss)
	}
	c.Propagation, c.orphans, c.Retiring = metav1.DeletePropagationBackground, nil, nil
	if c.New == nil || !runsPods {
		return nil
	}
	_, err := PodsOf(ctx, c.Lookups, c.Old)
	c.AwaitsPods = err == nil
	return c.unlessForbidden(err, "list pods, to wait for the old ones to go")
}

// checkOwnedClaims protects an object whose delete would take claims along. If the tenant may not
// look and mayOrphan holds, the object is orphaned instead, which takes nothing along.
func (c *Change) checkOwnedClaims(ctx context.Context, mayOrphan bool) error {
	err := c.findOwnedClaims(ctx)
	if mayOrphan && apierrors.IsForbidden(err) {
		if hangs, err := c.acceptsNoUpdate(ctx); err != nil {
			return err
		} else if !hangs {
			c.Propagation = metav1.DeletePropagationOrphan
			return nil
		}
	}
	return c.unlessForbidden(err, "list persistentvolumeclaims and read their owners, to see whether claims go with it")
}

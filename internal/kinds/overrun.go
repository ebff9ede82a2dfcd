package kinds

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Demand is what the changes of a stage ask of one namespace's quotas. Each was rehearsed alone.
// If they do not fit together, one takes the share that a delete has freed, and the deleted object
// can be neither created nor restored.
type Demand struct {
	Survey *Survey

	claimants []claimant
	growing   int
}

type claimant struct {
	old, next     *unstructured.Unstructured
	freed, needed corev1.ResourceList
}

// Add counts the change from old, which is nil for a create, to next.
func (d *Demand) Add(old, next *unstructured.Unstructured) {
	// What passed a dry run can be measured. In a plan, a kind may not exist yet, and then has no share.
	c := claimant{old: old, next: next}
	if c.needed, _ = d.Survey.usage(next); old != nil {
		c.freed, _ = d.Survey.usage(old)
	}
	for name, need := range c.needed {
		if need.Cmp(c.freed[name]) > 0 {
			d.growing++
			break
		}
	}
	d.claimants = append(d.claimants, c)
}

// Check refuses the recreate of next if a quota that it needs has no room for the whole demand.
func (d *Demand) Check(ctx context.Context, next *unstructured.Unstructured) error {
	if d.growing < 2 {
		// A single rehearsal has shown the worst case.
		return nil
	}
	quotas, err := listed[corev1.ResourceQuota](ctx, d.Survey, "v1", "ResourceQuota", next.GetNamespace())
	if apierrors.IsForbidden(err) {
		// Most namespaces have no quota, so this alone is no reason to hold every recreate.
		return nil
	}
	if err != nil {
		return err
	}
	needed, err := d.Survey.usage(next)
	for _, quota := range quotas {
		if counts, _ := inScope(&quota, next); !counts {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
			if need := needed[name]; need.IsZero() {
				continue
			}
			asked := question{"total of " + string(name), tenant.Ref{Kind: "ResourceQuota", Namespace: quota.Namespace, Name: quota.Name}}
			total, _ := remember(d.Survey, asked, func() (resource.Quantity, error) { return d.total(&quota, name), nil })
			if hard := quota.Status.Hard[name]; total.Cmp(hard) > 0 {
				return refusal.New(v1alpha1.ReasonDenied,
					"exceeded quota %s: %s would come to %s of %s together with the other changes. Ask for less, or raise the quota.",
					quota.Name, name, total.String(), hard.String())
			}
		}
	}
	return err
}

// total is the use of a quota's resource once every change is made.
func (d *Demand) total(quota *corev1.ResourceQuota, name corev1.ResourceName) resource.Quantity {
	total := quota.Status.Used[name].DeepCopy()
	for _, c := range d.claimants {
		// A share that a manifest leaves out comes back as a LimitRange's default, so it is not freed.
		need, stated := c.needed[name]
		if counts, _ := inScope(quota, c.next); counts {
			total.Add(need)
		}
		if stated && c.old != nil {
			if counted, _ := inScope(quota, c.old); counted {
				total.Sub(c.freed[name])
			}
		}
	}
	return total
}

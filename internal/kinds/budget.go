package kinds

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Budget shares out one namespace's quotas among changes that were each rehearsed alone. Otherwise
// one could take what a delete has freed, and the deleted object be neither created nor restored.
type Budget struct {
	Lookups   *Lookups
	Namespace string

	// granted are the changes that go ahead, and may add to the use of something.
	granted []growth
	// quotas have the first counted of those in their status.
	quotas  []corev1.ResourceQuota
	counted int
}

// growth is a change as quotas see it. old is nil if nothing is freed.
type growth struct {
	old, next     *unstructured.Unstructured
	freed, needed corev1.ResourceList
}

// Reserve keeps room for the create of a replacement under way. old is nil once it is gone.
func (b *Budget) Reserve(old, next *unstructured.Unstructured) {
	if old != nil && old.GetKind() == "Pod" {
		// Quotas stop counting a Pod when its grace period ends, even if it stays.
		old = nil
	}
	if change, grows := b.measure(old, next); grows {
		b.granted = append(b.granted, change)
	}
}

// Grant makes room for the change from old, which is nil for a create, to next. If the change has
// to wait for those granted before it, Grant names the quota.
func (b *Budget) Grant(ctx context.Context, old, next *unstructured.Unstructured) (fullQuota string, err error) {
	change, grows := b.measure(old, next)
	if !grows {
		return "", nil
	}
	// The first has passed its rehearsal with the quotas as they are.
	if len(b.granted) > 0 {
		if fullQuota, err = b.overrunBy(ctx, change); fullQuota != "" || err != nil {
			return fullQuota, err
		}
	}
	b.granted = append(b.granted, change)
	return "", nil
}

func (b *Budget) measure(old, next *unstructured.Unstructured) (change growth, grows bool) {
	// Whatever has passed a dry run can be measured.
	change = growth{old: old, next: next}
	if change.needed, _ = b.Lookups.usage(next); old != nil {
		change.freed, _ = b.Lookups.usage(old)
	}
	// A Pod that asks for no more may still move into a quota's scope.
	grows = next.GetKind() == "Pod"
	for name, need := range change.needed {
		grows = grows || need.Cmp(change.freed[name]) > 0
	}
	return change, grows
}

func (b *Budget) overrunBy(ctx context.Context, change growth) (string, error) {
	if b.counted == 0 {
		quotas, err := listed[corev1.ResourceQuota](ctx, b.Lookups, "v1", "ResourceQuota", b.Namespace)
		// Most namespaces have no quota, so being unable to look is no reason to hold a change.
		if err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
		for _, quota := range quotas {
			b.quotas = append(b.quotas, *quota.DeepCopy())
		}
	}
	for ; b.counted < len(b.granted); b.counted++ {
		for i := range b.quotas {
			maps.Copy(b.quotas[i].Status.Used, b.granted[b.counted].raised(&b.quotas[i]))
		}
	}
	for _, quota := range b.quotas {
		for name, total := range change.raised(&quota) {
			if total.Cmp(quota.Status.Hard[name]) > 0 {
				return quota.Name, nil
			}
		}
	}
	return "", nil
}

// raised returns the uses of a quota that the change adds to, as they are afterwards. A use that it
// lowers is left out: that room is free only once the change is done.
func (g growth) raised(quota *corev1.ResourceQuota) corev1.ResourceList {
	if counts, _ := inScope(quota, g.next); !counts {
		return nil
	}
	var freed corev1.ResourceList
	if g.old != nil {
		if counted, _ := inScope(quota, g.old); counted {
			freed = g.freed
		}
	}
	uses := corev1.ResourceList{}
	for name, used := range quota.Status.Used {
		total := used.DeepCopy()
		total.Add(g.needed[name])
		if total.Sub(freed[name]); total.Cmp(used) > 0 {
			uses[name] = total
		}
	}
	return uses
}

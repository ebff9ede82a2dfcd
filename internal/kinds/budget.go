package kinds

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Demand is a change as quotas see it.
type Demand struct {
	// Old is nil for a create.
	Old, Next *unstructured.Unstructured
	// Defaulted is Next's share with the server's defaults, where Next lacks those.
	Defaulted corev1.ResourceList
	// Replaces means that Old is deleted first, and Gone that it has been.
	Replaces, Gone bool
}

// Budget shares out one namespace's quotas among changes that were each rehearsed alone. Otherwise
// one could take what a delete has freed, and the deleted object be neither created nor restored.
type Budget struct {
	Lookups   *Lookups
	Namespace string

	// granted are the changes that go ahead, and may add to the use of something.
	granted []growth
	// replacementGrows means that one of them is a replacement by something larger.
	replacementGrows bool
	// quotas have the first counted of those in their status. unlisted means that the tenant may not see them.
	quotas   []corev1.ResourceQuota
	counted  int
	unlisted bool
}

// growth is a measured Demand. old is nil if nothing is freed.
type growth struct {
	old, next     *unstructured.Unstructured
	freed, needed corev1.ResourceList
}

// Reserve keeps room for a change that has been granted before.
func (b *Budget) Reserve(demand Demand) {
	change := b.measure(demand)
	b.replacementGrows = b.replacementGrows || demand.Replaces && change.isLarger()
	// Quotas stop counting a Pod when its grace period ends, even if it stays.
	if demand.Gone || demand.Replaces && demand.Next.GetKind() == "Pod" {
		change.old, change.freed = nil, nil
	}
	if change.mayRaise() {
		b.granted = append(b.granted, change)
	}
}

// Grant makes room for a change. If that has to wait for those granted before it, Grant says why.
func (b *Budget) Grant(ctx context.Context, demand Demand) (whyNot string, err error) {
	change := b.measure(demand)
	if !change.mayRaise() {
		return "", nil
	}
	grows := demand.Replaces && change.isLarger()
	// The first has passed its rehearsal with the quotas as they are.
	if len(b.granted) > 0 {
		switch fullQuota, err := b.overrunBy(ctx, change); {
		case err != nil:
			return "", err
		case fullQuota != "":
			return "the quota " + fullQuota + " has no room for all at once", nil
		case b.unlisted && grows && b.replacementGrows:
			return b.Lookups.Client.Account.String() + " may not list resourcequotas, so replacements that grow go one at a time", nil
		}
	}
	b.granted, b.replacementGrows = append(b.granted, change), b.replacementGrows || grows
	return "", nil
}

func (b *Budget) measure(demand Demand) growth {
	// Whatever has passed a dry run can be measured.
	change := growth{old: demand.Old, next: demand.Next, needed: corev1.ResourceList{}}
	estimate, _ := b.Lookups.usage(demand.Next)
	maps.Copy(change.needed, estimate)
	if maps.Copy(change.needed, demand.Defaulted); demand.Old != nil {
		change.freed, _ = b.Lookups.usage(demand.Old)
	}
	return change
}

func (g growth) isLarger() bool {
	for name, need := range g.needed {
		if need.Cmp(g.freed[name]) > 0 {
			return true
		}
	}
	return false
}

// A Pod that asks for no more may still move into a quota's scope.
func (g growth) mayRaise() bool { return g.isLarger() || g.next.GetKind() == "Pod" }

func (b *Budget) overrunBy(ctx context.Context, change growth) (string, error) {
	if b.counted == 0 {
		quotas, err := listed[corev1.ResourceQuota](ctx, b.Lookups, "v1", "ResourceQuota", b.Namespace)
		if b.unlisted = apierrors.IsForbidden(err); err != nil && !b.unlisted {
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

package kinds

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

// share is what is known of an object's part in a namespace's quotas. The server's refusal of a
// dry run tells it for any kind and scope. The estimate fills in what the server had no cause to say.
type share struct {
	object  *unstructured.Unstructured
	amounts corev1.ResourceList
	// refuser is the quota that had no room for one more such object, if there is one.
	refuser string
}

func (s *Lookups) shareOf(object *unstructured.Unstructured, answer error) (share, error) {
	amounts, err := s.usage(object)
	found := share{object: object, amounts: amounts}
	if excess := refusal.OverQuota(answer); excess != nil && err == nil {
		found.refuser = excess.Quota
		for name, amount := range excess.Requested {
			// The dry run lacks what was set aside, and the estimate what admission adds.
			if amount.Cmp(amounts[name]) > 0 {
				amounts[name] = amount
			}
		}
	}
	return found, err
}

func (s share) countsIn(quota *corev1.ResourceQuota) (counts, sure bool) {
	if s.refuser == quota.Name {
		return true, true
	}
	return inScope(quota, s.object)
}

// CheckQuota settles a rehearsal that a quota refused. It returns nil if every quota has room once
// the old object's share is free. Quotas are the last check of a create, so none other is hidden.
func (c *Change) CheckQuota(ctx context.Context, refused error) error {
	quotas, err := listed[corev1.ResourceQuota](ctx, c.Lookups, "v1", "ResourceQuota", c.Old.GetNamespace())
	if err != nil {
		return c.unlessForbidden(err, "list resourcequotas, to see whether the new object fits once the old one is gone")
	}
	next, err := c.Lookups.shareOf(c.New, refused)
	if err != nil || !slices.ContainsFunc(quotas, func(quota corev1.ResourceQuota) bool { return quota.Name == next.refuser }) {
		return refused
	}
	var answer error
	// A Pod that has finished has given up the share that a new one like it would have.
	if c.Old.GetKind() != "Pod" || !HasFinished(c.Old) {
		if _, answer = c.RehearseOld(ctx); refusal.Transient(answer) && !apierrors.IsAlreadyExists(answer) {
			return answer
		}
	}
	old, err := c.Lookups.shareOf(c.Old, answer)
	if err != nil {
		return err
	}
	for _, quota := range quotas {
		switch excess, sure := overrun(&quota, old, next); {
		case excess != "" && sure:
			return refusal.New(v1alpha1.ReasonDenied, "exceeded quota %s: %s even once the old object is gone. Ask for less, or raise the quota.", quota.Name, excess)
		case excess != "":
			c.Unchecked = append(c.Unchecked, "the server does not tell the old object's share of the quota "+quota.Name+", and without it "+excess)
		}
	}
	return nil
}

// overrun says what a quota has too little of for next to take old's place, and whether that is certain.
func overrun(quota *corev1.ResourceQuota, old, next share) (excess string, sure bool) {
	countsNext, sureOfNext := next.countsIn(quota)
	countsOld, sureOfOld := old.countsIn(quota)
	if !countsNext && sureOfNext {
		return "", true
	}
	// Of a quota that neither is known to be in, assume that it counts both or neither.
	countsOld = countsOld || !sureOfOld && !sureOfNext
	for _, name := range slices.Sorted(maps.Keys(quota.Status.Hard)) {
		hard, need, total := quota.Status.Hard[name], next.amounts[name], quota.Status.Used[name].DeepCopy()
		freed, measured := old.amounts[name]
		if total.Add(need); countsOld {
			total.Sub(freed)
		}
		if !need.IsZero() && total.Cmp(hard) > 0 {
			// Of a kind that has no estimate, only the server knows the share.
			known := sureOfOld && (!countsOld || measured || Of(old.object).Usage != nil)
			return fmt.Sprintf("%s would come to %s of %s", name, total.String(), hard.String()), sureOfNext && (known || need.Cmp(hard) > 0)
		}
	}
	return "", true
}

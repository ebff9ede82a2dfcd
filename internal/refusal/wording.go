package refusal

import (
	"net/http"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The server tells these failures apart from others by their words alone. Words can choose a
// message or stop a delete, but they are never enough to start one.

// ByWebhook reports whether an admission webhook denied the request, which it may do with any code.
func ByWebhook(err error) bool {
	return strings.HasPrefix(statusOf(err).Message, `admission webhook "`)
}

// BreaksSchema reports an apply's answer, a 500, to an unknown field, a wrong type or a duplicate list key.
func BreaksSchema(err error) bool {
	return strings.HasPrefix(statusOf(err).Message, "failed to create typed patch object")
}

// RBAC looks a binding's role up before the binding is validated, and answers 500 for a misspelt kind.
func namesNoRole(err error) bool {
	return strings.HasPrefix(statusOf(err).Message, "unsupported role reference kind")
}

// TooLarge reports whether the API server or etcd has no room for an object of that size.
func TooLarge(err error) bool {
	status := statusOf(err)
	return status.Code == http.StatusRequestEntityTooLarge || status.Code == http.StatusInternalServerError &&
		(strings.HasSuffix(status.Message, "etcdserver: request is too large") || strings.Contains(status.Message, "message larger than max"))
}

var (
	lacksRightWords = regexp.MustCompile(`^\S+( "[^"]*")? is forbidden: User "[^"]*" cannot [a-z]+ resource `)
	overQuotaWords  = regexp.MustCompile(`^\S+( "[^"]*")? is forbidden: exceeded quota: ([^,]+), requested: (\S+), used: \S*, limited: (\S+)`)
	ruleWords       = regexp.MustCompile(`ValidatingAdmissionPolicy '[^']*'|^admission webhook "[^"]*"`)
)

// LacksRight reports whether RBAC refused the account, as opposed to admission refusing the object.
func LacksRight(err error) bool {
	message := statusOf(err).Message
	return apierrors.IsForbidden(err) && lacksRightWords.MatchString(message) && !strings.Contains(message, " cannot impersonate ")
}

// Excess is a ResourceQuota's refusal of a create.
type Excess struct {
	Quota string
	// Requested is the object's share of those resources that it would take past their limits.
	Requested corev1.ResourceList
	// Limited are those limits.
	Limited corev1.ResourceList
}

// OverQuota returns nil unless a quota had no room for the object.
func OverQuota(err error) *Excess {
	words := overQuotaWords.FindStringSubmatch(statusOf(err).Message)
	if words == nil || !apierrors.IsForbidden(err) {
		return nil
	}
	return &Excess{Quota: words[2], Requested: amounts(words[3]), Limited: amounts(words[4])}
}

func amounts(pairs string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for pair := range strings.SplitSeq(pairs, ",") {
		name, amount, _ := strings.Cut(pair, "=")
		if quantity, err := resource.ParseQuantity(amount); err == nil {
			list[corev1.ResourceName(name)] = quantity
		}
	}
	return list
}

// NeverFits reports whether the object alone is more than the quota allows.
func (e *Excess) NeverFits() bool {
	for name, limit := range e.Limited {
		if limit.Cmp(e.Requested[name]) < 0 {
			return true
		}
	}
	return false
}

// ByQuota reports whether a quota refused an object for another reason than room, such as a missing request.
func ByQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(statusOf(err).Message, " is forbidden: failed quota: ")
}

// CannotExpand reports the refusal to grow a claim whose class does not allow that.
func CannotExpand(err error) bool {
	return apierrors.IsForbidden(err) && strings.HasSuffix(statusOf(err).Message, "the storageclass that provisions the pvc must support resize")
}

// Undeletable reports the refusal to delete what Kubernetes cannot do without, such as the Namespace default.
func Undeletable(err error) bool {
	message := statusOf(err).Message
	return apierrors.IsForbidden(err) &&
		(strings.HasSuffix(message, "this namespace may not be deleted") || strings.HasSuffix(message, "this is a system priority class and cannot be deleted"))
}

// SameRule reports whether one admission policy or webhook is behind both denials.
func SameRule(a, b error) bool {
	rule := ruleWords.FindString(statusOf(a).Message)
	return rule != "" && rule == ruleWords.FindString(statusOf(b).Message) && !Transient(b)
}

// OutsideAddressRange reports whether a Service's clusterIP is not in the range that it was checked against.
func OutsideAddressRange(err error) bool {
	return apierrors.IsInvalid(err) && strings.Contains(statusOf(err).Message, "is not in the valid range. The range of valid IPs is")
}

// For a moment after a ServiceCIDR is made, the server calls its addresses invalid.
func allocatorNotReady(err error) bool {
	return apierrors.IsInvalid(err) && !ByWebhook(err) && strings.HasSuffix(statusOf(err).Message, ": allocator not ready")
}

// PodSecurityWarning returns the warning that a template's Pods would violate Pod Security, if there is one.
func PodSecurityWarning(warnings []string) string {
	for _, warning := range warnings {
		if strings.HasPrefix(warning, "would violate PodSecurity") {
			return warning
		}
	}
	return ""
}

// ByBudget reports whether disruption budgets refused an eviction, and returns the words that name them.
func ByBudget(err error) (words string, refused bool) {
	if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
		return cause.Message, true
	}
	// The server names no cause if the Pod has two budgets, or if one has a negative or an overlong count.
	status := statusOf(err)
	aboutBudget := strings.Contains(status.Message, "more than one PodDisruptionBudget") || strings.HasPrefix(status.Message, "poddisruptionbudget.policy ")
	return strings.TrimSuffix(status.Message, "."), aboutBudget
}

// MayCollide reports whether another object can be why a new one was refused: it may have the node
// port, the address, the host or the quota.
func MayCollide(err error) bool {
	return Denial(err) && !LacksRight(err) || Structural(err) && strings.Contains(statusOf(err).Message, " is already allocated")
}

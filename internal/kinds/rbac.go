package kinds

import (
	"cmp"
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

const rbacVersion = rbacv1.GroupName + "/v1"

func init() {
	for _, kind := range []string{"Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"} {
		register(rbacv1.GroupName, kind, Kind{Delegated: aggregatedRules, Check: checkRights})
	}
}

// An aggregated role is usually written with rules: [], and applying that would revoke all its rights.
func aggregatedRules(role *unstructured.Unstructured) []manifest.Pointer {
	if role.Object["aggregationRule"] == nil {
		return nil
	}
	return []manifest.Pointer{{"rules"}}
}

// grants are the tenant's rights in one namespace, as they would be without the old object.
type grants struct {
	rules []rbacv1.PolicyRule
	// lost are the bindings through which the old object gives the tenant rights.
	lost []string
	// changing are other bindings that may go or change at the same time.
	changing []string
	// unreadable means that there may be more rules than the tenant can see.
	unreadable bool
}

func checkRights(ctx context.Context, change *Change) error {
	if err := checkLockOut(ctx, change); err != nil || change.New == nil || !strings.HasSuffix(change.Old.GetKind(), "Binding") {
		return err
	}
	// The server lets whoever may bind any role name one that does not exist.
	role := roleOf(change.New)
	if slices.ContainsFunc(change.Lookups.Manifests, func(m *unstructured.Unstructured) bool { return tenant.RefOf(m) == role }) {
		return nil
	}
	if next, err := change.Lookups.Client.Get(ctx, role); next != nil || err != nil {
		return ifTransient(err)
	}
	old, err := change.Lookups.Client.Get(ctx, roleOf(change.Old))
	if old != nil {
		change.Losses = append(change.Losses, "its subjects lose their rights, because "+role.Kind+" "+role.Name+" does not exist")
	}
	return ifTransient(err)
}

func ifTransient(err error) error {
	if refusal.Transient(err) {
		return err
	}
	return nil
}

func roleOf(binding *unstructured.Unstructured) tenant.Ref {
	role := tenant.Ref{APIVersion: rbacVersion, Kind: text(binding.Object, "roleRef", "kind"), Name: text(binding.Object, "roleRef", "name")}
	if role.Kind == "Role" {
		role.Namespace = binding.GetNamespace()
	}
	return role
}

// checkLockOut refuses a delete that would take away the rights to create the object again. The
// rehearsal cannot see that, because it runs while the old object is there.
func checkLockOut(ctx context.Context, change *Change) error {
	account := change.Lookups.Client.Actor
	if strings.HasSuffix(change.Old.GetKind(), "Binding") {
		if binding, err := decode[rbacv1.RoleBinding](change.Old); err != nil || !binds(binding, account) {
			return err
		}
	}
	remaining, err := remainingGrants(ctx, change)
	if err != nil || len(remaining.lost) == 0 {
		return err
	}
	if enough, err := remaining.suffice(ctx, change); enough || err != nil {
		return err
	}
	if remaining.unreadable {
		if relied, err := reliesOn(ctx, change, append(remaining.lost, remaining.changing...)); err != nil {
			return err
		} else if !relied {
			change.Unchecked = append(change.Unchecked, account.String()+" may not read all of its roles and bindings, to see whether it can do without this one")
			return nil
		}
	}
	return refusal.New(v1alpha1.ReasonLockOut,
		"it gives %s the rights that are needed to finish. Grant them through another binding first.", account)
}

// binds is false for a member of system:masters, who needs no binding.
func binds(binding *rbacv1.RoleBinding, actor tenant.Actor) bool {
	return actor.User != "" && !slices.Contains(actor.Groups, "system:masters") && slices.ContainsFunc(binding.Subjects, func(subject rbacv1.Subject) bool {
		switch subject.Kind {
		case rbacv1.ServiceAccountKind:
			return actor.Account == tenant.Account{Namespace: cmp.Or(subject.Namespace, binding.Namespace), Name: subject.Name}
		case rbacv1.UserKind:
			return subject.Name == actor.User
		}
		return slices.Contains(actor.Groups, subject.Name)
	})
}

func remainingGrants(ctx context.Context, change *Change) (grants, error) {
	var found grants
	old, scopes := tenant.RefOf(change.Old), map[string]string{"ClusterRoleBinding": ""}
	if old.Namespace != "" {
		scopes["RoleBinding"] = old.Namespace
	}
	if strings.HasSuffix(old.Kind, "Binding") {
		found.lost = []string{old.Name}
	}
	for kind, namespace := range scopes {
		bindings, err := listed[rbacv1.RoleBinding](ctx, change.Lookups, rbacVersion, kind, namespace)
		if err := found.note(err); err != nil {
			return found, err
		}
		for _, binding := range bindings {
			switch {
			case binding.UID == change.Old.GetUID() || !binds(&binding, change.Lookups.Client.Actor):
			case binding.RoleRef.Kind == old.Kind && binding.RoleRef.Name == old.Name:
				found.lost = append(found.lost, binding.Name)
			case change.Lookups.Changing[tenant.Ref{APIVersion: rbacVersion, Kind: kind, Namespace: namespace, Name: binding.Name}] || binding.DeletionTimestamp != nil:
				found.changing = append(found.changing, binding.Name)
			default:
				rules, err := rulesOf(ctx, change.Lookups, namespace, binding.RoleRef)
				if err := found.note(err); err != nil {
					return found, err
				}
				found.rules = append(found.rules, rules...)
			}
		}
	}
	return found, nil
}

func (g *grants) note(err error) error {
	if apierrors.IsForbidden(err) {
		g.unreadable = true
		return nil
	}
	return err
}

func rulesOf(ctx context.Context, lookups *Lookups, namespace string, role rbacv1.RoleRef) ([]rbacv1.PolicyRule, error) {
	found, err := tenant.Read[rbacv1.Role](ctx, lookups.Client, tenant.Ref{APIVersion: rbacVersion, Kind: role.Kind, Namespace: namespace, Name: role.Name})
	if found == nil || lookups.Changing[tenant.Ref{APIVersion: rbacVersion, Kind: role.Kind, Namespace: found.Namespace, Name: role.Name}] {
		return nil, err
	}
	return found.Rules, nil
}

// suffice reports whether the grants allow creating the new object, which takes the right to write
// it and, against escalation, either all that it grants or leave to grant it.
func (g *grants) suffice(ctx context.Context, change *Change) (bool, error) {
	write := rbacRule(resourceOf(change.Old), "", "get", "create", "patch")
	if !g.cover(write) || change.New == nil {
		return g.cover(write), nil
	}
	if !strings.HasSuffix(change.New.GetKind(), "Binding") {
		role, err := decode[rbacv1.Role](change.New)
		return err == nil && (g.cover(rbacRule(resourceOf(change.New), role.Name, "escalate")) || g.cover(role.Rules...)), err
	}
	binding, err := decode[rbacv1.RoleBinding](change.New)
	if err != nil || g.cover(rbacRule(strings.ToLower(binding.RoleRef.Kind)+"s", binding.RoleRef.Name, "bind")) {
		return err == nil, err
	}
	granted, err := rulesOf(ctx, change.Lookups, binding.Namespace, binding.RoleRef)
	return err == nil && g.cover(granted...), g.note(err)
}

func (g *grants) cover(needed ...rbacv1.PolicyRule) bool {
	covered, _ := validation.Covers(g.rules, needed)
	return covered
}

func rbacRule(resource, name string, verbs ...string) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Resources: []string{resource}, Verbs: verbs}
	if name != "" {
		rule.ResourceNames = []string{name}
	}
	return rule
}

func resourceOf(object *unstructured.Unstructured) string {
	return strings.ToLower(object.GetKind()) + "s"
}

// reliesOn asks the authorizer which binding lets the tenant create the object. Its words choose
// only between a refusal and a hold.
func reliesOn(ctx context.Context, change *Change, bindings []string) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: change.Old.GetNamespace(), Verb: "create", Group: rbacv1.GroupName, Resource: resourceOf(change.Old),
		},
	}}
	err := tenant.Review(ctx, change.Lookups.Client, tenant.Ref{APIVersion: "authorization.k8s.io/v1", Kind: "SelfSubjectAccessReview"}, review)
	return slices.ContainsFunc(bindings, func(name string) bool {
		return strings.Contains(review.Status.Reason, `Binding "`+name+`"`) || strings.Contains(review.Status.Reason, `Binding "`+name+`/`)
	}), err
}

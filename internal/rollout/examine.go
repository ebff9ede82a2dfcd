package rollout

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// settlingTime is how long the server may take to act on a new role, account or namespace, or to
// count a quota again.
const settlingTime = 3 * time.Second

// examine reads and rehearses. It leaves the item with a state, or Pending with a plan to carry out.
func (p *pass) examine(ctx context.Context, lookups *kinds.Lookups, it *item, allowed access) error {
	target := it.member.target
	if allowed == repairOnly && it.record.Revision != target.Revision {
		allowed = lookOnly
	}
	if allowed == lookOnly && it.record.Revision != target.Revision {
		p.mark(it, v1alpha1.ReasonPending, "")
		return nil
	}
	if err := p.readLive(ctx, it); err != nil {
		return p.awaitPrerequisite(it, err)
	}
	if p.hasRun(it) {
		return nil
	}
	if live := it.live; live != nil && live.GetDeletionTimestamp() != nil {
		p.awaitDeletion(it, v1alpha1.ReasonWaitingForDeletion, tenant.SightingOf(live), deletedAt(live))
		return nil
	}
	if it.live == nil && it.member.patch != nil {
		return p.awaitPrerequisite(it, refusal.New(v1alpha1.ReasonTargetNotFound, "the target does not exist. The patch lands when it appears."))
	}
	if err := p.refuseOthersObject(ctx, it); err != nil {
		return err
	}
	if it.live != nil && replace.Settled(target, it.live, it.last()) {
		return p.settle(ctx, lookups, it)
	}
	if allowed == lookOnly {
		p.mark(it, v1alpha1.ReasonPending, "")
		return nil
	}
	if attempt := it.record.Attempt; attempt != nil && attempt.Revision == target.Revision && it.live != nil && it.live.GetUID() == it.record.UID && !it.undeleted {
		return restored(attempt)
	}
	if err := p.decide(ctx, lookups, it); err != nil {
		return p.awaitPrerequisite(it, err)
	}
	return p.admit(ctx, lookups, it)
}

func (p *pass) decide(ctx context.Context, lookups *kinds.Lookups, it *item) (err error) {
	if it.member.patch == nil {
		it.plan, err = replace.Decide(ctx, lookups, it.member.target, it.live, it.last())
		return err
	}
	before, err := p.savedValues(ctx, it)
	if err != nil {
		return err
	}
	siblings, err := p.siblingValues(ctx, it)
	if err != nil {
		return err
	}
	var after patch.Saved
	if it.plan, after, err = patch.Decide(ctx, lookups, it.member.target, it.live, it.last(), before, siblings); err != nil {
		return err
	}
	if it.record.Patch.Journal == "" || !after.Equal(before) {
		it.saved = &after
	}
	return nil
}

// awaitPrerequisite softens an error that an earlier object of the set is about to cure.
func (p *pass) awaitPrerequisite(it *item, err error) error {
	problem := refusal.Explain(err, it.redactor())
	_, defined := p.set.defined[it.key.kind]
	it.blocksOnlyItself = problem.Reason == v1alpha1.ReasonTargetNotFound
	mayBeLag := defined && meta.IsNoMatchError(err) || problem.Reason == v1alpha1.ReasonDenied && (it.live == nil || it.cached.awaitsQuota)
	switch {
	case p.dryRun && it.live == nil && (defined && meta.IsNoMatchError(err) || p.plansToCreate(it, err)):
		it.plan = replace.Plan{Action: v1alpha1.ActionCreate, Result: it.member.target.Manifest}
		if it.member.patch != nil {
			it.plan.Action = v1alpha1.ActionUpdate
		}
		p.markPlanned(it, "It cannot be rehearsed until what it needs has been created.")
	case !p.dryRun && mayBeLag && time.Since(p.Cache.lastCreateAt) < settlingTime:
		p.mark(it, v1alpha1.ReasonApplying, "waiting for the API server to act on the objects before it.")
	default:
		return problem
	}
	return nil
}

// plansToCreate reports whether what err misses is created by an earlier stage of this dry run.
func (p *pass) plansToCreate(it *item, err error) bool {
	missing := it.key.name
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil {
		missing = status.ErrStatus.Details.Name
	} else if !it.blocksOnlyItself {
		return false
	}
	return slices.ContainsFunc(p.items, func(other *item) bool {
		return other.member != nil && other.member.place.compare(it.member.place) < 0 && other.key.name == missing && other.plan.Action == v1alpha1.ActionCreate
	})
}

func (p *pass) refuseOthersObject(ctx context.Context, it *item) error {
	if it.live == nil || it.member.patch != nil {
		return nil
	}
	if controller := foreignController(it.live, it.member.target.Manifest); controller != nil {
		return refusal.New(v1alpha1.ReasonOwnedByOther, "%s %s controls it. Change that object instead, or use a patch.", controller.Kind, controller.Name)
	}
	owner := it.live.GetAnnotations()[v1alpha1.AnnotationOwner]
	namespace, name, _ := strings.Cut(owner, "/")
	if owner == p.owner || p.owner == "" || len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil
	}
	exists, err := p.Store.Exists(ctx, types.NamespacedName{Namespace: namespace, Name: name})
	if err != nil {
		return operatorError(err)
	}
	if exists {
		return refusal.New(v1alpha1.ReasonOwnedByOther,
			"the ForceSync %s owns it. Remove it from one of the two or, if it is only a copy, remove its annotation %s.", owner, v1alpha1.AnnotationOwner)
	}
	return nil
}

func foreignController(live, manifest *unstructured.Unstructured) *metav1.OwnerReference {
	controller, declared := metav1.GetControllerOf(live), metav1.GetControllerOf(manifest)
	if controller != nil && declared != nil && declared.UID == controller.UID {
		return nil
	}
	return controller
}

package rollout

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// OneOff is set for a run that no operator looks after. It has no owner, prunes nothing, writes each
// object once, and does not trust its stored state, which others may be able to write.
type OneOff struct {
	// Create means that a name which is taken is a refusal or, under a force policy, a recreate.
	Create bool
	// Release is the Helm release that the run is for, whose marks are not another tool's.
	Release string
	// Departed are objects that the caller itself is about to delete. A plan says what that would lose.
	Departed []tenant.Ref
	// Confirmed are the only UIDs that may be recreated without an approval, unless it is nil.
	Confirmed map[types.UID]bool
}

// ReasonAlreadyExists refuses a one-off create. No ForceSync ever has it.
const ReasonAlreadyExists = "AlreadyExists"

// oneOffMember examines what only a one-off run asks for. It reports false for a plain manifest that has yet to be written.
func (e *examiner) oneOffMember(ctx context.Context, d *decision) (_ verdict, decided bool, err error) {
	target, found := d.member.target, matches
	switch creates := e.set.OneOff.Create; {
	case d.live == nil:
		return failed, false, nil
	case !d.isEdited() && d.record.UID == d.live.GetUID() && (creates || target.Patch != nil || d.cached.seen.revision == target.Revision):
		// This run has written it, or it is not to be made twice.
	case creates && target.Force.Policy == v1alpha1.ForceNever:
		return failed, true, refusal.New(ReasonAlreadyExists, "it exists already.").With(refusal.AllowRecreate)
	case creates && replace.StampOf(d.live) == target.Revision:
	case creates:
		found, err = e.rehearse(ctx, d, func() (replace.Plan, error) { return replace.CreateAnew(ctx, e.lookups, target, d.live) })
	case target.Patch != nil:
		found, err = e.rehearse(ctx, d, func() (replace.Plan, error) { return replace.DecidePatch(ctx, e.lookups, target, d.live) })
	default:
		return failed, false, nil
	}
	return found, true, err
}

// earnedSince returns the record that says what an edit has earned. Without one, an object's stamp does.
func (d *decision) earnedSince() (record v1alpha1.ObjectStatus, stamped bool) {
	if record = d.record; !d.member.target.OneOff || record.Revision != "" || d.live == nil || replace.StampOf(d.live) == "" {
		return record, false
	}
	record.UID, record.Revision = d.live.GetUID(), replace.StampOf(d.live)
	// The stamp of a ForceSync that has gone can be keyed, and then says nothing.
	if policy.EditOf(record, d.member.target.Revision, d.rules) == policy.Unknown {
		return d.record, false
	}
	return record, true
}

// trust returns what a one-off run may take from a stored entry.
func (p *pass) trust(ctx context.Context, it *item, stored replace.Entry) (replace.Entry, error) {
	if p.set.OneOff == nil {
		return stored, nil
	}
	entry, outdated, err := replace.Rebuild(ctx, p.Client, stored, it.member.target)
	if err == nil && outdated != nil && (p.Client.IsDryRun() || p.set.OneOff.Confirmed != nil) {
		// A person who plans first has not seen the stored object, and can have it shown. While the old one is intact, none is needed.
		live, err := p.Client.Get(ctx, it.ref())
		if err != nil || live == nil || live.GetDeletionTimestamp() != nil {
			it.resumed = &stored
			return entry, cmp.Or(err, outdated)
		}
	}
	return entry, err
}

// resumeInPlan has a plan judge an interrupted replacement by the live object, as if it were new.
func (p *pass) resumeInPlan(ctx context.Context, it *item) error {
	err := p.recoverReplacement(ctx, it)
	if it.record.InFlight() && err == nil {
		it.resumed = it.cached.replacement.Journalled()
		it.record.Replacement = nil
	}
	return err
}

func (d *decision) wasDeletedByAnotherRun() bool {
	return d.resumed != nil && d.read && (d.verdict == terminating || d.live == nil && (d.verdict != failed || d.member.isPatch()))
}

// gatherDeparted gives a one-off plan an item for each object that its caller will delete.
func (p *pass) gatherDeparted() {
	if p.set.OneOff == nil {
		return
	}
	listed := map[key]bool{}
	for _, it := range p.items {
		listed[it.key] = true
	}
	for _, ref := range p.set.OneOff.Departed {
		if resource, err := p.Client.Resource(ref); err == nil && !resource.Namespaced {
			ref.Namespace = ""
		}
		record := &v1alpha1.ObjectStatus{ObjectReference: ref}
		if k := keyOf(record); !listed[k] {
			p.items, listed[k] = append(p.items, newItem(k, nil, record, p.Cache.of(k), false)), true
		}
	}
}

// othersDelete judges only the loss. Whether the delete passes, and when it ends, is the caller's matter.
func (e *examiner) othersDelete(ctx context.Context, d *decision) (_ verdict, err error) {
	if err := e.readServed(ctx, d.item); err != nil || d.live == nil || d.live.GetDeletionTimestamp() != nil || manifest.KeptByHelm(d.live.GetAnnotations()) {
		return forget, err
	}
	d.request, d.findings, err = replace.ReviewPrune(ctx, e.lookups, d.live, e.set.Options.FieldManager, replace.Force{})
	if refused, _ := errors.AsType[*refusal.Error](err); err != nil && (refused == nil || refusal.Transient(err)) {
		return failed, err
	}
	_, d.hold = policy.Allow(d.request, policy.Rules{Approvals: e.set.Options.Approvals}, e.now)
	return prune, nil
}

// OwnerLookup returns a Runner's OwnerExists for a user. An owner that cannot be looked up is taken to exist.
func OwnerLookup(user *tenant.Client) func(context.Context, types.NamespacedName) (bool, error) {
	return func(ctx context.Context, owner types.NamespacedName) (bool, error) {
		found, err := user.Get(ctx, tenant.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ForceSync", Namespace: owner.Namespace, Name: owner.Name})
		return found != nil || err != nil && !meta.IsNoMatchError(err), nil
	}
}

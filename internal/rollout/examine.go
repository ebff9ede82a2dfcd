package rollout

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// examiner reads and rehearses the items of one stage. It has no means to mark an item or to store anything.
type examiner struct {
	set         *Set
	lookups     *kinds.Lookups
	follower    *tenant.Follower
	journal     *journalReader
	ownerExists func(context.Context, types.NamespacedName) (bool, error)
	now         time.Time
	// replacing are the objects whose delete this set has sent.
	replacing map[key]bool
	// leaving means that the whole set is being removed.
	leaving bool
}

func (p *pass) examiner(stage []*item) *examiner {
	return &examiner{&p.set, p.lookups(stage...), p.Cache.Follower, p.journal, p.OwnerExists, p.Clock.Now(), p.beingReplaced(), p.leaving}
}

// decide runs examine for each item, several at once. An error becomes the item's verdict.
func decide(items []*item, examine func(*decision) (verdict, error)) []*decision {
	decisions := make([]*decision, len(items))
	for i, it := range items {
		decisions[i] = &decision{item: it}
	}
	runWidely(decisions, func(d *decision) (err error) {
		d.verdict, err = examine(d)
		return err
	}, (*decision).fail)
	return decisions
}

func (d *decision) fail(err error) { *d = decision{item: d.item, verdict: failed, err: err} }

// members examines a stage of the set.
func (e *examiner) members(ctx context.Context, items []*item, allowed access) []*decision {
	e.readTogether(ctx, where(items, func(it *item) bool { return !e.cachedAsSynced(it) && allowed.lets(it) }))
	decisions := decide(items, func(d *decision) (verdict, error) { return e.member(ctx, d, allowed) })
	if !slices.ContainsFunc(decisions, func(d *decision) bool {
		return d.verdict == failed && d.member.patch == nil || d.hold != nil && d.hold.ApprovalID != ""
	}) {
		// These can be thousands, which a stage that is held would try again on every pass.
		run(where(decisions, func(d *decision) bool { return d.plan.Recreate != nil && d.hold == nil }), func(d *decision) error {
			return d.plan.Recreate.RehearseOtherLeftovers(ctx, e.lookups.Client)
		}, (*decision).fail)
	}
	return decisions
}

func (e *examiner) member(ctx context.Context, d *decision, allowed access) (verdict, error) {
	switch {
	case e.cachedAsSynced(d.item):
		return unchanged, nil
	case !allowed.lets(d.item):
		return e.awaitTurn(ctx, d.item)
	}
	if err := d.readLive(ctx, e.lookups.Client); err != nil {
		return failed, err
	}
	target := d.member.target
	d.rules = d.member.rules(e.set, d.live)
	d.run = replace.RunOf(d.record, target, d.rules, d.live, e.follower.LastState(d.ref(), d.record.UID), e.now)
	switch {
	case d.run != nil:
		return hasRun, nil
	case d.live != nil && d.live.GetDeletionTimestamp() != nil:
		return terminating, nil
	}
	if err := cmp.Or(e.refuseWrongObject(ctx, d.item), e.refusePaused(d.item)); err != nil {
		return failed, err
	}
	if d.member.patch != nil {
		return e.patchMember(ctx, d, allowed)
	}
	if target.OneOff {
		if found, decided, err := e.oneOffMember(ctx, d); decided {
			return found, err
		}
	}
	return e.manifestMember(ctx, d, allowed)
}

// manifestMember examines a manifest whose object has been read.
func (e *examiner) manifestMember(ctx context.Context, d *decision, allowed access) (verdict, error) {
	target := d.member.target
	switch {
	case d.live != nil && d.live.GetUID() == d.record.UID && !d.isEdited() && d.rules.Reruns(d.record) && allowed != lookOnly:
		return e.rehearse(ctx, d, func() (replace.Plan, error) { return replace.Rerun(ctx, e.lookups, target, d.live) })
	case d.live != nil && (d.member.options.CreateOnly || replace.Settled(target, d.live, d.last())):
		return matches, nil
	case allowed == lookOnly:
		return notYet, nil
	}
	return e.rehearse(ctx, d, func() (replace.Plan, error) { return replace.Decide(ctx, e.lookups, target, d.live, d.last()) })
}

// last is the record as package replace takes it.
func (d *decision) last() replace.Record {
	r, stamped := d.earnedSince()
	if stamped {
		return replace.Record{Revision: r.Revision, Stamped: true, Edit: policy.EditOf(r, d.member.target.Revision, d.rules)}
	}
	if policy.EditOf(r, d.member.target.Revision, d.rules) == policy.Unknown {
		// Hashes that were made with another key say nothing, so the object is judged by its content.
		r.Revision, r.Fingerprint, r.RecreateOn = "", "", ""
	}
	return replace.Record{
		UID: r.UID, Revision: r.Revision, Fingerprint: r.Fingerprint, Admitted: r.Admitted, RecreateOn: r.RecreateOn,
		Edit: policy.EditOf(r, d.member.target.Revision, d.rules),
	}
}

// rehearse gives the decision its plan, unless this revision has ended in a restore already.
func (e *examiner) rehearse(ctx context.Context, d *decision, plan func() (replace.Plan, error)) (_ verdict, err error) {
	if record := &d.record; record.Attempt != nil && record.Attempt.Revision == d.member.target.Revision && d.live != nil && d.live.GetUID() == record.UID {
		return failed, replace.Restored(record.Attempt)
	}
	if e.isStillHeld(d) {
		return change, nil
	}
	if d.plan, err = plan(); err == nil && d.recreates() && e.journal.store != nil {
		err = storeError(e.journal.store.Rehearse(ctx, d.ref()))
	}
	if err != nil {
		return failed, err
	}
	if d.plan.Action == v1alpha1.ActionNone && d.plan.Write == nil && d.saved == nil {
		return matches, nil
	}
	if d.live != nil {
		e.judge(d)
	}
	d.rememberHold()
	return change, nil
}

// isStillHeld spares an unchanged object its rehearsal. What may go now is always rehearsed anew.
func (e *examiner) isStillHeld(d *decision) bool {
	held := d.cached.held
	if d.cached.held = nil; held == nil || d.live == nil || d.live.GetResourceVersion() != held.Recreate.Entry.Old.GetResourceVersion() {
		return false
	}
	d.plan = *held
	e.judge(d)
	if d.rememberHold(); d.cached.held == nil {
		d.plan, d.hold = replace.Plan{}, nil
	}
	return d.hold != nil
}

func (d *decision) rememberHold() {
	if d.hold != nil && d.recreates() && d.member.patch == nil && !d.member.target.OneOff && (d.hold.Cause == policy.OutsideWindow || d.hold.Cause == policy.Manual) {
		d.cached.held = new(d.plan)
	}
}

// judge asks policy about a change of an object that exists.
func (e *examiner) judge(d *decision) {
	target := d.member.target
	d.request = policy.Delete{Purpose: policy.Update, Deletion: tenant.Deletion{UID: d.live.GetUID()}, Revision: target.Revision}
	if d.recreates() {
		d.request = d.plan.Recreate.Request()
		d.request.Displaced = e.displaced(d.item)
		if run := e.set.OneOff; run != nil && run.Confirmed != nil && !run.Confirmed[d.live.GetUID()] {
			d.rules.Approval = v1alpha1.ApprovalManual
		}
	}
	d.request.Record, _ = d.earnedSince()
	if e.hasSpentItsDelete(d) {
		d.request.Record.UID, d.request.Record.Revision = d.live.GetUID(), replace.StampOf(d.live)
	}
	d.request.PlainRevision, d.request.Losses = target.PlainRevision, replace.LossesOf(target, d.live, d.last(), d.plan)
	if d.member.keyed && e.set.Key == nil && !target.OneOff {
		// It is this plan that lacks the key, not the operator.
		d.request.Record.Revision = ""
	}
	_, d.hold = policy.Allow(d.request, d.rules, e.now)
}

// hasSpentItsDelete is for a set that has come back from a backup without its records, or with another
// cluster's. Only the marks on an object then tell that its manifest has not been edited, or may not have been.
func (e *examiner) hasSpentItsDelete(d *decision) bool {
	if d.record.UID == d.live.GetUID() || !e.set.hasMarked(d.item) {
		return false
	}
	edit := policy.EditOf(v1alpha1.ObjectStatus{Revision: replace.StampOf(d.live)}, d.member.target.Revision, d.rules)
	return edit == policy.Unchanged || edit == policy.Unknown && e.set.Key != nil && hashkey.IsKeyed(replace.StampOf(d.live))
}

// hasMarked reports whether the set has synced the live object, or the one that it was restored from. Operators copy
// the marks to their own objects, so those count under our field manager or, as an export has none, if they may have the manifest's revision.
func (s *Set) hasMarked(it *item) bool {
	if it.member.patch != nil {
		return false
	}
	target, stamp := it.member.target, replace.StampOf(it.live)
	mayMatch := stamp == target.Revision || hashkey.IsKeyed(stamp) && !manifest.Comparable(stamp, target.Revision)
	return replace.IsMarkedBy(it.live, s.Owner, target.Manager) || mayMatch && s.Owner != "" && it.live.GetAnnotations()[v1alpha1.AnnotationOwner] == s.Owner
}

// displaced reports whether somebody else's object has taken the place of the one on record.
func (e *examiner) displaced(it *item) bool {
	return it.record.UID != "" && it.record.UID != it.live.GetUID() &&
		(it.member.patch != nil || it.live.GetAnnotations()[v1alpha1.AnnotationOwner] != e.set.Owner)
}

// cachedAsSynced holds, without a request, if the watch has seen no change since the item was last in sync.
func (e *examiner) cachedAsSynced(it *item) bool {
	seen := it.cached.seen
	sighting, watched := e.follower.Peek(it.ref())
	return watched && seen.resourceVersion != "" && seen.resourceVersion == sighting.ResourceVersion && !it.record.InFlight() &&
		seen.revision == it.member.target.Revision && !it.isEdited() && sighting.UID == it.record.UID &&
		(seen.health.Expires.IsZero() || e.now.Before(seen.health.Expires)) &&
		!slices.Contains(e.set.Options.Approvals, it.record.ApprovalID) && e.hasSameStatefulSets(it)
}

// refuseWrongObject refuses a manifest for what belongs to another, and a patch for what is not there.
func (e *examiner) refuseWrongObject(ctx context.Context, it *item) error {
	switch {
	case it.live == nil && it.member.isPatch():
		return refusal.New(v1alpha1.ReasonTargetNotFound, "the target does not exist.").With(refusal.CreateTarget)
	case it.live == nil || it.member.patch != nil:
		return nil
	}
	if controller, declared := metav1.GetControllerOf(it.live), metav1.GetControllerOf(it.member.target.Manifest); controller != nil &&
		!it.member.options.CreateOnly && !it.member.isPatch() && (declared == nil || declared.UID != controller.UID) {
		return refusal.New(v1alpha1.ReasonOwnedByOther, "%s %s controls it. Change that object instead, or use a patch.", controller.Kind, controller.Name)
	}
	return e.refuseOthersMark(ctx, it.live.GetAnnotations()[v1alpha1.AnnotationOwner])
}

func (e *examiner) refuseOthersMark(ctx context.Context, owner string) error {
	namespace, name, _ := strings.Cut(owner, "/")
	if owner == e.set.Owner || e.set.Owner == "" && e.set.OneOff == nil || len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil
	}
	exists, err := e.ownerExists(ctx, types.NamespacedName{Namespace: namespace, Name: name})
	if err != nil || !exists {
		return storeError(err)
	}
	return refusal.New(v1alpha1.ReasonOwnedByOther, "the ForceSync %s owns it.", owner).With(refusal.LeaveToOwner)
}

package replace

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

var (
	replicasPath     = fieldpath.MakePathOrDie("spec", "replicas")
	replicasPointer  = manifest.Pointer{"spec", "replicas"}
	ownerMarkPath    = annotationPath(v1alpha1.AnnotationOwner)
	revisionMarkPath = annotationPath(v1alpha1.AnnotationRevision)
)

// overwriteManager has the fields that an overwrite changed, until the next write hands them to the
// manifest's manager. After a crash between the two, its name shows what is left to do.
const overwriteManager = "forcesync-overwrite"

// edit is a change in place, from its first dry run to its write.
type edit struct {
	lookups *kinds.Lookups
	target  *Target
	live    *unstructured.Unstructured
	last    Record
	twin    *Twin

	table ownership.Table
	us    ownership.Owner
	// predecessors are the managers whose fields become ours.
	predecessors []ownership.Owner
	// earlier is the manifest that was last applied client-side. It is nil if that is not known.
	earlier *unstructured.Unstructured
	// body is the manifest, plus live values that the write must not disturb.
	body *unstructured.Unstructured
	// stale are the fields of others that have to go.
	stale *fieldpath.Set
	// taken is what earlier tools give up, and dropsTaken means that some of that has to go.
	taken      takeover
	dropsTaken bool

	// result and warnings are from the dry run that passed.
	result   *unstructured.Unstructured
	warnings []string
	// overwrite is nil if a plain apply will do. declared is then left to the server.
	overwrite *Overwrite
	declared  *fieldpath.Set
}

func newEdit(lookups *kinds.Lookups, target *Target, live *unstructured.Unstructured, last Record) (*edit, error) {
	table, err := ownership.Of(live)
	e := &edit{lookups: lookups, target: target, live: live, last: last, table: table, us: ownership.Applier(target.Manager), body: target.Manifest}
	return e, err
}

func (e *edit) settled() bool {
	return e.last.UID == e.live.GetUID() && e.last.Revision == e.target.Revision &&
		e.last.Fingerprint == e.target.fingerprint(e.live, e.table.Fields(e.us)) &&
		(e.target.Strategy != v1alpha1.StrategyReplace || e.foreign().Empty())
}

func (e *edit) prepare(ctx context.Context) error {
	ours := e.table.Fields(e.us)
	if e.target = e.target.withInjected(e.live, e.table); ours.Has(revisionMarkPath) {
		e.target = e.target.stamped()
	}
	e.twin = &Twin{Client: e.lookups.Client, Live: e.live, Body: e.target.Manifest, Manager: e.target.Manager}
	e.predecessors = where(e.table.Owners(), func(owner ownership.Owner) bool {
		return owner.Manager == overwriteManager || owner.Manager == releasedManager || !ours.Has(ownerMarkPath) && e.precedes(owner)
	})
	e.body, e.earlier = e.target.Manifest.DeepCopy(), cmp.Or(e.target.Earlier, lastAppliedManifest(e.live))
	for _, pointer := range e.target.Ignored {
		if len(pointer.Values(e.body.Object)) > 0 || !e.heldAt(pointer).Empty() {
			pointer.Copy(e.live.Object, e.body.Object)
		}
	}
	if ours.Has(replicasPath) && !ownership.Has(e.body, replicasPath) {
		keep, err := keepsReplicas(ctx, e.lookups, e.live, e.table.Others(e.us))
		if err != nil {
			return err
		}
		if keep {
			replicasPointer.Copy(e.live.Object, e.body.Object)
		}
	}
	kinds.ClearAliases(e.body, e.held())
	if rederive := kinds.Of(e.live).Rederive; rederive != nil {
		rederive(e.live, e.body, e.others())
	}

	if e.target.Strategy == v1alpha1.StrategyReplace {
		e.stale = e.foreign()
	} else {
		e.stale = e.droppable(e.declaredByPredecessors(), e.others())
	}
	return nil
}

// held is what we own, or are about to inherit.
func (e *edit) held() *fieldpath.Set {
	return e.table.Fields(e.us).Union(e.declaredByPredecessors())
}

func (e *edit) others() *fieldpath.Set {
	return e.table.Others(append([]ownership.Owner{e.us}, e.predecessors...)...)
}

// heldAt returns the held values that lie at, in or around pointer.
func (e *edit) heldAt(pointer manifest.Pointer) *fieldpath.Set {
	rest := without(e.live, pointer)
	return ownership.Filter(e.held().Leaves(), func(path fieldpath.Path) bool { return !ownership.Same(e.live, rest, path) })
}

// refuseConflicts enforces conflicts: Fail. It comes first because a conflict is never a reason to delete.
func (e *edit) refuseConflicts(ctx context.Context) error {
	if e.target.Conflicts != v1alpha1.ConflictsFail {
		return nil
	}
	conflicts, err := Conflicts(ctx, e.lookups.Client, e.body, e.live, e.target.Manager)
	if err != nil {
		return err
	}
	return e.refuseToTake(conflicts)
}

func (e *edit) refuseToTake(fields *fieldpath.Set) error {
	return RefuseConflict(e.table, fields, func(owner ownership.Owner) bool {
		return owner != e.us && !slices.Contains(e.predecessors, owner)
	}, "", refusal.TakeField)
}

func (e *edit) planUpdate(ctx context.Context) (Plan, error) {
	after, err := ownership.Of(e.result)
	if err != nil {
		return Plan{}, err
	}
	if !ownership.Same(e.live, e.result, ownership.FieldPath("metadata", "ownerReferences")) {
		if err := refuseDeadOwners(ctx, e.lookups, e.target.Manifest); err != nil {
			return Plan{}, err
		}
	}
	plan := Plan{Action: v1alpha1.ActionUpdate, Result: e.result, Warnings: e.warnings, Rivals: e.table.Losers(after, e.target.Manager), Write: e.apply}
	if e.target.OneOff {
		// A tool takes nothing from itself.
		plan.Rivals = where(plan.Rivals, func(manager string) bool { return !e.precedes(ownership.Updater(manager)) })
	}
	if e.overwrite != nil {
		plan.Write = e.overwriteAndClaim
	}
	if !SameContent(e.live, e.result) {
		return plan, nil
	}
	if plan.Action = v1alpha1.ActionNone; e.needsNoWrite(after) {
		plan.Write = nil
	}
	return plan, nil
}

// needsNoWrite reports whether the marks and the ownership are right too, on an object whose content is.
func (e *edit) needsNoWrite(after ownership.Table) bool {
	declared := declaredPart(e.ownedAfter(after), e.target.Declared())
	owned := e.stale.Empty() && len(e.predecessors)+len(e.taken) == 0 && declared.Equals(e.table.Fields(e.us))
	if e.target.standsInForKubectl() {
		// kubectl writes nothing to what it has applied, in either mode.
		return e.target.lastAppliedHolds(e.live) && (owned || lastAppliedOf(e.live) != "") && StampOf(e.live) == StampOf(e.result)
	}
	return owned && sameDefinition(e.live, e.result)
}

// ownedAfter returns our fields once the change is made. result is the table of its dry run.
func (e *edit) ownedAfter(result ownership.Table) *fieldpath.Set {
	if e.overwrite != nil {
		return e.declared
	}
	return result.Fields(e.us)
}

func (e *edit) apply(ctx context.Context) (*unstructured.Unstructured, error) {
	client, body := e.lookups.Client, WithUID(e.body, e.live)
	borrowed := !ownership.SameValue(e.body.Object, e.target.Declared().Object)
	if borrowed || !e.known() || !placeholdersOf(e.body).Empty() {
		// Borrowed values, a placeholder that nobody has filled in, and the check for another owner are only as good as the read behind them.
		body.SetResourceVersion(e.live.GetResourceVersion())
	}
	reply, err := client.Apply(ctx, body, tenant.Write{Manager: e.target.Manager, Yield: e.target.Conflicts == v1alpha1.ConflictsFail})
	switch {
	case Swapped(err):
		return nil, ErrChanged
	case err != nil || !borrowed && len(e.taken) == 0:
		return reply.Object, err
	}
	live, err := releaseUndeclared(ctx, client, reply.Object, e.target, e.taken)
	if ours, _ := ownership.Of(reply.Object); err == nil && changedSince(reply.Object, live, declaredPart(ours.Fields(e.us), e.target.Declared())) {
		return nil, ErrChanged
	}
	return live, err
}

// overwriteAndClaim leaves the ownership that an apply would have left, so that later applies work.
func (e *edit) overwriteAndClaim(ctx context.Context) (*unstructured.Unstructured, error) {
	writers := ownership.Entries(overwriteManager)
	claim := func(table ownership.Table, fields *fieldpath.Set, from []ownership.Owner) ownership.Table {
		return table.Release(table.Fields(from...), from...).Give(e.us, fields)
	}
	written, err := e.overwrite.Write(ctx, func(table ownership.Table) ownership.Table {
		return claim(e.taken.apply(table).Forget(e.stale), e.declared, slices.Concat(e.predecessors, writers, []ownership.Owner{e.us}))
	})
	if err != nil {
		return nil, err
	}
	live, err := Reassign(ctx, e.lookups.Client, written, e.target.Manager, func(_ *unstructured.Unstructured, table ownership.Table) ownership.Table {
		return claim(table, table.Fields(writers...).Intersection(e.declared), writers)
	})
	if err == nil && changedSince(written, live, e.declared) {
		return nil, ErrChanged
	}
	return live, err
}

// changedSince reports that somebody wrote between a change and the write that settles its
// ownership. That must not be recorded as the server's answer.
func changedSince(written, live *unstructured.Unstructured, declared *fieldpath.Set) bool {
	return ownership.Fingerprint(live, declared) != ownership.Fingerprint(written, declared)
}

// WithUID returns a copy of body whose apply can neither create an object nor change a successor of live.
func WithUID(body, live *unstructured.Unstructured) *unstructured.Unstructured {
	body = body.DeepCopy()
	body.SetUID(live.GetUID())
	return body
}

package replace

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/tenant"
)

var (
	replicasPath    = fieldpath.MakePathOrDie("spec", "replicas")
	replicasPointer = manifest.Pointer{"spec", "replicas"}
	ownerMarkPath   = fieldpath.MakePathOrDie("metadata", "annotations", v1alpha1.AnnotationOwner)

	clientSideManagers = []ownership.Owner{
		ownership.Updater("kubectl-client-side-apply"), ownership.Updater("kubectl"), ownership.Applier("kubectl-last-applied"),
	}
)

// edit is a change in place, from its first dry run to its write.
//
// A field of somebody else's is removed by first taking it over, so that the apply prunes it. That
// makes the content change in one write, and leaves no Update entry behind.
type edit struct {
	survey *kinds.Survey
	target *Target
	live   *unstructured.Unstructured
	last   Record

	table ownership.Table
	us    ownership.Owner
	// predecessors are the managers whose fields become ours on adoption.
	predecessors []ownership.Owner
	// body is the manifest, plus live values that the apply must not disturb.
	body *unstructured.Unstructured
	// stale are the fields of others that have to go.
	stale *fieldpath.Set

	result   *unstructured.Unstructured
	warnings []string
	twin     *tenant.Reply
}

func newEdit(survey *kinds.Survey, target *Target, live *unstructured.Unstructured, last Record) (*edit, error) {
	table, err := ownership.Of(live)
	e := &edit{survey: survey, target: target, live: live, last: last, table: table, us: ownership.Applier(target.Manager), body: target.Manifest}
	return e, err
}

func (e *edit) settled() bool {
	return e.last.UID == e.live.GetUID() && e.last.Revision == e.target.Revision &&
		e.last.Fingerprint == ownership.Fingerprint(e.live, e.table.Fields(e.us)) &&
		(e.target.Strategy != v1alpha1.StrategyReplace || e.droppable(e.table.Others(e.us), fieldpath.NewSet()).Empty())
}

func (e *edit) prepare() error {
	ours := e.table.Fields(e.us)
	if !ours.Has(ownerMarkPath) {
		e.predecessors = e.findPredecessors()
	}
	e.body = e.target.Manifest.DeepCopy()
	for _, pointer := range e.target.Ignored {
		if len(pointer.Values(e.body.Object)) > 0 || !e.heldAt(pointer).Empty() {
			pointer.Copy(e.live.Object, e.body.Object)
		}
	}
	resource, err := e.survey.Client.Resource(tenant.RefOf(e.live))
	if err != nil {
		return err
	}
	// Pruning the replicas would scale the workload down to 1.
	if resource.Scalable && ours.Has(replicasPath) && !ownership.Has(e.body, replicasPath) {
		replicasPointer.Copy(e.live.Object, e.body.Object)
	}
	kinds.ClearAliases(e.body, e.held())

	if e.target.Strategy == v1alpha1.StrategyReplace {
		e.stale = e.droppable(e.table.Others(e.us), fieldpath.NewSet())
	} else {
		e.stale = e.droppable(e.table.Fields(e.predecessors...), e.others())
	}
	return nil
}

// findPredecessors returns kubectl's client-side managers, and our own under an earlier fieldManager.
func (e *edit) findPredecessors() []ownership.Owner {
	owner := e.target.Manifest.GetAnnotations()[v1alpha1.AnnotationOwner]
	marked := owner != "" && e.live.GetAnnotations()[v1alpha1.AnnotationOwner] == owner
	adopting := e.last.UID != e.live.GetUID()
	return slices.DeleteFunc(e.table.Owners(), func(other ownership.Owner) bool {
		formerSelf := marked && other.Operation == metav1.ManagedFieldsOperationApply && e.table.Fields(other).Has(ownerMarkPath)
		return other == e.us || !formerSelf && (!adopting || !slices.Contains(clientSideManagers, other))
	})
}

// held is what we own, or are about to inherit.
func (e *edit) held() *fieldpath.Set {
	return e.table.Fields(append([]ownership.Owner{e.us}, e.predecessors...)...)
}

func (e *edit) others() *fieldpath.Set {
	return e.table.Others(append([]ownership.Owner{e.us}, e.predecessors...)...)
}

// heldAt returns the held values that lie at, in or around pointer.
func (e *edit) heldAt(pointer manifest.Pointer) *fieldpath.Set {
	rest := without(e.live, pointer)
	return ownership.Filter(e.held().Leaves(), func(path fieldpath.Path) bool { return !ownership.Same(e.live, rest, path) })
}

// droppable returns the largest parts of the live object that hold candidates, are not in the
// body, and contain nothing that is spared or that outlives every change in place.
func (e *edit) droppable(candidates, spared *fieldpath.Set) *fieldpath.Set {
	parts := fieldpath.NewSet()
	if candidates.Empty() {
		return parts
	}
	disposable := without(e.live, slices.Concat(lasting(e.live), e.target.Ignored)...)
	for _, path := range ownership.Paths(candidates) {
		depth := len(ownership.FirstMissing(e.body, path))
		if depth == 0 || !ownership.Has(disposable, path) {
			continue
		}
		if ownership.InMetadata(path) {
			// Labels and annotations go one by one: some in the same map may have no owner.
			depth = max(depth, 3)
		}
		for ; depth <= len(path); depth++ {
			if part := path[:depth]; ownership.Same(e.live, disposable, part) && !ownership.Touches(spared, part) {
				parts.Insert(part)
				break
			}
		}
	}
	return parts
}

// lasting lists what no change in place removes on behalf of another manager.
func lasting(live *unstructured.Unstructured) []manifest.Pointer {
	pointers := slices.Concat(kinds.Of(live).Assigned, []manifest.Pointer{
		replicasPointer, {"status"}, {"metadata", "finalizers"}, {"metadata", "ownerReferences"},
		{"metadata", "annotations", v1alpha1.AnnotationForce}, {"metadata", "annotations", v1alpha1.AnnotationPrune},
	})
	return append(pointers, bookkeeping(live)...)
}

func bookkeeping(live *unstructured.Unstructured) []manifest.Pointer {
	var pointers []manifest.Pointer
	for field, values := range map[string]map[string]string{"labels": live.GetLabels(), "annotations": live.GetAnnotations()} {
		for key := range values {
			if kinds.IsBookkeeping(key) {
				pointers = append(pointers, manifest.Pointer{"metadata", field, key})
			}
		}
	}
	return pointers
}

// refuseConflicts enforces conflicts: Fail. It comes first because a conflict is never a reason to delete.
func (e *edit) refuseConflicts(ctx context.Context) error {
	if e.target.Conflicts != v1alpha1.ConflictsFail {
		return nil
	}
	conflicts, err := Conflicts(ctx, e.survey.Client, e.body, e.live, e.target.Manager)
	if err != nil {
		return err
	}
	return e.refuseToTake(conflicts)
}

func (e *edit) refuseToTake(fields *fieldpath.Set) error {
	return RefuseConflict(e.table, fields, func(owner ownership.Owner) bool {
		return owner != e.us && !slices.Contains(e.predecessors, owner)
	}, "Remove the field from the manifest, list it in spec.ignoreFields, or set spec.conflicts: Take.")
}

// try runs the change as a dry run, and keeps the result if it passes.
func (e *edit) try(ctx context.Context) error {
	reply, err := e.survey.Client.Apply(ctx, WithUID(e.body, e.live), tenant.Write{Manager: e.target.Manager, DryRun: true})
	e.warnings = reply.Warnings
	switch {
	case Swapped(err):
		return ErrChanged
	case err != nil:
		return err
	case e.stale.Empty():
		e.result = reply.Object
		return nil
	}
	return e.tryOverwrite(ctx, ownership.Without(reply.Object, e.stale))
}

func (e *edit) tryOverwrite(ctx context.Context, edited *unstructured.Unstructured) error {
	reply, err := e.survey.Client.Overwrite(ctx, edited, tenant.Write{Manager: e.target.Manager, DryRun: true})
	if err == nil {
		e.result = reply.Object
	}
	return err
}

func (e *edit) planUpdate() (Plan, error) {
	after, err := ownership.Of(e.result)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Action: v1alpha1.ActionUpdate, Result: e.result, Warnings: e.warnings, Rivals: e.table.Losers(after, e.target.Manager), Write: e.write}
	if !SameContent(e.live, e.result) {
		return plan, nil
	}
	plan.Action = v1alpha1.ActionNone
	declared := declaredPart(after.Fields(e.us), e.target.Declared())
	if e.stale.Empty() && len(e.predecessors) == 0 && declared.Equals(e.table.Fields(e.us)) && sameDefinition(e.live, e.result) {
		plan.Write = nil
	}
	return plan, nil
}

func (e *edit) write(ctx context.Context) (*unstructured.Unstructured, error) {
	client, live := e.survey.Client, e.live
	if !e.stale.Empty() || len(e.predecessors) > 0 {
		inherited := e.table.Fields(e.predecessors...)
		table := e.table.Release(inherited, e.predecessors...).Give(e.us, declaredPart(inherited, e.body)).Seize(e.us, e.stale)
		var err error
		if live, err = setOwnership(ctx, client, live, table, e.target.Manager); err != nil {
			return nil, err
		}
	}
	body := WithUID(e.body, live)
	borrowed := !ownership.SameValue(e.body.Object, e.target.Declared().Object)
	if borrowed || !e.known() {
		// Borrowed values and the check for another owner are only as good as the read behind them.
		body.SetResourceVersion(live.GetResourceVersion())
	}
	reply, err := client.Apply(ctx, body, tenant.Write{Manager: e.target.Manager, Yield: e.target.Conflicts == v1alpha1.ConflictsFail})
	if err != nil && live != e.live {
		// Fields that stayed seized would be pruned by any later apply, even of the old manifest. If
		// this fails too, the object has changed, and the next look starts from there.
		_, _ = setOwnership(ctx, client, live, e.table, e.target.Manager)
	}
	switch {
	case Swapped(err):
		return nil, ErrChanged
	case err != nil || !borrowed:
		return reply.Object, err
	}
	return releaseUndeclared(ctx, client, reply.Object, e.target)
}

// WithUID returns a copy of body whose apply can neither create an object nor change a successor of live.
func WithUID(body, live *unstructured.Unstructured) *unstructured.Unstructured {
	body = body.DeepCopy()
	body.SetUID(live.GetUID())
	return body
}

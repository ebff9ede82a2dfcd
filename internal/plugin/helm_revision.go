package plugin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/helm"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/tenant"
	"github.com/forcesync/forcesync/pkg/force"
)

// revision is a release that Helm writes object by object. Package force makes the writes that Helm cannot.
type revision struct {
	*helmRun
	namespace string
	request   force.Request
	plan      []force.Change
	consent   consent
	// undoes means the rollback of an upgrade that has failed in this run, which an interrupt does not stop.
	undoes bool

	narrator    *narrator
	stopTelling func()
	// handovers go on beside Helm, which may be waiting for the same Pods.
	handovers     sync.WaitGroup
	handingOver   context.Context
	stopHandovers context.CancelFunc

	// turn is held while package force writes, since Helm sends some writes at once.
	turn sync.Mutex
	// written are the objects that package force has written, as it left them.
	written map[force.Ref]*unstructured.Unstructured

	failuresMu sync.Mutex
	failures   []error
}

// newRevision plans a release. failed is the upgrade that it rolls back in the same run, or nil.
func (r *helmRun) newRevision(ctx context.Context, release *helm.Release, failed *revision) (*revision, error) {
	objects, err := release.Objects()
	if err != nil {
		return nil, err
	}
	before, err := r.historyIn(release.Namespace).Before(ctx, release)
	if err != nil {
		return nil, err
	}
	// An old revision may have faults that the new one mends.
	earlier, _ := before.Objects()
	client, err := r.forceClientIn(release.Namespace, helm.Manager)
	if err != nil {
		return nil, err
	}
	v := &revision{helmRun: r, namespace: release.Namespace, consent: r.flags.consent, written: map[force.Ref]*unstructured.Unstructured{}}
	v.request = r.flags.configure(client.Apply(objects...)).Since(earlier...).ForRelease(release.Name).Retry().Timeout(r.flags.timeout)
	if release.ApplyMethod != "ssa" || r.flags.takesConflicts {
		v.request = v.request.ForceConflicts()
	}
	if v.plan, err = planOf(ctx, v.request); failed != nil {
		v.undo(failed)
	}
	return v, err
}

// undo lets the answer for an upgrade cover its rollback. To delete what that upgrade created loses nothing that was there before.
func (v *revision) undo(failed *revision) {
	v.consent.yes, v.undoes = true, true
	for i, change := range v.plan {
		if change.Action == force.Delete && slices.ContainsFunc(failed.plan, func(other force.Change) bool { return other.Ref == change.Ref && other.Action == force.Create }) {
			v.plan[i].ApprovalID, v.plan[i].Losses = "", nil
		}
	}
}

// agree shows a plan, and has the user's answer count for the writes to come.
func (v *revision) agree(plan []force.Change, ignoreRefusals bool) error {
	count, err := v.showPlan(plan, v.namespace, v.flags.diff)
	if err != nil {
		return err
	} else if count.Refuse > 0 && !ignoreRefusals {
		return errors.New("the plan above refuses an object, so nothing was changed. If a hook will remove the cause, pass --ignore-refusals")
	}
	v.consent.approvals, err = v.ask(v.consent, plan, v.namespace, false)
	return err
}

func (v *revision) start() {
	v.narrator = newNarrator(v.plugin, v.namespace, v.plan)
	v.stopTelling = sync.OnceFunc(v.narrator.tellWaits())
	v.handingOver, v.stopHandovers = context.WithCancel(v.work)
}

func needsForce(change force.Change) bool {
	return change.Action == force.Recreate || change.Resumes && change.Action != force.Refuse
}

// together returns the changes that have to be made with this one, so that a Service moves only once
// its new Pods are ready. Helm would write the Service first.
func (v *revision) together(change force.Change) []force.Change {
	var workloads, services []force.Change
	for _, other := range v.plan {
		switch kind := tenant.GroupKind(tenant.Ref(other.Ref)); {
		case other.Namespace != change.Namespace:
		case kinds.MayBeOperator(kind) && needsForce(other):
			workloads = append(workloads, other)
		case kind == kinds.Service && other.Action != force.Refuse && movesSelector(other):
			services = append(services, other)
		}
	}
	all := slices.Concat(services, workloads)
	if len(services) == 0 || len(workloads) == 0 || !slices.ContainsFunc(all, func(other force.Change) bool { return other.Ref == change.Ref }) {
		return []force.Change{change}
	}
	return all
}

func movesSelector(service force.Change) bool {
	selectorOf := func(object *unstructured.Unstructured) map[string]string {
		selector, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector")
		return selector
	}
	return service.Before != nil && service.After != nil && (service.Resumes || !reflect.DeepEqual(selectorOf(service.Before), selectorOf(service.After)))
}

// write answers Helm's write of an object.
func (v *revision) write(starting context.Context, request *helm.Request) (*http.Response, error) {
	at := slices.IndexFunc(v.plan, func(change force.Change) bool {
		return change.Action != force.Delete && v.names(request, tenant.Ref(change.Ref))
	})
	if at < 0 {
		// It is a hook.
		return request.Forward()
	}
	change := v.plan[at]
	group := v.together(change)
	switch {
	case len(group) > 1 && change.Kind == kinds.Service.Kind:
		// It is written with its workload, whose Pods may need what Helm writes in between.
		return helm.Answer(change.Before)
	case needsForce(change):
		return answerWith(v.force(starting, change.Ref, group))
	}
	response, err := request.Forward()
	if err != nil || response.StatusCode != http.StatusUnprocessableEntity {
		return response, err
	}
	// Things have changed since the plan, or the change is possible in place in a way that Helm does not know.
	plan, err := v.planLate(change)
	if plan == nil && err == nil {
		return response, nil
	}
	_ = response.Body.Close()
	if err != nil {
		return helm.Refuse(err)
	}
	return answerWith(v.force(starting, change.Ref, plan))
}

func answerWith(object *unstructured.Unstructured, err error) (*http.Response, error) {
	if err != nil {
		return helm.Refuse(err)
	}
	return helm.Answer(object)
}

// planLate returns no plan if the object is refused.
func (v *revision) planLate(early force.Change) ([]force.Change, error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	plan, err := planOf(v.work, v.request.Select(early.Ref))
	switch {
	case err != nil || len(plan) != 1 || plan[0].Action == force.Refuse:
		return nil, err
	case plan[0].Action == force.Recreate || plan[0].ApprovalID != early.ApprovalID:
		return plan, v.agree(plan, false)
	}
	return plan, nil
}

// force makes the changes, unless it has already, and returns one of their objects. It does not wait for Pods.
func (v *revision) force(starting context.Context, object force.Ref, changes []force.Change) (*unstructured.Unstructured, error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	if live, done := v.written[object]; done {
		return live, nil
	} else if starting.Err() != nil && !v.undoes {
		return nil, errors.New("interrupted")
	}
	var refs []force.Ref
	for _, change := range changes {
		refs = append(refs, change.Ref)
	}
	request := v.request.Select(refs...).Only(changes).Approve(v.consent.approvals...).Watch(v.narrator.step)
	result, err := request.SkipHandover().Do(v.work)
	if err = v.narrator.explain(err); err != nil {
		if slices.ContainsFunc(result.Objects, func(object force.Object) bool { return object.Missing }) {
			// Helm may no longer be there to say so.
			v.fail(err)
		}
		return nil, err
	}
	for _, written := range result.Objects {
		v.written[written.Ref] = written.Live
	}
	if !result.Done {
		v.handovers.Go(func() {
			_, err := request.Do(v.handingOver)
			v.fail(v.narrator.explain(err))
		})
	}
	if v.written[object] == nil {
		// A Job can have run, and been removed, already.
		v.written[object] = cmp.Or(changes[slices.Index(refs, object)].After, changes[0].Before)
	}
	return v.written[object], nil
}

func (v *revision) fail(err error) {
	v.failuresMu.Lock()
	defer v.failuresMu.Unlock()
	v.failures = append(v.failures, err)
}

// beforeStatus runs before Helm records a status, which it also does before each hook. So a post-upgrade
// hook, and the status deployed, come after the old Pods have gone.
func (v *revision) beforeStatus(starting context.Context, status string) {
	switch status {
	case helm.Failed:
		v.stopHandovers()
	case helm.Deployed, helm.Superseded:
		if v.handingOver.Err() == nil {
			v.forceWhatHelmSkipped(starting)
		}
	}
	v.handovers.Wait()
}

// forceWhatHelmSkipped keeps the plan's word where Helm has seen no difference, as with claims that have yet to grow.
func (v *revision) forceWhatHelmSkipped(starting context.Context) {
	for _, change := range v.plan {
		if needsForce(change) || change.Kind == "StatefulSet" && change.Action != force.Refuse && change.Before != nil && len(change.Notes) > 0 {
			_, err := v.force(starting, change.Ref, v.together(change))
			v.fail(err)
		}
	}
}

// end returns what is unfinished, once Helm has ended and no object is missing.
func (v *revision) end() error {
	if !v.turn.TryLock() {
		v.notes.line(yellow, "Helm has ended. Finishing the replacement under way; press Ctrl-C to leave it.")
		v.turn.Lock()
	}
	defer v.turn.Unlock()
	v.stopHandovers()
	v.handovers.Wait()
	v.stopTelling()
	v.failuresMu.Lock()
	defer v.failuresMu.Unlock()
	return errors.Join(v.failures...)
}

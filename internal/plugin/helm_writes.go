package plugin

import (
	"cmp"
	"context"
	"net/http"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/helm"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/tenant"
	"github.com/forcesync/forcesync/pkg/force"
)

// This file answers Helm's writes of a revision's objects.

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
		case other.Action != force.Refuse && movesSelector(other):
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
	return tenant.GroupKind(tenant.Ref(service.Ref)) == kinds.Service && service.Before != nil && service.After != nil &&
		(service.Resumes || !reflect.DeepEqual(selectorOf(service.Before), selectorOf(service.After)))
}

// write answers Helm's write of an object.
func (v *revision) write(starting context.Context, request *helm.Request) (*http.Response, error) {
	change, planned := v.changeFor(request)
	if !planned {
		return request.Forward()
	}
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
	plan, err := v.planLate(starting, change)
	if plan == nil && err == nil {
		return response, nil
	}
	_ = response.Body.Close()
	if err != nil {
		return helm.Refuse(err)
	}
	return answerWith(v.force(starting, change.Ref, plan))
}

// changeFor returns the change of the object of the release that a request names.
func (v *revision) changeFor(request *helm.Request) (force.Change, bool) {
	for _, change := range v.plan {
		if change.Action != force.Delete && v.names(request, tenant.Ref(change.Ref)) {
			return change, true
		}
	}
	return force.Change{}, false
}

// delete asks about the loss of an object that was there before, and that the plan has kept. Helm deletes
// those when an atomic install that has adopted them fails.
func (v *revision) delete(request *helm.Request) (*http.Response, error) {
	change, planned := v.changeFor(request)
	if !planned || change.Before == nil {
		return request.Forward()
	}
	v.turn.Lock()
	defer v.turn.Unlock()
	delete(v.written, change.Ref)
	plan, err := planOf(v.work, v.client.Apply().Since(change.Before))
	if err == nil && slices.ContainsFunc(plan, func(change force.Change) bool { return change.ApprovalID != "" || change.Action == force.Refuse }) {
		err = v.agree(v.work, plan, false)
	}
	if err != nil {
		return helm.Refuse(err)
	}
	return request.Forward()
}

func answerWith(object *unstructured.Unstructured, err error) (*http.Response, error) {
	if err != nil {
		return helm.Refuse(err)
	}
	return helm.Answer(object)
}

// planLate returns no plan if the object is refused.
func (v *revision) planLate(starting context.Context, early force.Change) ([]force.Change, error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	plan, err := planOf(v.work, v.request.Select(early.Ref))
	switch {
	case err != nil || len(plan) != 1 || plan[0].Action == force.Refuse:
		return nil, err
	case plan[0].Action == force.Recreate || plan[0].ApprovalID != early.ApprovalID:
		if kinds.MayBeOperator(tenant.GroupKind(tenant.Ref(early.Ref))) && slices.ContainsFunc(v.plan, movesSelector) {
			plan[0].Notes = append(plan[0].Notes, "Helm has given a Service its new selector already, so expect an outage until the new Pods are ready")
		}
		return plan, v.agree(starting, plan, false)
	}
	return plan, nil
}

// force makes the changes, unless it has already, and returns one of their objects. It does not wait for Pods.
func (v *revision) force(starting context.Context, object force.Ref, changes []force.Change) (*unstructured.Unstructured, error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	if live, done := v.written[object]; done {
		return live, nil
	} else if err := v.interrupted(starting); err != nil {
		return nil, err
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

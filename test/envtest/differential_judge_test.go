package envtest

import (
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// way is the gentlest way in which the API server takes an edit.
type way string

const (
	byApply  way = "apply"
	byPut    way = "PUT"
	byCreate way = "create"
	byNoWay  way = "refused"
)

// ruling is what the API server said about copies of a trial's object.
type ruling struct {
	verdict way
	// spec is what a create of the edited manifest gives.
	spec             map[string]any
	answers          string
	emptiesMayDiffer bool
}

// judge makes a copy with the same history as the operator's object, and tries the edit on it.
func (h *harness) judge(c *trial) ruling {
	h.t.Helper()
	send := func(from *unstructured.Unstructured, suffix string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{Object: withoutNulls(from.Object).(map[string]any)}
		object.SetName(from.GetName() + suffix)
		return object
	}
	us, strict := client.FieldOwner("forcesync"), client.FieldValidation(metav1.FieldValidationStrict)
	old := send(c.before, "-copy")
	h.must(h.applyObject(old, us))
	old = h.writeAsOther(c, old)

	created, applied, put := send(c.after, "-new"), send(c.after, "-copy"), send(c.after, "-copy")
	createErr := h.client.Create(h.ctx, created, us, strict, client.DryRunAll)
	applyErr := h.applyObject(applied, us, client.ForceOwnership, client.DryRunAll)
	c.addTheirs(put)
	put.SetResourceVersion(old.GetResourceVersion())
	putErr := h.client.Update(h.ctx, put, us, strict, client.DryRunAll)
	for _, err := range []error{createErr, putErr} {
		if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) {
			h.t.Fatalf("the judge got no answer about %s: %v", c.after.GetName(), err)
		}
	}

	r := ruling{verdict: byNoWay, spec: ownSpec(created)}
	if got := ownSpec(applied); applyErr == nil && (createErr != nil || toJSON(got) != toJSON(r.spec)) {
		if createErr == nil && putErr != nil && toJSON(withoutEmpties(got)) == toJSON(withoutEmpties(r.spec)) {
			// Whether an empty list or map is written out is not worth a delete.
			r.emptiesMayDiffer = true
		} else {
			// Such as null for a nullable map that the manifest empties.
			applyErr = errors.New("passes with other content: " + toJSON(got))
		}
	}
	switch {
	case applyErr == nil:
		r.verdict = byApply
	case putErr == nil:
		r.verdict = byPut
	case createErr == nil:
		r.verdict = byCreate
	}
	r.answers = fmt.Sprintf("apply: %s\nPUT: %s\ncreate: %s", answerOf(applyErr), answerOf(putErr), answerOf(createErr))
	return r
}

func answerOf(err error) string {
	if err == nil {
		return "passes"
	}
	return fmt.Sprintf("%.300s", err)
}

// writeAsOther applies the trial's label and field of another manager, and returns the object as it is then.
func (h *harness) writeAsOther(c *trial, object *unstructured.Unstructured) *unstructured.Unstructured {
	h.t.Helper()
	if !c.theirLabel && !c.theirField {
		return object
	}
	part := identityOf(object)
	c.addTheirs(part)
	h.must(h.applyObject(part, client.FieldOwner("other")))
	return part
}

func (c *trial) addTheirs(object *unstructured.Unstructured) {
	if c.theirLabel {
		_ = unstructured.SetNestedField(object.Object, "yes", "metadata", "labels", "theirs")
	}
	if c.theirField {
		_ = unstructured.SetNestedField(object.Object, int64(7), "spec", "theirs")
	}
}

func identityOf(object *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": object.GetAPIVersion(), "kind": object.GetKind(),
		"metadata": map[string]any{"namespace": object.GetNamespace(), "name": object.GetName()},
	}}
}

// ownSpec is the spec without the other manager's field.
func ownSpec(object *unstructured.Unstructured) map[string]any {
	spec, _ := object.Object["spec"].(map[string]any)
	spec = maps.Clone(spec)
	delete(spec, "theirs")
	return spec
}

// withoutEmpties returns nil for a value that is only empty maps, empty lists and nulls.
func withoutEmpties(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, child := range value {
			if child = withoutEmpties(child); child != nil {
				fields[name] = child
			}
		}
		if len(fields) > 0 {
			return fields
		}
	case []any:
		var items []any
		for _, item := range value {
			items = append(items, withoutEmpties(item))
		}
		if items != nil {
			return items
		}
	default:
		return value
	}
	return nil
}

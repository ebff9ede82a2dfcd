// Package kinds holds what is special about Job, Service, StatefulSet and the rest. Each kind's
// file registers the hooks that it needs; every hook is optional.
package kinds

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/manifest"
)

// Kind is the special handling of one kind.
type Kind struct {
	// Assigned are values that the server or a controller fills in. No change in place removes them.
	Assigned []manifest.Pointer
	// Delegated returns the fields that a manifest hands to a controller. They are never written.
	Delegated func(manifest *unstructured.Unstructured) []manifest.Pointer
	// Rederive puts into body a default that the server derives from other fields only at creation.
	Rederive func(live, body *unstructured.Unstructured, others *fieldpath.Set)
	// Bindings tie one incarnation to a node or a volume. A new one gets them only if a user set them.
	Bindings []fieldpath.Path
	// PodSpec is where the kind keeps a Pod's spec.
	PodSpec []string
	// CannotUpdate reports that no way of writing could make live into body, which saves looking for one.
	CannotUpdate func(live, body *unstructured.Unstructured) bool
	// StatusRemedy says how to mend a status that stands in the way of an update.
	StatusRemedy string
	// Ignores names the fields whose change from live to body the server accepts and then ignores.
	Ignores func(live, body *unstructured.Unstructured) []string

	// Renew adjusts any body that is to succeed old, a restored one too.
	Renew func(old, body *unstructured.Unstructured)
	// CarryAddresses copies into body the addresses of old that it leaves open and can use.
	CarryAddresses func(old, body *unstructured.Unstructured)
	// DropAddresses removes from body the addresses that declared does not ask for.
	DropAddresses func(declared, body *unstructured.Unstructured)
	// SetAside removes from a rehearsal's body whatever would collide with old itself.
	SetAside func(old, body *unstructured.Unstructured)
	// Usage is the object's share of a quota, beyond being counted.
	Usage func(object *unstructured.Unstructured) (corev1.ResourceList, error)

	// HasDependents means that a controller makes objects for this one, which orphaning would leak.
	HasDependents bool
	// Handover chooses a replacement's propagation under Auto, and lists the dependents that it orphans.
	Handover func(ctx context.Context, change *Change) error
	// Check looks by hand for what dry runs miss. It returns a refusal, or adds to the findings.
	Check func(ctx context.Context, change *Change) error
	// DataLoss is behind DataLossOf. It makes no request, so it can also judge an edit made once old has gone.
	DataLoss func(old, next *unstructured.Unstructured) (string, error)
	// OrphanFate says what becomes of an orphan, now that owner has taken the old object's place.
	OrphanFate func(owner, orphan *unstructured.Unstructured) (Fate, error)

	// Health overrides kstatus, if it reports true.
	Health func(object *unstructured.Unstructured) (Health, bool)
	// Cause looks around an unhealthy object for the reason. Workloads need none: see CauseOf.
	Cause func(ctx context.Context, lookups *Lookups, object *unstructured.Unstructured) (Cause, error)
	// Finished reports that the object has run to its end, so that creating it would run it again.
	Finished func(object *unstructured.Unstructured) bool
	// RunsOnce means that the object is not created again for the same revision.
	RunsOnce bool
	// DefinesKinds means that later stages need the object to be healthy, whatever the readiness.
	DefinesKinds bool
}

var registry = map[schema.GroupKind]Kind{}

func register(group, name string, kind Kind) {
	registry[schema.GroupKind{Group: group, Kind: name}] = kind
}

// For returns the handling of a kind. Most kinds need none, and get the zero value.
func For(kind schema.GroupKind) Kind { return registry[kind] }

// Of returns the handling of an object's kind.
func Of(object *unstructured.Unstructured) Kind { return For(object.GroupVersionKind().GroupKind()) }

// HasFinished reports whether object is a Job or a Pod that has run to its end.
func HasFinished(object *unstructured.Unstructured) bool {
	finished := Of(object).Finished
	return finished != nil && finished(object)
}

// DataLossOf says what data is destroyed when next, which may be nil, comes back in place of old.
func DataLossOf(old, next *unstructured.Unstructured) (string, error) {
	if dataLoss := Of(old).DataLoss; dataLoss != nil && next != nil {
		return dataLoss(old, next)
	}
	return "", nil
}

// StatusRemedy is a sentence for a rejection whose cause lies in the object's status.
func StatusRemedy(object *unstructured.Unstructured) string {
	return cmp.Or(Of(object).StatusRemedy, "The cause is in the object's status: undo the change, or let its controller mend the status first.")
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
}

// decodeBoth decodes the two sides of a change.
func decodeBoth[T any](old, next *unstructured.Unstructured) (before, after *T, err error) {
	if before, err = decode[T](old); err != nil {
		return nil, nil, err
	}
	after, err = decode[T](next)
	return before, after, err
}

func text(object map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(object, path...)
	return value
}

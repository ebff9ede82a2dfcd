package kinds

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Fate is what becomes of an orphan.
type Fate int

// The fates of an orphan.
const (
	// Adopted means that it has an owner again, or is about to, and needs no more looking after.
	Adopted Fate = iota
	// Serving means that it stays until the new object can do without it.
	Serving
	// Retired means that it is to be deleted.
	Retired
)

// dependentKinds are the kinds of orphan that each workload leaves.
var dependentKinds = map[string][]string{
	"Deployment":  {"ReplicaSet"},
	"ReplicaSet":  {"Pod"},
	"StatefulSet": {"Pod", "ControllerRevision"},
	"DaemonSet":   {"Pod", "ControllerRevision"},
}

// MayLeave reports whether a workload leaves orphans of that kind.
func MayLeave(workload tenant.Ref, orphan v1alpha1.Leftover) bool {
	return tenant.GroupKind(workload).Group == appsv1.GroupName && slices.Contains(dependentKinds[workload.Kind], orphan.Kind)
}

// OrphanRef names an orphan of a workload in namespace.
func OrphanRef(namespace string, orphan v1alpha1.Leftover) tenant.Ref {
	ref := tenant.Ref{APIVersion: "apps/v1", Kind: orphan.Kind, Namespace: namespace, Name: orphan.Name}
	if orphan.Kind == "Pod" {
		ref.APIVersion = "v1"
	}
	return ref
}

// Strays names what a workload's old UID has or may have left running, for when nothing is on record.
// What cannot be listed is left out.
func Strays(ctx context.Context, client *tenant.Client, workload tenant.Ref, oldUID types.UID) (names []string) {
	kind := dependentKinds[workload.Kind][0]
	found, _ := tenant.List[metav1.PartialObjectMetadata](ctx, client, OrphanRef(workload.Namespace, v1alpha1.Leftover{Kind: kind}), "")
	for _, object := range found {
		namedAfterIt := object.GenerateName == workload.Name+"-" || object.Name == workload.Name+"-"+object.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		if owner := metav1.GetControllerOf(&object); owner != nil && owner.UID == oldUID || owner == nil && namedAfterIt {
			names = append(names, kind+" "+object.Name)
		}
	}
	return names
}

// selected returns what a workload's selector matches among the kinds that it makes.
func selected(ctx context.Context, client *tenant.Client, workload *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	selector, err := selectorOf(workload)
	if err != nil {
		return nil, err
	}
	var found []*unstructured.Unstructured
	for _, kind := range dependentKinds[workload.GetKind()] {
		collection := OrphanRef(workload.GetNamespace(), v1alpha1.Leftover{Kind: kind})
		items, err := tenant.List[map[string]any](ctx, client, collection, selector.String())
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			object := &unstructured.Unstructured{Object: item}
			object.SetKind(kind)
			found = append(found, object)
		}
	}
	return found, nil
}

// orphan makes the change orphan the old object's dependents, and returns them.
func (c *Change) orphan(ctx context.Context) ([]*unstructured.Unstructured, error) {
	c.Propagation = metav1.DeletePropagationOrphan
	dependents, err := selected(ctx, c.Lookups.Client, c.Old)
	c.orphans = slices.DeleteFunc(dependents, func(dependent *unstructured.Unstructured) bool { return !metav1.IsControlledBy(dependent, c.Old) })
	return slices.Clone(c.orphans), c.unlessForbidden(err, "list its dependents, to clean up those that the new object does not adopt")
}

// Orphans names the dependents that are looked after once New exists.
func (c *Change) Orphans() []v1alpha1.Leftover {
	var names []v1alpha1.Leftover
	for _, orphan := range c.orphans {
		names = append(names, cmp.Or(c.approved[orphan.GetUID()], leftover(orphan)))
	}
	return names
}

func (c *Change) findRetiring() error {
	for _, orphan := range c.orphans {
		fate, err := Of(c.New).OrphanFate(c.New, orphan)
		if err != nil {
			return err
		}
		if name := leftover(orphan); fate != Adopted && !MayStayBehind(name) {
			c.Retiring = append(c.Retiring, name)
		}
	}
	if len(c.Retiring) == 0 && slices.ContainsFunc(c.orphans, func(orphan *unstructured.Unstructured) bool { return !MayStayBehind(leftover(orphan)) }) {
		c.Keeps = append(c.Keeps, "its Pods, which the new one adopts")
	} else if len(c.Retiring) > 0 && !Rolls(c.New) {
		c.Keeps = append(c.Keeps, "its Pods, which serve until the new ones are available")
	}
	return nil
}

// Disowns reports whether next could not adopt the Pods that the workload old makes.
func Disowns(old, next *unstructured.Unstructured) bool {
	// A StatefulSet has all the fields that decide it, for every workload.
	before, after, err := decodeBoth[appsv1.StatefulSet](old, next)
	if err != nil {
		return true
	}
	if selector, err := selectorOf(next); err != nil || !selector.Matches(labels.Set(before.Spec.Template.Labels)) {
		return true
	}
	return before.Spec.ServiceName != after.Spec.ServiceName || slices.ContainsFunc(after.Spec.VolumeClaimTemplates, func(added corev1.PersistentVolumeClaim) bool {
		return !slices.ContainsFunc(before.Spec.VolumeClaimTemplates, func(had corev1.PersistentVolumeClaim) bool { return had.Name == added.Name })
	})
}

// MayStayBehind reports whether an orphan runs nothing, so that a refusal to delete it can be
// put up with. The admin role lacks that right.
func MayStayBehind(orphan v1alpha1.Leftover) bool { return orphan.Kind == "ControllerRevision" }

// stopFirst makes the change wait for the old Pods to go.
func (c *Change) stopFirst(why string) {
	c.Propagation, c.orphans = metav1.DeletePropagationForeground, nil
	c.Cautions = append(c.Cautions, "its Pods stop before the new ones start, because "+why)
}

// Orphans returns those of old's dependents that next has not adopted. Besides the recorded ones,
// these are the ones that old's controller made between the record and the delete.
func Orphans(ctx context.Context, client *tenant.Client, old, next *unstructured.Unstructured, recorded []v1alpha1.Leftover, since time.Time) ([]v1alpha1.Leftover, error) {
	candidates, err := selected(ctx, client, old)
	if err != nil {
		return nil, err
	}
	var orphans []v1alpha1.Leftover
	for _, candidate := range candidates {
		madeSince := metav1.GetControllerOf(candidate) == nil && madeFor(old, candidate) &&
			!candidate.GetCreationTimestamp().Time.Before(since.Truncate(time.Second))
		name := leftover(candidate)
		if at := slices.IndexFunc(recorded, func(known v1alpha1.Leftover) bool { return known.UID == name.UID }); at >= 0 {
			name = recorded[at]
		} else if !madeSince {
			continue
		}
		fate, err := FateOf(next, candidate)
		if err != nil {
			return nil, err
		}
		if fate != Adopted {
			orphans = append(orphans, name)
		}
	}
	return orphans, nil
}

// madeFor reports whether workload's controller created an object that has no owner any more. The
// controller names it after the workload, and writes it as the manager that writes the workload's status.
func madeFor(workload, object *unstructured.Unstructured) bool {
	isController := func(manager string) bool {
		return IsControlPlane(manager) || slices.ContainsFunc(workload.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == manager && entry.Subresource == "status"
		})
	}
	table, err := ownership.Of(object)
	return err == nil && strings.HasPrefix(cmp.Or(object.GetGenerateName(), object.GetName()), workload.GetName()+"-") &&
		slices.ContainsFunc(table.OwnersOf(ownership.FieldPath("metadata", "labels")), func(owner ownership.Owner) bool { return isController(owner.Manager) })
}

// FateOf judges an orphan. Without an owner to hand over to, an orphan goes on serving.
func FateOf(owner, orphan *unstructured.Unstructured) (Fate, error) {
	if controller := metav1.GetControllerOf(orphan); controller != nil && (owner == nil || controller.UID != owner.GetUID()) {
		return Adopted, nil
	}
	if owner == nil || owner.GetDeletionTimestamp() != nil {
		return Serving, nil
	}
	return Of(owner).OrphanFate(owner, orphan)
}

// handOver judges an orphan that serves until its successor has all that it needs.
func handOver(owner, orphan *unstructured.Unstructured, successorAvailable bool) (Fate, error) {
	observed, _, _ := unstructured.NestedInt64(owner.Object, "status", "observedGeneration")
	switch adopted, err := adopts(owner, orphan); {
	case adopted || err != nil:
		return Adopted, err
	case Serves(orphan) && (!successorAvailable || observed < owner.GetGeneration()):
		return Serving, nil
	}
	return Retired, nil
}

func adopts(workload *unstructured.Unstructured, dependents ...*unstructured.Unstructured) (bool, error) {
	selector, err := selectorOf(workload)
	return err == nil && !slices.ContainsFunc(dependents, func(dependent *unstructured.Unstructured) bool {
		return !selector.Matches(labels.Set(dependent.GetLabels()))
	}), err
}

func selectorOf(workload *unstructured.Unstructured) (labels.Selector, error) {
	shape, err := decode[struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}](workload)
	if err != nil {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(shape.Spec.Selector)
}

func leftover(object *unstructured.Unstructured) v1alpha1.Leftover {
	return v1alpha1.Leftover{Kind: object.GetKind(), Name: object.GetName(), UID: object.GetUID()}
}

func number(object *unstructured.Unstructured, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(object.Object, path...)
	return value
}

// Serves reports whether an orphan is a ready Pod, or has one.
func Serves(orphan *unstructured.Unstructured) bool {
	return isReadyPod(orphan) || number(orphan, "status", "readyReplicas") > 0
}

func hasAllReplicas(workload *unstructured.Unstructured) bool {
	return number(workload, "status", "availableReplicas") >= number(workload, "spec", "replicas")
}

func isReadyPod(object *unstructured.Unstructured) bool {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(condition any) bool {
		fields, _ := condition.(map[string]any)
		return fields["type"] == "Ready" && fields["status"] == "True"
	})
}

func noteLostPods(_ context.Context, change *Change) error {
	if change.Propagation != metav1.DeletePropagationOrphan {
		change.AlsoDeletes = append(change.AlsoDeletes, "its Pods")
	}
	return nil
}

package envtest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/rollout"
)

// forceSync is a handle on a ForceSync. Its waits pass only on a status of the current generation.
type forceSync struct {
	h   *harness
	key client.ObjectKey
	uid types.UID
}

// sync creates the ForceSync "app". The spec is YAML and may be empty. Each manifest is YAML with
// one or more documents, and is added to spec.manifests.
func (h *harness) sync(spec string, manifests ...string) *forceSync {
	h.t.Helper()
	return h.syncNamed("app", spec, manifests...)
}

// syncNamed is sync for a name or a namespace/name.
func (h *harness) syncNamed(name, spec string, manifests ...string) *forceSync {
	h.t.Helper()
	object := h.newForceSync(name, spec, manifests...)
	h.must(h.client.Create(h.ctx, object, client.FieldValidation(metav1.FieldValidationStrict)))
	return &forceSync{h: h, key: client.ObjectKeyFromObject(object), uid: object.GetUID()}
}

// existingSync returns a handle on a ForceSync that was made some other way.
func (h *harness) existingSync(name string) *forceSync {
	h.t.Helper()
	return &forceSync{h: h, key: h.key(name), uid: h.uid("ForceSync", name)}
}

// newForceSync builds a ForceSync without sending it.
func (h *harness) newForceSync(name, spec string, manifests ...string) *unstructured.Unstructured {
	h.t.Helper()
	object := h.reference("ForceSync", name)
	content := map[string]any{}
	h.must(yaml.Unmarshal([]byte(h.expand(spec)), &content))
	if content == nil {
		content = map[string]any{}
	}
	if len(manifests) > 0 {
		inline, _ := content["manifests"].([]any)
		content["manifests"] = append(inline, h.manifestList(manifests)...)
	}
	object.Object["spec"] = content
	return object
}

func (h *harness) manifestList(manifests []string) []any {
	h.t.Helper()
	list := []any{}
	for _, object := range h.parse(manifests...) {
		list = append(list, object.Object)
	}
	return list
}

// set replaces the whole spec. It takes what sync takes.
func (f *forceSync) set(spec string, manifests ...string) {
	f.h.t.Helper()
	f.setField("/spec", f.h.newForceSync(f.key.String(), spec, manifests...).Object["spec"])
}

// setManifests replaces spec.manifests alone.
func (f *forceSync) setManifests(manifests ...string) {
	f.h.t.Helper()
	f.setField("/spec/manifests", f.h.manifestList(manifests))
}

// recreateWith syncs a change that must recreate the object, and nothing else.
func (f *forceSync) recreateWith(kind, name string, manifests ...string) {
	f.h.t.Helper()
	old := f.h.uid(kind, name)
	f.setManifests(manifests...)
	f.h.waitNewUID(kind, name, old)
	f.waitSynced()
}

func (f *forceSync) setField(path string, value any) {
	f.h.t.Helper()
	patch, err := json.Marshal([]map[string]any{{"op": "add", "path": path, "value": value}})
	f.h.must(err)
	f.h.must(f.h.client.Patch(f.h.ctx, f.h.reference("ForceSync", f.key.String()),
		client.RawPatch(types.JSONPatchType, patch), client.FieldValidation(metav1.FieldValidationStrict)))
}

// edit merges YAML, such as "suspend: true", into the spec. Lists are replaced whole.
func (f *forceSync) edit(spec string) {
	f.h.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte(f.h.expand(spec)))
	f.h.must(err)
	f.h.edit("ForceSync", f.key.String(), fmt.Sprintf(`{"spec": %s}`, patch))
}

func (f *forceSync) annotate(key, value string) {
	f.h.t.Helper()
	f.h.edit("ForceSync", f.key.String(), fmt.Sprintf("metadata: {annotations: {%q: %q}}", key, value))
}

// requestSync sets requested-at to a new value, and waits until the operator has acted on it.
func (f *forceSync) requestSync() {
	f.h.t.Helper()
	value := uniqueName("request")
	f.annotate(v1alpha1.AnnotationRequestedAt, value)
	f.waitFor("the request to be handled", func(o *v1alpha1.ForceSync) bool { return o.Status.LastHandledRequestedAt == value })
}

// approve waits for the object's approval ID, and adds it to the approved ones.
func (f *forceSync) approve(kind, name string) {
	f.h.t.Helper()
	id := f.waitObject(kind, name, "an approval ID", func(o v1alpha1.ObjectStatus) bool { return o.ApprovalID != "" }).ApprovalID
	f.annotate(v1alpha1.AnnotationApprove, strings.TrimPrefix(f.get().Annotations[v1alpha1.AnnotationApprove]+","+id, ","))
}

// delete does not wait. See waitGone.
func (f *forceSync) delete() {
	f.h.t.Helper()
	f.h.delete("ForceSync", f.key.String())
}

func (f *forceSync) waitGone() {
	f.h.t.Helper()
	f.h.waitGone("ForceSync", f.key.String())
}

func (f *forceSync) get() *v1alpha1.ForceSync {
	f.h.t.Helper()
	object := &v1alpha1.ForceSync{}
	f.h.must(f.h.client.Get(f.h.ctx, f.key, object))
	return object
}

func (f *forceSync) waitFor(what string, holds func(*v1alpha1.ForceSync) bool) *v1alpha1.ForceSync {
	f.h.t.Helper()
	var object *v1alpha1.ForceSync
	f.h.Eventually(func() bool {
		object = f.get()
		return object.Status.ObservedGeneration == object.Generation && holds(object)
	}).Should(BeTrue(), func() string { return fmt.Sprintf("waiting for %s; last saw %s", what, conditionSummary(object)) })
	return object
}

func (f *forceSync) waitReady() *v1alpha1.ForceSync {
	f.h.t.Helper()
	return f.waitTrue(v1alpha1.ConditionReady)
}

// waitSynced is for objects that never become healthy without a kubelet.
func (f *forceSync) waitSynced() *v1alpha1.ForceSync {
	f.h.t.Helper()
	return f.waitTrue(v1alpha1.ConditionSynced)
}

func (f *forceSync) waitTrue(conditionType string) *v1alpha1.ForceSync {
	f.h.t.Helper()
	return f.waitFor(conditionType, func(o *v1alpha1.ForceSync) bool {
		return meta.IsStatusConditionTrue(o.Status.Conditions, conditionType)
	})
}

// waitReason waits for Ready to have the reason, which is also Synced's while not synced, and returns its message.
func (f *forceSync) waitReason(reason string) string {
	f.h.t.Helper()
	return conditionOf(f.waitFor("the reason "+reason, func(o *v1alpha1.ForceSync) bool {
		return conditionOf(o, v1alpha1.ConditionReady).Reason == reason
	}), v1alpha1.ConditionReady).Message
}

// condition returns the condition as it is now, or a zero one if it is absent.
func (f *forceSync) condition(conditionType string) metav1.Condition {
	f.h.t.Helper()
	return conditionOf(f.get(), conditionType)
}

func conditionOf(object *v1alpha1.ForceSync, conditionType string) metav1.Condition {
	if condition := meta.FindStatusCondition(object.Status.Conditions, conditionType); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

// object returns the first such entry of status.objects, or a zero one.
func (f *forceSync) object(kind, name string) v1alpha1.ObjectStatus {
	f.h.t.Helper()
	return f.objectIn(f.get(), kind, name)
}

// objectNames returns the names in status.objects.
func (f *forceSync) objectNames() []string {
	f.h.t.Helper()
	var names []string
	for _, object := range f.get().Status.Objects {
		names = append(names, object.Name)
	}
	return names
}

func (f *forceSync) objectIn(object *v1alpha1.ForceSync, kind, name string) v1alpha1.ObjectStatus {
	kind, _, _ = strings.Cut(kind, ".")
	name = f.h.expand(name)
	for _, entry := range object.Status.Objects {
		if entry.Kind == kind && (entry.Name == name || entry.Namespace+"/"+entry.Name == name) {
			return entry
		}
	}
	return v1alpha1.ObjectStatus{}
}

func (f *forceSync) waitObject(kind, name, what string, holds func(v1alpha1.ObjectStatus) bool) v1alpha1.ObjectStatus {
	f.h.t.Helper()
	return f.objectIn(f.waitFor(fmt.Sprintf("%s on %s %s", what, kind, name), func(o *v1alpha1.ForceSync) bool {
		return holds(f.objectIn(o, kind, name))
	}), kind, name)
}

func (f *forceSync) waitObjectReason(kind, name, reason string) v1alpha1.ObjectStatus {
	f.h.t.Helper()
	return f.waitObject(kind, name, "the reason "+reason, func(o v1alpha1.ObjectStatus) bool { return o.Reason == reason })
}

// events returns the ForceSync's Events that have the reason.
func (f *forceSync) events(reason string) []eventsv1.Event {
	f.h.t.Helper()
	var list eventsv1.EventList
	f.h.must(f.h.client.List(f.h.ctx, &list, client.InNamespace(f.key.Namespace), client.MatchingFields{"reason": reason}))
	return slices.DeleteFunc(list.Items, func(event eventsv1.Event) bool { return event.Regarding.UID != f.uid })
}

// waitEvent waits for an Event with the reason, whose note has all of the words.
func (f *forceSync) waitEvent(reason string, words ...string) eventsv1.Event {
	f.h.t.Helper()
	var found eventsv1.Event
	f.h.Eventually(func() []string {
		var notes []string
		for _, event := range f.events(reason) {
			notes = append(notes, event.Note)
			if matched, _ := containAll(words...).Match(event.Note); matched {
				found = event
			}
		}
		return notes
	}).Should(ContainElement(containAll(words...)), "the notes of the Events with the reason %s", reason)
	return found
}

// containAll matches a string that has all of the words.
func containAll(words ...string) OmegaMatcher {
	var matchers []OmegaMatcher
	for _, word := range words {
		matchers = append(matchers, ContainSubstring("%s", word))
	}
	return SatisfyAll(matchers...)
}

// journals returns the Secrets of the ForceSync's journals, also when it is gone.
func (f *forceSync) journals() []corev1.Secret {
	f.h.t.Helper()
	var list corev1.SecretList
	f.h.must(f.h.client.List(f.h.ctx, &list,
		client.InNamespace(f.h.options.Namespace), client.MatchingLabels{v1alpha1.Prefix + "journal-of": string(f.uid)}))
	return list.Items
}

// owes reports whether a ForceSync has work to finish, or has been deleted and is still there.
func owes(object *v1alpha1.ForceSync) bool {
	return object.DeletionTimestamp != nil || slices.ContainsFunc(object.Status.Objects, func(record v1alpha1.ObjectStatus) bool { return rollout.Unfinished(&record) })
}

// waitNothingOwed waits until nothing is unfinished and no journal is left. The ForceSync may be gone.
func (f *forceSync) waitNothingOwed() {
	f.h.t.Helper()
	f.h.Eventually(func() bool {
		var object v1alpha1.ForceSync
		f.h.must(client.IgnoreNotFound(f.h.client.Get(f.h.ctx, f.key, &object)))
		return owes(&object)
	}).Should(BeFalse(), "the ForceSync should owe nothing")
	f.h.Eventually(func() int { return len(f.journals()) }).Should(BeZero(), "journal Secrets left behind")
}

package rollout

import (
	"cmp"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// key identifies a manifest or a patch. It leaves out the version: a move to another is no removal.
type key struct {
	kind            schema.GroupKind
	namespace, name string
	patch           string
}

func keyOf(record *v1alpha1.ObjectStatus) key {
	k := key{kind: tenant.GroupKind(record.ObjectReference), namespace: record.Namespace, name: record.Name}
	if record.Patch != nil {
		k.patch = record.Patch.Name
	}
	return k
}

// object identifies the target alone.
func (k key) object() key {
	k.patch = ""
	return k
}

func (k key) sharesObject(record *v1alpha1.ObjectStatus) bool {
	return record.Name == k.name && keyOf(record).object() == k.object()
}

// place is a position in the order of a set.
type place struct {
	wave  int32
	stage int
	// patch puts patches after the manifests of their stage, which may create their targets.
	patch bool
}

func (a place) compare(b place) int {
	rank := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(a.wave, b.wave), cmp.Compare(a.stage, b.stage), cmp.Compare(rank[a.patch], rank[b.patch]))
}

// member is a manifest or a patch, with the spec's settings and its own annotations resolved.
type member struct {
	key     key
	ref     tenant.Ref
	place   place
	options manifest.Options
	target  *replace.Target
	// patch is nil for a manifest.
	patch *v1alpha1.Patch
	// fromSecret means that the manifest was read from a Secret, and keyed that the operator keys its hashes.
	fromSecret, keyed bool
}

func newMember(set *Set, object manifest.Object, namespace string, patchSpec *v1alpha1.Patch, keyed map[key]bool) (*member, error) {
	// The set's manifests are shared, and all that changes here is in the metadata or at the top.
	body := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	body.Object["metadata"] = runtime.DeepCopyJSONValue(body.Object["metadata"])
	body.SetNamespace(namespace)

	force := &set.Options.Force
	m := &member{ref: tenant.RefOf(body), options: object.Options, patch: patchSpec, fromSecret: object.Confidential}
	m.key = key{kind: tenant.GroupKind(m.ref), namespace: namespace, name: m.ref.Name}
	m.place = place{m.options.Wave, kinds.Stage(m.key.kind), patchSpec != nil}
	m.target = &replace.Target{
		Manifest: body, WithNulls: object.WithNulls, Earlier: object.Earlier, Conflicts: set.Options.Conflicts, Confidential: object.Confidential || m.key.kind == secretKind,
		Force: replace.Force{Propagation: deletionPropagation(cmp.Or(m.options.Propagation, force.Propagation)), GracePeriodSeconds: force.GracePeriodSeconds},
	}
	if patchSpec != nil {
		return m, m.completePatch(set.Owner, object.Origin)
	}
	// A record stays keyed when its manifest leaves a Secret, or that move would look like an edit.
	m.keyed = m.target.Confidential || keyed[m.key]
	return m, m.completeManifest(set)
}

func (m *member) completeManifest(set *Set) error {
	target := m.target
	m.options.Keep = m.options.Keep || manifest.Kept(target.Manifest.GetAnnotations())
	target.Manager, target.RecreateOn = set.Options.FieldManager, m.options.RecreateOn
	target.Strategy = cmp.Or(m.options.Strategy, set.Options.Strategy)
	target.Force.Policy = cmp.Or(m.options.Force, set.Options.Force.Policy)
	if err := m.ignore(set.Options.IgnoreFields); err != nil {
		return err
	}
	if set.OneOff != nil {
		target.OneOff, target.Patch, target.Release = true, set.Manifests.Once, set.OneOff.Release
		if set.Options.Force.Policy == v1alpha1.ForceNever {
			// A caller that has not asked for force may be passing on somebody else's annotations.
			target.Force.Policy = v1alpha1.ForceNever
		}
	}
	if m.keyed {
		target.Key = set.Key
	}
	declared := target.Declared()
	if m.options.CreateOnly {
		// No edit can reach the object, so none is a new revision. Taking the annotation off is one.
		declared = &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": m.ref.Name}, "createOnly": true}}
	}
	if target.Patch != nil {
		declared = &unstructured.Unstructured{Object: map[string]any{string(target.Patch.Type): string(target.Patch.JSON)}}
	}
	target.PlainRevision, target.FromChart = manifest.Revision(declared), m.options.FromChart && m.key.kind == secretKind
	target.Revision, target.RecreateOnHash = target.Key.Revision(target.PlainRevision), target.Key.Hash(manifest.HashAt(declared, target.RecreateOn))
	if set.Owner != "" {
		target.Manifest.SetAnnotations(labels.Merge(target.Manifest.GetAnnotations(),
			map[string]string{v1alpha1.AnnotationOwner: set.Owner, v1alpha1.AnnotationRevision: target.Revision}))
	}
	return nil
}

func (m *member) ignore(rules []v1alpha1.IgnoreRule) error {
	target := m.target
	for _, rule := range rules {
		for _, path := range rule.Paths {
			pointer, err := manifest.ParsePointer(path)
			if err != nil {
				return refusal.New(v1alpha1.ReasonInvalidSpec, "spec.ignoreFields: %v.", err)
			}
			if cmp.Or(rule.Group, m.key.kind.Group) == m.key.kind.Group && cmp.Or(rule.Kind, m.ref.Kind) == m.ref.Kind && cmp.Or(rule.Name, m.ref.Name) == m.ref.Name {
				target.Ignored = append(target.Ignored, sparingMarks(pointer, target.Manifest.GetAnnotations())...)
			}
		}
	}
	if delegated := kinds.For(m.key.kind).Delegated; delegated != nil {
		for _, pointer := range delegated(target.Manifest) {
			pointer.Remove(target.Manifest.Object)
			target.Ignored = append(target.Ignored, pointer)
		}
	}
	return nil
}

func (m *member) completePatch(owner, origin string) error {
	if m.options.Force != "" || m.options.Strategy != "" || m.options.RecreateOn != nil || m.options.Keep || m.options.CreateOnly {
		return refusal.New(v1alpha1.ReasonInvalidManifest,
			"%s: a patch's manifest takes only the annotations wave, approval and propagation. Use the patch's own force and onDelete.", origin)
	}
	m.key.patch = m.patch.Name
	m.options.Approval = cmp.Or(m.options.Approval, m.patch.Force.Approval)
	m.target.Manager = patch.Manager(owner, m.patch.Name)
	m.target.Force.Policy = cmp.Or(m.patch.Force.Policy, v1alpha1.ForceNever)
	m.target.Revision = manifest.Revision(m.target.Manifest)
	return nil
}

func (m *member) isPatch() bool { return m.patch != nil || m.target.Patch != nil }

// rules returns what policy goes by. live may be nil.
func (m *member) rules(set *Set, live *unstructured.Unstructured) policy.Rules {
	return policy.Rules{
		Force: m.target.Force.PolicyFor(live), RecreateOn: m.target.RecreateOnHash, Approval: m.options.Approval,
		DefaultApproval: set.Options.Force.Approval, Approvals: set.Options.Approvals, Windows: set.Options.Windows,
	}
}

func deletionPropagation(propagation v1alpha1.Propagation) metav1.DeletionPropagation {
	if propagation == v1alpha1.PropagationAuto {
		return ""
	}
	return metav1.DeletionPropagation(propagation)
}

// sparingMarks turns a pointer at all annotations into one for each of the manifest's, so that the
// operator's own marks are still written.
func sparingMarks(pointer manifest.Pointer, annotations map[string]string) []manifest.Pointer {
	if pointer.String() != "/metadata/annotations" {
		return []manifest.Pointer{pointer}
	}
	var pointers []manifest.Pointer
	for name := range annotations {
		pointers = append(pointers, manifest.Pointer{"metadata", "annotations", name})
	}
	return pointers
}

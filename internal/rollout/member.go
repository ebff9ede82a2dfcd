package rollout

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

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
	origin  string
	place   place
	options manifest.Options
	target  *replace.Target
	// patch is nil for a manifest.
	patch *v1alpha1.Patch
}

func (p *pass) addMember(s *set, object manifest.Object, patchSpec *v1alpha1.Patch) error {
	kind := tenant.Ref{APIVersion: object.GetAPIVersion(), Kind: object.GetKind()}
	if _, asked := s.scopes[kind]; !asked {
		namespaced, err := p.namespaced(s, kind)
		if err != nil {
			return err
		}
		s.scopes[kind] = namespaced
	}
	namespace := ""
	if s.scopes[kind] {
		namespace = cmp.Or(object.GetNamespace(), p.ForceSync.Namespace)
	}
	object.SetNamespace(namespace)

	m := &member{ref: tenant.RefOf(object.Unstructured), origin: object.Origin, options: object.Options, patch: patchSpec}
	m.key = key{kind: tenant.GroupKind(m.ref), namespace: namespace, name: m.ref.Name}
	m.place = place{m.options.Wave, kinds.Stage(m.key.kind), patchSpec != nil}
	m.target = &replace.Target{
		Manifest:     object.Unstructured,
		Conflicts:    p.spec.Conflicts,
		Confidential: object.Confidential || m.key.kind == schema.GroupKind{Kind: "Secret"},
		Force: replace.Force{
			Propagation:        deletionPropagation(cmp.Or(m.options.Propagation, p.spec.Force.Propagation)),
			GracePeriodSeconds: p.spec.Force.GracePeriodSeconds,
		},
	}
	s.members = append(s.members, m)
	if patchSpec != nil {
		return p.completePatch(m)
	}
	return p.completeManifest(m)
}

func (p *pass) completeManifest(m *member) error {
	target := m.target
	target.Manager, target.RecreateOn = p.spec.FieldManager, m.options.RecreateOn
	target.Strategy = cmp.Or(m.options.Strategy, p.spec.Strategy)
	target.Force.Policy = cmp.Or(m.options.Force, p.spec.Force.Policy)
	for _, rule := range p.spec.IgnoreFields {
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
	target.Revision = manifest.Revision(target.Declared())
	if p.owner == "" {
		return nil
	}
	annotations := target.Manifest.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[v1alpha1.AnnotationOwner], annotations[v1alpha1.AnnotationRevision] = p.owner, target.Revision
	target.Manifest.SetAnnotations(annotations)
	return nil
}

func (p *pass) completePatch(m *member) error {
	if m.options.Force != "" || m.options.Strategy != "" || m.options.RecreateOn != nil || m.options.Keep {
		return refusal.New(v1alpha1.ReasonInvalidManifest,
			"%s: a patch's manifest takes only the annotations wave, approval and propagation. Use the patch's own force and onDelete.", m.origin)
	}
	m.key.patch = m.patch.Name
	m.options.Approval = cmp.Or(m.options.Approval, m.patch.Force.Approval)
	m.target.Manager = patch.Manager(p.owner, m.patch.Name)
	m.target.Force.Policy = cmp.Or(m.patch.Force.Policy, v1alpha1.ForceNever)
	m.target.Revision = manifest.Revision(m.target.Manifest)
	return nil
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

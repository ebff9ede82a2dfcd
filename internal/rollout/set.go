package rollout

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
	"github.com/forcesync/forcesync/internal/window"
)

// set is a ForceSync's manifests and patches, parsed and in order. It is kept between passes.
type set struct {
	generation     int64
	sourceVersions []string
	sourceRevision string
	// emptyKey names a source key without objects. It may have been emptied by mistake, so nothing is pruned.
	emptyKey string

	members []*member
	windows window.Calendar
	// defined are the kinds whose CRDs are in the set, and whether they are namespaced.
	defined map[schema.GroupKind]bool
	// scopes are the answers that the members' namespaces rest on.
	scopes map[tenant.Ref]bool
}

func (p *pass) loadSet(ctx context.Context) (*set, error) {
	known := p.Cache.set
	if known != nil && (known.generation != p.ForceSync.Generation || !p.scopesHold(known)) {
		known = nil
	}
	p.Cache.set = nil
	if known == nil || p.fullResync || !p.sourcesUnchanged(known.sourceVersions) {
		sources, err := p.readSources(ctx)
		if err != nil {
			return nil, err
		}
		var versions []string
		for _, source := range sources {
			versions = append(versions, source.resourceVersion)
		}
		if known == nil || !slices.Equal(versions, known.sourceVersions) {
			if known, err = p.buildSet(sources); err != nil {
				return nil, err
			}
			known.sourceVersions = versions
			// A manifest's annotations can change what is to be done without changing its revision.
			p.Cache.forgetVerdicts()
		}
	}
	p.Cache.set, p.report.SourceRevision = known, known.sourceRevision
	return known, nil
}

func (p *pass) buildSet(sources []source) (*set, error) {
	built := &set{generation: p.ForceSync.Generation, defined: map[schema.GroupKind]bool{}, scopes: map[tenant.Ref]bool{}}
	var err error
	if built.windows, err = window.Parse(p.spec.Force.Windows); err != nil {
		return nil, refusal.New(v1alpha1.ReasonInvalidSpec, "%v.", err)
	}
	var reader manifest.Reader
	objects := p.preview.objects()
	for i, inline := range p.spec.Manifests {
		found, err := reader.Read(fmt.Sprintf("spec.manifests[%d]", i), inline.Raw)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	var content [][]byte
	for _, source := range sources {
		found, emptyKey, err := source.objects(&reader)
		if err != nil {
			return nil, err
		}
		objects, content = append(objects, found...), append(content, source.values...)
		built.emptyKey = cmp.Or(built.emptyKey, emptyKey)
	}
	if len(sources) > 0 {
		built.sourceRevision = manifest.Digest(content...)
	}
	for _, object := range objects {
		if kinds.Of(object.Unstructured).DefinesKinds {
			kind, namespaced := kinds.Defined(object.Unstructured)
			built.defined[kind] = namespaced
		}
	}
	for _, object := range objects {
		if err := p.addMember(built, object, nil); err != nil {
			return nil, err
		}
	}
	for i := range p.spec.Patches {
		spec := &p.spec.Patches[i]
		object, err := reader.ReadPatch("patch "+spec.Name, spec.Manifest.Raw)
		if err != nil {
			return nil, err
		}
		if err := p.addMember(built, object, spec); err != nil {
			return nil, err
		}
	}
	if err := refuseDuplicates(built.members); err != nil {
		return nil, err
	}
	slices.SortStableFunc(built.members, func(a, b *member) int { return a.place.compare(b.place) })
	return built, p.refuseOversizedStatus(built.members)
}

func refuseDuplicates(members []*member) error {
	origins := map[key]string{}
	for _, m := range members {
		if first, seen := origins[m.key]; seen {
			return refusal.New(v1alpha1.ReasonInvalidManifest, "%s is a duplicate: it is defined in %s and again in %s. Remove one.", m.ref, first, m.origin)
		}
		origins[m.key] = m.origin
	}
	return nil
}

// namespaced reports a kind's scope. One that nothing defines yet is taken to have a namespace.
func (p *pass) namespaced(s *set, kind tenant.Ref) (bool, error) {
	if namespaced, defined := s.defined[tenant.GroupKind(kind)]; defined {
		return namespaced, nil
	}
	resource, err := p.Client.Resource(kind)
	if err == nil {
		return resource.Namespaced, nil
	}
	// The status knows the scope of a kind whose API is down or gone.
	for _, record := range p.ForceSync.Status.Objects {
		if tenant.GroupKind(record.ObjectReference) == tenant.GroupKind(kind) && record.UID != "" {
			return record.Namespace != "", nil
		}
	}
	if meta.IsNoMatchError(err) {
		return true, nil
	}
	return false, err
}

func (p *pass) scopesHold(s *set) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(s.scopes)), func(kind tenant.Ref) bool {
		namespaced, err := p.namespaced(s, kind)
		return err != nil || namespaced != s.scopes[kind]
	})
}

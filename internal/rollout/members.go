package rollout

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// members are a set's manifests and patches, resolved and in order.
type members struct {
	from      *Manifests
	list      []*member
	manifests []*unstructured.Unstructured
	// defined are the kinds whose CRDs are in the set, and whether they are namespaced.
	defined map[schema.GroupKind]bool
	// scopes are the answers that the members' namespaces rest on.
	scopes map[tenant.Ref]bool
}

func resolve(client *tenant.Client, set *Set, records []v1alpha1.ObjectStatus) (*members, error) {
	all := &members{from: set.Manifests, defined: map[schema.GroupKind]bool{}, scopes: map[tenant.Ref]bool{}}
	for _, object := range set.Manifests.Objects {
		if kinds.Of(object.Unstructured).DefinesKinds {
			kind, namespaced := kinds.Defined(object.Unstructured)
			all.defined[kind] = namespaced
		}
	}
	origins, keyed := map[key]string{}, map[key]bool{}
	for i := range records {
		keyed[keyOf(&records[i])] = hashkey.IsKeyed(records[i].Revision)
	}
	add := func(object manifest.Object, patch *v1alpha1.Patch) error {
		namespace, err := all.namespaceOf(client, object, set.Namespace, records)
		if err != nil {
			return err
		}
		m, err := newMember(set, object, namespace, patch, keyed)
		if err != nil {
			return err
		}
		if first, seen := origins[m.key]; seen {
			return refusal.New(v1alpha1.ReasonInvalidManifest, "%s is a duplicate: it is defined in %s and again in %s. Remove one.", m.ref, first, object.Origin)
		}
		origins[m.key], all.list, all.manifests = object.Origin, append(all.list, m), append(all.manifests, m.target.Manifest)
		return nil
	}
	for _, object := range set.Manifests.Objects {
		if err := add(object, nil); err != nil {
			return nil, err
		}
	}
	for _, patch := range set.Manifests.Patches {
		if err := add(patch.Object, &patch.Spec); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(all.list, func(a, b *member) int { return a.place.compare(b.place) })
	return all, refuseOversizedStatus(all.list, records, &set.Options)
}

func (all *members) defines(kind schema.GroupKind) bool {
	_, defined := all.defined[kind]
	return defined
}

func (all *members) namespaceOf(client *tenant.Client, object manifest.Object, fallback string, records []v1alpha1.ObjectStatus) (_ string, err error) {
	kind := tenant.Ref{APIVersion: object.GetAPIVersion(), Kind: object.GetKind()}
	if _, asked := all.scopes[kind]; !asked {
		all.scopes[kind], err = all.namespaced(client, kind, records)
	}
	if !all.scopes[kind] {
		return "", err
	}
	return cmp.Or(object.GetNamespace(), fallback), err
}

// namespaced reports a kind's scope. One that nothing defines yet is taken to have a namespace.
func (all *members) namespaced(client *tenant.Client, kind tenant.Ref, records []v1alpha1.ObjectStatus) (bool, error) {
	if namespaced, defined := all.defined[tenant.GroupKind(kind)]; defined {
		return namespaced, nil
	}
	resource, err := client.Resource(kind)
	if err == nil {
		return resource.Namespaced, nil
	}
	// The records know the scope of a kind whose API is down or gone.
	for _, record := range records {
		if tenant.GroupKind(record.ObjectReference) == tenant.GroupKind(kind) && record.UID != "" {
			return record.Namespace != "", nil
		}
	}
	if meta.IsNoMatchError(err) {
		return true, nil
	}
	return false, err
}

func (all *members) scopesHold(client *tenant.Client, records []v1alpha1.ObjectStatus) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(all.scopes)), func(kind tenant.Ref) bool {
		namespaced, err := all.namespaced(client, kind, records)
		return err != nil || namespaced != all.scopes[kind]
	})
}

package replace

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// entryFor builds the successor of old: the manifest, plus what it leaves open and old had from others.
func entryFor(ctx context.Context, lookups *kinds.Lookups, target *Target, old *unstructured.Unstructured) (Entry, error) {
	table, err := ownership.Of(old)
	if err != nil {
		return Entry{}, err
	}
	target = target.withInjected(old, table).stamped()
	body := target.Manifest.DeepCopy()
	for _, pointer := range target.Ignored {
		pointer.Copy(old.Object, body.Object)
	}
	carried := carriedFields(old, table, target.Manager, target.OneOff)
	if !ownership.Has(body, replicasPath) && ownership.Has(old, replicasPath) {
		keep, err := keepsReplicas(ctx, lookups, old, table.Others(ownership.Applier(target.Manager)))
		if err != nil {
			return Entry{}, err
		}
		if keep {
			carried.Insert(replicasPath)
		}
	}
	carried.Iterate(func(path fieldpath.Path) {
		if content, found := ownership.Get(old, path); found && !ownership.Has(body, path) {
			ownership.Put(body, path, content)
		}
	})
	carryOwners(old, body, table.Fields(ownership.Applier(target.Manager)))
	if carry := kinds.Of(body).CarryAddresses; carry != nil {
		carry(old, body)
	}
	renew(old, body)
	return Entry{Old: old, New: body, Declared: target.Declared(), Manager: target.Manager, Revision: target.Revision, Confidential: target.Confidential}, nil
}

// EntryWithoutJournal takes the old object from the cluster while it is there. After that, the manifest stands in for it.
func EntryWithoutJournal(ctx context.Context, client *tenant.Client, target *Target, oldUID types.UID) (Entry, error) {
	old, err := client.Get(ctx, tenant.RefOf(target.Manifest))
	if err != nil {
		return Entry{}, err
	}
	if old == nil || old.GetUID() != oldUID {
		old = ownership.Without(target.Manifest, markPaths)
		old.SetUID(oldUID)
		return Entry{Old: old, New: target.Manifest, Declared: target.Declared(), Manager: target.Manager, Revision: target.Revision, Confidential: target.Confidential}, nil
	}
	return entryFor(ctx, &kinds.Lookups{Client: client}, target, old)
}

func carryOwners(old, body *unstructured.Unstructured, ours *fieldpath.Set) {
	for _, owner := range old.GetOwnerReferences() {
		if path := ownership.OwnerReferencePath(owner.UID); !ours.Has(path) && !ownership.Has(body, path) {
			body.SetOwnerReferences(append(body.GetOwnerReferences(), owner))
		}
	}
}

// keepsReplicas reports whether live's replicas outlast a manifest that has none. A built-in workload
// would fall back to 1. To a custom resource their absence can mean anything, so there it takes
// something else that scales it.
func keepsReplicas(ctx context.Context, lookups *kinds.Lookups, live *unstructured.Unstructured, others *fieldpath.Set) (bool, error) {
	resource, err := lookups.Client.Resource(tenant.RefOf(live))
	switch {
	case err != nil || !resource.Scalable:
		return false, err
	case !kinds.IsCustom(live) || others.Has(replicasPath):
		return true, nil
	}
	return lookups.Autoscaled(ctx, live)
}

// carriedFields returns what autoscalers set, and the labels and annotations of others.
func carriedFields(old *unstructured.Unstructured, table ownership.Table, manager string, oneOff bool) *fieldpath.Set {
	carried := fieldpath.NewSet()
	for _, owner := range table.Owners() {
		if owner.Subresource == "scale" {
			carried = carried.Union(table.Fields(owner).Leaves())
		}
	}
	// On a Job or a Pod, what nobody owns was made up by the server for that one run.
	ephemeral := kinds.Of(old).Finished != nil
	places := []manifest.Pointer{{"metadata", "labels"}, {"metadata", "annotations"}}
	if !ephemeral && kinds.Of(old).PodSpec != nil {
		// Without the mark of kubectl rollout restart, for one, the template would differ and every Pod restart.
		places = append(places, manifest.Pointer{"spec", "template", "metadata", "labels"}, manifest.Pointer{"spec", "template", "metadata", "annotations"})
	}
	isOther := func(owner ownership.Owner) bool {
		return owner != ownership.Applier(manager) && (!oneOff || !slices.Contains(earlierWays[manager], owner)) && !kinds.IsControlPlane(owner.Manager)
	}
	for _, place := range places {
		values, _, _ := unstructured.NestedStringMap(old.Object, place...)
		for key := range values {
			path := ownership.FieldPath(append(slices.Clone(place), key)...)
			if owners := table.OwnersOf(path); (slices.ContainsFunc(owners, isOther) || len(owners) == 0 && !ephemeral) && !kinds.IsBookkeeping(key) && key != corev1.LastAppliedConfigAnnotation {
				carried.Insert(path)
			}
		}
	}
	return carried
}

// Definition returns live as a body that creates it again: without what the server and controllers
// recorded about this incarnation.
func Definition(live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	table, err := ownership.Of(live)
	if err != nil {
		return nil, err
	}
	body := without(live, append(bookkeeping(live), volatile...)...)
	manifest.StripServerFields(body)
	isAuthor := func(owner ownership.Owner) bool {
		return !kinds.IsControlPlane(owner.Manager) &&
			slices.ContainsFunc(ownership.Paths(table.Fields(owner)), func(path fieldpath.Path) bool { return !ownership.InMetadata(path) })
	}
	incidental := slices.Clone(kinds.Of(live).Bindings)
	for _, finalizer := range live.GetFinalizers() {
		incidental = append(incidental, fieldpath.MakePathOrDie("metadata", "finalizers", value.NewValueInterface(finalizer)))
	}
	for _, path := range incidental {
		if !slices.ContainsFunc(table.OwnersOf(path), isAuthor) {
			ownership.Remove(body, path)
		}
	}
	renew(live, body)
	return body, nil
}

func renew(old, body *unstructured.Unstructured) {
	if renew := kinds.Of(body).Renew; renew != nil {
		renew(old, body)
	}
}

// withLivingOwners returns body without the owner references that are dead or cannot be checked:
// the garbage collector would take the new object at once. One that declared asks for is never
// dropped, and is refused if dead. A Forbidden error comes with a usable result.
func withLivingOwners(ctx context.Context, lookups *kinds.Lookups, body, declared *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	references := body.GetOwnerReferences()
	var living []metav1.OwnerReference
	var forbidden error
	for _, reference := range references {
		wanted := slices.ContainsFunc(declared.GetOwnerReferences(), func(other metav1.OwnerReference) bool { return other.UID == reference.UID })
		owner, err := lookups.Owner(ctx, body.GetNamespace(), reference)
		alive := owner != nil && owner.DeletionTimestamp == nil
		switch {
		case apierrors.IsForbidden(err):
			forbidden, alive = err, wanted
		case err != nil:
			return nil, err
		case wanted && !alive:
			return nil, refusal.New(v1alpha1.ReasonInvalidManifest,
				"its owner %s %s with UID %s does not exist, so it would be collected at once. Remove the owner reference.", reference.Kind, reference.Name, reference.UID)
		}
		if alive {
			living = append(living, reference)
		}
	}
	if len(living) < len(references) {
		body = body.DeepCopy()
		body.SetOwnerReferences(living)
	}
	return body, forbidden
}

package replace

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
)

// releaseMarks are the labels and annotations by which other tools know their objects.
var releaseMarks = append([]releaseMark{{"meta.helm.sh/release-name", "the Helm release "}}, reconcilerMarks...)

type releaseMark struct{ key, owner string }

// reconcilerMarks are those of the tools that apply an object again and again, and reconcilers their field managers.
var reconcilerMarks = []releaseMark{
	{"kustomize.toolkit.fluxcd.io/name", "Flux's Kustomization "},
	{"helm.toolkit.fluxcd.io/name", "Flux's HelmRelease "},
	{"argocd.argoproj.io/tracking-id", "Argo CD's application "},
}

var reconcilers = map[string]string{"kustomize-controller": "Flux", "helm-controller": "Flux", "argocd-controller": "Argo CD", "argocd-application-controller": "Argo CD"}

// DroppedItem is a list item by the name that a message shows, and by what an approval stands for.
type DroppedItem struct{ Name, ID string }

// LossesOf returns what carrying out plan would cost that no manifest brings back.
func LossesOf(target *Target, live *unstructured.Unstructured, last Record, plan Plan) (losses []policy.Loss) {
	add := func(asset policy.Asset, names ...string) {
		if len(names) > 0 {
			losses = append(losses, policy.Loss{Asset: asset, Names: refusal.ShortList(names)})
		}
	}
	if recreate := plan.Recreate; recreate != nil {
		if recreate.Entry.Shared {
			add(policy.Agreement, keepersOf(live)...)
		} else if !syncedBefore(target, live, last) {
			add(policy.Release, releasesOf(live, releaseMarks)...)
		}
		add(policy.Dependents, recreate.Dependents...)
	}
	if target.FromChart && live != nil && plan.Result != nil && last.Edit != policy.Unchanged {
		add(policy.GeneratedValues, replacedValues(live, plan.Result)...)
	}
	var names, ids []string
	for _, item := range plan.DroppedItems {
		names, ids = append(names, item.Name), append(ids, item.ID)
	}
	if len(names) > 0 {
		losses = append(losses, policy.Loss{Asset: policy.ListItems, Names: refusal.ShortList(names), Scope: strings.Join(ids, "\n")})
	}
	return losses
}

func syncedBefore(target *Target, live *unstructured.Unstructured, last Record) bool {
	owner := target.Manifest.GetAnnotations()[v1alpha1.AnnotationOwner]
	return last.UID == live.GetUID() || target.Release != "" && live.GetAnnotations()[releaseMarks[0].key] == target.Release ||
		owner != "" && live.GetAnnotations()[v1alpha1.AnnotationOwner] == owner
}

// keepersOf names what would go on trying to give live the definition that it had.
func keepersOf(live *unstructured.Unstructured) []string {
	if controller := metav1.GetControllerOf(live); controller != nil {
		return []string{controller.Kind + " " + controller.Name}
	}
	keepers := releasesOf(live, reconcilerMarks)
	for _, entry := range live.GetManagedFields() {
		if tool := reconcilers[entry.Manager]; tool != "" && len(keepers) == 0 {
			keepers = []string{tool}
		}
	}
	return keepers
}

func releasesOf(live *unstructured.Unstructured, marks []releaseMark) (releases []string) {
	for _, mark := range marks {
		// Argo CD's ID goes on with the object's own name.
		if name, _, _ := strings.Cut(cmp.Or(live.GetAnnotations()[mark.key], live.GetLabels()[mark.key]), ":"); name != "" {
			releases = append(releases, mark.owner+name)
		}
	}
	return releases
}

// replacedValues returns the keys of a Secret that have a value now, and another afterwards.
func replacedValues(live, result *unstructured.Unstructured) []string {
	before, _, _ := unstructured.NestedStringMap(live.Object, "data")
	after, _, _ := unstructured.NestedStringMap(result.Object, "data")
	return where(slices.Sorted(maps.Keys(after)), func(key string) bool { return before[key] != "" && before[key] != after[key] })
}

// replacesMoreValues reports whether an edit replaces a Secret's value that the rehearsed object keeps.
func (r *Replacement) replacesMoreValues(edited *unstructured.Unstructured) bool {
	judged := replacedValues(r.entry.Old, r.entry.New)
	return slices.ContainsFunc(replacedValues(r.entry.Old, edited), func(key string) bool { return !slices.Contains(judged, key) })
}

package kinds

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

func init() {
	register("apiextensions.k8s.io", "CustomResourceDefinition", Kind{
		Assigned:     []manifest.Pointer{{"spec", "conversion", "webhook", "clientConfig", "caBundle"}},
		Check:        checkDefinition,
		DefinesKinds: true,
		StatusRemedy: "Keep the version, or first migrate the stored objects to one that stays and remove it from status.storedVersions.",
	})
}

// Defined returns the kind that a CustomResourceDefinition defines, and its scope.
func Defined(definition *unstructured.Unstructured) (kind schema.GroupKind, namespaced bool) {
	kind = schema.GroupKind{Group: text(definition.Object, "spec", "group"), Kind: text(definition.Object, "spec", "names", "kind")}
	return kind, text(definition.Object, "spec", "scope") != "Cluster"
}

func checkDefinition(ctx context.Context, change *Change) error {
	kind, _ := Defined(change.Old)
	if kind.Group == v1alpha1.GroupVersion.Group {
		return refusal.New(v1alpha1.ReasonLockOut, "every ForceSync would go with it, and this one is needed to finish. Manage the CRD with the chart.")
	}
	client := change.Lookups.Client
	collection, err := client.Served(ctx, tenant.Ref{APIVersion: kind.Group + "/", Kind: kind.Kind})
	var count int64
	if err == nil {
		count, err = client.Count(ctx, collection)
	}
	loss := "every " + kind.Kind + " in the cluster goes with it"
	if err == nil {
		loss += " (" + counted(count, "object") + " now)"
	}
	change.Losses = append(change.Losses, loss)
	if meta.IsNoMatchError(err) {
		return nil
	}
	return change.unlessForbidden(err, "list them cluster-wide, to count them")
}

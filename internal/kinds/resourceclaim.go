package kinds

import (
	"context"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func init() {
	register("resource.k8s.io", "ResourceClaim", Kind{Check: checkResourceClaim})
}

func checkResourceClaim(_ context.Context, change *Change) error {
	// The spec differs from one version to the next, and is not needed.
	claim, err := decode[resourcev1.ResourceClaim](&unstructured.Unstructured{Object: map[string]any{"status": change.Old.Object["status"]}})
	var users []string
	for _, consumer := range claim.Status.ReservedFor {
		users = append(users, consumer.Resource+"/"+consumer.Name)
	}
	return change.noteUsers("it is reserved for", users, err)
}

package patch

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
)

// refuseNulls refuses a patch that is written with a null for a field which result still has. An
// apply removes only what its manager has set.
func refuseNulls(written *unstructured.Unstructured, declared *fieldpath.Set, result *unstructured.Unstructured) error {
	if written == nil {
		return nil
	}
	// A list that is one field is replaced whole, so only the items of the others are looked into.
	roots := slices.DeleteFunc(ownership.Paths(declared), func(path fieldpath.Path) bool { return path[len(path)-1].Key == nil })
	var names []string
	for _, root := range append(roots, nil) {
		content, _ := ownership.Get(written, root)
		for _, path := range nullsIn(content, root) {
			if value, _ := ownership.Get(result, path); value != nil && !isEmpty(value) {
				names = append(names, strings.TrimPrefix(path.String(), "."))
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return refusal.New(v1alpha1.ReasonInvalidManifest,
		"it sets %s to null, but a patch cannot remove a field. Take the null out, and remove the field where its owner sets it.", refusal.ShortList(names))
}

func nullsIn(content any, at fieldpath.Path) (paths []fieldpath.Path) {
	fields, _ := content.(map[string]any)
	for name, value := range fields {
		path := append(at.Copy(), fieldpath.FieldNameElement(name))
		if value == nil {
			paths = append(paths, path)
		}
		paths = append(paths, nullsIn(value, path)...)
	}
	return paths
}

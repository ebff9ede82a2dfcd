package replace

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// covers reports whether have holds all of want. It may hold more: defaults, and the fields of others.
func covers(have, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := have.(map[string]any)
		for key, value := range want {
			if !covers(fields[key], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := have.([]any)
		for _, wanted := range want {
			at := slices.IndexFunc(items, func(item any) bool { return covers(item, wanted) })
			if at < 0 {
				return false
			}
			items = items[at+1:]
		}
		return true
	case nil:
		return have == nil
	}
	return spells(have, want)
}

// spells reports whether have is want as the server writes it, which leaves out what is empty.
func spells(have, want any) bool {
	return ownership.SameValue(have, want) || have == nil && (size(want) == 0 || reflect.ValueOf(want).IsZero()) || size(want) < 0 && isCanonicalForm(have, want)
}

// The server respells quantities, such as 1024Mi as 1Gi and 0.5 as 500m.
func isCanonicalForm(have, want any) bool {
	quantity, err := resource.ParseQuantity(fmt.Sprint(want))
	return err == nil && have == quantity.String()
}

// size is the length of a map or a list, and -1 for a scalar.
func size(value any) int {
	switch value := value.(type) {
	case map[string]any:
		return len(value)
	case []any:
		return len(value)
	}
	return -1
}

func valueAt(object *unstructured.Unstructured, path fieldpath.Path) any {
	value, _ := ownership.Get(object, path)
	return value
}

// isHollow reports whether value is null, or only maps and lists with nothing in them.
func isHollow(value any) bool {
	if fields, isMap := value.(map[string]any); isMap {
		return !slices.ContainsFunc(slices.Collect(maps.Values(fields)), func(child any) bool { return !isHollow(child) })
	}
	return value == nil || size(value) == 0
}

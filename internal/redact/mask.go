package redact

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Mask replaces the Secret and env values of two versions of an object in place, so that a diff
// shows only which of them changed. Either version may be nil.
func Mask(before, after *unstructured.Unstructured) { maskFound(before, after, find) }

// MaskStrings is Mask for confidential objects: it replaces every string but names and kinds.
func MaskStrings(before, after *unstructured.Unstructured) {
	Mask(before, after)
	maskFound(before, after, func(object map[string]any) []sensitive {
		return slices.DeleteFunc(findStrings(object), func(one sensitive) bool { return isMask(one.value) })
	})
}

func isMask(value any) bool {
	return value == "***" || value == "*** (before)" || value == "*** (after)"
}

func maskFound(before, after *unstructured.Unstructured, find func(map[string]any) []sensitive) {
	earlier, later := findByPath(before, find), findByPath(after, find)
	mask(earlier, later, "*** (before)")
	mask(later, earlier, "*** (after)")
}

func findByPath(object *unstructured.Unstructured, find func(map[string]any) []sensitive) map[string][]sensitive {
	byPath := map[string][]sensitive{}
	if object != nil {
		for _, found := range find(object.Object) {
			byPath[found.path] = append(byPath[found.path], found)
		}
	}
	return byPath
}

func mask(these, others map[string][]sensitive, changed string) {
	for path, values := range these {
		for i, found := range values {
			if i < len(others[path]) && !reflect.DeepEqual(found.value, others[path][i].value) {
				found.replace(changed)
			} else {
				found.replace("***")
			}
		}
	}
}

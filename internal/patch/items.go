package patch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// droppedItems names the items of others that result lacks, in lists that the patch sets as one field.
func (f footprint) droppedItems(saved Saved, declared *fieldpath.Set, result *unstructured.Unstructured) (names []string) {
	for _, path := range ownership.Paths(declared.Leaves()) {
		now, _ := ownership.Get(f.live, path)
		after, _ := ownership.Get(result, path)
		theirs := now
		if f.held.Has(path) {
			// The list is the patch's own, and only what it had before is somebody else's.
			theirs, _ = saved.Fields[path.String()].value()
		}
		names = append(names, droppedFrom(strings.TrimPrefix(path.String(), "."), theirs, now, after)...)
	}
	return names
}

// droppedFrom looks for lists in a value. An item counts if it is in theirs and in now, and not in after.
func droppedFrom(place string, theirs, now, after any) (names []string) {
	if fields, isMap := now.(map[string]any); isMap {
		theirs, _ := theirs.(map[string]any)
		after, _ := after.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			names = append(names, droppedFrom(place+"."+key, theirs[key], fields[key], after[key])...)
		}
		return names
	}
	theirItems, _ := theirs.([]any)
	nowItems, _ := now.([]any)
	afterItems, _ := after.([]any)
	shorter := len(afterItems) < min(len(theirItems), len(nowItems))
	for i, item := range nowItems {
		fields, isMap := item.(map[string]any)
		name := nameOf(fields)
		namesake := func(other any) bool { fields, _ := other.(map[string]any); return nameOf(fields) == name }
		switch {
		case !isMap:
		case name != "" && slices.ContainsFunc(theirItems, namesake) && !slices.ContainsFunc(afterItems, namesake):
			names = append(names, name+" in "+place)
		case name == "" && shorter && !slices.ContainsFunc(afterItems, func(other any) bool { return ownership.SameValue(other, item) }):
			names = append(names, fmt.Sprintf("item %d in %s", i+1, place))
		}
	}
	return slices.Compact(names)
}

func nameOf(item map[string]any) string {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(item, path...)
		return value
	}
	return cmp.Or(text("name"), text("metadata", "name"), text("key"))
}

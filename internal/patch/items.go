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
	"github.com/forcesync/forcesync/internal/replace"
)

// item is an object in a list that is one field.
type item struct {
	list, name string
	position   int
	content    any
}

// itemsAt returns the items of the lists in a field's value. It does not look into an item.
func itemsAt(path fieldpath.Path, value any) []item {
	return itemsIn(strings.TrimPrefix(path.String(), "."), value)
}

func itemsIn(place string, value any) (items []item) {
	fields, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		items = append(items, itemsIn(place+"."+key, fields[key])...)
	}
	list, _ := value.([]any)
	for i, content := range list {
		if fields, isMap := content.(map[string]any); isMap {
			items = append(items, item{place, nameOf(fields), i + 1, content})
		}
	}
	return items
}

func nameOf(fields map[string]any) string {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(fields, path...)
		return value
	}
	return cmp.Or(text("name"), text("metadata", "name"), text("key"))
}

// idsIn returns what identifies an item of a list: its content and, first, a name that no other item has.
func (i item) idsIn(items []item) []string {
	byContent := i.list + "/" + digestOf(i.content)
	if i.name != "" && i.namesakes(items) == 1 {
		return []string{i.list + "/" + i.name, byContent}
	}
	return []string{byContent}
}

// isNewTo reports whether base has one of items neither as it is nor, by its name, in another form.
func (i item) isNewTo(base, items []item) bool {
	return !i.isIn(base) && (i.name == "" || i.namesakes(items) > i.namesakes(base))
}

// addedIDs identifies the items that are new to base.
func addedIDs(items, base []item) (ids []string) {
	for _, one := range items {
		if one.isNewTo(base, items) {
			ids = append(ids, one.idsIn(items)...)
		}
	}
	return ids
}

// namesakes counts the items that could be a changed form of i. Items without a name are namesakes too.
func (i item) namesakes(items []item) (count int) {
	for _, other := range items {
		if other.list == i.list && other.name == i.name {
			count++
		}
	}
	return count
}

func (i item) isIn(items []item) bool {
	return slices.ContainsFunc(items, func(other item) bool { return other.list == i.list && ownership.SameValue(other.content, i.content) })
}

// without returns the items that have none of the ids.
func without(items []item, ids []string) []item {
	return slices.DeleteFunc(slices.Clone(items), func(one item) bool {
		return slices.ContainsFunc(one.idsIn(items), func(id string) bool { return slices.Contains(ids, id) })
	})
}

// droppedItems returns the items of others that result lacks, in lists that the patch sets as one field.
func (f footprint) droppedItems(saved Saved, declared *fieldpath.Set, result *unstructured.Unstructured) (dropped []replace.DroppedItem) {
	for _, path := range ownership.Paths(declared.Leaves()) {
		now, _ := ownership.Get(f.live, path)
		after, _ := ownership.Get(result, path)
		earlier, items := saved.Fields[path.String()], itemsAt(path, now)
		own := earlier.OwnItems
		if f.held.Has(path) {
			// The list is the patch's, and only what it had before is somebody else's.
			before, _ := earlier.value()
			own = addedIDs(items, itemsAt(path, before))
		}
		dropped = append(dropped, droppedFrom(items, itemsAt(path, after), own)...)
	}
	return dropped
}

// droppedFrom returns the items of now that after has neither as they are nor in a changed form.
func droppedFrom(now, after []item, own []string) (dropped []replace.DroppedItem) {
	for _, one := range without(now, own) {
		if one.isIn(after) || one.namesakes(after) >= one.namesakes(now) {
			continue
		}
		name := one.name
		if name == "" || one.namesakes(now) > 1 {
			name = strings.TrimSuffix(fmt.Sprintf("item %d (%s)", one.position, name), " ()")
		}
		dropped = append(dropped, replace.DroppedItem{Name: name + " in " + one.list, ID: one.idsIn(now)[0]})
	}
	return dropped
}

// withItems notes what a write from now to after does to the items at path. Those that it brings
// are the patch's own. Those that others have added, and that it keeps, join the saved list, so
// that the ending keeps them too.
func (e Earlier) withItems(path fieldpath.Path, now, after any, held bool) Earlier {
	present, kept := itemsAt(path, now), itemsAt(path, after)
	theirs := without(present, e.OwnItems)
	e.OwnItems = union(addedIDs(present, theirs), addedIDs(kept, theirs))
	if _, isList := after.([]any); !isList || held {
		return e
	}
	before, _ := e.value()
	list, _ := before.([]any)
	saved := itemsAt(path, before)
	for _, one := range theirs {
		if one.isNewTo(saved, theirs) && !one.isNewTo(kept, theirs) {
			list = append(list, one.content)
			e.Value, e.AddedAt = encoded(list), 0
		}
	}
	return e
}

package ownership

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// FieldPath is the path through the named fields.
func FieldPath(names ...string) fieldpath.Path {
	path := make(fieldpath.Path, len(names))
	for i, name := range names {
		path[i] = fieldpath.FieldNameElement(name)
	}
	return path
}

// OwnerReferencePath is the path of the owner reference to uid.
func OwnerReferencePath(uid types.UID) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(uid)))
}

// Get returns the value at a managed field's path.
func Get(object *unstructured.Unstructured, path fieldpath.Path) (any, bool) {
	var node any = object.Object
	for _, element := range path {
		var found bool
		if node, found = child(node, element); !found {
			return nil, false
		}
	}
	return node, true
}

// Has reports whether object has something at path.
func Has(object *unstructured.Unstructured, path fieldpath.Path) bool {
	_, found := Get(object, path)
	return found
}

// Same reports whether two objects agree at path. Absence agrees with absence.
func Same(a, b *unstructured.Unstructured, path fieldpath.Path) bool {
	left, inA := Get(a, path)
	right, inB := Get(b, path)
	return inA == inB && SameValue(left, right)
}

// SameValue compares JSON values, with 1 equal to 1.0.
func SameValue(a, b any) bool {
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

// FirstMissing returns the shortest prefix of path that object lacks, or nil if it has path.
func FirstMissing(object *unstructured.Unstructured, path fieldpath.Path) fieldpath.Path {
	var node any = object.Object
	for depth, element := range path {
		var found bool
		if node, found = child(node, element); !found {
			return path[:depth+1].Copy()
		}
	}
	return nil
}

// Put sets the value at path, and makes the maps and list items on the way.
func Put(object *unstructured.Unstructured, path fieldpath.Path, content any) {
	put(object.Object, path, runtime.DeepCopyJSONValue(content))
}

func put(node any, path fieldpath.Path, content any) any {
	if len(path) == 0 {
		return content
	}
	if name := path[0].FieldName; name != nil {
		fields, _ := node.(map[string]any)
		if fields == nil {
			fields = map[string]any{}
		}
		fields[*name] = put(fields[*name], path[1:], content)
		return fields
	}
	items, _ := node.([]any)
	if at := position(items, path[0]); at >= 0 {
		items[at] = put(items[at], path[1:], content)
		return items
	}
	item := map[string]any{}
	if key := path[0].Key; key != nil {
		for _, field := range *key {
			item[field.Name] = jsonScalar(field.Value)
		}
	}
	return append(items, put(item, path[1:], content))
}

// Keys parsed from managedFields hold whole numbers as floats.
func jsonScalar(v value.Value) any {
	switch {
	case v.IsInt():
		return v.AsInt()
	case v.IsFloat() && v.AsFloat() == float64(int64(v.AsFloat())):
		return int64(v.AsFloat())
	}
	return v.Unstructured()
}

// Remove deletes what object has at path.
func Remove(object *unstructured.Unstructured, path fieldpath.Path) {
	parentPath, last := path[:len(path)-1], path[len(path)-1]
	switch parent, _ := Get(object, parentPath); parent := parent.(type) {
	case map[string]any:
		if last.FieldName != nil {
			delete(parent, *last.FieldName)
		}
	case []any:
		if at := position(parent, last); at >= 0 {
			put(object.Object, parentPath, slices.Delete(parent, at, at+1))
		}
	}
}

// Without returns a copy of object that lacks the paths of set.
func Without(object *unstructured.Unstructured, set *fieldpath.Set) *unstructured.Unstructured {
	object = object.DeepCopy()
	set.Iterate(func(path fieldpath.Path) { Remove(object, path) })
	return object
}

// AlignOrder puts the list items among fields that object shares with model in the order that they have there.
func AlignOrder(object, model *unstructured.Unstructured, fields *fieldpath.Set) {
	type shared struct {
		item        any
		place, rank int
	}
	lists, paths := map[string][]shared{}, map[string]fieldpath.Path{}
	for _, path := range Paths(fields) {
		list, element := path[:len(path)-1], path[len(path)-1]
		items := listAt(object, list)
		if place, rank := position(items, element), position(listAt(model, list), element); place >= 0 && rank >= 0 {
			lists[list.String()], paths[list.String()] = append(lists[list.String()], shared{items[place], place, rank}), list
		}
	}
	for name, found := range lists {
		items := listAt(object, paths[name])
		byRank := slices.SortedFunc(slices.Values(found), func(a, b shared) int { return a.rank - b.rank })
		slices.SortFunc(found, func(a, b shared) int { return a.place - b.place })
		for i, slot := range found {
			items[slot.place] = byRank[i].item
		}
	}
}

func listAt(object *unstructured.Unstructured, path fieldpath.Path) []any {
	content, _ := Get(object, path)
	items, _ := content.([]any)
	return items
}

func child(node any, element fieldpath.PathElement) (any, bool) {
	if element.FieldName != nil {
		fields, _ := node.(map[string]any)
		content, found := fields[*element.FieldName]
		return content, found
	}
	items, _ := node.([]any)
	if at := position(items, element); at >= 0 {
		return items[at], true
	}
	return nil, false
}

func position(items []any, element fieldpath.PathElement) int {
	switch {
	case element.Value != nil:
		return slices.IndexFunc(items, func(item any) bool { return value.Equals(value.NewValueInterface(item), *element.Value) })
	case element.Key != nil:
		if at := slices.IndexFunc(items, func(item any) bool { return matchingKeys(item, *element.Key) == len(*element.Key) }); at >= 0 {
			return at
		}
		// A manifest may leave part of a key, such as a port's protocol, to its default.
		return slices.IndexFunc(items, func(item any) bool { return matchingKeys(item, *element.Key) > 0 })
	case element.Index != nil && *element.Index < len(items):
		return *element.Index
	}
	return -1
}

// matchingKeys counts the key fields that item has, and returns 0 if one of them differs.
func matchingKeys(item any, key value.FieldList) int {
	fields, _ := item.(map[string]any)
	count := 0
	for _, field := range key {
		content, present := fields[field.Name]
		switch {
		case present && value.Equals(value.NewValueInterface(content), field.Value):
			count++
		case present, field.Name == "protocol" && field.Value.IsString() && field.Value.AsString() != "TCP":
			return 0
		}
	}
	return count
}

// Filter returns the paths of set for which keep holds.
func Filter(set *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	set.Iterate(func(path fieldpath.Path) {
		if keep(path) {
			kept.Insert(path)
		}
	})
	return kept
}

// Paths lists the members of set.
func Paths(set *fieldpath.Set) []fieldpath.Path {
	var paths []fieldpath.Path
	set.Iterate(func(path fieldpath.Path) { paths = append(paths, path.Copy()) })
	return paths
}

// Touches reports whether set has path or anything below it.
func Touches(set *fieldpath.Set, path fieldpath.Path) bool {
	if set.Has(path) {
		return true
	}
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	return !set.Empty()
}

// Below returns what set has at path and below it.
func Below(set *fieldpath.Set, path fieldpath.Path) *fieldpath.Set {
	below := fieldpath.NewSet()
	if set.Has(path) {
		below.Insert(path)
	}
	for _, element := range path {
		set = set.WithPrefix(element)
	}
	set.Iterate(func(rest fieldpath.Path) { below.Insert(slices.Concat(path, rest)) })
	return below
}

// Under reports whether path is prefix or lies below it.
func Under(path, prefix fieldpath.Path) bool {
	return len(path) >= len(prefix) && path[:len(prefix)].Equals(prefix)
}

// InMetadata reports whether path lies in an object's own metadata.
func InMetadata(path fieldpath.Path) bool {
	return path[0].FieldName != nil && *path[0].FieldName == "metadata"
}

// IsKey reports whether path is a field that identifies its list item.
func IsKey(path fieldpath.Path) bool {
	if len(path) < 2 || path[len(path)-2].Key == nil || path[len(path)-1].FieldName == nil {
		return false
	}
	return slices.ContainsFunc(*path[len(path)-2].Key, func(field value.Field) bool { return field.Name == *path[len(path)-1].FieldName })
}

// StoredAt returns where the server puts a field: a key of a Secret's stringData goes into its data.
func StoredAt(path fieldpath.Path) fieldpath.Path {
	if Under(path, FieldPath("stringData")) {
		return append(FieldPath("data"), path[1:]...)
	}
	return path
}

// AsStored is StoredAt for each of fields.
func AsStored(fields *fieldpath.Set) *fieldpath.Set {
	stored := fieldpath.NewSet()
	fields.Iterate(func(path fieldpath.Path) { stored.Insert(StoredAt(path)) })
	return stored
}

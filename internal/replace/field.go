package replace

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
)

// field is a place in an object. Unlike a path of managedFields it also reaches into lists and maps
// that are owned whole, such as a StatefulSet's claim templates.
type field []step

// step is a key of a map, or the name or position of a list item.
type step struct {
	name string
	item bool
}

func (f field) then(next step) field { return append(slices.Clip(f), next) }

// String writes the field as in spec.containers[web].image.
func (f field) String() string {
	var text strings.Builder
	for i, s := range f {
		switch {
		case s.item || strings.ContainsAny(s.name, ".[]"):
			text.WriteString("[" + s.name + "]")
		case i > 0:
			text.WriteString("." + s.name)
		default:
			text.WriteString(s.name)
		}
	}
	return text.String()
}

// pointer writes the field as spec.ignoreFields takes it.
func (f field) pointer() manifest.Pointer {
	var pointer manifest.Pointer
	for _, s := range f {
		if s.item {
			s.name = "*"
		}
		pointer = append(pointer, s.name)
	}
	return pointer
}

// fieldSet answers how a field lies to its members, however many they are.
type fieldSet struct{ members, ancestors map[string]bool }

func setOf(fields []field) fieldSet {
	set := fieldSet{map[string]bool{}, map[string]bool{}}
	for _, f := range fields {
		set.members[f.String()] = true
		for depth := range f {
			set.ancestors[f[:depth+1].String()] = true
		}
	}
	return set
}

// holds reports whether f is a member, or lies in one.
func (s fieldSet) holds(f field) bool {
	for depth := range f {
		if s.members[f[:depth+1].String()] {
			return true
		}
	}
	return false
}

// within reports whether f is a member, or has one in it.
func (s fieldSet) within(f field) bool { return s.ancestors[f.String()] }

// fieldsAt translates the paths that object has.
func fieldsAt(object *unstructured.Unstructured, paths *fieldpath.Set) []field {
	var fields []field
	paths.Iterate(func(path fieldpath.Path) {
		if !ownership.Has(object, path) {
			return
		}
		var f field
		for depth, element := range path {
			if element.FieldName != nil {
				f = f.then(step{name: *element.FieldName})
				continue
			}
			items, _ := valueAt(object, path[:depth]).([]any)
			item := valueAt(object, path[:depth+1])
			at := slices.IndexFunc(items, func(other any) bool { return ownership.SameValue(other, item) })
			names, _ := itemNames(items)
			f = f.then(step{names[at], true})
		}
		fields = append(fields, f)
	})
	return fields
}

// itemNames returns the names of a list's items or, unless each has its own, their positions.
func itemNames(items []any) (names []string, named bool) {
	seen := map[string]bool{"": true}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		if name == "" {
			name, _, _ = unstructured.NestedString(fields, "metadata", "name")
		}
		if seen[name] {
			break
		}
		seen[name], names = true, append(names, name)
	}
	if len(names) == len(items) {
		return names, true
	}
	names = nil
	for i := range items {
		names = append(names, strconv.Itoa(i))
	}
	return names, false
}

package redact

import "slices"

// identifying are the fields that say which object or list item is meant.
var identifying = []string{"apiVersion", "kind", "name", "namespace"}

// valueMaps are the fields under which name is a key like any other.
var valueMaps = []string{"data", "stringData", "annotations"}

// findStrings returns every string that a user can have written, but for names and kinds.
func findStrings(object map[string]any) []sensitive {
	var f finder
	for key, value := range object {
		switch metadata, _ := value.(map[string]any); key {
		case "status":
		case "metadata":
			f.addStrings("/labels", metadata["labels"], nil)
			f.addStrings("/annotations", metadata["annotations"], nil)
		default:
			if !slices.Contains(identifying, key) {
				f.addStrings("/"+key, value, func(mask string) { object[key] = mask })
			}
		}
	}
	return f.found
}

func (f *finder) addStrings(path string, node any, replace func(mask string)) {
	switch node := node.(type) {
	case string:
		if replace != nil {
			f.found = append(f.found, sensitive{path: path, value: node, replace: replace})
		}
	case []any:
		for i, name := range itemNames(node) {
			f.addStrings(path+name, node[i], func(mask string) { node[i] = mask })
		}
	case map[string]any:
		for key, value := range node {
			if _, isText := value.(string); !isText || !slices.Contains(identifying, key) || slices.Contains(valueMaps, path[1:]) {
				f.addStrings(path+"/"+key, value, func(mask string) { node[key] = mask })
			}
		}
	}
}

// withoutKnownWords leaves out the strings that are also a field or a name of the object. Hiding
// those would take the field out of a message, and would show by the gap what was hidden.
func withoutKnownWords(object map[string]any, found []sensitive) []sensitive {
	words := map[string]bool{}
	var collect func(node any, hasNames bool)
	collect = func(node any, hasNames bool) {
		items, _ := node.([]any)
		for _, item := range items {
			collect(item, hasNames)
		}
		fields, _ := node.(map[string]any)
		for key, value := range fields {
			if name, isText := value.(string); isText && hasNames && slices.Contains(identifying, key) {
				words[name] = true
			}
			words[key] = true
			collect(value, hasNames && !slices.Contains(valueMaps, key))
		}
	}
	collect(object, true)
	return slices.DeleteFunc(found, func(one sensitive) bool { return words[one.value.(string)] })
}

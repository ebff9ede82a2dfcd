package redact

import (
	"slices"
	"strings"
	"unicode"
)

// identifying are the fields that say which object or list item is meant.
var identifying = []string{"apiVersion", "kind", "name", "namespace"}

// identifies is false for a name that has a value in it, as in PASSWORD=secret.
func identifies(key string, value any) bool {
	name, isText := value.(string)
	return isText && slices.Contains(identifying, key) && !strings.ContainsAny(name, "= ")
}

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
			if !identifies(key, value) || slices.Contains(valueMaps, path[1:]) {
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
			if hasNames && identifies(key, value) {
				words[value.(string)] = true
			}
			words[key] = true
			collect(value, hasNames && !slices.Contains(valueMaps, key))
		}
	}
	collect(object, true)
	return slices.DeleteFunc(found, func(one sensitive) bool { return words[one.value.(string)] })
}

// withParts adds the forms in which a parser or a rule may quote a string: in another case, or only a part of it.
// Plain words are left out, because the server's own sentence is made of those.
func withParts(found []sensitive) []sensitive {
	for _, one := range found {
		text := one.value.(string)
		if strings.Contains(text, "\n") {
			continue
		}
		parts := strings.FieldsFunc(text, func(r rune) bool { return !isWordRune(r) })
		for _, part := range append(parts, text) {
			if len(part) < shortValue || part != text && !strings.ContainsFunc(part[1:], isUnusualInWord) {
				continue
			}
			for _, form := range []string{part, strings.ToLower(part), strings.ToUpper(part)} {
				found = append(found, sensitive{path: one.path, value: form})
			}
		}
	}
	return found
}

func isUnusualInWord(r rune) bool { return unicode.IsDigit(r) || unicode.IsUpper(r) }

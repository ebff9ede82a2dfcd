// Package redact keeps Secret and env values out of messages and diffs.
package redact

import (
	"slices"
	"strconv"
	"strings"
)

// sensitive is a value that must not be shown, and where it is.
type sensitive struct {
	// path is the same in two versions of an object, even if list items have moved.
	path  string
	value any
	// isCopy marks an annotation that holds the whole object as JSON.
	isCopy bool
	// isEnv marks an env value, which may well be a name or a port that the object has anyway.
	isEnv   bool
	replace func(mask string)
}

var (
	envFields       = []string{"env", "envs", "envVars", "extraEnv", "extraEnvs", "extraEnvVars"}
	copyAnnotations = []string{"last-applied", "kapp.k14s.io/original"}
)

// finder collects the sensitive values of an object, and of any objects embedded in it.
type finder struct{ found []sensitive }

func find(object map[string]any) []sensitive {
	var f finder
	f.walk("", object)
	return f.found
}

func (f *finder) walk(path string, node any) {
	switch node := node.(type) {
	case []any:
		for i, name := range itemNames(node) {
			f.walk(path+name, node[i])
		}
	case map[string]any:
		for key, value := range node {
			switch {
			case node["kind"] == "Secret" && (key == "data" || key == "stringData"):
				f.addEntries(path+"/"+key, node, key)
			case slices.Contains(envFields, key) && isComposite(value):
				first := len(f.found)
				f.addEnv(path+"/"+key, node, key)
				for i := first; i < len(f.found); i++ {
					f.found[i].isEnv = true
				}
			case key == "annotations":
				f.addCopies(path+"/"+key, value)
			case key == "openAPIV3Schema": // It describes env and holds no values.
			case isComposite(value):
				f.walk(path+"/"+key, value)
			}
		}
	}
}

func (f *finder) add(path string, parent map[string]any, key string) {
	f.found = append(f.found, sensitive{path: path, value: parent[key], replace: func(mask string) { parent[key] = mask }})
}

// addEntries takes each value of a map, or the whole of what should have been one.
func (f *finder) addEntries(path string, parent map[string]any, key string) {
	entries, isMap := parent[key].(map[string]any)
	if !isMap && parent[key] != nil {
		f.add(path, parent, key)
	}
	for name := range entries {
		f.add(path+"/"+name, entries, name)
	}
}

// addEnv knows the forms that custom resources use too: a map, and a list of NAME=value.
func (f *finder) addEnv(path string, parent map[string]any, key string) {
	items, isList := parent[key].([]any)
	if !isList {
		f.addEntries(path, parent, key)
	}
	for i, name := range itemNames(items) {
		switch item := items[i].(type) {
		case map[string]any:
			// Any other field may be a misspelt value.
			for field := range item {
				if field != "name" && field != "valueFrom" {
					f.add(path+name+"/"+field, item, field)
				}
			}
		case string:
			variable, value, assigned := strings.Cut(item, "=")
			if assigned {
				f.found = append(f.found, sensitive{path: path + "/" + variable, value: value, replace: func(mask string) {
					items[i] = variable + "=" + mask
				}})
			}
		}
	}
}

func (f *finder) addCopies(path string, node any) {
	annotations, _ := node.(map[string]any)
	for key := range annotations {
		if slices.ContainsFunc(copyAnnotations, func(part string) bool { return strings.Contains(key, part) }) {
			f.add(path+"/"+key, annotations, key)
			f.found[len(f.found)-1].isCopy = true
		}
	}
}

// itemNames gives each item of a list a path element: its name, and how many before it share that.
func itemNames(items []any) []string {
	names := make([]string, len(items))
	seen := map[string]int{}
	for i, item := range items {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		names[i] = "/" + name + "#" + strconv.Itoa(seen[name])
		seen[name]++
	}
	return names
}

func isComposite(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

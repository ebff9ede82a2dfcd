package replace

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/redact"
)

// difference is the smallest part in which two states of an object disagree. A side that lacks the
// field is nil.
type difference struct {
	field
	from, to any
}

// differences compares what users write: the status, marks and the server's metadata do not count.
func differences(from, to *unstructured.Unstructured) []difference {
	written := func(object *unstructured.Unstructured) map[string]any {
		object = Content(object)
		manifest.StripServerFields(object)
		metadata := object.Object["metadata"].(map[string]any)
		delete(metadata, "name")
		for _, name := range []string{"labels", "annotations"} {
			if metadata[name] == nil {
				metadata[name] = map[string]any{}
			}
		}
		return object.Object
	}
	var found []difference
	mix(nil, written(from), written(to), func(d difference) bool {
		found = append(found, d)
		return false
	})
	return found
}

// ChangedFields names the fields that differ between two states of an object.
func ChangedFields(from, to *unstructured.Unstructured) (names []string) {
	for _, d := range differences(from, to) {
		names = append(names, redact.Clip(d.String(), maxFieldBytes))
	}
	return names
}

func fieldsOf(differences []difference) []field {
	fields := make([]field, len(differences))
	for i, d := range differences {
		fields[i] = d.field
	}
	return fields
}

// withPartOf returns base with other's side of the chosen differences. It shares values with both.
func withPartOf(base, other *unstructured.Unstructured, chosen []difference) *unstructured.Unstructured {
	set := setOf(fieldsOf(chosen))
	content := mix(nil, base.Object, other.Object, func(d difference) bool { return set.holds(d.field) || set.within(d.field) })
	return &unstructured.Unstructured{Object: content.(map[string]any)}
}

// mix walks two values together, and returns from with those differences made that take accepts.
func mix(at field, from, to any, take func(difference) bool) any {
	if ownership.SameValue(from, to) {
		return from
	}
	fromMap, _ := from.(map[string]any)
	toMap, _ := to.(map[string]any)
	if fromMap != nil && toMap != nil {
		return mixMaps(at, fromMap, toMap, take)
	}
	fromList, _ := from.([]any)
	toList, _ := to.([]any)
	if pairs := pairItems(fromList, toList); pairs != nil {
		items := []any{}
		for _, pair := range pairs {
			if item := mix(at.then(step{pair.name, true}), pair.from, pair.to, take); item != nil {
				items = append(items, item)
			}
		}
		return items
	}
	if take(difference{at, from, to}) {
		return to
	}
	return from
}

func mixMaps(at field, from, to map[string]any, take func(difference) bool) map[string]any {
	mixed := maps.Clone(from)
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if value := mix(at.then(step{name: key}), from[key], to[key], take); value != nil {
			mixed[key] = value
		} else if from[key] != nil {
			delete(mixed, key)
		}
	}
	return mixed
}

type itemPair struct {
	name     string
	from, to any
}

// pairItems lines two lists of objects up, by name or else by position. It returns nil for lists
// that can only be compared whole: those of plain values, and those whose order has changed.
func pairItems(from, to []any) []itemPair {
	isPlain := func(item any) bool { _, isMap := item.(map[string]any); return !isMap }
	fromNames, fromNamed := itemNames(from)
	toNames, toNamed := itemNames(to)
	if len(from) == 0 || len(to) == 0 || slices.ContainsFunc(slices.Concat(from, to), isPlain) ||
		(!fromNamed || !toNamed) && !slices.Equal(fromNames, toNames) {
		return nil
	}
	return alignByName(from, to, fromNames, toNames)
}

func alignByName(from, to []any, fromNames, toNames []string) (pairs []itemPair) {
	for i, j := 0, 0; i < len(from) || j < len(to); {
		switch {
		case i < len(from) && j < len(to) && fromNames[i] == toNames[j]:
			pairs = append(pairs, itemPair{fromNames[i], from[i], to[j]})
			i, j = i+1, j+1
		case i < len(from) && !slices.Contains(toNames, fromNames[i]):
			pairs = append(pairs, itemPair{name: fromNames[i], from: from[i]})
			i++
		case j < len(to) && !slices.Contains(fromNames, toNames[j]):
			pairs = append(pairs, itemPair{name: toNames[j], to: to[j]})
			j++
		default:
			return nil
		}
	}
	return pairs
}

// where returns the items for which keep holds.
func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

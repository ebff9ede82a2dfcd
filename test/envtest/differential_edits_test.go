package envtest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// value returns a valid value. There are few different ones, so that some equal a default.
func (g generator) value(s shape) any {
	switch s.Type {
	case "integer":
		return g.Int64N(4)
	case "string":
		return []string{"", "x", "y", "z"}[g.IntN(4)]
	case "array":
		return g.items(s)
	}
	fields := map[string]any{}
	for _, name := range fieldNames {
		if slices.Contains(s.Required, name) || !g.oneIn(3) {
			fields[name] = g.value(shapeAt(s, name))
		}
	}
	return fields
}

func (g generator) items(s shape) []any {
	items := []any{}
	for _, n := range g.Perm(3)[:g.IntN(4)] {
		item := g.value(*s.Items.Schema)
		if *s.XListType == "map" {
			item.(map[string]any)["name"] = fieldNames[n]
		}
		if *s.XListType != "set" || !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

func shapeAt(s shape, name string) shape {
	if s.AdditionalProperties != nil {
		return *s.AdditionalProperties.Schema
	}
	return s.Properties[name]
}

// place is a field that an edit can set, whether it is there or not.
type place struct {
	parent map[string]any
	name   string
	shape  shape
}

func placesIn(value any, s shape) (places []place) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			places = append(places, placesIn(item, *s.Items.Schema)...)
		}
	case map[string]any:
		for _, name := range fieldNames {
			here := place{value, name, shapeAt(s, name)}
			places = append(append(places, here), placesIn(value[name], here.shape)...)
			if here.shape.Type == "object" || here.shape.Type == "array" {
				// Scalars outnumber these, but merging goes wrong here.
				places = append(places, here, here)
			}
		}
	}
	return places
}

// edited returns a copy of spec that differs from it, mostly by one edit.
func (g generator) edited(spec map[string]any, s shape) map[string]any {
	if g.oneIn(40) {
		return map[string]any{}
	}
	after := runtime.DeepCopyJSON(spec)
	for toJSON(after) == toJSON(spec) || g.oneIn(4) {
		places := placesIn(after, s)
		g.edit(places[g.IntN(len(places))])
	}
	return after
}

func (g generator) edit(p place) {
	switch g.IntN(10) {
	case 0, 1:
		delete(p.parent, p.name)
	case 2, 3, 4:
		p.parent[p.name] = map[string]any{"object": map[string]any{}, "array": []any{}, "string": "", "integer": int64(0)}[p.shape.Type]
	case 5:
		p.parent[p.name] = nil
	case 6:
		// A typo, in the name or in the type of the value.
		if g.oneIn(2) {
			p.parent[p.name+"x"] = g.value(p.shape)
		} else {
			p.parent[p.name] = true
		}
	default:
		p.parent[p.name] = g.value(p.shape)
	}
}

// withoutNulls returns a copy of value as the operator reads it.
func withoutNulls(value any) any {
	switch value := value.(type) {
	case []any:
		items := slices.Clone(value)
		for i := range items {
			items[i] = withoutNulls(items[i])
		}
		return items
	case map[string]any:
		fields := maps.Clone(value)
		maps.DeleteFunc(fields, func(_ string, field any) bool { return field == nil })
		for name := range fields {
			fields[name] = withoutNulls(fields[name])
		}
		return fields
	}
	return value
}

// toJSON sorts keys, so equal values give equal text.
func toJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(err)
	}
	return string(text)
}

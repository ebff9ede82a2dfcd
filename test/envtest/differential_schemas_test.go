package envtest

import (
	"fmt"
	"math/rand/v2"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// ruleMessage is what every generated rule says, so a hold that gives its cause quotes it.
const ruleMessage = "locked by its schema"

type shape = apiextensionsv1.JSONSchemaProps

// generator makes schemas, values and edits. Its seed fixes all of them.
type generator struct{ *rand.Rand }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// fieldNames are the generated fields of every object, in a fixed order.
var fieldNames = []string{"a", "b", "c"}

func (g generator) specShape() shape {
	s := g.objectShape(2, true)
	if g.oneIn(10) {
		addRule(&s, "self == oldSelf")
	}
	return s
}

// fieldShape takes rules as false inside an atomic list, where the server can't find an item's old value.
func (g generator) fieldShape(depth int, rules bool) shape {
	s := g.scalarShape()
	if depth > 0 && !g.oneIn(4) {
		s = g.containerShape(depth-1, rules)
	}
	s.Nullable = g.oneIn(6)
	switch {
	case !rules:
	case s.Type == "integer" && g.oneIn(3):
		addRule(&s, "self >= oldSelf")
	case g.oneIn(4):
		addRule(&s, "self == oldSelf")
	}
	if g.oneIn(4) {
		g.addDefault(&s)
	}
	return s
}

// Strings, maps and lists are bounded, or the server would find the rules too costly.
func (g generator) scalarShape() shape {
	if g.oneIn(2) {
		return shape{Type: "integer"}
	}
	return shape{Type: "string", MaxLength: new(int64(8))}
}

func (g generator) containerShape(depth int, rules bool) shape {
	var s shape
	switch g.IntN(8) {
	case 0:
		return listShape("set", g.scalarShape())
	case 1:
		return listShape("atomic", g.fieldShape(depth, false))
	case 2:
		item := g.objectShape(depth, rules)
		item.Properties["name"], item.Required = shape{Type: "string", MaxLength: new(int64(8))}, append(item.Required, "name")
		s = listShape("map", item)
		s.XListMapKeys = []string{"name"}
		return s
	case 3, 4:
		s = mapShape(g.scalarShape())
	case 5:
		s = mapShape(g.objectShape(depth, rules))
	default:
		s = g.objectShape(depth, rules)
	}
	if g.oneIn(5) {
		s.XMapType = new("atomic")
	}
	return s
}

func (g generator) objectShape(depth int, rules bool) shape {
	s := shape{Type: "object", Properties: map[string]shape{}}
	for _, name := range fieldNames {
		s.Properties[name] = g.fieldShape(depth, rules)
		if g.oneIn(8) {
			s.Required = append(s.Required, name)
		}
	}
	if rules && g.oneIn(4) {
		addRule(&s, "has(self.a) == has(oldSelf.a)")
	}
	return s
}

func listShape(listType string, item shape) shape {
	return shape{Type: "array", XListType: &listType, MaxItems: new(int64(4)), Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

func mapShape(value shape) shape {
	return shape{Type: "object", MaxProperties: new(int64(4)), AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &value}}
}

func addRule(s *shape, rule string) {
	s.XValidations = append(s.XValidations, apiextensionsv1.ValidationRule{Rule: rule, Message: ruleMessage})
}

func (g generator) addDefault(s *shape) {
	if s.Type != "object" && s.Type != "array" {
		s.Default = &apiextensionsv1.JSON{Raw: []byte(toJSON(g.value(*s)))}
	} else if s.Type == "object" && len(s.Required) == 0 {
		s.Default = &apiextensionsv1.JSON{Raw: []byte("{}")}
	}
}

// frozen reports whether a rule forbids every change of the spec.
func frozen(spec shape) bool {
	return strings.Contains(toJSON(spec.XValidations), `"self == oldSelf"`)
}

// twoVersionCRD adds the fields that random edits leave alone: knob and spare for the later edits,
// theirs for another manager, and in v2 the defaulted field added.
func twoVersionCRD(kind string, spec shape) string {
	older := spec.DeepCopy()
	for _, name := range []string{"knob", "spare", "theirs"} {
		older.Properties[name] = shape{Type: "integer"}
	}
	newer := older.DeepCopy()
	newer.Properties["added"] = shape{Type: "integer", Default: &apiextensionsv1.JSON{Raw: []byte("1")}}
	return fmt.Sprintf(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: %[2]s.$NS.example.invalid}
		spec:
		  group: $NS.example.invalid
		  scope: Namespaced
		  names: {kind: %[1]s, plural: %[2]s}
		  versions:
		  - {name: v1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {spec: %[3]s}}}}
		  - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: %[4]s}}}}`,
		kind, strings.ToLower(kind)+"s", toJSON(older), toJSON(newer))
}

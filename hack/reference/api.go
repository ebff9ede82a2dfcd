package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// writeAPI goes by the CRD, into which controller-gen has put the Go types' comments, defaults and bounds.
func writeAPI(_ context.Context, p *page) error {
	text, err := os.ReadFile("config/crd/bases/forcesync.dev_forcesyncs.yaml")
	if err != nil {
		return err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(text, &crd); err != nil {
		return err
	}
	version := crd.Spec.Versions[0]
	root := version.Schema.OpenAPIV3Schema
	p.line("# The ForceSync API\n\n%s\n", cell(root.Description))
	p.line("Its `apiVersion` is `%s/%s`, it is namespaced, and its short name is `%s`. [The tutorial](../tutorial.md) has an example,",
		crd.Spec.Group, version.Name, crd.Spec.Names.ShortNames[0])
	p.line("and `kubectl explain forcesync.spec` shows these texts too. See also the [annotations](annotations.md) and the [reasons](reasons.md).")
	writeFields(p, "spec", root.Properties["spec"])
	writeFields(p, "status", root.Properties["status"])
	return nil
}

// writeFields writes a table for an object, and then one for each object inside it.
func writeFields(p *page, path string, object apiextensionsv1.JSONSchemaProps) {
	p.line("\n## %s\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|", path)
	names := slices.Sorted(maps.Keys(object.Properties))
	for _, name := range names {
		field, fallback := object.Properties[name], ""
		if slices.Contains(object.Required, name) {
			fallback = "required"
		} else if field.Default != nil && field.Type != "object" {
			fallback = "`" + strings.Trim(string(field.Default.Raw), `"`) + "`"
		}
		p.line("| `%s` | %s | %s | %s |", name, typeOf(path+"."+name, field), fallback, cell(field.Description))
	}
	for _, name := range names {
		if inner := itemOf(object.Properties[name]); hasTable(path+"."+name, inner) {
			writeFields(p, path+"."+name, inner)
		}
	}
}

func itemOf(field apiextensionsv1.JSONSchemaProps) apiextensionsv1.JSONSchemaProps {
	if field.Items != nil {
		return *field.Items.Schema
	}
	return field
}

// hasTable leaves out the conditions, which are Kubernetes' own type.
func hasTable(path string, object apiextensionsv1.JSONSchemaProps) bool {
	return len(object.Properties) > 0 && path != "status.conditions"
}

func typeOf(path string, field apiextensionsv1.JSONSchemaProps) string {
	item := itemOf(field)
	name := item.Type
	if hasTable(path, item) {
		name = fmt.Sprintf("[object](#%s)", strings.ToLower(strings.ReplaceAll(path, ".", "")))
	}
	var words []string
	for _, word := range item.Enum {
		words = append(words, "`"+strings.Trim(string(word.Raw), `"`)+"`")
	}
	switch {
	case len(words) > 0:
		return strings.Join(words, ", ")
	case field.MaxItems != nil:
		return fmt.Sprintf("list of %s, up to %d", name, *field.MaxItems)
	case field.Items != nil:
		return "list of " + name
	case field.Minimum != nil && field.Maximum != nil:
		return fmt.Sprintf("%s, %.0f to %.0f", name, *field.Minimum, *field.Maximum)
	}
	return name
}

package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// maxIdentityLength keeps an entry of status.objects small. Some kinds set no limit on names.
const maxIdentityLength = 512

func clean(at position, fields map[string]any) (Object, error) {
	object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, Origin: at.origin}
	if err := checkIdentity(fields); err != nil {
		return Object{}, invalid(at.String(), "%v", err)
	}
	if err := object.clean(); err != nil {
		return Object{}, invalid(at.String(), "%s %s: %v", object.GetKind(), object.GetName(), err)
	}
	return object, nil
}

func (o *Object) clean() error {
	metadata := child(o.Object, "metadata")
	for _, field := range []string{"annotations", "labels"} {
		if err := checkStrings("metadata."+field, metadata[field]); err != nil {
			return err
		}
	}
	if err := o.takeOptions(child(metadata, "annotations")); err != nil {
		return err
	}
	StripServerFields(o.Unstructured)
	stripBookkeeping(metadata)
	if o.GetAPIVersion() == "v1" && o.GetKind() == "Secret" {
		return foldStringData(o.Object)
	}
	return nil
}

func checkIdentity(fields map[string]any) error {
	metadata := child(fields, "metadata")
	if metadata["name"] == nil && metadata["generateName"] != nil {
		return errors.New("metadata.generateName gives a new object each time, which cannot be kept in sync. Set metadata.name")
	}
	apiVersion, err := requiredText("apiVersion", fields["apiVersion"])
	if err != nil {
		return err
	}
	kind, err := requiredText("kind", fields["kind"])
	if err != nil {
		return err
	}
	name, err := requiredText("metadata.name", metadata["name"])
	if err != nil {
		return fmt.Errorf("%s: %w", kind, err)
	}
	if !IsAPIVersion(apiVersion) {
		return fmt.Errorf("%s %s: apiVersion %q is malformed. Write it like v1 or apps/v1", kind, name, apiVersion)
	}
	if problems := content.IsPathSegmentName(name); len(problems) > 0 {
		return fmt.Errorf("%s: metadata.name %q %s. Choose another name", kind, name, problems[0])
	}
	if err := checkNamespace(metadata); err != nil {
		return fmt.Errorf("%s %s: %w", kind, name, err)
	}
	return nil
}

// IsAPIVersion reports whether a cluster could serve apiVersion. The core group has only v1.
func IsAPIVersion(apiVersion string) bool {
	group, version, _ := strings.Cut(apiVersion, "/")
	return apiVersion == "v1" || len(content.IsDNS1123Subdomain(group))+len(content.IsDNS1123Label(version)) == 0
}

func checkNamespace(metadata map[string]any) error {
	namespace, isText := metadata["namespace"].(string)
	switch {
	case !isText && metadata["namespace"] != nil:
		return errors.New("metadata.namespace is not a string. Put it in quotes")
	case namespace == "":
		delete(metadata, "namespace")
	case len(content.IsDNS1123Label(namespace)) > 0:
		return fmt.Errorf("metadata.namespace %.64q is not a namespace's name. Use up to 63 lower-case letters, digits and dashes", namespace)
	}
	return nil
}

func requiredText(field string, value any) (string, error) {
	text, isText := value.(string)
	switch {
	case !isText && value != nil:
		return "", fmt.Errorf("%s is not a string. Put it in quotes", field)
	case text == "":
		return "", fmt.Errorf("%s is missing. Add it, or check its spelling and indentation", field)
	case len(text) > maxIdentityLength || strings.ContainsFunc(text, unicode.IsControl):
		return "", fmt.Errorf("%s is not one line of at most %d characters. Shorten it", field, maxIdentityLength)
	}
	return text, nil
}

// checkStrings accepts a map of strings, or nothing.
func checkStrings(field string, value any) error {
	entries, isMap := value.(map[string]any)
	if !isMap && value != nil {
		return fmt.Errorf("%s is not a map. Write it as lines of key: value", field)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if _, isText := entries[key].(string); !isText {
			return fmt.Errorf("the value of %.100q in %s is not a string. Put it in quotes", key, field)
		}
	}
	return nil
}

// foldStringData does what the API server does, because apply cannot remove a key that it was
// given as stringData.
func foldStringData(secret map[string]any) error {
	for _, field := range []string{"data", "stringData"} {
		if err := checkStrings(field, secret[field]); err != nil {
			return err
		}
	}
	data := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(child(secret, "data"))) {
		encoded, _ := child(secret, "data")[key].(string)
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return fmt.Errorf("the value of %.100q in data is not base64. Encode it, or move it to stringData", key)
		}
		data[key] = base64.StdEncoding.EncodeToString(decoded)
	}
	for key, value := range child(secret, "stringData") {
		text, _ := value.(string)
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	delete(secret, "stringData")
	secret["data"] = data
	dropEmpty(secret, "data")
	return nil
}

// child returns the map under key, or nil if there is none.
func child(parent map[string]any, key string) map[string]any {
	fields, _ := parent[key].(map[string]any)
	return fields
}

func dropEmpty(parent map[string]any, key string) {
	if fields, isMap := parent[key].(map[string]any); isMap && len(fields) == 0 {
		delete(parent, key)
	}
}

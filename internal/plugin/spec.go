package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
)

// readSpec returns the fields in the file that --spec names, if it names one. flags write to spec.
func (p *plugin) readSpec(paths []string, input files, flags *pflag.FlagSet, spec *v1alpha1.ForceSyncSpec) (map[string]any, error) {
	switch {
	case len(paths) == 0:
		return nil, nil
	case len(paths) > 1:
		return nil, errors.New("--spec is given more than once: put the fields in one file")
	case paths[0] == "-" && slices.Contains(input.paths, "-"):
		return nil, errors.New("--spec and -f cannot both read standard input: put one of the two in a file")
	}
	text, err := p.readText(paths[0])
	if err != nil {
		return nil, fmt.Errorf("--spec: %w", err)
	}
	origin := originOf(paths[0])
	fields, err := new(manifest.Reader).ReadFields(origin, text)
	if err != nil {
		return nil, err
	}
	// The file is decoded over what the flags have set, so a flag that changes is one that it contradicts.
	given := map[string]string{}
	flags.Visit(func(flag *pflag.Flag) { given[flag.Name] = flag.Value.String() })
	if err := decodeSpec(fields, spec); err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	flags.Visit(func(flag *pflag.Flag) {
		if now := flag.Value.String(); now != given[flag.Name] {
			err = errors.Join(err, fmt.Errorf("--%s is %q, but %s says %q: remove one of the two", flag.Name, given[flag.Name], origin, now))
		}
	})
	return fields, err
}

var keyOfLastValue = regexp.MustCompile(`"([\w./-]+)":[\w.-]+$`)

func decodeSpec(fields map[string]any, spec *v1alpha1.ForceSyncSpec) error {
	if _, found := fields["spec"]; found {
		return errors.New("write only the fields of the spec, without the line spec: and what is above it")
	}
	for _, name := range []string{"manifests", "manifestsFrom"} {
		if _, found := fields[name]; found {
			return fmt.Errorf("wrap writes %s itself: remove it, and give the objects with -f", name)
		}
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(text, spec)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := mistyped.Field
		// The decoder's path leaves out a map's key, such as the name of an annotation.
		if key := keyOfLastValue.FindSubmatch(text[:mistyped.Offset]); key != nil && !strings.HasSuffix(field, string(key[1])) {
			field += "[" + string(key[1]) + "]"
		}
		return fmt.Errorf("%s cannot be this %s: write %s", field, mistyped.Value, describeType(mistyped.Type))
	}
	if len(unknown) > 0 {
		return fmt.Errorf("%w\nkubectl explain forcesync.spec --recursive lists the fields", errors.Join(unknown...))
	}
	return err
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a text in quotes"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a map of fields"
	}
	return "a whole number that fits in " + t.Kind().String()
}

// withSpec adds the fields as they were written, because the Go type leaves out false, 0 and [].
func withSpec(sync *v1alpha1.ForceSync, fields map[string]any) (runtime.Object, error) {
	text, err := json.Marshal(sync)
	object := &unstructured.Unstructured{}
	if err := errors.Join(err, object.UnmarshalJSON(text)); err != nil {
		return nil, err
	}
	mergeFields(object.Object, map[string]any{"spec": fields})
	return object, nil
}

// mergeFields takes a list as a whole, and a field without a value as unset.
func mergeFields(into, from map[string]any) {
	for name, value := range from {
		if fields, isMap := value.(map[string]any); isMap {
			merged, found := into[name].(map[string]any)
			if !found {
				merged = map[string]any{}
				into[name] = merged
			}
			mergeFields(merged, fields)
		} else if value != nil {
			into[name] = value
		}
	}
}

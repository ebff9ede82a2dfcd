package manifest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The limits of one ForceSync.
const (
	MaxObjects = 2000
	// MaxBytes counts text after gunzip, and a YAML alias as the text that it stands for.
	MaxBytes = 32 << 20

	// A value takes up to a hundred times the memory of its text, so MaxBytes alone is no bound.
	maxValues = 1_500_000
	// documentCost is charged as values for starting a parser, which bounds the time that a flood
	// of documents without objects can take.
	documentCost = 20
	// valueBytes is what a value takes in memory, and mapCost what a map takes, in values.
	valueBytes   = 64
	mapCost      = 6
	maxListDepth = 8
	// maxDepth bounds the memory of the paths to an object's fields, which grows with its square.
	maxDepth = 100
	// maxObjectBytes is the most that the API server takes in one request.
	maxObjectBytes = 3 << 20
)

// Reader turns text into objects. Its zero value is ready, and it carries the limits from one call
// to the next. Every error of its own is an *Error.
type Reader struct {
	// Expanding, if set, may refuse YAML aliases before they are expanded to so many more bytes of text.
	Expanding func(text int64) error

	bytes, values, objects int
}

// Read returns the objects in YAML or JSON text, with lists unpacked.
func (r *Reader) Read(origin string, text []byte) ([]Object, error) {
	text, err := r.toUTF8(origin, text)
	if err != nil {
		return nil, err
	}
	return r.readDocuments(origin, text)
}

func (r *Reader) toUTF8(origin string, text []byte) ([]byte, error) {
	if err := r.spend(origin, len(text), 0); err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil || !utf8.Valid(text) {
		return nil, invalid(origin, "this is not UTF-8 text. Save it as UTF-8, or if it is gzip, end its name in .gz")
	}
	return text, nil
}

func (r *Reader) readDocuments(origin string, text []byte) (objects []Object, err error) {
	inline := !bytes.Contains(text, newline)
	number := 1
	for d := range documents(text) {
		if d.origin = fmt.Sprintf("%s, document %d", origin, number); inline && d.isJSON && len(d.text) == len(text) {
			d.position = position{origin: origin} // An inline manifest has no lines to name.
		}
		value, err := r.decode(d)
		if err != nil {
			return nil, err
		}
		first := len(objects)
		if objects, err = r.appendObjects(objects, d.position, value); err != nil {
			return nil, err
		}
		rendered := d.isRendered()
		for i := range objects[first:] {
			objects[first+i].Rendered = rendered
		}
		if value != nil {
			number++
		}
	}
	return objects, nil
}

// ReadGzip is Read for compressed text. It stops unpacking at the limit.
func (r *Reader) ReadGzip(origin string, compressed []byte) ([]Object, error) {
	if len(compressed) == 0 {
		return nil, nil
	}
	var text []byte
	unpacked, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(unpacked, int64(MaxBytes-r.bytes)+1))
	}
	if err != nil {
		return nil, invalid(origin, "this is not whole gzip data (%v). Compress it again, or drop .gz from its name", err)
	}
	return r.Read(origin, text)
}

// ReadPatch returns the one partial object in json.
func (r *Reader) ReadPatch(origin string, json []byte) (Object, error) {
	if err := r.spend(origin, len(json), 0); err != nil {
		return Object{}, err
	}
	at := position{origin: origin}
	value, err := r.decode(document{position: at, text: json, isJSON: true})
	if err != nil {
		return Object{}, err
	}
	fields, isMap := value.(map[string]any)
	if !isMap || isList(fields) {
		return Object{}, invalid(origin, "a patch is one object. Write its apiVersion, kind, metadata.name and the fields to set")
	}
	object, err := r.object(at, fields)
	if err == nil && bytes.Contains(json, []byte("null")) {
		object.WithNulls, err = withNulls(document{position: at, text: json, isJSON: true})
	}
	return object, err
}

// withNulls reads a patch again, for the places at which it asks for a field to go.
func withNulls(d document) (*unstructured.Unstructured, error) {
	value, err := decodeJSON(d)
	fields, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	StripServerFields(object)
	if plain := child(fields, "stringData"); plain != nil && object.GetKind() == "Secret" {
		maps.Insert(plain, maps.All(child(fields, "data")))
		fields["data"] = plain
	}
	return object, err
}

func (r *Reader) parse(d document) (any, error) {
	if err := d.checkDensity(); err != nil {
		return nil, err
	}
	if !d.isJSON {
		var err error
		if d.text, err = r.yamlToJSON(d); err != nil {
			return nil, err
		}
	}
	return decodeJSON(d)
}

func (r *Reader) decode(d document) (any, error) {
	value, err := r.parse(d)
	if err != nil {
		return nil, err
	}
	count := documentCost
	value = normalize(value, &count)
	return value, r.spend(d.String(), 0, count)
}

// Cost estimates the bytes of memory that all that has been read takes.
func (r *Reader) Cost() int64 { return int64(r.bytes) + valueBytes*int64(r.values) }

func (r *Reader) spend(place string, bytes, values int) error {
	r.bytes += bytes
	r.values += values
	switch {
	case r.bytes > MaxBytes:
		return tooLarge(place, "the manifests come to more than %d MiB of text, with gzip and aliases expanded. Split them into several sets", MaxBytes>>20)
	case r.values > maxValues:
		return tooLarge(place, "the manifests hold too many fields and list items. Split them into several sets")
	}
	return nil
}

// normalize drops nulls from maps and makes whole numbers int64, so that 1.0 in JSON means what it
// does in YAML. It adds the number of values to count.
func normalize(value any, count *int) any {
	*count++
	switch value := value.(type) {
	case map[string]any:
		*count += mapCost
		for key, child := range value {
			if value[key] = normalize(child, count); child == nil {
				delete(value, key)
			}
		}
	case []any:
		for i, item := range value {
			value[i] = normalize(item, count)
		}
	case float64:
		if value == math.Trunc(value) && math.Abs(value) < math.MaxInt64 {
			return int64(value)
		}
	}
	return value
}

func (r *Reader) appendObjects(objects []Object, at position, value any) ([]Object, error) {
	switch value := value.(type) {
	case nil:
		return objects, nil
	case []any:
		return r.appendItems(objects, at, value)
	case map[string]any:
		if !isList(value) {
			object, err := r.object(at, value)
			return append(objects, object), err
		}
		items, ok := value["items"].([]any)
		if !ok && value["items"] != nil {
			return nil, invalid(at.String(), "items is not a list. Start each item with a dash")
		}
		inheritType(value, items)
		return r.appendItems(objects, at, items)
	}
	return nil, invalid(at.String(), "this is plain text, not an object. Write apiVersion, kind and metadata.name, or remove it")
}

func (r *Reader) appendItems(objects []Object, at position, items []any) ([]Object, error) {
	if at.depth > maxListDepth {
		return nil, invalid(at.String(), "lists are nested more than %d deep. Write the objects in one list", maxListDepth)
	}
	for i, item := range items {
		var err error
		if objects, err = r.appendObjects(objects, at.item(i), item); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// isList tells a list from an object whose kind merely ends in List, such as an AllowList.
func isList(fields map[string]any) bool {
	kind, _ := fields["kind"].(string)
	named := child(fields, "metadata")["name"] != nil
	return kind == "List" || strings.HasSuffix(kind, "List") && fields["items"] != nil && !named
}

// inheritType gives the items of a typed list the apiVersion and kind that the API server leaves out.
func inheritType(list map[string]any, items []any) {
	listKind, _ := list["kind"].(string)
	kind := strings.TrimSuffix(listKind, "List")
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok && kind != "" && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"], fields["kind"] = list["apiVersion"], kind
		}
	}
}

func (r *Reader) object(at position, fields map[string]any) (Object, error) {
	if r.objects++; r.objects > MaxObjects {
		return Object{}, tooLarge(at.String(), "there are more than %d objects. Split them into several sets", MaxObjects)
	}
	if err := measure(fields).check(at.String()); err != nil {
		return Object{}, err
	}
	return clean(at, fields)
}

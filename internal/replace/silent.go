package replace

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
)

// ignoredChanges names the fields that the dry run left as they were, although a new object would differ.
func (e *edit) ignoredChanges(ctx context.Context) ([]string, error) {
	if ignores := kinds.Of(e.live).Ignores; ignores != nil {
		// A value that another manager wants is theirs, not one that the manifest dropped.
		if fields := ignores(ownership.Without(e.live, e.others().Leaves()), e.body); len(fields) > 0 {
			return fields, nil
		}
	}
	after, err := ownership.Of(e.result)
	if err != nil {
		return nil, err
	}
	disposable, others := without(e.live, slices.Concat(lasting(e.live), e.target.Ignored)...), e.others()
	suspects := ownership.Filter(e.held().Union(e.ownedAfter(after)).Leaves(), func(path fieldpath.Path) bool {
		value, found := ownership.Get(disposable, path)
		return found && size(value) < 0 && !ownership.InMetadata(path) && ownership.Same(e.live, e.result, path) &&
			!ownership.Same(e.live, e.body, path) && (ownership.Has(e.body, path) || !others.Has(path))
	})
	if suspects.Empty() {
		return nil, nil
	}
	twin, err := e.twin.get(ctx)
	if twin == nil {
		return nil, err
	}
	var fields []string
	suspects.Iterate(func(path fieldpath.Path) {
		// A value that admission derives from the name differs from both.
		if !ownership.Same(e.live, twin, path) && (!ownership.Has(e.body, path) || ownership.Same(e.body, twin, path)) {
			fields = append(fields, pointerTo(path))
		}
	})
	return fields, nil
}

// Uncleared names the fields that body sets to their zero value, and that the server leaves as they are.
func Uncleared(body, live, result *unstructured.Unstructured, fields *fieldpath.Set) []string {
	var names []string
	fields.Leaves().Iterate(func(path fieldpath.Path) {
		if want := valueAt(body, path); want != nil && size(want) < 0 && reflect.ValueOf(want).IsZero() &&
			ownership.Same(live, result, path) && !covers(valueAt(result, path), want) {
			names = append(names, pointerTo(path))
		}
	})
	return names
}

func pointerTo(path fieldpath.Path) string {
	var pointer manifest.Pointer
	for _, element := range path {
		if element.FieldName == nil {
			pointer = append(pointer, "*")
		} else {
			pointer = append(pointer, *element.FieldName)
		}
	}
	return pointer.String()
}

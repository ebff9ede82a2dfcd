package patch

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// Saved is what a target was like before a patch. It is stored in the journal, so its JSON has to
// stay readable by later releases.
type Saved struct {
	// Fields is keyed by the text of the path.
	Fields map[string]Earlier `json:"fields,omitempty"`
	// Implied are the fields that the server added because of the patch, as FieldsV1.
	Implied json.RawMessage `json:"implied,omitempty"`
	// Unreadable means that the values are in a journal which a plan made outside the operator cannot read.
	Unreadable bool `json:"-"`
}

// Earlier is one field as it was before the patch.
type Earlier struct {
	// AddedAt is the length of the shortest part of the path that did not exist, or 0.
	AddedAt int               `json:"addedAt,omitempty"`
	Value   json.RawMessage   `json:"value,omitempty"`
	Owners  []ownership.Owner `json:"owners,omitempty"`
}

func (e Earlier) value() (value any, existed bool) {
	existed = e.Value != nil && kjson.Unmarshal(e.Value, &value) == nil
	return value, existed
}

func (s Saved) earlierOwners(path fieldpath.Path, table ownership.Table) []ownership.Owner {
	if holders := slices.DeleteFunc(table.OwnersOf(path), func(owner ownership.Owner) bool { return !isPatch(owner) }); len(holders) > 0 {
		// The last patch to hold the field hands it back.
		return nil
	}
	return s.Fields[path.String()].Owners
}

func (s Saved) implied() *fieldpath.Set {
	fields, err := ownership.ParseFields(s.Implied)
	if err != nil {
		// These are only defaults, which the server drops with what they belong to.
		return fieldpath.NewSet()
	}
	return fields
}

// extend adds what applying manifest is about to change, and forgets what the patch has let go of.
func (s Saved) extend(f footprint, schema ownership.Schema, manifest, result *unstructured.Unstructured, edited bool, siblings map[string]Saved) (Saved, error) {
	declared, err := schema.Fields(manifest)
	if err != nil {
		return s, err
	}
	next := Saved{Fields: map[string]Earlier{}}
	var addedRoots []fieldpath.Path
	for _, path := range ownership.Paths(f.held.Union(declared)) {
		if earlier, found := s.Fields[path.String()]; found {
			next.Fields[path.String()] = earlier
			if earlier.AddedAt > 0 {
				addedRoots = append(addedRoots, path[:earlier.AddedAt])
			}
		}
	}
	leaves, fresh := declared.Leaves(), map[string]Earlier{}
	for _, path := range ownership.Paths(declared.Difference(f.held)) {
		earlier, found := s.Fields[path.String()]
		owners := slices.DeleteFunc(f.table.OwnersOf(path), isPatch)
		// Drift is not worth restoring, but a new value from the field's real owner is.
		if found && !edited && !slices.ContainsFunc(owners, func(owner ownership.Owner) bool { return slices.Contains(earlier.Owners, owner) }) {
			continue
		}
		if fresh[path.String()], err = f.earlier(path, leaves.Has(path), addedRoots, siblings); err != nil {
			return s, err
		}
	}
	maps.Copy(next.Fields, fresh)

	present, err := schema.Fields(result)
	if err != nil {
		return s, err
	}
	implied := s.implied().Union(ownership.Filter(present, func(path fieldpath.Path) bool { return !ownership.Has(f.live, path) })).Difference(declared)
	if !implied.Empty() {
		next.Implied, err = implied.ToJSON()
	}
	return next, err
}

// earlier returns a field as it is before the patch takes it.
func (f footprint) earlier(path fieldpath.Path, isLeaf bool, addedRoots []fieldpath.Path, siblings map[string]Saved) (_ Earlier, err error) {
	earlier := Earlier{AddedAt: len(ownership.FirstMissing(f.live, path)), Owners: slices.DeleteFunc(f.table.OwnersOf(path), isPatch)}
	for _, root := range addedRoots {
		if earlier.AddedAt > len(root) && ownership.Under(path, root) {
			earlier.AddedAt = len(root)
		}
	}
	if value, exists := ownership.Get(f.live, path); exists && isLeaf {
		earlier.Value, err = json.Marshal(value)
	}
	for _, owner := range f.table.OwnersOf(path) {
		// The live value is another patch's, which knows the one before.
		if original, found := siblings[owner.Manager].Fields[path.String()]; found {
			earlier = original
		}
	}
	return earlier, err
}

// Equal reports whether two sets of saved values would be stored alike.
func (s Saved) Equal(other Saved) bool {
	return bytes.Equal(s.Implied, other.Implied) && maps.EqualFunc(s.Fields, other.Fields, func(a, b Earlier) bool {
		return a.AddedAt == b.AddedAt && bytes.Equal(a.Value, b.Value) && slices.Equal(a.Owners, b.Owners)
	})
}

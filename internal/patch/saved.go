package patch

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// rememberedEdits bounds Earlier.Patched.
const rememberedEdits = 8

// Saved is what a target would be like without a patch. It is stored in the journal, so its JSON
// has to stay readable by later releases.
type Saved struct {
	// Fields is keyed by the text of the path, and Paths has the same paths as FieldsV1.
	Fields map[string]Earlier `json:"fields,omitempty"`
	Paths  json.RawMessage    `json:"paths,omitempty"`
	// Implied are the fields that the server added because of the patch, as FieldsV1.
	Implied json.RawMessage `json:"implied,omitempty"`
	// Managers had fields of the target before the patch.
	Managers []string `json:"managers,omitempty"`
	// Unreadable means that the values are in a journal which a plan made outside the operator cannot read.
	Unreadable bool `json:"-"`
}

// Earlier is one field as its owner last set it.
type Earlier struct {
	// AddedAt is the length of the shortest part of the path that did not exist, or 0.
	AddedAt int             `json:"addedAt,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
	// Owners get the field back. A later value from any of Managers replaces Value.
	Owners   []ownership.Owner `json:"owners,omitempty"`
	Managers []string          `json:"managers,omitempty"`
	// Joint means that the owner holds the field beside the patch. Only then can Dropped be seen.
	Joint   bool `json:"joint,omitempty"`
	Dropped bool `json:"dropped,omitempty"`
	// LastApplied is a digest of the field in the manifest of the last client-side apply.
	LastApplied string `json:"lastApplied,omitempty"`
	// Withdrawn means that an edit of the patch is letting go of the field.
	Withdrawn bool `json:"withdrawn,omitempty"`

	// UID is the target that was last looked at.
	UID types.UID `json:"uid,omitempty"`
	// Patched are digests of the values that patches have given the field.
	Patched []string `json:"patched,omitempty"`
	// Copiers hold the field only because they created the target with one of those values.
	Copiers []ownership.Owner `json:"copiers,omitempty"`
	// OwnItems identify the items that patches have put into a list that is one field.
	OwnItems []string `json:"ownItems,omitempty"`
}

// isOver reports whether a patch is done with the field, so that what it saved may be out of date.
func (e Earlier) isOver(held bool) bool { return e.Withdrawn && !held && len(e.Copiers) == 0 }

// among returns those of the paths that are saved.
func (s Saved) among(paths *fieldpath.Set) *fieldpath.Set {
	return ownership.Filter(paths, func(path fieldpath.Path) bool {
		_, found := s.Fields[path.String()]
		return found
	})
}

func (e Earlier) value() (value any, existed bool) {
	existed = e.Value != nil && kjson.Unmarshal(e.Value, &value) == nil
	return value, existed
}

// withPatched adds digests to Patched.
func (e Earlier) withPatched(digests ...string) Earlier {
	for _, digest := range digests {
		if !slices.Contains(e.Patched, digest) {
			e.Patched = append(slices.Clone(e.Patched[max(0, len(e.Patched)-rememberedEdits+1):]), digest)
		}
	}
	return e
}

func digestAt(object *unstructured.Unstructured, path fieldpath.Path) string {
	value, _ := ownership.Get(object, path)
	return digestOf(value)
}

func digestOf(value any) string {
	sum := sha256.Sum256(encoded(value))
	return fmt.Sprintf("%x", sum[:8])
}

func encoded(value any) json.RawMessage {
	// Decoded JSON always encodes.
	text, _ := json.Marshal(value)
	return text
}

func (s Saved) earlierOwners(path fieldpath.Path, table ownership.Table) []ownership.Owner {
	if slices.ContainsFunc(table.OwnersOf(path), isPatch) {
		// The last patch to hold the field hands it back.
		return nil
	}
	return s.Fields[path.String()].Owners
}

// parsed returns Paths or Implied. Neither holds a value, so one that is damaged is done without.
func parsed(text json.RawMessage) *fieldpath.Set {
	fields, err := ownership.ParseFields(text)
	if err != nil {
		return fieldpath.NewSet()
	}
	return fields
}

// Equal reports whether two sets of saved values would be stored alike.
func (s Saved) Equal(other Saved) bool { return bytes.Equal(encoded(s), encoded(other)) }

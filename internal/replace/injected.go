package replace

import (
	"encoding/base64"
	"encoding/pem"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
)

// Charts leave a caBundle, or a Secret's value, empty for an injector or an issuer to fill in.

const caBundle = "caBundle"

// withInjected returns the target with what others have filled in on live in place of its
// placeholders. Those values are written as they are, and are not declared.
func (t *Target) withInjected(live *unstructured.Unstructured, table ownership.Table) *Target {
	us := ownership.Applier(t.Manager)
	injected := ownership.Filter(placeholdersOf(t.Manifest), func(path fieldpath.Path) bool {
		// A value that is ours alone came from an earlier manifest, and this one clears it. To own the
		// atomic list around a value says nothing about who filled that in.
		return isFilledIn(live, path) && (!table.Fields(us).Has(path) || ownership.AsStored(table.Others(us)).Has(path))
	})
	if injected.Empty() {
		return t
	}
	filled := *t
	filled.Manifest, filled.injected = t.Manifest.DeepCopy(), injected
	Borrow(filled.Manifest, live, injected)
	return &filled
}

func placeholdersOf(manifest *unstructured.Unstructured) *fieldpath.Set {
	found, isSecret := fieldpath.NewSet(), manifest.GetAPIVersion() == "v1" && manifest.GetKind() == "Secret"
	var search func(at fieldpath.Path, node any)
	search = func(at fieldpath.Path, node any) {
		switch node := node.(type) {
		case string:
			if isSecret && node == "" && ownership.Under(at, ownership.FieldPath("data")) || !isSecret && isCABundle(at) && !hasCertificate(node) {
				found.Insert(at.Copy())
			}
		case map[string]any:
			for name, child := range node {
				search(append(at, fieldpath.FieldNameElement(name)), child)
			}
		case []any:
			for i, item := range node {
				search(append(at, itemAt(i, item)), item)
			}
		}
	}
	search(nil, manifest.Object)
	return found
}

// itemAt goes by an item's name if it has one, since its place may differ on the live object.
func itemAt(index int, item any) fieldpath.PathElement {
	fields, _ := item.(map[string]any)
	if name, named := fields["name"].(string); named {
		return fieldpath.PathElement{Key: fieldpath.KeyByFields("name", name)}
	}
	return fieldpath.PathElement{Index: &index}
}

func isCABundle(path fieldpath.Path) bool {
	name := path[len(path)-1].FieldName
	return name != nil && *name == caBundle
}

func isFilledIn(live *unstructured.Unstructured, path fieldpath.Path) bool {
	value, _ := valueAt(live, path).(string)
	return hasCertificate(value) || value != "" && live.GetKind() == "Secret"
}

// hasCertificate takes PEM as it is, or in base64.
func hasCertificate(value string) bool {
	text, err := base64.StdEncoding.DecodeString(value)
	if err != nil {
		text = []byte(value)
	}
	block, _ := pem.Decode(text)
	return block != nil
}

// foreign returns what strategy Replace removes: the fields of others, except the control plane's
// and an injected CA.
func (e *edit) foreign() *fieldpath.Set {
	others := e.table.Others(e.us)
	spared := e.table.Fields(where(e.table.Owners(), func(owner ownership.Owner) bool { return kinds.IsControlPlane(owner.Manager) })...).
		Union(ownership.Filter(others, func(path fieldpath.Path) bool { return isCABundle(path) && isFilledIn(e.live, path) }))
	return e.droppable(others.Difference(spared), spared)
}

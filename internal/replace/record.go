package replace

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/policy"
)

// Where admission has rewritten a field, the live value cannot tell whether the user has changed
// the manifest's since. So a Record keeps a hash of that value, as path:value, for each such field.

// maxAdmitted bounds the record. A field without an entry is only ever asked about.
const maxAdmitted = 16

// Record is what was last synced.
type Record struct {
	UID         types.UID
	Revision    string
	Fingerprint string
	Admitted    string
	RecreateOn  string
	// Stamped means that the record is only the live object's stamp.
	Stamped bool
	// Edit is what the manifest's change since has earned.
	Edit policy.Edit
}

// RecordOf returns what to remember of live, which is target as the server returned it.
func RecordOf(target *Target, live *unstructured.Unstructured) (Record, error) {
	table, err := ownership.Of(live)
	if err != nil {
		return Record{}, err
	}
	ours := table.Fields(ownership.Applier(target.Manager))
	var entries []string
	ours.Leaves().Iterate(func(path fieldpath.Path) {
		if want, declared := ownership.Get(target.Manifest, path); declared && !target.Confidential && len(entries) < maxAdmitted &&
			ownership.Has(live, path) && size(want) != 0 && !spells(valueAt(live, path), want) {
			entries = append(entries, admittedEntry(path, want))
		}
	})
	return Record{
		UID: live.GetUID(), Revision: target.Revision, Fingerprint: target.fingerprint(live, ours),
		Admitted: strings.Join(entries, " "), RecreateOn: target.RecreateOnHash,
	}, nil
}

func admittedEntry(path fieldpath.Path, value any) string {
	// Decoded JSON always encodes.
	text, _ := json.Marshal(value)
	place, content := sha256.Sum256([]byte(path.String())), sha256.Sum256(text)
	return fmt.Sprintf("%x:%x", place[:3], content[:4])
}

// Edits sorts the fields that the record can speak for by whether the manifest has changed there.
// ours is what the target's manager owns of live.
func (r Record) Edits(target *Target, live *unstructured.Unstructured, ours *fieldpath.Set) (edited, unedited *fieldpath.Set) {
	edited, unedited = fieldpath.NewSet(), fieldpath.NewSet()
	if r.UID != live.GetUID() && !r.Stamped {
		return edited, unedited
	}
	if manifest.SameContent(r.Revision, target.Revision) && (r.Stamped || ownership.SameContent(r.Fingerprint, target.fingerprint(live, ours))) {
		return edited, ownership.Filter(ours.Leaves(), func(path fieldpath.Path) bool { return !ownership.InMetadata(path) })
	}
	entries := strings.Fields(r.Admitted)
	if len(entries) == 0 {
		return edited, unedited
	}
	ours.Leaves().Iterate(func(path fieldpath.Path) {
		entry := admittedEntry(path, valueAt(target.Manifest, path))
		place, _, _ := strings.Cut(entry, ":")
		if slices.Contains(entries, entry) {
			unedited.Insert(path)
		} else if strings.Contains(r.Admitted, place+":") {
			edited.Insert(path)
		}
	})
	return edited, unedited
}

// Undrifted returns ours if somebody has changed one of our fields since the record was made, and else nil.
func (r Record) Undrifted(target *Target, live *unstructured.Unstructured, ours *fieldpath.Set) *fieldpath.Set {
	if r.UID != live.GetUID() || r.Fingerprint == "" || ownership.SameContent(r.Fingerprint, target.fingerprint(live, ours)) {
		return nil
	}
	return ours
}

// Borrow puts the live values at paths into body.
func Borrow(body, live *unstructured.Unstructured, paths *fieldpath.Set) {
	paths.Iterate(func(path fieldpath.Path) {
		if value, found := ownership.Get(live, path); found {
			ownership.Put(body, path, value)
		}
	})
}

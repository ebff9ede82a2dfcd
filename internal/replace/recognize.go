package replace

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
)

// recognize sets created if live is an object that we created, and whose reply was lost. Marks can
// be copied, so the caller still has to compare it with the manifest.
func (r *Replacement) recognize(live *unstructured.Unstructured, step v1alpha1.Step, startedAt time.Time) error {
	table, err := ownership.Of(live)
	if err != nil {
		return err
	}
	for _, entry := range []*Entry{r.newer, r.lastResort, &r.entry, r.forgottenEdit(live, table, startedAt)} {
		if entry != nil && !table.Fields(ownership.Entries(entry.Manager)...).Empty() &&
			(entry.Shared || live.GetAnnotations()[v1alpha1.AnnotationRevision] == entry.Revision) {
			r.created = &created{object: live, entry: entry}
			return nil
		}
	}
	if step != v1alpha1.StepRestoring {
		return nil
	}
	entry, err := r.restoration()
	// Once its fields are handed back, only the content tells a restored object from a newcomer.
	if err == nil && (!table.Fields(ownership.Entries(restoreManager)...).Empty() || covers(live.Object, entry.New.Object)) {
		r.created = &created{object: live, entry: entry}
	}
	return err
}

// forgottenEdit returns the entry that live was created from, if that was an edit made during the
// wait and changed again since. The journal never held it, so only our marks tell.
func (r *Replacement) forgottenEdit(live *unstructured.Unstructured, table ownership.Table, startedAt time.Time) *Entry {
	entry, ours := r.entry, table.Fields(ownership.Applier(r.entry.Manager))
	entry.Revision = live.GetAnnotations()[v1alpha1.AnnotationRevision]
	// A restored backup has our marks too, but they were written before the delete.
	written := slices.ContainsFunc(live.GetManagedFields(), func(fields metav1.ManagedFieldsEntry) bool {
		return fields.Manager == entry.Manager && fields.Time != nil && !fields.Time.Time.Before(startedAt)
	})
	if entry.Shared || !written || !ours.Has(ownerMarkPath) || !ownership.Same(live, entry.New, ownerMarkPath) ||
		entry.Revision == entry.Old.GetAnnotations()[v1alpha1.AnnotationRevision] {
		return nil
	}
	carried := ownership.Filter(ours, func(path fieldpath.Path) bool {
		return ownership.Has(r.entry.New, path) && !ownership.Has(r.entry.Declared, path)
	})
	entry.Declared = ownership.Without(live, carried)
	return &entry
}

package replace

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Conflicts returns the fields that applying body would take from other managers of live.
func Conflicts(ctx context.Context, client *tenant.Client, body, live *unstructured.Unstructured, manager string) (*fieldpath.Set, error) {
	table, err := ownership.Of(live)
	if err != nil {
		return nil, err
	}
	others := table.Others(ownership.Applier(manager))
	if len(live.GetManagedFields()) == 0 {
		// The server would name a manager that it makes up.
		return others, nil
	}
	_, err = client.Apply(ctx, WithUID(body, live), tenant.Write{Manager: manager, DryRun: true, Yield: true})
	switch {
	case refusal.Unsorted(err):
		// The change may still pass as an overwrite, which knows no conflicts.
		return ownership.Filter(others.Leaves(), func(path fieldpath.Path) bool {
			want, declared := ownership.Get(body, path)
			return declared && !covers(valueAt(live, path), want)
		}), nil
	case apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict):
	case refusal.Transient(err):
		return nil, err
	default:
		// The forced dry run that follows meets any other rejection again.
		return fieldpath.NewSet(), nil
	}
	named := refusal.Fields(err)
	conflicts := ownership.Filter(others, func(path fieldpath.Path) bool { return slices.Contains(named, path.String()) })
	if conflicts.Empty() {
		return nil, ErrChanged
	}
	return conflicts, nil
}

// RefuseConflict returns a FieldConflict if a manager for which yields holds owns any of fields.
func RefuseConflict(table ownership.Table, fields *fieldpath.Set, yields func(ownership.Owner) bool, advice string, remedy refusal.Remedy) error {
	var clashes []string
	for _, owner := range table.Owners() {
		owned := table.Fields(owner)
		for _, path := range ownership.Paths(fields) {
			if yields(owner) && ownership.Touches(owned, path) {
				clashes = append(clashes, path.String()+" (owned by "+owner.Manager+")")
			}
		}
	}
	if len(clashes) == 0 {
		return nil
	}
	return refusal.New(v1alpha1.ReasonFieldConflict, "another manager wants a different value for %s.%s", refusal.ShortList(clashes), advice).With(remedy)
}

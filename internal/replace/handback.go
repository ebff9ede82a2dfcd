package replace

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/tenant"
)

// A new workload's controller writes to it several times in its first moments.
const conflictRetries = 8

// Reassign changes who owns the fields of live, and returns the object. If the object has gone
// meanwhile, it returns the last state that it saw.
func Reassign(ctx context.Context, client *tenant.Client, live *unstructured.Unstructured, manager string,
	change func(*unstructured.Unstructured, ownership.Table) ownership.Table,
) (*unstructured.Unstructured, error) {
	outdated := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }
	reread := false
	err := retry.OnError(wait.Backoff{Steps: conflictRetries}, outdated, func() error {
		if reread {
			current, err := client.Get(ctx, tenant.RefOf(live))
			if current == nil || current.GetUID() != live.GetUID() {
				return err
			}
			live = current
		}
		reread = true
		before, err := ownership.Of(live)
		if err != nil {
			return err
		}
		after := change(live, before)
		if after.Equal(before) {
			return nil
		}
		written, err := setOwnership(ctx, client, live, after, manager)
		if err == nil {
			live = written
		}
		return err
	})
	return live, err
}

func setOwnership(ctx context.Context, client *tenant.Client, live *unstructured.Unstructured, table ownership.Table, manager string) (*unstructured.Unstructured, error) {
	entries, err := table.Entries()
	if err != nil {
		return nil, err
	}
	reply, err := client.SetManagedFields(ctx, live, entries, manager)
	if err != nil {
		return nil, err
	}
	// The server answers 200 to an edit of managedFields that it ignores.
	written, err := ownership.Of(reply.Object)
	if us := ownership.Applier(manager); err == nil && !written.Fields(us).Difference(table.Fields(us)).Empty() {
		err = fmt.Errorf("the API server ignored a change to the managed fields of %q", manager)
	}
	return reply.Object, err
}

func declaredPart(fields *fieldpath.Set, declared *unstructured.Unstructured) *fieldpath.Set {
	return ownership.Filter(fields, func(path fieldpath.Path) bool { return ownership.Has(declared, path) })
}

// releaseUndeclared gives up what was applied only to keep it, so that the next apply does not prune it.
// Others give up what is taken in the same write.
func releaseUndeclared(ctx context.Context, client *tenant.Client, live *unstructured.Unstructured, target *Target, taken takeover) (*unstructured.Unstructured, error) {
	us, declared := ownership.Applier(target.Manager), target.Declared()
	return Reassign(ctx, client, live, target.Manager, func(_ *unstructured.Unstructured, table ownership.Table) ownership.Table {
		ours := table.Fields(us)
		return taken.apply(table).Release(ours.Difference(declaredPart(ours, declared)), us)
	})
}

// handBack returns the carried fields of a new object to those who owned them on the old one.
func handBack(ctx context.Context, client *tenant.Client, created *unstructured.Unstructured, entry *Entry) (*unstructured.Unstructured, error) {
	former, err := ownership.Of(entry.Old)
	if err != nil {
		return nil, err
	}
	creator := ownership.Applier(entry.Manager)
	return Reassign(ctx, client, created, entry.Manager, func(live *unstructured.Unstructured, table ownership.Table) ownership.Table {
		if posted := ownership.Updater(entry.Manager); !table.Fields(posted).Empty() {
			table = table.Give(creator, table.Fields(posted)).Release(table.Fields(posted), posted)
		}
		kept := declaredPart(table.Fields(creator), entry.Declared)
		carried := table.Fields(creator).Difference(kept)
		if carried.Empty() {
			return table
		}
		// What was written since the create belongs to its writer.
		taken := table.Others(creator).Leaves().Union(ownership.Filter(kept.Leaves(), func(path fieldpath.Path) bool {
			return !ownership.Same(entry.Old, live, path)
		}))
		table = table.Release(carried, creator)
		for _, owner := range former.Owners() {
			if owner != creator {
				table = table.Give(owner, ownership.Filter(former.Fields(owner), func(path fieldpath.Path) bool {
					return carried.Has(path) || entry.Shared && ownership.Has(live, path) && !taken.Has(path)
				}))
			}
		}
		return table
	})
}

// declaredFingerprint is the fingerprint that created has once its carried fields are handed back.
func declaredFingerprint(created *unstructured.Unstructured, entry *Entry) (string, error) {
	table, err := ownership.Of(created)
	return ownership.Fingerprint(created, declaredPart(table.Fields(ownership.Entries(entry.Manager)...), entry.Declared)), err
}

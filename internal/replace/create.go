package replace

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

const restoreManager = "forcesync-restore"

// create sets created if the server takes entry: brought up to date if it can be, else as rehearsed.
func (r *Replacement) create(ctx context.Context, client *tenant.Client, entry *Entry) error {
	fresh := upToDate(entry, r.latest)
	if fresh != nil && !r.costsMore(fresh.New) {
		if err := r.send(ctx, client, fresh); err == nil || isOutage(err) {
			return err
		}
	}
	err := r.send(ctx, client, entry)
	if err == nil && fresh != nil {
		r.created.cautions = []string{"what others wrote to the old object after its delete could not be taken along"}
	}
	return err
}

func (r *Replacement) send(ctx context.Context, client *tenant.Client, entry *Entry) error {
	// An owner may have gone during the wait. Then even a declared reference is dropped.
	body, err := withLivingOwners(ctx, &kinds.Lookups{Client: client}, entry.New, &unstructured.Unstructured{})
	if apierrors.IsForbidden(err) {
		body = entry.New
	} else if err != nil {
		return err
	}
	reply, err := client.Create(ctx, body, tenant.Write{Manager: entry.Manager})
	if refusal.BreaksSchema(err) || refusal.TooLarge(err) {
		// What was copied from the old object can have duplicate list keys, which a POST takes, or more
		// managedFields than fit, which a POST drops.
		reply, err = client.Post(ctx, body, tenant.Write{Manager: entry.Manager})
	}
	if err == nil {
		r.created = &created{object: reply.Object, entry: entry, at: time.Now()}
	}
	return err
}

// createWithoutAddresses gives up carried addresses, which another object may have taken. It
// returns refused if there are none.
func (r *Replacement) createWithoutAddresses(ctx context.Context, client *tenant.Client, entry *Entry, refused error) error {
	drop := kinds.Of(entry.New).DropAddresses
	if drop == nil {
		return refused
	}
	plain := *entry
	plain.New = entry.New.DeepCopy()
	drop(entry.Declared, plain.New)
	err := r.create(ctx, client, &plain)
	if err == nil {
		r.created.cautions = append(r.created.cautions, "its old addresses or ports could not be kept, so it has new ones")
	}
	return err
}

// restoration is the old definition, created by a manager that keeps none of it.
func (r *Replacement) restoration() (*Entry, error) {
	definition, err := Definition(r.entry.Old)
	return &Entry{Old: r.entry.Old, New: definition, Declared: &unstructured.Unstructured{Object: map[string]any{}}, Manager: restoreManager, Shared: true}, err
}

// recognize sets created if live is an object that we created, and whose reply was lost. Marks can
// be copied, so the caller still has to compare it with the manifest.
func (r *Replacement) recognize(live *unstructured.Unstructured, step v1alpha1.Step) error {
	table, err := ownership.Of(live)
	if err != nil {
		return err
	}
	candidates := []*Entry{r.entry.next(), &r.entry}
	if r.entry.earlier != nil && !r.entry.earlier.Shared {
		candidates = append(candidates, r.entry.earlier)
	}
	if fresh := upToDate(&r.entry, r.entry.Latest); fresh != nil && covers(live.Object, fresh.New.Object) {
		candidates = []*Entry{fresh}
	}
	for _, entry := range candidates {
		if !table.Fields(ownership.Entries(entry.Manager)...).Empty() && (entry.Shared || live.GetAnnotations()[v1alpha1.AnnotationRevision] == entry.Revision) {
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

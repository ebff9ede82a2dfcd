package replace

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Overwrite makes in place a change that a plain apply cannot make: it writes the whole object, and
// a Pod's resources through resize.
type Overwrite struct {
	Client *tenant.Client
	// Desired is a copy of Live with the change made.
	Live, Desired *unstructured.Unstructured
	// Writer is the field manager of the writes.
	Writer string
	Twin   *Twin
	// Edited are the fields of Live that the user is known to have changed or dropped.
	Edited *fieldpath.Set
	// Confidential keeps the objects' strings out of the witness.
	Confidential bool
	// Adopting means that there is no record of Live.
	Adopting bool
	// Undrifted is from Record.Undrifted.
	Undrifted *fieldpath.Set
	// foreign are fields that somebody else has added, or may have removed, since then.
	foreign []field
	// Obstacles are sets of fields outside the manifest, which may be removed if they are in the way.
	Obstacles []*fieldpath.Set

	// Reply is the server's answer to the dry run that passed, and Removed are the obstacles that had to go.
	Reply   tenant.Reply
	Removed *fieldpath.Set

	// resizes means that the dry run that passed went through resize.
	resizes bool
}

// Rehearse looks for a way of writing that passes. If validation refuses them all, it returns the
// witness. Any other failure is an error, and so is a refusal that is no reason to delete.
func (o *Overwrite) Rehearse(ctx context.Context) (*Witness, error) {
	if err := o.keepAdmitted(ctx); err != nil {
		return nil, err
	}
	var rejection, denial error
	var tried []*fieldpath.Set
	for _, removed := range append([]*fieldpath.Set{fieldpath.NewSet()}, o.Obstacles...) {
		if slices.ContainsFunc(tried, removed.Equals) {
			continue
		}
		tried = append(tried, removed)
		switch err := o.try(ctx, ownership.Without(o.Desired, removed)); {
		case err == nil:
			return nil, o.removeFewest(ctx, removed)
		case refusal.Structural(err):
			rejection = narrower(rejection, err)
		case refusal.Transient(err), rejection == nil:
			return nil, err
		default:
			// Validation passed, so this is no reason to delete.
			denial = err
		}
	}
	if denial != nil {
		return nil, denial
	}
	return o.findWitness(ctx, rejection)
}

// narrower returns next if it objects to only a part of what first does. The rest was an obstacle.
func narrower(first, next error) error {
	known := refusal.Fields(first)
	if first != nil && slices.ContainsFunc(refusal.Fields(next), func(field string) bool { return !slices.Contains(known, field) }) {
		return first
	}
	return next
}

// keepAdmitted leaves out of the change each difference that a new object would not have either.
func (o *Overwrite) keepAdmitted(ctx context.Context) error {
	twin, err := o.Twin.get(ctx)
	if twin == nil {
		return err
	}
	changed := setOf(fieldsOf(differences(o.Live, twin)))
	o.Desired = withPartOf(o.Desired, o.Live, where(differences(o.Live, o.Desired), func(d difference) bool {
		return d.field[0].name != "metadata" && !changed.holds(d.field) && !changed.within(d.field)
	})).DeepCopy()
	return nil
}

// removeFewest puts back as much of removed as the server accepts.
func (o *Overwrite) removeFewest(ctx context.Context, removed *fieldpath.Set) error {
	// What came back by itself is a default that was not in the way.
	candidates := ownership.Filter(removed, func(path fieldpath.Path) bool { return !ownership.Same(o.Desired, o.Reply.Object, path) })
	spared, err := LargestAccepted(ownership.Paths(candidates), func(spared []fieldpath.Path) (bool, error) {
		err := o.try(ctx, ownership.Without(o.Desired, candidates.Difference(fieldpath.NewSet(spared...))))
		if refusal.Transient(err) {
			return false, err
		}
		return err == nil, nil
	})
	o.Removed = candidates.Difference(fieldpath.NewSet(spared...))
	return err
}

// try sends edited as a dry run, and keeps the answer if it passes.
func (o *Overwrite) try(ctx context.Context, edited *unstructured.Unstructured) error {
	dryRun := tenant.Write{Manager: o.Writer, DryRun: true}
	reply, err := o.Client.Overwrite(ctx, edited, dryRun)
	if err == nil {
		o.Reply, o.resizes = reply, false
		return nil
	}
	served, _ := o.Client.Resource(tenant.RefOf(o.Live))
	if !served.Resizable || !refusal.Structural(err) {
		return err
	}
	resized := kinds.WithResourcesOf(o.Live, edited)
	if ownership.SameValue(resized.Object, o.Live.Object) {
		return err
	}
	resizeReply, resizeErr := o.Client.Resize(ctx, resized, dryRun)
	if refusal.LacksRight(resizeErr) {
		return err
	}
	// What is wrong with the rest comes first: a recreate needs no resize.
	if reply, err = o.Client.Overwrite(ctx, kinds.WithResourcesOf(edited, o.Live), dryRun); err != nil || resizeErr != nil {
		return cmp.Or(err, resizeErr)
	}
	o.Reply, o.resizes = tenant.Reply{Object: kinds.WithResourcesOf(reply.Object, resizeReply.Object), Warnings: reply.Warnings}, true
	return nil
}

// Write makes the rehearsed change, with the ownership that reassign gives. The server then moves
// each field that has changed to Writer, and it is left to the caller to take those back.
func (o *Overwrite) Write(ctx context.Context, reassign func(ownership.Table) ownership.Table) (*unstructured.Unstructured, error) {
	live, edited, write := o.Live, ownership.Without(o.Desired, o.Removed), tenant.Write{Manager: o.Writer}
	if o.resizes {
		reply, err := o.Client.Resize(ctx, kinds.WithResourcesOf(live, edited), write)
		if err != nil {
			return nil, err
		}
		live, edited = reply.Object, kinds.WithResourcesOf(edited, reply.Object)
		edited.SetResourceVersion(live.GetResourceVersion())
	}
	table, err := ownership.Of(live)
	if err != nil {
		return nil, err
	}
	if len(o.Reply.Object.GetManagedFields()) == 0 {
		// The server forgets every owner if it cannot convert the object to the version of one of them.
		table = table.InOneVersion()
	}
	entries, err := reassign(table).Entries()
	if err != nil {
		return nil, err
	}
	edited.SetManagedFields(entries)
	reply, err := o.Client.Overwrite(ctx, edited, write)
	return reply.Object, err
}

package replace

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

const (
	// maxObjectBytes is etcd's default limit, less room for what the server adds. A dry run never reaches etcd.
	maxObjectBytes = 1536<<10 - 16<<10
	maxFields      = 5
	maxFieldBytes  = 128
)

// Rehearsal is a replacement whose delete and create have both passed as dry runs. Only a
// Rehearsal can start a Replacement.
type Rehearsal struct {
	Entry Entry
	// Fields are the ones that need the replacement, for display.
	Fields []string
	kinds.Findings

	deletion tenant.Deletion
	// unrehearsed are the leftovers after the first.
	unrehearsed []v1alpha1.Leftover
}

// Rehearse plans the replacement of entry.Old by entry.New, or says why it must not be started.
func Rehearse(ctx context.Context, survey *kinds.Survey, entry Entry, force Force, fields []string) (Plan, error) {
	table, err := ownership.Of(entry.Old)
	if err != nil {
		return Plan{}, err
	}
	change := &kinds.Change{Survey: survey, Old: entry.Old, Ours: table.Fields(ownership.Applier(entry.Manager)), Propagation: force.Propagation}
	change.New, err = withLivingOwners(ctx, survey, entry.New, entry.Declared)
	if apierrors.IsForbidden(err) {
		change.Unchecked = append(change.Unchecked, survey.Client.Account.String()+" may not read the object's owners, so references to them cannot be carried over")
	} else if err != nil {
		return Plan{}, err
	}
	fields = displayed(fields)

	// The create comes first, so that a typo is called a typo under every policy.
	warnings, err := rehearseCreate(ctx, change, entry.Manager)
	if force.PolicyFor(entry.Old) == v1alpha1.ForceNever && (err == nil || refusal.LacksRight(err)) {
		return Plan{}, forceNotAllowed(entry, fields)
	}
	if err != nil {
		return Plan{}, err
	}
	if err := change.Review(ctx); err != nil {
		return Plan{}, err
	}
	deletion := tenant.Deletion{UID: entry.Old.GetUID(), Propagation: change.Propagation, GracePeriodSeconds: force.GracePeriodSeconds}
	if err := RehearseDelete(ctx, survey.Client, entry.Old, deletion); err != nil {
		return Plan{}, err
	}
	if err := rehearseUpdate(ctx, survey.Client, entry); err != nil {
		return Plan{}, err
	}
	first := min(1, len(change.Retiring))
	if err := rehearseLeftovers(ctx, survey.Client, entry.Old.GetNamespace(), change.Retiring[:first]); err != nil {
		return Plan{}, err
	}

	if grace := force.GracePeriodSeconds; grace != nil && *grace == 0 {
		change.Cautions = append(change.Cautions, "gracePeriodSeconds is 0, so containers may keep running after the object is gone")
	}
	entry.New, entry.Orphans = change.New, change.Orphans()
	entry.Orphaned = force.Propagation == "" && change.Propagation == metav1.DeletePropagationOrphan && kinds.Of(entry.Old).Judge != nil
	rehearsal := &Rehearsal{Entry: entry, Fields: fields, Findings: change.Findings, deletion: deletion, unrehearsed: change.Retiring[first:]}
	return Plan{Action: v1alpha1.ActionRecreate, Result: entry.New, Warnings: warnings, Recreate: rehearsal}, nil
}

// rehearseCreate passes only if the name being taken is all that stands in the way.
func rehearseCreate(ctx context.Context, change *kinds.Change, manager string) ([]string, error) {
	body := change.New
	if encoded, err := json.Marshal(body.Object); err != nil {
		return nil, err
	} else if len(encoded) > maxObjectBytes {
		return nil, refusal.New(v1alpha1.ReasonTooLarge, "at %d KiB it may not fit in etcd, so the old object is left alone. Make it smaller.", len(encoded)>>10)
	}
	if setAside := kinds.Of(body).SetAside; setAside != nil {
		body = body.DeepCopy()
		setAside(change.Old, body)
	}
	reply, err := change.Survey.Client.Post(ctx, body, tenant.Write{Manager: manager, DryRun: true})
	_, _, overQuota := refusal.OverQuota(err)
	switch {
	case err == nil:
		err = ErrChanged
	case apierrors.IsAlreadyExists(err) && !refusal.ByWebhook(err):
		err = nil
	case overQuota:
		err = change.CheckQuota(ctx, err)
	}
	return reply.Warnings, err
}

// RehearseDelete sends deletion as a dry run.
func RehearseDelete(ctx context.Context, client *tenant.Client, live *unstructured.Unstructured, deletion tenant.Deletion) error {
	deletion.DryRun = true
	_, err := client.Delete(ctx, tenant.RefOf(live), deletion)
	return err
}

// RehearseOtherLeftovers completes the rehearsal of a replacement that is about to start.
func (r *Rehearsal) RehearseOtherLeftovers(ctx context.Context, client *tenant.Client) error {
	return rehearseLeftovers(ctx, client, r.Entry.Old.GetNamespace(), r.unrehearsed)
}

// rehearseLeftovers shows that the handover can end.
func rehearseLeftovers(ctx context.Context, client *tenant.Client, namespace string, leftovers []v1alpha1.Leftover) error {
	for _, leftover := range leftovers {
		deletion := tenant.Deletion{UID: leftover.UID, Propagation: metav1.DeletePropagationBackground, DryRun: true}
		// It may have gone since it was listed.
		if _, err := client.Delete(ctx, kinds.OrphanRef(namespace, leftover), deletion); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

// rehearseUpdate finds a policy that has frozen the object. Validation answers before policies
// do, so the rejection of the real change may have hidden it.
func rehearseUpdate(ctx context.Context, client *tenant.Client, entry Entry) error {
	err := client.Merge(ctx, tenant.RefOf(entry.Old), annotate(v1alpha1.Prefix+"rehearsal", "true", nil), tenant.Write{Manager: entry.Manager, DryRun: true})
	if refusal.Structural(err) {
		// The old object is invalid by today's rules, which is no freeze.
		return nil
	}
	return err
}

// annotate is a merge patch that sets an annotation, on condition that unchanged, if given, still is.
func annotate(key, value string, unchanged *unstructured.Unstructured) map[string]any {
	metadata := map[string]any{"annotations": map[string]any{key: value}}
	if unchanged != nil {
		metadata["resourceVersion"] = unchanged.GetResourceVersion()
	}
	return map[string]any{"metadata": metadata}
}

func forceNotAllowed(entry Entry, fields []string) error {
	change := "the change to " + strings.Join(fields, ", ") + " needs a recreate"
	switch {
	case pinned(entry.Old):
		return refusal.New(v1alpha1.ReasonForceNotAllowed, "%s, and the live object says %s: Never. Undo the change, or remove that annotation.", change, v1alpha1.AnnotationForce)
	case entry.Shared:
		return refusal.New(v1alpha1.ReasonForceNotAllowed, "%s, and the patch's force.policy is Never. Undo the change, or set it to IfImmutable.", change)
	}
	return refusal.New(v1alpha1.ReasonForceNotAllowed, "%s, and the force policy is Never. Undo the change, or set the policy to IfImmutable.", change)
}

// displayed bounds the server's list of fields, which is stored in the status.
func displayed(fields []string) []string {
	var shown []string
	for _, field := range fields {
		field = strings.ToValidUTF8(field[:min(len(field), maxFieldBytes)], "")
		if len(shown) < maxFields && !slices.Contains(shown, field) {
			shown = append(shown, field)
		}
	}
	return shown
}

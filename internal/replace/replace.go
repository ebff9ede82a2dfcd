package replace

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// The sequence, once the caller has stored the Entry and the old UID:
//
//	Delete → the old UID goes → create → hand back fields
//	                                   ↘ refused for good → restore
//
// Advance derives the step from the cluster, so it can be repeated after a crash at any point.

const (
	// Addresses and admission caches trail a delete by moments. A quota can trail by its
	// controller's discovery period, and a restore would not fit any sooner.
	createPatience = 2 * time.Second
	quotaPatience  = 30 * time.Second

	restoreManager = "forcesync-restore"
)

// Replacement is a delete and create under way. It is safe for concurrent use.
type Replacement struct {
	mu     sync.Mutex
	client *tenant.Client
	entry  Entry
	// newer is the manifest as edited during the wait. One that would cost claims or Pods is the lastResort
	// instead, for when neither the rehearsed object nor the old one is accepted.
	newer, lastResort *Entry

	goneAt, refusedAt time.Time
	// created is an object that we have created and not yet reported.
	created *created
}

type created struct {
	object   *unstructured.Unstructured
	entry    *Entry
	at       time.Time
	cautions []string
}

// Progress is where a replacement stands: at a Step, or ended with an Outcome.
type Progress struct {
	Step    v1alpha1.Step
	Outcome v1alpha1.Outcome
	// Live is the object under the name, if any.
	Live *unstructured.Unstructured
	// Pods are those of the old object that the create waits for.
	Pods []string
	// Cause is why the create was refused.
	Cause error

	// Revision is what Live was created from.
	Revision string
	// Fingerprint is set only from the server's own answer to the create, never from a later find.
	Fingerprint string
	// Absence is how long the name was free, if that was seen.
	Absence   time.Duration
	Leftovers []v1alpha1.Leftover
	Cautions  []string
}

// Resume takes up the replacement that entry describes.
func Resume(client *tenant.Client, entry Entry) *Replacement {
	return &Replacement{client: client, entry: entry}
}

// Delete sends the rehearsed delete. It returns the old object while that is terminating. The
// resourceVersion makes sure that what is deleted is what was reviewed and journalled.
func (r *Rehearsal) Delete(ctx context.Context, client *tenant.Client) (*unstructured.Unstructured, error) {
	old, deletion := r.Entry.Old, r.deletion
	deletion.ResourceVersion = old.GetResourceVersion()
	for range conflictRetries {
		remains, err := client.Delete(ctx, tenant.RefOf(old), deletion)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return remains, err
		}
		live, err := client.Get(ctx, tenant.RefOf(old))
		switch {
		case err != nil:
			return nil, err
		case live == nil || live.GetUID() != old.GetUID():
			return nil, ErrAlreadyGone
		case live.GetDeletionTimestamp() != nil:
			return live, nil
		case !sameDefinition(old, live) || kinds.HasFinished(old) != kinds.HasFinished(live) || kinds.IsRunByController(old) != kinds.IsRunByController(live):
			return nil, ErrChanged
		}
		deletion.ResourceVersion = live.GetResourceVersion()
	}
	return nil, ErrChanged
}

// ErrAlreadyGone means that somebody else deleted the old object first. The replacement goes on.
var ErrAlreadyGone = errors.New("the old object was already gone")

// Create makes the first try at the create, for a caller who has just seen the old UID go. Advance
// reports the result, and meets any error again.
func (r *Replacement) Create(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.created == nil && r.client != nil && !r.entry.AwaitsPods {
		_ = r.createNew(ctx)
	}
}

// Advance takes the replacement as far as it can go without waiting. The caller stores
// StepRestoring before it passes it in, so that a restored object is recognized after a crash.
func (r *Replacement) Advance(ctx context.Context, step v1alpha1.Step, startedAt time.Time) (Progress, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.created != nil {
		return r.finish(ctx, startedAt)
	}
	live, err := r.client.Get(ctx, tenant.RefOf(r.entry.Old))
	switch {
	case err != nil:
		return Progress{}, err
	case live == nil:
		if r.entry.AwaitsPods {
			if pods, err := kinds.PodsOf(ctx, &kinds.Lookups{Client: r.client}, r.entry.Old); len(pods) > 0 || err != nil {
				return Progress{Step: v1alpha1.StepWaitingForDeletion, Pods: pods}, err
			}
		}
		if progress, err := r.createOrRestore(ctx, step); r.created == nil {
			return progress, err
		}
	case live.GetUID() != r.entry.Old.GetUID():
		if err := r.recognize(live, step, startedAt); r.created == nil {
			return Progress{Outcome: v1alpha1.OutcomeContested, Live: live, Leftovers: r.entry.Orphans}, err
		}
	case live.GetDeletionTimestamp() == nil:
		return Progress{Step: v1alpha1.StepDeleting, Live: live}, nil
	default:
		r.goneAt = time.Time{}
		return Progress{Step: v1alpha1.StepWaitingForDeletion, Live: live}, nil
	}
	return r.finish(ctx, startedAt)
}

// createOrRestore puts an object under the free name: the new one if at all possible, else the old one.
func (r *Replacement) createOrRestore(ctx context.Context, step v1alpha1.Step) (Progress, error) {
	cause := r.createNew(ctx)
	switch {
	case cause == nil:
		return Progress{}, nil
	case refusal.NamespaceGoing(cause):
		return Progress{Outcome: v1alpha1.OutcomeAbandoned, Cause: cause}, nil
	case refusal.Transient(cause), refusal.LacksRight(cause):
		// A restore would fail for the same reason.
		r.refusedAt = time.Time{}
		return Progress{}, cause
	case step != v1alpha1.StepRestoring && r.patient(cause):
		return Progress{Step: v1alpha1.StepRecreating, Cause: cause}, nil
	}
	if err := r.createWithoutAddresses(ctx, &r.entry, cause); err == nil || refusal.Transient(err) {
		return Progress{}, err
	}
	if kinds.HasFinished(r.entry.Old) {
		// Restoring it would run it again.
		return Progress{Outcome: v1alpha1.OutcomeAbandoned, Cause: cause}, nil
	}
	if step != v1alpha1.StepRestoring {
		return Progress{Step: v1alpha1.StepRestoring, Cause: cause}, nil
	}
	err := r.restore(ctx)
	if err != nil && !refusal.Transient(err) && r.lastResort != nil {
		err = r.create(ctx, r.lastResort)
	}
	return Progress{}, err
}

// createNew creates the manifest as edited during the wait if that is accepted, else as rehearsed.
func (r *Replacement) createNew(ctx context.Context) error {
	if r.goneAt.IsZero() {
		r.goneAt = time.Now()
	}
	if r.newer != nil {
		err := r.create(ctx, r.newer)
		mayPass := refusal.Transient(err) || refusal.OverQuota(err) != nil || refusal.Structural(err) && kinds.Of(r.entry.Old).DropAddresses != nil
		if err == nil || mayPass && time.Since(r.goneAt) < createPatience {
			return err
		}
	}
	return r.create(ctx, &r.entry)
}

func (r *Replacement) patient(cause error) bool {
	if r.refusedAt.IsZero() {
		r.refusedAt = time.Now()
	}
	if refusal.OverQuota(cause) != nil {
		return time.Since(r.refusedAt) < quotaPatience
	}
	return time.Since(r.refusedAt) < createPatience
}

func (r *Replacement) create(ctx context.Context, entry *Entry) error {
	// An owner may have gone during the wait. Then even a declared reference is dropped.
	body, err := withLivingOwners(ctx, &kinds.Lookups{Client: r.client}, entry.New, &unstructured.Unstructured{})
	if apierrors.IsForbidden(err) {
		body = entry.New
	} else if err != nil {
		return err
	}
	reply, err := r.client.Create(ctx, body, tenant.Write{Manager: entry.Manager})
	if (refusal.BreaksSchema(err) || refusal.TooLarge(err)) && entry != r.newer && entry != r.lastResort {
		// A POST, as rehearsed, takes the duplicate list keys of a copy, and drops managedFields that do not fit.
		reply, err = r.client.Post(ctx, body, tenant.Write{Manager: entry.Manager})
	}
	if err == nil {
		r.created = &created{object: reply.Object, entry: entry, at: time.Now()}
	}
	return err
}

// createWithoutAddresses gives up carried addresses, which another object may have taken. It
// returns refused if there are none.
func (r *Replacement) createWithoutAddresses(ctx context.Context, entry *Entry, refused error) error {
	drop := kinds.Of(entry.New).DropAddresses
	if drop == nil {
		return refused
	}
	plain := *entry
	plain.New = entry.New.DeepCopy()
	drop(entry.Declared, plain.New)
	err := r.create(ctx, &plain)
	if err == nil {
		r.created.cautions = []string{"its old addresses or ports could not be kept, so it has new ones"}
	}
	return err
}

func (r *Replacement) restore(ctx context.Context) error {
	entry, err := r.restoration()
	if err != nil {
		return err
	}
	if err = r.create(ctx, entry); err != nil && !refusal.Transient(err) {
		return r.createWithoutAddresses(ctx, entry, err)
	}
	return err
}

// restoration is the old definition, created by a manager that keeps none of it.
func (r *Replacement) restoration() (*Entry, error) {
	definition, err := Definition(r.entry.Old)
	return &Entry{Old: r.entry.Old, New: definition, Declared: &unstructured.Unstructured{Object: map[string]any{}}, Manager: restoreManager, Shared: true}, err
}

func (r *Replacement) finish(ctx context.Context, startedAt time.Time) (Progress, error) {
	arrived := r.created
	live, err := handBack(ctx, r.client, arrived.object, arrived.entry)
	if err != nil {
		return Progress{}, err
	}
	progress := Progress{Outcome: v1alpha1.OutcomeReplaced, Live: live, Revision: arrived.entry.Revision, Cautions: arrived.cautions}
	if !arrived.at.IsZero() {
		progress.Absence = arrived.at.Sub(r.goneAt)
		if progress.Fingerprint, err = declaredFingerprint(arrived.object, arrived.entry); err != nil {
			return Progress{}, err
		}
	}
	if arrived.entry.Manager == restoreManager {
		progress.Outcome = v1alpha1.OutcomeRestored
	}
	if r.entry.Orphaned {
		progress.Leftovers, err = kinds.Orphans(ctx, r.client, r.entry.Old, live, r.entry.Orphans, startedAt)
		if err != nil && !apierrors.IsForbidden(err) {
			return Progress{}, err
		}
	}
	return progress, nil
}

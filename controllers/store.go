package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

const conflictRetries = 6

// store makes the operator's own writes for one reconcile: the finalizer, the journal and the
// status. Each write to the ForceSync is conditional on the one before.
type store struct {
	*reconciler
	tracker *tracker
	// fs is the ForceSync as last read or written.
	fs  *v1alpha1.ForceSync
	key *hashkey.Key
	// wrapped are the sources that are left to discard one day.
	wrapped []v1alpha1.WrappedSource
}

// Save is the point of no return: journal, then status. The finalizer is there already.
func (s *store) Save(ctx context.Context, report *rollout.Report, id string, batch journal.Batch) error {
	err := s.tracker.sources.Confirm(ctx, s.tracker.client)
	if err == nil && len(batch) > 0 {
		s.tracker.swept = false
		err = s.journals.Write(ctx, s.owner(), id, batch)
	}
	if err == nil {
		err = s.writeStatus(ctx, s.statusFor(report))
	}
	if apierrors.IsConflict(err) {
		return rollout.ErrStale
	}
	return err
}

// Confirm asks the server whether the ForceSync and its sources are still as they were read.
func (s *store) Confirm(ctx context.Context) error {
	if err := s.confirmForceSync(ctx); err != nil {
		return err
	}
	return s.tracker.sources.Confirm(ctx, s.tracker.client)
}

func (s *store) confirmForceSync(ctx context.Context) error {
	current, err := s.lookup(ctx, client.ObjectKeyFromObject(s.fs))
	if err == nil && current.ResourceVersion != s.fs.ResourceVersion {
		return rollout.ErrStale
	}
	return err
}

// Rehearse has nothing to find out: the journals are in the operator's own namespace.
func (s *store) Rehearse(context.Context, tenant.Ref) error { return nil }

// Journal reads a batch.
func (s *store) Journal(ctx context.Context, id string) (journal.Batch, error) {
	return s.journals.Read(ctx, s.owner(), id)
}

func (s *store) owner() journal.Owner {
	return journal.Owner{NamespacedName: client.ObjectKeyFromObject(s.fs), UID: s.fs.UID, ResourceVersion: s.fs.ResourceVersion, Records: s.fs.Status.Objects}
}

// close records the end of a pass, and lets a deleted ForceSync go once nothing is left to do.
func (s *store) close(ctx context.Context, report *rollout.Report) error {
	status, done := s.statusFor(report), s.fs.DeletionTimestamp != nil && len(report.Objects) == 0 && len(s.wrapped) == 0
	err := s.despiteEdits(ctx, func() error {
		if err := s.holdFinalizer(ctx); err != nil {
			return err
		}
		return s.writeStatus(ctx, status)
	})
	if err != nil {
		return err
	}
	s.tracker.cache.Stored(s.fs.Status.Objects)
	if !s.tracker.swept || done {
		if err := s.journals.Sweep(ctx, s.owner(), s.confirmForceSync); err != nil {
			return err
		}
		s.tracker.swept = true
	}
	if !done {
		return nil
	}
	return s.changeFinalizers(ctx, controllerutil.RemoveFinalizer)
}

// despiteEdits repeats a write that failed only because the spec or the metadata changed: what a
// pass did stays true. A status that has changed is another operator's, and wins.
func (s *store) despiteEdits(ctx context.Context, write func() error) error {
	return retry.OnError(wait.Backoff{Steps: conflictRetries}, apierrors.IsConflict, func() error {
		conflict := write()
		if !apierrors.IsConflict(conflict) {
			return conflict
		}
		current := &v1alpha1.ForceSync{}
		if err := s.api.Get(ctx, client.ObjectKeyFromObject(s.fs), current); err != nil {
			return err
		}
		if s.tracker.resourceVersion = current.ResourceVersion; current.UID != s.fs.UID || !equality.Semantic.DeepEqual(current.Status, s.fs.Status) {
			return rollout.ErrStale
		}
		s.fs = current
		return conflict
	})
}

// holdFinalizer is for every ForceSync, because each has to let go of its objects.
func (s *store) holdFinalizer(ctx context.Context) error {
	if s.fs.DeletionTimestamp != nil {
		return nil
	}
	return s.changeFinalizers(ctx, controllerutil.AddFinalizer)
}

// mayHaveJournals spares most ForceSyncs a list of their own after a restart.
func (r *reconciler) mayHaveJournals(ctx context.Context, uid types.UID) bool {
	if r.journalOwners.Load() == nil {
		owners, err := r.journals.Owners(ctx)
		if err != nil {
			return true
		}
		r.journalOwners.CompareAndSwap(nil, &owners)
	}
	return r.journalOwners.Load().Has(uid)
}

func (s *store) changeFinalizers(ctx context.Context, change func(client.Object, string) bool) error {
	changed := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Finalizers: append([]string{}, s.fs.Finalizers...)}}
	if !change(changed, v1alpha1.Finalizer) {
		return nil
	}
	err := s.patch(tenant.Operation{Op: "add", Path: "/metadata/finalizers", Value: changed.Finalizers}, func(reply client.Object, patch client.Patch) error {
		return s.api.Patch(ctx, reply, patch)
	})
	if err != nil {
		return fmt.Errorf("write the finalizer: %w", err)
	}
	s.fs.Finalizers = changed.Finalizers
	return nil
}

func (s *store) writeStatus(ctx context.Context, status v1alpha1.ForceSyncStatus) error {
	if equality.Semantic.DeepEqual(status, s.fs.Status) {
		return nil
	}
	if !maps.Equal(journal.Named(s.fs.Status.Objects), journal.Named(status.Objects)) {
		s.tracker.swept = false
	}
	err := s.patch(tenant.Operation{Op: "add", Path: "/status", Value: status}, func(reply client.Object, patch client.Patch) error {
		return s.api.Status().Patch(ctx, reply, patch)
	})
	if err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	s.fs.Status = status
	s.publish()
	return nil
}

// patch changes one field if the ForceSync is unchanged. Only metadata comes back, because the spec can be large.
func (s *store) patch(change tenant.Operation, send func(reply client.Object, patch client.Patch) error) error {
	body, err := json.Marshal([]tenant.Operation{{Op: "replace", Path: "/metadata/resourceVersion", Value: s.fs.ResourceVersion}, change})
	if err != nil {
		return err
	}
	reply := forceSyncMetadata(client.ObjectKeyFromObject(s.fs))
	if err := send(reply, client.RawPatch(types.JSONPatchType, body)); err != nil {
		return err
	}
	s.fs.ResourceVersion, s.tracker.resourceVersion = reply.ResourceVersion, reply.ResourceVersion
	return nil
}

func forceSyncMetadata(name types.NamespacedName) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ForceSync"))
	return object
}

// lookup returns the current metadata of a ForceSync. One that does not exist has no UID.
func (r *reconciler) lookup(ctx context.Context, name types.NamespacedName) (*metav1.PartialObjectMetadata, error) {
	current := forceSyncMetadata(name)
	if err := r.api.Get(ctx, name, current); client.IgnoreNotFound(err) != nil {
		return current, fmt.Errorf("read ForceSync %s: %w", name, err)
	}
	return current, nil
}

func (r *reconciler) ownerExists(ctx context.Context, name types.NamespacedName) (bool, error) {
	found, err := r.lookup(ctx, name)
	if apierrors.IsForbidden(err) {
		// The namespace is another operator's.
		return true, nil
	}
	return found.UID != "", err
}

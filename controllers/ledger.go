package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
)

const conflictRetries = 5

// ledger makes the operator's own writes for one reconcile: the finalizer, the journal and the
// status. Each write to the ForceSync is conditional on the one before.
type ledger struct {
	*reconciler
	tracker *tracker
	// fs is the ForceSync as last read or written.
	fs *v1alpha1.ForceSync
}

func (l *ledger) forPass() rollout.Store {
	return rollout.Store{
		Confirm: func(ctx context.Context) error { return l.journals.Confirm(ctx, l.fs) },
		Commit:  l.commit,
		Read:    func(ctx context.Context, id string) (journal.Batch, error) { return l.journals.Read(ctx, l.fs, id) },
		Exists: func(ctx context.Context, owner types.NamespacedName) (bool, error) {
			found, err := l.journals.Lookup(ctx, owner)
			if apierrors.IsForbidden(err) {
				// The namespace is another operator's.
				return true, nil
			}
			return found != nil, err
		},
		NamespaceTerminating: func(ctx context.Context) bool {
			// The operator may not read namespaces, but a create in one tells.
			probe := newEvent(l.fs, rollout.Event{Reason: v1alpha1.EventAbandoned})
			return refusal.NamespaceGoing(l.api.Create(ctx, probe, client.DryRunAll))
		},
	}
}

// commit is the point of no return: finalizer, then journal, then status.
func (l *ledger) commit(ctx context.Context, report *rollout.Report, id string, batch journal.Batch) error {
	err := l.holdFinalizer(ctx, report)
	if err == nil && len(batch) > 0 {
		l.tracker.swept = false
		err = l.journals.Write(ctx, l.fs, id, batch)
	}
	if err == nil {
		err = l.writeStatus(ctx, statusFor(l.fs, report, l.Clock.Now()))
	}
	if apierrors.IsConflict(err) {
		return journal.ErrStale
	}
	return err
}

// close records the end of a pass, and undoes commit in reverse once nothing is owed.
func (l *ledger) close(ctx context.Context, report *rollout.Report) error {
	if report.Abandoned != "" {
		if err := l.keepJournal(ctx, report); err != nil {
			return err
		}
		return l.setFinalizer(ctx, false)
	}
	status, generation := statusFor(l.fs, report, l.Clock.Now()), l.fs.Generation
	err := l.despiteEdits(ctx, func() error {
		if err := l.holdFinalizer(ctx, report); err != nil {
			return err
		}
		return l.writeStatus(ctx, status)
	})
	if err != nil {
		return err
	}
	l.tracker.memory.Stored(&l.fs.Status)
	if !l.hasFinalizer() {
		// The finalizer is there whenever a journal is.
		return nil
	}
	if !l.tracker.swept {
		if err := l.journals.Sweep(ctx, l.fs); err != nil {
			return err
		}
		l.tracker.swept = true
	}
	// After an edit, only the next pass knows what is owed.
	if report.Unfinished || l.fs.Generation != generation {
		return nil
	}
	return l.setFinalizer(ctx, false)
}

// despiteEdits repeats a write that failed only because the spec or the metadata changed: what a
// pass did stays true. A status that has changed is another operator's, and wins.
func (l *ledger) despiteEdits(ctx context.Context, write func() error) error {
	err := write()
	for attempt := 0; apierrors.IsConflict(err) && attempt < conflictRetries; attempt++ {
		current := &v1alpha1.ForceSync{}
		if err := l.api.Get(ctx, client.ObjectKeyFromObject(l.fs), current); err != nil {
			return err
		}
		if l.tracker.resourceVersion = current.ResourceVersion; current.UID != l.fs.UID || !equality.Semantic.DeepEqual(current.Status, l.fs.Status) {
			return journal.ErrStale
		}
		l.fs = current
		err = write()
	}
	return err
}

func (l *ledger) keepJournal(ctx context.Context, report *rollout.Report) error {
	secrets, err := l.journals.Keep(ctx, l.fs)
	message := "Let go without finishing with " + report.Abandoned + "."
	if len(secrets) > 0 {
		message = fmt.Sprintf("The journal is kept in namespace %s, in the Secrets %s. %s", l.Namespace, strings.Join(secrets[:min(len(secrets), 5)], ", "), message)
	}
	if err == nil {
		report.Events = append(report.Events, rollout.Event{Warning: true, Reason: v1alpha1.EventAbandoned, Message: message})
	}
	return err
}

func (l *ledger) hasFinalizer() bool { return slices.Contains(l.fs.Finalizers, v1alpha1.Finalizer) }

func (l *ledger) holdFinalizer(ctx context.Context, report *rollout.Report) error {
	if !report.Unfinished || l.hasFinalizer() || l.fs.DeletionTimestamp != nil {
		return nil
	}
	return l.setFinalizer(ctx, true)
}

func (l *ledger) setFinalizer(ctx context.Context, held bool) error {
	finalizers := slices.DeleteFunc(append([]string{}, l.fs.Finalizers...), func(name string) bool { return name == v1alpha1.Finalizer })
	if held {
		finalizers = append(finalizers, v1alpha1.Finalizer)
	}
	err := patchField(l, "/metadata/finalizers", finalizers, func(reply client.Object, patch client.Patch) error { return l.api.Patch(ctx, reply, patch) })
	if err != nil {
		return fmt.Errorf("write the finalizer: %w", err)
	}
	l.fs.Finalizers = finalizers
	return nil
}

func (l *ledger) writeStatus(ctx context.Context, status v1alpha1.ForceSyncStatus) error {
	if equality.Semantic.DeepEqual(status, l.fs.Status) {
		return nil
	}
	if !maps.Equal(journal.Named(&l.fs.Status), journal.Named(&status)) {
		l.tracker.swept = false
	}
	err := patchField(l, "/status", status, func(reply client.Object, patch client.Patch) error { return l.api.Status().Patch(ctx, reply, patch) })
	if err != nil {
		return fmt.Errorf("write the status: %w", err)
	}
	l.fs.Status = status
	return nil
}

type operation[T any] struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value T      `json:"value"`
}

// patchField sets one field if the ForceSync is unchanged. Only metadata comes back, because the spec can be large.
func patchField[T any](l *ledger, path string, value T, send func(reply client.Object, patch client.Patch) error) error {
	body, err := json.Marshal([]any{operation[string]{"replace", "/metadata/resourceVersion", l.fs.ResourceVersion}, operation[T]{"add", path, value}})
	if err != nil {
		return err
	}
	reply := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: l.fs.Namespace, Name: l.fs.Name}}
	reply.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ForceSync"))
	if err := send(reply, client.RawPatch(types.JSONPatchType, body)); err != nil {
		return err
	}
	l.fs.ResourceVersion, l.tracker.resourceVersion = reply.ResourceVersion, reply.ResourceVersion
	return nil
}

package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/source"
	"github.com/forcesync/forcesync/internal/tenant"
)

const discardRetryDelay = time.Second

// discardSources deletes the sources that wrap made and that the ForceSync needs no longer, because
// they hold old passwords. Those that cannot be deleted are forgotten, except during an outage.
func (s *store) discardSources(ctx context.Context, tenantClient *tenant.Client, report *rollout.Report) {
	fs, deleting := s.fs, s.fs.DeletionTimestamp != nil
	switch {
	case deleting && (tenantClient == nil || fs.Spec.DryRun):
		s.wrapped = nil
		return
	case deleting && len(report.Objects) > 0, !deleting && (report.Problem != nil || fs.Spec.DryRun || fs.Spec.Suspend):
		return
	}
	overdue := deleting && s.Clock.Since(fs.DeletionTimestamp.Time) > outagePatience
	s.wrapped = slices.DeleteFunc(s.wrapped, func(wrapped v1alpha1.WrappedSource) bool {
		if !deleting && source.Lists(fs, wrapped) {
			return false
		}
		err := s.discard(ctx, tenantClient, wrapped, report)
		if err != nil {
			report.RetryAfter(discardRetryDelay)
		}
		return err == nil || overdue
	})
}

func (s *store) discard(ctx context.Context, tenantClient *tenant.Client, wrapped v1alpha1.WrappedSource, report *rollout.Report) error {
	if wrapped.Kind == "Secret" && s.key == nil {
		return errors.New("its content cannot be compared without the hash key")
	}
	var neighbours v1alpha1.ForceSyncList
	if err := s.cache.List(ctx, &neighbours, client.InNamespace(s.fs.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if slices.ContainsFunc(neighbours.Items, func(other v1alpha1.ForceSync) bool { return other.UID != s.fs.UID && source.Lists(&other, wrapped) }) {
		return nil
	}
	if err := s.confirmForceSync(ctx); err != nil {
		return err
	}
	deleted, err := source.Discard(ctx, tenantClient, s.fs, wrapped, s.key)
	if deleted != nil {
		ref := tenant.Ref{APIVersion: "v1", Kind: wrapped.Kind, Namespace: deleted.Namespace, Name: deleted.Name}
		report.Events = append(report.Events, rollout.Event{
			Reason: v1alpha1.EventPruned, Object: ref, UID: deleted.UID, Message: ref.String() + ": deleted, as a source that wrap made and that is no longer needed.",
		})
	}
	return err
}

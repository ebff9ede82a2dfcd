package controllers

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Neighbours needs no request. Only this process writes a status, so its last write is newer than the cache.
func (s *store) Neighbours(ctx context.Context, object tenant.Ref) (found []rollout.Neighbour, _ error) {
	var list v1alpha1.ForceSyncList
	if err := s.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list ForceSyncs: %w", err)
	}
	for i := range list.Items {
		owner := journal.Owner{NamespacedName: client.ObjectKeyFromObject(&list.Items[i]), UID: list.Items[i].UID, Records: list.Items[i].Status.Objects}
		if known, ok := s.trackers.Load(owner.NamespacedName); ok && known.(*tracker).uid == owner.UID {
			if written := known.(*tracker).records.Load(); written != nil {
				owner.Records = *written
			}
		}
		for i := range owner.Records {
			record := &owner.Records[i]
			if record.Name == object.Name && record.Namespace == object.Namespace && tenant.GroupKind(record.ObjectReference) == tenant.GroupKind(object) {
				found = append(found, rollout.Neighbour{Owner: owner.String(), Record: *record, Journal: func(ctx context.Context, id string) (journal.Batch, error) {
					return s.journals.Read(ctx, owner, id)
				}})
			}
		}
	}
	return found, nil
}

// publish shows the stored records to the passes of other ForceSyncs.
func (s *store) publish() {
	s.tracker.records.Store(&s.fs.Status.DeepCopy().Objects)
}

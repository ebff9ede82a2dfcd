package controllers

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/source"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Neighbours needs no request. Only this process writes a status, so its last write is newer than the cache.
func (s *store) Neighbours(ctx context.Context, matches func(*v1alpha1.ObjectStatus) bool) (found []rollout.Neighbour, _ error) {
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
		syncs := source.Syncs(&list.Items[i])
		for i := range owner.Records {
			if record := &owner.Records[i]; matches(record) {
				found = append(found, rollout.Neighbour{Owner: owner.String(), Syncs: syncs, Record: *record, Journal: func(ctx context.Context, id string) (journal.Batch, error) {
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

// wakeOwners tells the ForceSyncs whose objects this one has begun to wait for. One may be holding such an object's prune.
func (s *store) wakeOwners(ctx context.Context, before *v1alpha1.ForceSync) {
	awaited := func(records []v1alpha1.ObjectStatus) sets.Set[tenant.Ref] {
		refs := sets.New[tenant.Ref]()
		for _, record := range records {
			if record.Reason == v1alpha1.ReasonOwnedByOther {
				refs.Insert(tenant.Ref{Kind: record.Kind, Namespace: record.Namespace, Name: record.Name})
			}
		}
		return refs
	}
	news := awaited(s.fs.Status.Objects)
	if before.Status.ObservedGeneration == before.Generation {
		news = news.Difference(awaited(before.Status.Objects))
	}
	if news.Len() == 0 {
		return
	}
	// Without this, the owner finds out at its next interval.
	owners, _ := s.Neighbours(ctx, func(record *v1alpha1.ObjectStatus) bool {
		return record.UID != "" && news.Has(tenant.Ref{Kind: record.Kind, Namespace: record.Namespace, Name: record.Name})
	})
	for _, owner := range owners {
		namespace, name, _ := strings.Cut(owner.Owner, "/")
		s.wake(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}})
	}
}

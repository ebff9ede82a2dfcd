package journal

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/forcesync/forcesync/internal/tenant"
)

// Sweep deletes the batches that owner's status does not name and never will. confirm fails
// unless owner is what the server has now.
func (s Store) Sweep(ctx context.Context, owner Owner, confirm func(context.Context) error) error {
	chunks, err := s.list(ctx, labelOf+"="+string(owner.UID))
	if err != nil {
		return err
	}
	needed := Named(owner.Records)
	// A batch based on this very version may be another operator's, whose status write can still succeed.
	chunks = slices.DeleteFunc(chunks, func(chunk metav1.PartialObjectMetadata) bool {
		return needed[chunk.Labels[labelBatch]] || chunk.Annotations[annotationBasedOn] == owner.ResourceVersion
	})
	if len(chunks) == 0 {
		return nil
	}
	// Only a status that is current after the list can speak for every batch in it.
	if err := confirm(ctx); err != nil {
		return err
	}
	return s.remove(ctx, chunks)
}

// Clear deletes all batches of an owner that needs none any more.
func (s Store) Clear(ctx context.Context, owner Owner) error {
	chunks, err := s.list(ctx, labelOf+"="+string(owner.UID))
	if err != nil {
		return err
	}
	return s.remove(ctx, chunks)
}

// Owners returns the UIDs of all who have a journal.
func (s Store) Owners(ctx context.Context) (sets.Set[types.UID], error) {
	chunks, err := s.list(ctx, labelOf)
	owners := sets.New[types.UID]()
	for _, chunk := range chunks {
		owners.Insert(types.UID(chunk.Labels[labelOf]))
	}
	return owners, err
}

// Keep marks owner's journals so that they outlive it, and returns the names of their Secrets.
func (s Store) Keep(ctx context.Context, owner Owner) ([]string, error) {
	chunks, err := s.list(ctx, labelOf+"="+string(owner.UID))
	if err != nil {
		return nil, err
	}
	var names []string
	mark := map[string]any{"metadata": map[string]any{"labels": map[string]string{labelKept: "true"}}}
	for _, chunk := range chunks {
		names = append(names, chunk.Name)
		if err := s.Client.Merge(ctx, s.secret(chunk.Name), mark, tenant.Write{Manager: fieldManager}); err != nil {
			return nil, fmt.Errorf("keep the journal: %w", err)
		}
	}
	return names, nil
}

// SweepOrphans deletes the journals of ForceSyncs that are gone, unless they were kept on purpose.
// It looks at those of namespaces, or at all if that is empty. uidOf is empty for an owner that is gone.
func (s Store) SweepOrphans(ctx context.Context, namespaces []string, uidOf func(context.Context, types.NamespacedName) (types.UID, error)) error {
	chunks, err := s.list(ctx, labelOf)
	if err != nil {
		return err
	}
	var orphans []metav1.PartialObjectMetadata
	for _, chunk := range chunks {
		name := types.NamespacedName{Namespace: chunk.Labels[labelNamespace], Name: chunk.Annotations[annotationName]}
		// One with an owner reference is a one-off run's.
		if chunk.Labels[labelKept] != "" || len(chunk.OwnerReferences) > 0 || len(namespaces) > 0 && !slices.Contains(namespaces, name.Namespace) {
			continue
		}
		uid, err := uidOf(ctx, name)
		if err != nil {
			return err
		}
		if string(uid) != chunk.Labels[labelOf] {
			orphans = append(orphans, chunk)
		}
	}
	return s.remove(ctx, orphans)
}

func (s Store) remove(ctx context.Context, chunks []metav1.PartialObjectMetadata) error {
	for _, chunk := range chunks {
		//nolint:forbidigo // A journal is no target.
		_, err := s.Client.Delete(ctx, s.secret(chunk.Name), tenant.Deletion{UID: chunk.UID, Propagation: metav1.DeletePropagationBackground})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete a journal: %w", err)
		}
	}
	return nil
}

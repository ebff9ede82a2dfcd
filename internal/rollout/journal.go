package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/patch"
)

func entryKey(record *v1alpha1.ObjectStatus) string {
	return "replacement/" + string(record.Replacement.OldUID)
}

func savedKey(patchName string) string { return "patch/" + patchName }

// journalReader reads each batch that the stored records name once.
type journalReader struct {
	store   Store
	records []v1alpha1.ObjectStatus
	batches sync.Map
}

// read decodes a value of a batch. It returns journal.ErrLost if somebody has deleted that.
func read[T any](ctx context.Context, j *journalReader, id, key string) (value T, err error) {
	once, _ := j.batches.LoadOrStore(id, sync.OnceValues(func() (journal.Batch, error) { return j.store.Journal(ctx, id) }))
	batch, err := once.(func() (journal.Batch, error))()
	switch {
	case err != nil && !errors.Is(err, journal.ErrLost):
		return value, storeError(err)
	case batch[key] == nil:
		// A stale record names batches that have been swept since.
		if err := j.store.Confirm(ctx); err != nil {
			return value, storeError(err)
		}
		return value, journal.ErrLost
	case json.Unmarshal(batch[key], &value) != nil:
		return value, storeError(errors.New("its journal is damaged"))
	}
	return value, nil
}

func (j *journalReader) savedValues(ctx context.Context, status *v1alpha1.PatchStatus) (patch.Saved, error) {
	if status.Journal == "" || j.store == nil {
		return patch.Saved{Unreadable: status.Journal != ""}, nil
	}
	return read[patch.Saved](ctx, j, status.Journal, savedKey(status.Name))
}

// siblingValues returns the earlier values of the other patches on the same target, by their managers.
func (j *journalReader) siblingValues(ctx context.Context, owner string, of key) (map[string]patch.Saved, error) {
	siblings := map[string]patch.Saved{}
	for i := range j.records {
		record := &j.records[i]
		if other := keyOf(record); record.Patch != nil && other != of && other.object() == of.object() {
			saved, err := j.savedValues(ctx, record.Patch)
			if err != nil && !errors.Is(err, journal.ErrLost) {
				return nil, err
			}
			siblings[patch.Manager(owner, other.patch)] = saved
		}
	}
	return siblings, nil
}

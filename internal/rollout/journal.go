package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/replace"
)

// EntryKey is where a batch has the replacement of a record.
func EntryKey(record *v1alpha1.ObjectStatus) string {
	return "replacement/" + string(record.Replacement.OldUID)
}

func savedKey(patchName string) string { return "patch/" + patchName }

// journalReader reads each batch that the stored records name once.
type journalReader struct {
	store   Store
	others  []Neighbour
	batches sync.Map

	heirsOnce sync.Once
	heirOf    map[key]string
	heirsErr  error
}

func (j *journalReader) batch(id string, read func() (journal.Batch, error)) (journal.Batch, error) {
	once, _ := j.batches.LoadOrStore(id, sync.OnceValues(read))
	return once.(func() (journal.Batch, error))()
}

// read decodes a value of a batch. It returns journal.ErrLost if somebody has deleted that.
func read[T any](ctx context.Context, j *journalReader, id, key string) (value T, err error) {
	batch, err := j.batch(id, func() (journal.Batch, error) { return j.store.Journal(ctx, id) })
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

// neighbours returns the other records of an item's object.
func (j *journalReader) neighbours(ctx context.Context, owner string, of *item) ([]Neighbour, error) {
	if j.store == nil {
		return nil, nil
	}
	all, err := j.store.Neighbours(ctx, of.key.sharesObject)
	return where(all, func(other Neighbour) bool { return other.Owner != owner || keyOf(&other.Record) != of.key }), storeError(err)
}

// siblingValues returns the earlier values of another patch on an item's target, or none if they are lost.
func (j *journalReader) siblingValues(ctx context.Context, of *item, sibling Neighbour) (saved patch.Saved, _ error) {
	status := sibling.Record.Patch
	if status.Journal == "" {
		return saved, nil
	}
	batch, err := j.batch(status.Journal, func() (journal.Batch, error) { return sibling.Journal(ctx, status.Journal) })
	switch {
	case errors.Is(err, journal.ErrLost):
		now, err := j.store.Neighbours(ctx, of.key.sharesObject)
		if err == nil && !slices.ContainsFunc(now, func(other Neighbour) bool {
			return other.Record.Patch != nil && other.Record.Patch.Name == status.Name && other.Record.Patch.Journal == status.Journal
		}) {
			// The batch has been swept, because its set has moved on.
			return saved, replace.ErrChanged
		}
		return saved, storeError(err)
	case err != nil:
		return saved, storeError(err)
	case json.Unmarshal(batch[savedKey(status.Name)], &saved) != nil:
		return saved, storeError(errors.New("the journal of another patch on the target is damaged"))
	}
	return saved, nil
}

package rollout

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/patch"
)

func savedKey(patchName string) string { return "patch/" + patchName }

// savedValues returns a patch's earlier values. If somebody deleted the journal, there are none.
func (p *pass) savedValues(ctx context.Context, it *item) (patch.Saved, error) {
	saved, err := p.readSaved(ctx, it.record.Patch)
	if errors.Is(err, journal.ErrLost) {
		p.note(it, v1alpha1.EventCaution, it.record.UID, "its journal was deleted, so the earlier values cannot be restored.")
		return saved, nil
	}
	return saved, err
}

// siblingValues returns the earlier values of the other patches on the same target, by their managers.
func (p *pass) siblingValues(ctx context.Context, it *item) (map[string]patch.Saved, error) {
	siblings := map[string]patch.Saved{}
	for i := range p.ForceSync.Status.Objects {
		record := &p.ForceSync.Status.Objects[i]
		if other := keyOf(record); record.Patch != nil && other != it.key && other.object() == it.key.object() {
			saved, err := p.readSaved(ctx, record.Patch)
			if err != nil && !errors.Is(err, journal.ErrLost) {
				return nil, err
			}
			siblings[patch.Manager(p.owner, other.patch)] = saved
		}
	}
	return siblings, nil
}

func (p *pass) readSaved(ctx context.Context, status *v1alpha1.PatchStatus) (saved patch.Saved, err error) {
	if status.Journal == "" || p.Store.Read == nil {
		return saved, nil
	}
	text, err := p.journalled(ctx, status.Journal, savedKey(status.Name))
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	return saved, err
}

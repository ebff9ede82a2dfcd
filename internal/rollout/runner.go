// Package rollout gives a set of objects their order: waves, stages, turns, batched saves, health
// and prune. It examines first and acts second, and a plan is the first half. It knows no ForceSync.
package rollout

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Runner takes a set as far as it can go without waiting. Its calls must not overlap.
type Runner struct {
	// Client is nil if there is nobody to act as, and the set's Problem then says why.
	Client *tenant.Client
	// Store may be nil for a Plan, which then does without the earlier values of patches.
	Store Store
	// Others are the records of other sets, for a Plan without a Store.
	Others []Neighbour
	Clock  clock.PassiveClock
	Cache  *Cache
	// Stopping keeps Finish from retiring old Pods, so that it sends no delete at all.
	Stopping bool
	// OwnerExists reports whether the ForceSync that has marked an object is still there.
	OwnerExists func(context.Context, types.NamespacedName) (bool, error)
}

// ErrStale means that the state, the spec or a source has changed since it was read.
var ErrStale = errors.New("what was asked for, or what is on record, has changed since it was read")

// Store keeps what has to outlast a crash. Save and Confirm fail with ErrStale.
type Store interface {
	// Save stores a batch of the journal, if there is one, and then the report's records.
	Save(ctx context.Context, report *Report, id string, batch journal.Batch) error
	Confirm(ctx context.Context) error
	// Rehearse shows that the replacement of an object could be stored, and returns a refusal if not.
	Rehearse(ctx context.Context, object tenant.Ref) error
	// Journal returns a batch that a record names.
	Journal(ctx context.Context, id string) (journal.Batch, error)
	// Neighbours returns the stored records of all sets, this one too, that match.
	Neighbours(ctx context.Context, matches func(*v1alpha1.ObjectStatus) bool) ([]Neighbour, error)
}

// Neighbour is one set's record of an object.
type Neighbour struct {
	Owner string
	// Syncs is false for a set that is suspended, only planned or being removed.
	Syncs   bool
	Record  v1alpha1.ObjectStatus
	Journal func(ctx context.Context, id string) (journal.Batch, error)
}

// Sync brings the cluster in line with the set.
func (r *Runner) Sync(ctx context.Context, set Set, state State) *Report {
	p := r.newPass(set, state)
	p.heedManifests()
	p.resumeReplacements(ctx, true)
	if p.members != nil {
		p.endPatches(ctx, p.departed(), false)
		p.syncWaves(ctx)
		p.saveObserved(ctx)
		p.offerEdits(ctx)
		p.prune(ctx)
		p.timeOutWaits()
	}
	p.callOffReplacements(ctx)
	return p.summarize()
}

// Finish goes on with what is under way, and starts nothing.
func (r *Runner) Finish(ctx context.Context, set Set, state State) *Report {
	p := r.newPass(set, state)
	p.heedManifests()
	p.resumeReplacements(ctx, false)
	p.showRolls()
	p.callOffReplacements(ctx)
	return p.summarize()
}

// Removal is how Remove treats a set.
type Removal struct {
	// Paused keeps edits of the manifests from reaching a replacement under way.
	Paused bool
	// KeepValues ends every patch with Retain.
	KeepValues bool
}

// Remove finishes what is under way, ends the patches, and deletes the objects or lets them go.
// The work is done once the report has no objects.
func (r *Runner) Remove(ctx context.Context, set Set, state State, how Removal) *Report {
	p := r.newPass(set, state)
	p.leaving = true
	p.findUnsettledServices()
	// It takes on nothing, and does not take back what it has let go of.
	p.items = where(p.items, func(it *item) bool { return it.stored != nil })
	p.heedManifests()
	p.resumeReplacements(ctx, !how.Paused)
	if p.Client != nil {
		p.endPatches(ctx, p.items, how.KeepValues)
		p.remove(ctx, p.handOver(ctx, where(p.items, (*item).isIdleObject)), set.Options.DeleteOnRemove)
	}
	p.callOffReplacements(ctx)
	return p.summarize()
}

// Plan says what Sync would do. Its client sends only dry runs, and its records keep what was last synced.
func (r *Runner) Plan(ctx context.Context, set Set, state State) *Report {
	dry := *r
	dry.Client = r.Client.DryRuns()
	p := dry.newPass(set, state)
	each(p, where(p.items, func(it *item) bool { return it.record.InFlight() }), func(it *item) error {
		if set.OneOff != nil {
			return p.resumeInPlan(ctx, it)
		}
		it.phase = PhaseOf(it.record.Reason)
		return nil
	})
	var decisions []*decision
	if p.members != nil {
		p.gatherDeparted()
		decisions = p.plan(ctx)
	}
	report := p.summarize()
	report.Changes = changesOf(decisions, report)
	return report
}

// PlanPatiently is Plan for a caller that will not come back. It tries again if, say, a controller
// has written to an object between its read and its dry run.
func (r *Runner) PlanPatiently(ctx context.Context, set Set, state State) (report *Report) {
	for range 3 {
		report = r.Plan(ctx, set, state)
		if !slices.ContainsFunc(report.Changes, func(c Change) bool { return c.Reason == v1alpha1.ReasonRetrying }) {
			break
		}
	}
	return report
}

// heedManifests brings the records up to date with the settings that have to outlast a manifest.
func (p *pass) heedManifests() {
	for _, it := range where(p.items, func(it *item) bool { return it.isMember() && !p.set.Tentative }) {
		m, record := it.member, &it.record
		if record.Attempt != nil && !record.InFlight() && record.Attempt.Revision != m.target.Revision {
			record.Attempt = nil
		}
		if m.patch != nil {
			record.Patch.OnDelete, record.Patch.TransferTo = m.patch.OnDelete, m.patch.TransferTo
			continue
		}
		record.Removal = v1alpha1.Removal{
			Wave: m.options.Wave, Keep: m.options.Keep, Propagation: m.options.Propagation,
			Approved: m.options.Approval == v1alpha1.ApprovalAutomatic, Manual: m.options.Approval == v1alpha1.ApprovalManual,
		}
	}
}

package rollout

import (
	"context"
	"slices"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
)

// access is how far a stage may go, given the stages before it.
type access int

const (
	fullAccess access = iota
	// repairOnly puts right what has drifted, while new revisions wait.
	repairOnly
	// lookOnly is for when something that even a repair may need is missing.
	lookOnly
)

// lets reports whether the item may so much as be read.
func (a access) lets(it *item) bool { return a == fullAccess || !it.isEdited() }

// wave is one change: no edit reaches an object that exists until all of them have been rehearsed.
type wave struct {
	*pass
	decisions []*decision
	// waiting are the objects with a change that is put off until then.
	waiting map[key]bool
}

// putOff is what is left to do in a stage once its wave has been rehearsed.
type putOff struct {
	changes []*decision
	// patches cannot be rehearsed before the manifest of their target has been written.
	patches []*item
}

func (p *pass) stages() [][]*item {
	return groupBy(where(p.items, (*item).isMember), func(it *item) place { return it.member.place })
}

func (p *pass) syncWaves(ctx context.Context) {
	for stages := p.stages(); len(stages) > 0; {
		w, number := &wave{pass: p, waiting: map[key]bool{}}, stages[0][0].member.place.wave
		var rest []putOff
		for ; len(stages) > 0 && stages[0][0].member.place.wave == number; stages = stages[1:] {
			rest = append(rest, w.prepare(ctx, stages[0]))
		}
		for _, stage := range rest {
			w.write(ctx, append(stage.changes, w.rehearse(ctx, stage.patches)...))
		}
	}
}

// prepare rehearses a stage, and writes only what may go first: repairs, and what later rehearsals can depend on.
func (w *wave) prepare(ctx context.Context, stage []*item) (rest putOff) {
	open := w.keepQueued(w.keepResting(where(stage, func(it *item) bool { return it.phase == Pending })))
	rest.patches, open = split(open, func(it *item) bool { return w.waiting[it.key.object()] })
	first, later := split(w.rehearse(ctx, open), func(d *decision) bool {
		// A new Job must not start before the edit of its ConfigMap.
		return d.isRepair() || kinds.GoesFirst(d.key.kind) || d.live == nil && len(w.waiting) == 0
	})
	w.write(ctx, first)
	for _, d := range later {
		w.waiting[d.key.object()] = true
	}
	rest.changes = later
	return rest
}

// rehearse examines items of one stage, and returns the changes that nothing holds.
func (w *wave) rehearse(ctx context.Context, items []*item) []*decision {
	if len(items) == 0 {
		return nil
	}
	allowed := w.accessTo(items[0].member.place)
	if allowed == repairOnly && len(w.waiting) > 0 && w.blocker() == nil {
		// Its turn has not come, but earlier edits wait for its rehearsal.
		allowed = fullAccess
	}
	decisions, lookups := w.examiner(items).members(ctx, items, allowed), w.lookups()
	each(w.pass, decisions, func(d *decision) error { return w.record(ctx, lookups, d) })
	w.decisions = append(w.decisions, decisions...)
	return where(decisions, func(d *decision) bool { return d.verdict == change && d.phase == Pending })
}

// write carries out the changes of one stage whose turn has come.
func (w *wave) write(ctx context.Context, changes []*decision) {
	if len(changes) == 0 {
		return
	}
	blocker, allowed, lookups := w.blocker(), w.accessTo(changes[0].member.place), w.lookups()
	// Of two renames, the one whose old object has gone must not wait for the other.
	onlyCollisions := !slices.ContainsFunc(w.decisions, func(d *decision) bool { return d.stopsWave() && !d.collides })
	changes, waiting := split(changes, func(d *decision) bool {
		return d.isRepair() || allowed == fullAccess && (blocker == nil || onlyCollisions && d.live == nil && d.key.kind == blocker.key.kind)
	})
	for _, d := range waiting {
		if blocker != nil {
			w.mark(d.item, v1alpha1.ReasonPending, "waits for "+blocker.String()+".")
		} else {
			w.mark(d.item, v1alpha1.ReasonPending, "")
		}
	}
	each(w.pass, changes, func(d *decision) error { return w.awaitNewPods(ctx, lookups, d) })
	if changes = where(changes, func(d *decision) bool { return d.phase == Pending }); len(changes) > 0 {
		w.carryOut(ctx, changes)
	}
}

// blocker returns the first object that keeps the wave's edits from being written, if there is one.
func (w *wave) blocker() *decision {
	if at := slices.IndexFunc(w.decisions, (*decision).stopsWave); at >= 0 {
		return w.decisions[at]
	}
	return nil
}

func (d *decision) stopsWave() bool {
	switch d.verdict {
	case failed:
		return !d.blocksOnlyItself
	case change:
		return d.phase >= Held && !d.blocksOnlyItself
	default:
		return d.verdict == notYet && d.isEdited()
	}
}

func (p *pass) accessTo(next place) access {
	allowed := fullAccess
	for _, it := range p.items {
		if it.member == nil || it.member.place.compare(next) >= 0 {
			break
		}
		earlierWave := it.member.place.wave < next.wave
		switch {
		case it.phase == Pending:
			// It waits for something else, which sets the limit.
		case it.holdsUpNothing:
		case kinds.GoesFirst(it.key.kind) && (it.phase == Working || it.record.InFlight()):
			return lookOnly
		case it.phase != Synced && (!it.blocksOnlyItself || earlierWave):
			allowed = repairOnly
		case it.health.Reason == "":
		case kinds.For(it.key.kind).DefinesKinds, earlierWave && p.options.WaitForHealth:
			allowed = repairOnly
		}
	}
	return allowed
}

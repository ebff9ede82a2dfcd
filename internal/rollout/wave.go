package rollout

import (
	"context"
	"slices"

	"github.com/forcesync/forcesync/internal/kinds"
)

// access is how far a stage may go, given the stages before it.
type access int

const (
	fullAccess access = iota
	// repairOnly puts right what has drifted, while new revisions wait for an earlier wave's health.
	repairOnly
	lookOnly
)

// lets reports whether the item may so much as be read.
func (a access) lets(it *item) bool { return a == fullAccess || !it.isEdited() }

// examined is a stage with a decision for each of its open items.
type examined struct {
	place     place
	allowed   access
	decisions []*decision
}

func (p *pass) stages() [][]*item {
	return groupBy(where(p.items, (*item).isMember), func(it *item) place { return it.member.place })
}

// syncWaves examines a wave first, and acts on it second, stage by stage.
func (p *pass) syncWaves(ctx context.Context) {
	for stages := p.stages(); len(stages) > 0; {
		for _, stage := range p.examineWave(ctx, stages) {
			if p.accessTo(stage.place) != stage.allowed {
				// An earlier stage has not gone through at once, so the rest is looked at anew.
				break
			}
			p.act(ctx, stage.decisions)
			stages = stages[1:]
		}
	}
}

// examineWave examines the first wave of stages. It stops short after a stage that holds up the
// rest, or that writes something which their rehearsals depend on.
func (p *pass) examineWave(ctx context.Context, stages [][]*item) (wave []examined) {
	written := map[key]bool{}
	for i, stage := range stages {
		at := stage[0].member.place
		if i > 0 && (at.wave != wave[0].place.wave || slices.ContainsFunc(stage, func(it *item) bool { return written[it.key.object()] })) {
			break
		}
		open := p.keepQueued(where(stage, func(it *item) bool { return it.phase == Pending }))
		allowed := p.accessTo(at)
		decisions := p.examiner(open).members(ctx, open, allowed)
		wave = append(wave, examined{at, allowed, decisions})
		if slices.ContainsFunc(decisions, func(d *decision) bool { return !d.goesAhead() || d.unsettles() }) {
			break
		}
		for _, d := range where(decisions, func(d *decision) bool { return d.verdict == change }) {
			written[d.key.object()] = true
		}
	}
	return wave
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
			// It waits for something further back, which has set the limit already.
		case it.phase != Synced && (!it.blocksOnlyItself || earlierWave):
			return lookOnly
		case it.health.Reason == "":
		case kinds.For(it.key.kind).DefinesKinds, earlierWave && p.options.WaitForHealth:
			allowed = repairOnly
		}
	}
	return allowed
}

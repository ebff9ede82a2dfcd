package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

const (
	// Drift that follows a repair within fightGap continues a fight. After fightRounds, repairs back off.
	fightGap      = 30 * time.Second
	fightRounds   = 4
	firstFightGap = 5 * time.Second
	lastFightGap  = 5 * time.Minute
)

// fight is a run of repairs that somebody keeps undoing.
type fight struct {
	rounds                int
	repairedAt, driftedAt time.Time
}

// pause returns how long the next repair has to wait.
func (f *fight) pause(now time.Time) time.Duration {
	if !f.driftedAt.After(f.repairedAt) {
		f.driftedAt = now
	}
	if f.driftedAt.Sub(f.repairedAt) > fightGap {
		f.rounds = 0
	}
	if f.rounds < fightRounds {
		return 0
	}
	return f.repairedAt.Add(min(firstFightGap<<min(f.rounds-fightRounds, 10), lastFightGap)).Sub(now)
}

func (f *fight) repaired(now time.Time) { f.rounds, f.repairedAt = f.rounds+1, now }

// backOffFromFight holds a repair back if too many have been undone.
func (p *pass) backOffFromFight(d *decision) {
	pause := d.cached.fight.pause(time.Now())
	if pause <= 0 {
		return
	}
	rival := "something keeps deleting it"
	if d.live != nil {
		rival = "the manager " + refusal.ShortList(rivals(d)) + " keeps changing it"
	}
	d.blocksOnlyItself = true
	p.mark(d.item, v1alpha1.ReasonContested, fmt.Sprintf("%s, so repairs are backing off. Stop that, or leave the field to it with spec.ignoreFields.", rival))
	p.retryIn(pause)
}

// rivals names who set the drifted fields or, if they were removed, who wrote last.
func rivals(d *decision) []string {
	if len(d.plan.Rivals) > 0 {
		return slices.Compact(d.plan.Rivals)
	}
	name, latest := "unknown (it only removes fields, which leaves no trace)", time.Time{}
	for _, entry := range d.live.GetManagedFields() {
		if entry.Manager != d.member.target.Manager && entry.Subresource != "status" && entry.Time != nil && entry.Time.After(latest) &&
			!entry.Time.Time.Before(d.cached.fight.repairedAt.Truncate(time.Second)) {
			name, latest = entry.Manager, entry.Time.Time
		}
	}
	return []string{name}
}

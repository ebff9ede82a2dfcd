package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
)

const (
	// Drift that follows a repair within fightGap continues a fight. After fightRounds, repairs back off.
	fightGap      = 30 * time.Second
	fightRounds   = 4
	firstFightGap = 5 * time.Second
	lastFightGap  = 5 * time.Minute

	// remover stands for whoever removes a field, which the server does not record.
	remover = "that removes its fields"
)

// fight is a run of repairs that somebody keeps undoing.
type fight struct {
	rounds                int
	repairedAt, driftedAt time.Time
	// restsUntil keeps each write of the other side from costing a rehearsal and a journal.
	restsUntil time.Time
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

// noteRepair counts a repair, and returns the end of the sentence about it. before is nil if the object was missing.
func (p *pass) noteRepair(d *decision, before *unstructured.Unstructured) string {
	d.cached.fight.repaired(time.Now())
	if before == nil {
		return " to undo drift"
	}
	if d.record.Patch != nil && before.GetUID() == d.record.UID {
		patch.NoteReverts(d.record.Patch, d.reverters, p.Clock.Now())
	}
	text := " to undo drift"
	if fields := replace.ChangedFields(before, d.plan.Result); len(fields) > 0 {
		text += " in " + refusal.ShortList(fields)
	}
	if len(d.plan.Rivals) == 0 {
		// The server does not record who removes a field.
		return text
	}
	return text + ", which the manager " + refusal.ShortList(slices.Compact(d.plan.Rivals)) + " changed"
}

// giveWay stops a patch whose values one manager keeps changing, however slowly.
func (p *pass) giveWay(d *decision) bool {
	status := d.record.Patch
	if status == nil || d.live.GetUID() != d.record.UID && status.ContestedBy == "" {
		return false
	}
	if d.reverters = d.plan.Rivals; len(d.reverters) == 0 {
		d.reverters = []string{remover}
	}
	if status.ContestedBy = patch.Opponent(status, d.reverters, p.Clock.Now()); status.ContestedBy == "" {
		return false
	}
	p.markContested(d.item, fmt.Sprintf("the manager %s has changed its values three times in three hours, so the patch has stopped. "+
		"Patch what that manager applies the object from, or have it ignore these fields. Then edit the patch, or retry it with kubectl forcesync sync.", status.ContestedBy))
	return true
}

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
	p.markContested(d.item, fmt.Sprintf("%s, so repairs are backing off. Stop that, or leave the field to it with spec.ignoreFields.", rival))
	p.retryIn(pause)
}

func (p *pass) markContested(it *item, message string) {
	it.blocksOnlyItself = true
	p.mark(it, v1alpha1.ReasonContested, message)
	it.cached.fight.restsUntil = time.Now().Add(it.cached.trouble.pollDelay(v1alpha1.ReasonContested))
}

// restAfterLostRace is for a rival that writes faster than a repair takes, so that none succeeds and counts as a round.
func (it *item) restAfterLostRace(err error) {
	if errors.Is(err, replace.ErrChanged) || apierrors.IsConflict(err) {
		it.cached.fight.restsUntil = time.Now().Add(it.cached.trouble.delay(v1alpha1.ReasonRetrying))
	}
}

// keepResting leaves as they are the items that somebody fights for and that were looked at a moment ago. It returns the others.
func (p *pass) keepResting(items []*item) []*item {
	return where(items, func(it *item) bool {
		rest, reason := time.Until(it.cached.fight.restsUntil), it.record.Reason
		if rest <= 0 || reason != v1alpha1.ReasonContested && reason != v1alpha1.ReasonRetrying || it.isEdited() || it.record.InFlight() {
			return true
		}
		it.phase, it.blocksOnlyItself, it.retrying = PhaseOf(reason), reason == v1alpha1.ReasonContested, reason == v1alpha1.ReasonRetrying
		p.retryIn(rest)
		return false
	})
}

// rivals names who set the drifted fields or, if they were removed, who wrote last.
func rivals(d *decision) []string {
	if len(d.plan.Rivals) > 0 {
		return slices.Compact(slices.Clone(d.plan.Rivals))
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

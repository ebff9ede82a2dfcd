package rollout

import (
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/replace"
)

// verdict is what examining an item has found.
type verdict int

const (
	// failed has the error, which may be a refusal.
	failed verdict = iota
	// notYet means that the item's turn has not come.
	notYet
	// unchanged is an object that the watch has seen no change of, and matches one that was read.
	unchanged
	matches
	// hasRun is a Job that has run for its revision, and is gone.
	hasRun
	terminating
	// change has a rehearsed plan. A recreate also has a request, and may have a hold.
	change

	// The rest are for what has left the set. forget needs no write, and release only takes our ownership off.
	forget
	release
	// prune has a request and findings, and may have a hold.
	prune
	// endPatch has a plan.
	endPatch
)

// decision is the outcome of examining an item. Making one writes nothing, and changes no record.
type decision struct {
	*item
	verdict verdict
	err     error

	plan replace.Plan
	// saved is set if a patch's earlier values have to be stored before its plan is carried out.
	saved *patch.Saved
	run   *replace.Run

	request  policy.Delete
	rules    policy.Rules
	hold     *policy.Hold
	findings kinds.Findings

	// remark ends the sentence about a release or the end of a patch, and warns makes that a Warning.
	remark string
	warns  bool
	// notes are what a plan has to say beside the findings.
	notes []string
	// heir is the set that takes over an object which is released.
	heir string
	// paused means that it is released only because it is paused.
	paused bool
	// reverters are who has undone a patch that is made again.
	reverters []string
	// journalLost means that a patch's earlier values have been deleted.
	journalLost bool
}

// isRepair reports a change that neither an edit nor the approval of another run has asked for.
func (d *decision) isRepair() bool {
	return !d.isEdited() && (d.stored == nil || !d.rules.Reruns(*d.stored))
}

package rollout

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Report is the outcome of a call. No message in it says how to approve: each front words that.
type Report struct {
	// Objects and History are the next State.
	Objects []Object
	History []v1alpha1.HistoryEntry
	// Changes are set by Plan.
	Changes []Change
	// Problem is why the set could not be compared with the cluster.
	Problem *refusal.Error
	// Synced is how many of the Members match.
	Synced, Members int

	// Worst is the worst phase of any object.
	Worst Verdict
	// Health is the worst health of a synced object: Synced, Working or Refused.
	Health Verdict
	// Work is what is under way, if its Phase is Working.
	Work Verdict

	// NextBatch means that queued replacements start at once.
	NextBatch bool
	// RetryIn is 0 if nothing needs another look before the watches report a change.
	RetryIn  time.Duration
	Events   []Event
	Finished []Finished
}

// Object is a record, and how its object stands.
type Object struct {
	v1alpha1.ObjectStatus
	Phase Phase
	// Live is the object, if the call has read or written it.
	Live *unstructured.Unstructured
}

// Verdict is a phase, with the reason and the message for a condition.
type Verdict struct {
	Phase   Phase
	Reason  string
	Message string
}

// Event is something for people to know about an object.
type Event struct {
	Warning bool
	// Refusal means that the object has just been refused or held.
	Refusal bool
	Reason  string
	Message string
	Object  tenant.Ref
	UID     types.UID
}

// Finished is a replacement that has ended.
type Finished struct {
	Kind    string
	Outcome v1alpha1.Outcome
	// Absence is 0 if it was not seen.
	Absence time.Duration
}

// State returns what to store.
func (r *Report) State() State {
	state := State{History: slices.Clone(r.History)}
	for _, object := range r.Objects {
		state.Records = append(state.Records, object.ObjectStatus)
	}
	return state
}

// RetryAfter brings the next look forward. A delay of 0 asks for none.
func (r *Report) RetryAfter(delay time.Duration) {
	if delay > 0 && (r.RetryIn == 0 || delay < r.RetryIn) {
		r.RetryIn = delay
	}
}

// Verdict returns how the set stands because of its Problem.
func (r *Report) Verdict() Verdict {
	return Verdict{PhaseOf(r.Problem.Reason), r.Problem.Reason, clip(r.Problem.Message)}
}

// snapshot is the report of a pass that is still at work.
func (p *pass) snapshot() *Report {
	report := p.report
	items := where(p.items, func(it *item) bool { return !it.dropped })
	members := where(items, (*item).isMember)
	synced := where(members, func(it *item) bool { return it.phase == Synced })
	report.Objects, report.Members, report.Synced = p.objects(items), len(members), len(synced)
	report.Worst, report.Health = worst(items, (*item).verdict), worst(synced, p.healthVerdict)
	report.Work = worst(where(items, func(it *item) bool { return it.phase == Working || it.underWay() && it.phase > Working && !it.timedOut }), (*item).verdict)
	report.Work.Phase = min(report.Work.Phase, Working)
	return &report
}

func (p *pass) summarize() *Report {
	if p.followsMore.Load() {
		p.follow()
	}
	p.Cache.reserve(p.awaitedCreates())
	report := p.snapshot()
	queued := slices.ContainsFunc(p.items, func(it *item) bool { return it.phase == Working && it.cached.queued != "" })
	if report.NextBatch = queued && len(report.Finished) > 0; report.NextBatch {
		report.RetryAfter(time.Millisecond)
	}
	return report
}

func (it *item) verdict() Verdict { return Verdict{it.phase, it.record.Reason, it.record.Message} }

func (p *pass) healthVerdict(it *item) Verdict {
	if it.claimsOverdue {
		return Verdict{Refused, it.record.Reason, it.record.Message}
	}
	if it.health.Reason == "" || !p.options.WaitForHealth {
		return Verdict{Phase: Synced}
	}
	message := clip(it.String() + ": " + it.health.Message)
	if it.record.Reason == it.health.Reason {
		message = it.record.Message
	}
	return Verdict{PhaseOf(it.health.Reason), it.health.Reason, message}
}

// worst returns the first of the worst verdicts, and counts the others in that phase.
func worst(items []*item, judge func(*item) Verdict) Verdict {
	found, others := Verdict{Phase: Synced}, 0
	for _, it := range items {
		verdict := judge(it)
		// A queued object waits for another, which is the one to name.
		if verdict.Phase > found.Phase || verdict.Phase == found.Phase && found.Reason == v1alpha1.ReasonQueued && verdict.Reason != found.Reason {
			if verdict.Phase > found.Phase {
				others = -1
			}
			found = verdict
		}
		if verdict.Phase == found.Phase {
			others++
		}
	}
	if found.Phase > Synced && others > 0 {
		found.Message = fmt.Sprintf("%s (%d more in status.objects.)", found.Message, others)
	}
	return found
}

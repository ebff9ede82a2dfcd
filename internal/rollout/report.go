package rollout

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Report is the outcome of a pass.
type Report struct {
	Objects        []v1alpha1.ObjectStatus
	History        []v1alpha1.HistoryEntry
	SourceRevision string
	RequestedAt    string
	// Matching is how many members are synced, out of how many.
	Matching string

	// Sync is the worst state of the set or of any object.
	Sync Verdict
	// Health is the worst health of a synced object: Synced, Working or Refused.
	Health Verdict
	// Work is what is under way, if its State is Working.
	Work Verdict

	// Unfinished means that the ForceSync needs its finalizer.
	Unfinished bool
	// Abandoned names what a deleted ForceSync has given up on. Its journal is to be kept.
	Abandoned string
	// NextBatch means that queued replacements start at once.
	NextBatch bool
	// RetryIn is 0 if nothing needs another look before the interval ends.
	RetryIn  time.Duration
	Events   []Event
	Finished []Finished
}

// Verdict is a state, with the reason and the message for a condition.
type Verdict struct {
	State   State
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

// snapshot is the report of a pass that is still at work.
func (p *pass) snapshot() *Report {
	report := p.report
	p.describeItems(&report)
	return &report
}

func (p *pass) summarize() *Report {
	for _, it := range where(p.items, func(it *item) bool { return it.cached.unlaunched }) {
		it.record.Launch = nil
	}
	p.describeItems(&p.report)
	queued := slices.ContainsFunc(p.items, func(it *item) bool { return it.state == Working && it.record.Reason == v1alpha1.ReasonQueued })
	if p.report.NextBatch = queued && len(p.report.Finished) > 0; p.report.NextBatch {
		// Letting go of the finalizer for that moment would cost two writes of the whole ForceSync.
		p.report.Unfinished = true
		p.retryIn(time.Millisecond)
	}
	if problem, conditions := p.problem, p.ForceSync.Status.Conditions; problem != nil && p.report.Sync.Reason == problem.Reason && p.report.Sync.State >= Held &&
		!slices.ContainsFunc(conditions, func(c metav1.Condition) bool { return c.Message == p.report.Sync.Message }) {
		p.emit(Event{Warning: true, Refusal: true, Reason: problem.Reason, Message: clip(problem.Message)})
	}
	return &p.report
}

func (p *pass) describeItems(report *Report) {
	items := where(p.items, func(it *item) bool { return !it.dropped })
	report.Objects = p.records(items)
	report.Unfinished = len(items) > 0 && (p.deleting() || p.takesObjectsAlong() || slices.ContainsFunc(items, (*item).unfinished))

	members := where(items, func(it *item) bool { return it.member != nil })
	synced := where(members, func(it *item) bool { return it.state == Synced })
	report.Matching = fmt.Sprintf("%d/%d", len(synced), len(members))
	if p.set == nil || p.spec.Suspend || p.deleting() {
		// Nothing was compared.
		report.Matching = fmt.Sprintf("?/%d", len(items))
	}
	report.Work = worst(where(items, func(it *item) bool { return it.state == Working || it.underWay() && it.state > Working }), (*item).verdict)
	report.Work.State = min(report.Work.State, Working)
	report.Health = worst(synced, p.healthVerdict)
	report.Sync = p.syncVerdict(items, report)
}

func (p *pass) syncVerdict(items []*item, report *Report) Verdict {
	verdict := worst(items, (*item).verdict)
	switch {
	case p.deleting() && verdict.State < Working && p.Client != nil:
		return Verdict{Working, v1alpha1.ReasonPruning, "The ForceSync is being deleted."}
	case verdict.State == Refused, (p.deleting() || p.spec.Suspend) && verdict.State >= Working:
		return verdict
	case p.spec.Suspend && !p.deleting():
		return Verdict{Planned, v1alpha1.ReasonSuspended, "Syncing is suspended. Set spec.suspend: false to go on."}
	case p.problem != nil:
		return Verdict{stateFor(p.problem.Reason), p.problem.Reason, clip(p.problem.Message)}
	case verdict.State >= Working:
		return verdict
	case p.dryRun:
		return Verdict{Planned, v1alpha1.ReasonDryRun, describePlan(items)}
	case slices.ContainsFunc(items, func(it *item) bool { return it.state == Pending }):
		if report.Health.State > Synced {
			return report.Health
		}
		return Verdict{Working, v1alpha1.ReasonApplying, "Waiting for earlier objects to take effect."}
	}
	verdict = Verdict{Synced, v1alpha1.ReasonSynced, "Every object matches its manifest."}
	if at := slices.IndexFunc(items, func(it *item) bool { return it.record.Reason != "" && it.record.Reason != report.Health.Reason }); at >= 0 {
		verdict.Message = clip(verdict.Message + " " + items[at].record.Message)
	}
	return verdict
}

func (it *item) verdict() Verdict { return Verdict{it.state, it.record.Reason, it.record.Message} }

func (p *pass) healthVerdict(it *item) Verdict {
	if it.health.Reason == "" || p.spec.Readiness != v1alpha1.ReadinessHealthy || p.dryRun {
		return Verdict{State: Synced}
	}
	message := clip(it.String() + ": " + it.health.Message)
	if it.record.Reason == it.health.Reason {
		message = it.record.Message
	}
	return Verdict{stateFor(it.health.Reason), it.health.Reason, message}
}

// worst returns the first of the worst verdicts, and counts the others in that state.
func worst(items []*item, judge func(*item) Verdict) Verdict {
	found, others := Verdict{State: Synced}, 0
	for _, it := range items {
		verdict := judge(it)
		// A queued object waits for another, which is the one to name.
		if verdict.State > found.State || verdict.State == found.State && found.Reason == v1alpha1.ReasonQueued && verdict.Reason != found.Reason {
			if verdict.State > found.State {
				others = -1
			}
			found = verdict
		}
		if verdict.State == found.State {
			others++
		}
	}
	if found.State > Synced && others > 0 {
		found.Message = fmt.Sprintf("%s (%d more in status.objects.)", found.Message, others)
	}
	return found
}

func describePlan(items []*item) string {
	counts := map[v1alpha1.Action]int{}
	for _, it := range items {
		counts[it.record.Action]++
	}
	return fmt.Sprintf("Dry run: %d to create, %d to update, %d to recreate, %d to delete. The plan is in status.objects.",
		counts[v1alpha1.ActionCreate], counts[v1alpha1.ActionUpdate], counts[v1alpha1.ActionRecreate], counts[v1alpha1.ActionDelete])
}

// Package rollout syncs a whole set: its sources, stages, health, replacements and pruning.
package rollout

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/utils/clock"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Input is what one pass over a ForceSync needs.
type Input struct {
	// ForceSync is only read.
	ForceSync *v1alpha1.ForceSync
	// Client is nil if there is nobody to act as, and Obstacle then says why.
	Client    *tenant.Client
	Obstacle  error
	Ledger    Ledger
	Memory    *Memory
	Clock     clock.PassiveClock
	NodePorts utilnet.PortRange
}

// Ledger is what a pass asks of the operator, which does it in its own name.
type Ledger struct {
	// Confirm fails if the ForceSync has changed since it was read.
	Confirm func(context.Context) error
	// Commit stores the finalizer, the batch and the report, in that order, under the same condition.
	Commit func(ctx context.Context, report *Report, id string, batch journal.Batch) error
	// Read returns a batch that the status names.
	Read func(ctx context.Context, id string) (journal.Batch, error)
	// Exists reports whether there is a ForceSync of this name.
	Exists func(ctx context.Context, owner types.NamespacedName) (bool, error)
	// NamespaceTerminating reports on the ForceSync's own namespace.
	NamespaceTerminating func(context.Context) bool
}

type pass struct {
	Input
	spec *v1alpha1.ForceSyncSpec
	// owner is the value of the owner annotation.
	owner     string
	approvals []string
	// thorough means that the watches are not trusted, and every object is read.
	thorough bool
	dryRun   bool
	preview  *Request

	// set is nil if problem kept it from being loaded.
	set     *set
	problem *refusal.Error
	items   []*item

	confirm func() error
	batches sync.Map

	mu     sync.Mutex
	report Report
}

// Run takes a ForceSync as far as it can go without waiting.
func Run(ctx context.Context, input Input) *Report {
	p := newPass(ctx, input)
	p.load(ctx)
	if p.Client != nil {
		p.resumeReplacements(ctx)
		switch {
		case p.deleting():
			p.leave(ctx)
		case p.set != nil && !p.spec.Suspend:
			p.endPatches(ctx, p.departed())
			p.syncStages(ctx)
			p.prune(ctx)
		}
		p.callOffReplacements(ctx)
	} else {
		p.strand()
	}
	if p.deleting() {
		p.letGo(ctx)
	}
	return p.summarize()
}

func newPass(ctx context.Context, input Input) *pass {
	fs := input.ForceSync
	p := &pass{Input: input, spec: &fs.Spec, owner: fs.Namespace + "/" + fs.Name, dryRun: fs.Spec.DryRun}
	p.approvals = ApprovalIDs(fs.Annotations[v1alpha1.AnnotationApprove])
	p.confirm = sync.OnceValue(func() error {
		if err := p.Ledger.Confirm(ctx); err != nil {
			return operatorError(err)
		}
		return nil
	})
	p.thorough = p.Memory.begin(fs)
	p.report = Report{
		History: slices.Clone(fs.Status.History), SourceRevision: fs.Status.SourceRevision, RequestedAt: fs.Status.LastHandledRequestedAt,
	}
	return p
}

// load reads the set, and pairs it with the status.
func (p *pass) load(ctx context.Context) {
	err := p.Obstacle
	if p.Client != nil {
		// A watch has to be in place before the read, or a change between the two is missed.
		p.Memory.follow(p.Client, append(p.sourceRefs(), p.Memory.targets...))
		p.set, err = p.loadSet(ctx)
	}
	if err != nil {
		p.problem = refusal.Explain(err, redact.For())
		p.retryIn(p.Memory.trouble.delay(p.problem.Reason))
	} else {
		p.Memory.trouble = streak{}
	}
	p.gatherItems()
	p.follow()
}

func (p *pass) follow() {
	if p.Client == nil {
		p.Memory.Close()
		return
	}
	p.Memory.targets = p.Memory.targets[:0]
	for _, it := range p.items {
		p.Memory.targets = append(p.Memory.targets, it.ref())
		for _, leftover := range it.record.Leftovers {
			p.Memory.targets = append(p.Memory.targets, kinds.OrphanRef(it.record.Namespace, leftover))
		}
	}
	p.Memory.follow(p.Client, append(p.sourceRefs(), p.Memory.targets...))
}

// strand reports the replacements that cannot go on without an account.
func (p *pass) strand() {
	for _, it := range p.items {
		if it.owed() && p.problem.Reason == v1alpha1.ReasonServiceAccountNotFound {
			p.mark(it, v1alpha1.ReasonDenied, "the work under way cannot be finished: "+p.problem.Message)
		}
	}
}

func (p *pass) deleting() bool { return p.ForceSync.DeletionTimestamp != nil }

// survey returns a fresh view of the cluster for the work on a stage.
func (p *pass) survey(stage ...*item) *kinds.Survey {
	changing := map[tenant.Ref]bool{}
	for _, it := range stage {
		changing[it.ref()] = changing[it.ref()] || it.member == nil || it.member.target.Revision != it.record.Revision
	}
	survey := &kinds.Survey{Client: p.Client, NodePorts: p.NodePorts, Changing: changing, Planned: map[tenant.Ref]bool{}}
	for _, it := range p.items {
		if it.member != nil {
			survey.Manifests = append(survey.Manifests, it.member.target.Manifest)
		}
		if p.dryRun && it.plan.Action == v1alpha1.ActionCreate {
			survey.Planned[it.ref()] = true
		}
	}
	return survey
}

func (p *pass) blockedAfter() time.Duration {
	return time.Duration(p.spec.Force.BlockedAfterSeconds) * time.Second
}

func where(items []*item, keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !keep(it) })
}

// departed returns the items that have left the set.
func (p *pass) departed() []*item {
	return where(p.items, func(it *item) bool { return it.member == nil })
}

func (p *pass) retryIn(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if delay > 0 && (p.report.RetryIn == 0 || delay < p.report.RetryIn) {
		p.report.RetryIn = delay
	}
}

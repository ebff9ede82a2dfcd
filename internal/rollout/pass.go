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
	Store     Store
	Cache     *Cache
	Clock     clock.PassiveClock
	NodePorts utilnet.PortRange
}

// Store is what a pass asks of the operator, which does it in its own name.
type Store struct {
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
	// fullResync means that the watches are not trusted, and every object is read.
	fullResync bool
	dryRun     bool
	preview    *Request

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
		p.reportNoAccount()
	}
	if p.deleting() {
		p.abandon(ctx)
	}
	return p.summarize()
}

func newPass(ctx context.Context, input Input) *pass {
	fs := input.ForceSync
	p := &pass{Input: input, spec: &fs.Spec, owner: fs.Namespace + "/" + fs.Name, dryRun: fs.Spec.DryRun}
	p.approvals = ApprovalIDs(fs.Annotations[v1alpha1.AnnotationApprove])
	p.confirm = sync.OnceValue(func() error {
		if err := p.Store.Confirm(ctx); err != nil {
			return operatorError(err)
		}
		return nil
	})
	p.fullResync = p.Cache.begin(fs)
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
		p.Cache.follow(p.Client, append(p.sourceRefs(), p.Cache.targets...))
		p.set, err = p.loadSet(ctx)
	}
	if err != nil {
		p.problem = refusal.Explain(err, redact.For())
		p.retryIn(p.Cache.trouble.delay(p.problem.Reason))
	} else {
		p.Cache.trouble = backoff{}
	}
	p.gatherItems()
	p.follow()
}

func (p *pass) follow() {
	if p.Client == nil {
		p.Cache.Close()
		return
	}
	p.Cache.targets = p.Cache.targets[:0]
	for _, it := range p.items {
		p.Cache.targets = append(p.Cache.targets, it.ref())
		for _, leftover := range it.record.Leftovers {
			p.Cache.targets = append(p.Cache.targets, kinds.OrphanRef(it.record.Namespace, leftover))
		}
	}
	p.Cache.follow(p.Client, append(p.sourceRefs(), p.Cache.targets...))
}

// reportNoAccount reports the replacements that cannot go on without an account.
func (p *pass) reportNoAccount() {
	for _, it := range p.items {
		if it.unfinished() && p.problem.Reason == v1alpha1.ReasonServiceAccountNotFound {
			p.mark(it, v1alpha1.ReasonDenied, "the work under way cannot be finished: "+p.problem.Message)
		}
	}
}

func (p *pass) deleting() bool { return p.ForceSync.DeletionTimestamp != nil }

// lookups returns a fresh view of the cluster for the work on a stage.
func (p *pass) lookups(stage ...*item) *kinds.Lookups {
	changing := map[tenant.Ref]bool{}
	for _, it := range stage {
		changing[it.ref()] = changing[it.ref()] || it.member == nil || it.member.target.Revision != it.record.Revision
	}
	lookups := &kinds.Lookups{Client: p.Client, NodePorts: p.NodePorts, Changing: changing, Planned: map[tenant.Ref]bool{}}
	for _, it := range p.items {
		if it.member != nil {
			lookups.Manifests = append(lookups.Manifests, it.member.target.Manifest)
		}
		if p.dryRun && it.plan.Action == v1alpha1.ActionCreate {
			lookups.Planned[it.ref()] = true
		}
	}
	return lookups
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

package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

// outagePatience keeps one failed request from making a deleted ForceSync give up.
const outagePatience = time.Minute

// takesObjectsAlong reports whether deleting the ForceSync deletes its objects.
func (p *pass) takesObjectsAlong() bool {
	return p.spec.DeletionPolicy == v1alpha1.DeletionPolicyDelete && !p.dryRun
}

// leave does what a deleted ForceSync owes, once its replacements are finished.
func (p *pass) leave(ctx context.Context) {
	for _, it := range p.items {
		// Without a set, the spec's last word on an ending has not reached the record.
		at := slices.IndexFunc(p.spec.Patches, func(spec v1alpha1.Patch) bool { return spec.Name == it.key.patch })
		if at >= 0 && p.set == nil {
			it.record.Patch.OnDelete, it.record.Patch.TransferTo = p.spec.Patches[at].OnDelete, p.spec.Patches[at].TransferTo
		}
	}
	p.endPatches(ctx, p.items)
	p.remove(ctx, where(p.items, isIdleObject), p.takesObjectsAlong())
}

// abandon gives up what a deleted ForceSync cannot finish: at once if its namespace is terminating,
// else after blockedAfterSeconds. A delete that is merely blocked is waited for.
func (p *pass) abandon(ctx context.Context) {
	for _, it := range p.items {
		it.dropped = it.dropped || p.Client == nil && !it.unfinished() && (it.record.UID == "" || !p.takesObjectsAlong())
	}
	remaining := where(p.items, func(it *item) bool { return !it.dropped })
	if len(remaining) == 0 {
		return
	}
	terminating := p.Store.NamespaceTerminating(ctx)
	patience := p.blockedAfter() - p.Clock.Since(p.ForceSync.DeletionTimestamp.Time)
	p.retryIn(patience)
	doomed := func(it *item) bool { return terminating && it.record.Namespace == p.ForceSync.Namespace }
	stuck := func(it *item) bool {
		switch it.record.Reason {
		case v1alpha1.ReasonDeletionBlocked:
			return terminating
		case v1alpha1.ReasonRetrying:
			// An outage is no reason to leave an object missing while there is still an account to create it.
			return !it.record.InFlight() && it.cached.trouble.age(it.record.Reason) >= min(p.blockedAfter(), outagePatience)
		}
		return p.Client == nil || it.state >= Held || it.record.Reason == v1alpha1.ReasonHandingOver
	}
	var abandoned []string
	for _, it := range remaining {
		switch {
		case doomed(it):
		case stuck(it) && (terminating || patience <= 0):
			abandoned = append(abandoned, it.String())
		case it.state != Pending:
			return
		}
	}
	for _, it := range remaining {
		if it.dropped = doomed(it) || len(abandoned) > 0; it.dropped {
			// What only waited its turn behind it gets that turn in the next pass.
			p.retryIn(time.Millisecond)
		}
	}
	if len(abandoned) > 0 {
		p.report.Abandoned = refusal.ShortList(abandoned)
	}
}

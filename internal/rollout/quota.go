package rollout

import (
	"context"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
)

// budgets returns one for each namespace with a replacement, planned or under way.
func (p *pass) budgets() map[string]*kinds.Budget {
	lookups, budgets := p.lookups(), map[string]*kinds.Budget{}
	for _, it := range p.items {
		namespace, deleted := it.key.namespace, it.record.InFlight() && !it.undeleted && it.cached.replacement != nil
		if budgets[namespace] == nil && namespace != "" && (deleted || it.plan.Recreate != nil) {
			budgets[namespace] = &kinds.Budget{Lookups: lookups, Namespace: namespace}
		}
		if deleted && namespace != "" {
			old := it.cached.replacement.Old()
			if it.record.Replacement.Step != v1alpha1.StepWaitingForDeletion {
				old = nil
			}
			next, _ := it.cached.replacement.Next()
			budgets[namespace].Reserve(old, next)
		}
	}
	return budgets
}

// fitsBudget reports whether a change leaves room for every replacement's create. If not, it waits
// and is rehearsed again.
func (p *pass) fitsBudget(ctx context.Context, budget *kinds.Budget, it *item) bool {
	if it.cached.awaitsQuota = false; budget == nil {
		return true
	}
	fullQuota, err := budget.Grant(ctx, it.live, it.plan.Result)
	if err != nil {
		p.fail(it, err)
	} else if fullQuota != "" {
		it.cached.awaitsQuota = true
		p.mark(it, v1alpha1.ReasonApplying, "waiting for other changes to finish, because the quota "+fullQuota+" has no room for all at once.")
	}
	return err == nil && fullQuota == ""
}

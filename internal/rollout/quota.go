package rollout

import (
	"context"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
)

// withinQuotas returns the changes that leave room for every replacement's create. The others wait,
// and are rehearsed again.
func (p *pass) withinQuotas(ctx context.Context, changes []*item) []*item {
	survey, budgets := p.survey(), map[string]*kinds.Budget{}
	for _, it := range p.items {
		namespace, deleted := it.key.namespace, it.record.InFlight() && !it.undeleted && it.memo.replacement != nil
		if budgets[namespace] == nil && namespace != "" && (deleted || it.plan.Recreate != nil) {
			budgets[namespace] = &kinds.Budget{Survey: survey, Namespace: namespace}
		}
		if deleted && namespace != "" {
			old := it.memo.replacement.Old()
			if it.record.Replacement.Step != v1alpha1.StepWaitingForDeletion {
				old = nil
			}
			next, _ := it.memo.replacement.Next()
			budgets[namespace].Reserve(old, next)
		}
	}
	return where(changes, func(it *item) bool {
		budget := budgets[it.key.namespace]
		if budget == nil {
			return true
		}
		fullQuota, err := budget.Grant(ctx, it.live, it.plan.Result)
		if err != nil {
			p.fail(it, err)
		} else if fullQuota != "" {
			p.mark(it, v1alpha1.ReasonApplying, "waiting for other changes to finish, because the quota "+fullQuota+" has no room for all at once.")
		}
		return err == nil && fullQuota == ""
	})
}

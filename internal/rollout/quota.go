package rollout

import (
	"context"

	"github.com/forcesync/forcesync/internal/kinds"
)

// refuseOverruns stops a stage whose changes each fit their quotas, but not together.
func (p *pass) refuseOverruns(ctx context.Context, survey *kinds.Survey, stage []*item) {
	changes := where(stage, func(it *item) bool { return it.plan.Result != nil && it.key.namespace != "" })
	recreates := where(changes, func(it *item) bool { return it.plan.Recreate != nil && it.state < Held })
	demands := map[string]*kinds.Demand{}
	for _, it := range recreates {
		demands[it.key.namespace] = &kinds.Demand{Survey: survey}
	}
	for _, it := range changes {
		if demand := demands[it.key.namespace]; demand != nil {
			demand.Add(it.live, it.plan.Result)
		}
	}
	p.each(recreates, func(it *item) error { return demands[it.key.namespace].Check(ctx, it.plan.Result) })
}

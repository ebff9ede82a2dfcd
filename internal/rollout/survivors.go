package rollout

import (
	"context"
	"slices"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
)

// survivors are the protected or paused custom resources and the paused workloads that outlive a
// removed set, and what stays for their sake. Without its operator, nobody would ever take a
// finalizer off such a resource.
type survivors struct {
	resources, spared []*decision
}

// spare takes a stage's survivors out of its decisions. From the first workload on nothing is
// deleted, because an operator needs its configuration and its rights too.
func (s *survivors) spare(stage []*decision) (rest []*decision) {
	isWorkload := func(d *decision) bool { return kinds.MayBeOperator(d.key.kind) }
	needed, hasResource := len(s.spared) > 0 || slices.ContainsFunc(s.resources, isWorkload), len(where(s.resources, isWorkload)) < len(s.resources)
	for _, d := range stage {
		switch {
		case d.verdict == release && (d.hold != nil || d.paused) && kinds.MayNeedOperator(d.key.kind), d.paused && isWorkload(d):
			s.resources = append(s.resources, d)
		case d.verdict == prune && (needed || hasResource && isWorkload(d)):
			d.verdict, d.warns = release, true
			d.remark = ", because " + s.resources[0].String() + " stays, and may need it."
			s.spared = append(s.spared, d)
		default:
			rest = append(rest, d)
		}
	}
	return rest
}

// releaseSurvivors lets go of them last: until then, their records tell the next pass what to spare.
func (p *pass) releaseSurvivors(ctx context.Context, s survivors, waiting bool) {
	all := slices.Concat(s.resources, s.spared)
	if !waiting {
		p.depart(ctx, all)
		return
	}
	for _, d := range all {
		p.mark(d.item, v1alpha1.ReasonPending, "it is left in place once the other objects are gone.")
	}
}

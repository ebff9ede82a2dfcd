package rollout

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/tenant"
)

// growClaims leaves alone the claims of a patch's target, unless the patch sets their templates.
func (p *pass) growClaims(ctx context.Context, lookups *kinds.Lookups, it *item, object *unstructured.Unstructured) (*kinds.ClaimGrowth, error) {
	growth := &kinds.ClaimGrowth{Now: p.Clock.Now(), Lookups: lookups, Object: object, Claims: p.options.Force.VolumeClaims, Manager: p.options.FieldManager}
	setsTemplates := ownership.Has(it.member.target.Manifest, ownership.FieldPath("spec", "volumeClaimTemplates")) ||
		it.member.target.Patch.Names("volumeClaimTemplates")
	if !setsTemplates && (it.member.isPatch() || !kinds.IsCustom(object)) {
		return growth, nil
	}
	return growth, growth.Run(ctx)
}

// followStatefulSets has a custom resource looked at again when its operator replaces one of these.
func (p *pass) followStatefulSets(it *item, found map[tenant.Ref]types.UID) {
	known := it.cached.statefulSets
	if len(known)+len(found) == 0 {
		return
	}
	it.cached.statefulSets = map[tenant.Ref]types.UID{}
	for ref := range known {
		// It may be between its delete and its create.
		it.cached.statefulSets[ref] = ""
	}
	if maps.Copy(it.cached.statefulSets, found); len(it.cached.statefulSets) > len(known) {
		p.followsMore.Store(true)
	}
}

func (e *examiner) hasSameStatefulSets(it *item) bool {
	for ref, uid := range it.cached.statefulSets {
		if sighting, watched := e.follower.Peek(ref); watched && sighting.UID != uid {
			return false
		}
	}
	return true
}

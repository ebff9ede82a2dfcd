package kinds

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// rangeTries makes it all but certain that each range is picked, which can happen as rarely as one time in eight.
const rangeTries = 100

// AskEveryRange repeats a dry run that finds a clusterIP out of range. With several ServiceCIDRs,
// the server checks a dry run against a random one.
func AskEveryRange(dryRun func() (tenant.Reply, error)) (tenant.Reply, error) {
	for try := 1; ; try++ {
		if reply, err := dryRun(); try == rangeTries || !refusal.OutsideAddressRange(err) {
			return reply, err
		}
	}
}

// RehearsePost sends the create of body as a dry run, without what would collide with old.
func RehearsePost(ctx context.Context, client *tenant.Client, old, body *unstructured.Unstructured, manager string) (tenant.Reply, error) {
	if setAside := Of(body).SetAside; setAside != nil {
		body = body.DeepCopy()
		setAside(old, body)
	}
	return AskEveryRange(func() (tenant.Reply, error) {
		return client.Post(ctx, body, tenant.Write{Manager: manager, DryRun: true})
	})
}

// RehearseOld asks what the server would say to a create of the old object.
func (c *Change) RehearseOld(ctx context.Context) (tenant.Reply, error) {
	body, err := c.Definition()
	if err != nil {
		return tenant.Reply{}, err
	}
	return RehearsePost(ctx, c.Lookups.Client, c.Old, body, c.Manager)
}

package replace

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// freshTwin returns what the manifest would become if it were created now, by a dry run under
// another name. It returns nil if the server refuses that.
func (e *edit) freshTwin(ctx context.Context) (*unstructured.Unstructured, error) {
	if e.twin != nil {
		return e.twin.Object, nil
	}
	reply, err := rehearseTwin(ctx, e.survey.Client, e.live, e.target.Manifest, e.target.Manager)
	if err != nil && refusal.Transient(err) {
		return nil, err
	}
	e.twin = &reply
	return reply.Object, nil
}

func rehearseTwin(ctx context.Context, client *tenant.Client, live, body *unstructured.Unstructured, manager string) (tenant.Reply, error) {
	body = body.DeepCopy()
	// Some kinds allow no more than 52 characters.
	body.SetName(strings.TrimRight(body.GetName()[:min(len(body.GetName()), 40)], ".-") + "-" + rand.String(8))
	if setAside := kinds.Of(body).SetAside; setAside != nil {
		setAside(live, body)
	}
	return client.Post(ctx, body, tenant.Write{Manager: manager, DryRun: true})
}

// Foresee returns the new object of a rehearsal with the server's defaults, for a diff. Where the
// server will not show them, it returns the object as it would be sent.
func Foresee(ctx context.Context, client *tenant.Client, rehearsal *Rehearsal) *unstructured.Unstructured {
	entry := rehearsal.Entry
	reply, err := rehearseTwin(ctx, client, entry.Old, entry.New, entry.Manager)
	if err != nil {
		return entry.New
	}
	reply.Object.SetName(entry.New.GetName())
	if kind := kinds.Of(entry.New); kind.DropAddresses != nil {
		kind.DropAddresses(entry.New, reply.Object)
	}
	return reply.Object
}

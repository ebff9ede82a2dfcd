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

// Twin shows what defaults and admission would make of Body if it were created now, by a dry run
// under another name than Live's.
type Twin struct {
	Client     *tenant.Client
	Live, Body *unstructured.Unstructured
	Manager    string

	reply   *tenant.Reply
	refused error
}

// get returns nil if the server refuses the dry run, as it does under a full quota.
func (t *Twin) get(ctx context.Context) (*unstructured.Unstructured, error) {
	if t.reply == nil {
		body := t.Body.DeepCopy()
		// Some kinds allow no more than 52 characters.
		body.SetName(strings.TrimRight(body.GetName()[:min(len(body.GetName()), 40)], ".-") + "-" + rand.String(8))
		reply, err := kinds.RehearsePost(ctx, t.Client, t.Live, body, t.Manager)
		if refusal.Transient(err) {
			return nil, err
		}
		t.reply, t.refused = &reply, err
	}
	return t.reply.Object, nil
}

// WithDefaults returns the new object of a rehearsal with the server's defaults, for a diff. Where
// the server will not show them, it returns the object as it would be sent.
func WithDefaults(ctx context.Context, client *tenant.Client, rehearsal *Rehearsal) *unstructured.Unstructured {
	entry := rehearsal.Entry
	object, _ := (&Twin{Client: client, Live: entry.Old, Body: entry.New, Manager: entry.Manager}).get(ctx)
	if object == nil {
		return entry.New
	}
	object.SetName(entry.New.GetName())
	if kind := kinds.Of(entry.New); kind.DropAddresses != nil {
		kind.DropAddresses(entry.New, object)
	}
	return object
}

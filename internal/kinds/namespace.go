package kinds

import (
	"context"
	"fmt"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

func init() {
	register("", "Namespace", Kind{Assigned: []manifest.Pointer{{"spec", "finalizers"}}, Check: checkNamespace})
}

// notableKinds are the contents that an approver would most want to hear of.
var notableKinds = []tenant.Ref{
	{APIVersion: "v1", Kind: "PersistentVolumeClaim"}, {APIVersion: "v1", Kind: "Pod"}, {APIVersion: "v1", Kind: "Secret"},
	{APIVersion: "v1", Kind: "ConfigMap"}, {APIVersion: "v1", Kind: "Service"},
	{APIVersion: "apps/v1", Kind: "Deployment"}, {APIVersion: "apps/v1", Kind: "StatefulSet"},
}

func checkNamespace(ctx context.Context, change *Change) error {
	client := change.Lookups.Client
	if change.Old.GetName() == client.Actor.Account.Namespace {
		return refusal.New(v1alpha1.ReasonLockOut, "the namespace holds %s, which is needed to finish.", client.Actor.Account).With(refusal.UseOtherAccount)
	}
	var contents []string
	for _, collection := range notableKinds {
		collection.Namespace = change.Old.GetName()
		count, err := client.Count(ctx, collection)
		if err := change.unlessForbidden(err, "list what is in the namespace"); err != nil {
			return err
		}
		if count > 0 {
			contents = append(contents, counted(count, collection.Kind))
		}
	}
	loss := "everything in the namespace goes with it"
	if len(contents) > 0 {
		loss += ", including " + strings.Join(contents, ", ")
	}
	change.Losses = append(change.Losses, loss)
	return nil
}

func counted(count int64, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

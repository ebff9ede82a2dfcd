package kinds

import (
	"context"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

func init() {
	register("", "ServiceAccount", Kind{Assigned: []manifest.Pointer{{"secrets"}}, Check: checkServiceAccount})
}

func checkServiceAccount(_ context.Context, change *Change) error {
	if change.Lookups.Client.Actor.Account == (tenant.Account{Namespace: change.Old.GetNamespace(), Name: change.Old.GetName()}) {
		return refusal.New(v1alpha1.ReasonLockOut, "this is the account that makes the change, and it is needed to finish.").With(refusal.UseOtherAccount)
	}
	if change.New != nil {
		change.Cautions = append(change.Cautions, "the old account's tokens stop working, so restart the Pods that use it")
	}
	return nil
}

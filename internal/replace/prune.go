package replace

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// ReviewPrune finds out what it would cost to delete live for good. Its dry run is left to the caller.
func ReviewPrune(ctx context.Context, lookups *kinds.Lookups, live *unstructured.Unstructured, manager string, force Force) (policy.Delete, kinds.Findings, error) {
	request := policy.Delete{Purpose: policy.Prune, Object: tenant.RefOf(live), Deletion: tenant.Deletion{UID: live.GetUID()}, Protected: true}
	table, err := ownership.Of(live)
	if err != nil {
		return request, kinds.Findings{}, err
	}
	change := &kinds.Change{Lookups: lookups, Old: live, Manager: manager, Ours: writtenBy(table, manager), Propagation: force.Propagation}
	if err := change.Review(ctx); err != nil {
		return request, change.Findings, err
	}
	if change.UsedBy != "" {
		return request, change.Findings, refusal.New(v1alpha1.ReasonInUse,
			"it is to be deleted, but %s, so its delete would hang.%s%s The delete waits until it is no longer used.", change.UsedBy, change.Describe(), KeepPruned)
	}
	request.Protected, request.Deletion.Propagation, request.Deletion.GracePeriodSeconds = change.Protected(), change.Propagation, force.GracePeriodSeconds
	return request, change.Findings, nil
}

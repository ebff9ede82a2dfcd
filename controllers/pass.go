package controllers

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/source"
	"github.com/forcesync/forcesync/internal/tenant"
)

// load gives the runner its client, and returns the set.
func (r *reconciler) load(ctx context.Context, fs *v1alpha1.ForceSync, tracker *tracker, runner *rollout.Runner) rollout.Set {
	requestedAt := fs.Annotations[v1alpha1.AnnotationRequestedAt]
	asked := tracker.generation != fs.Generation || tracker.requestedAt != requestedAt
	resync := asked || tracker.nextResyncIn(fs) <= 0
	if resync {
		tracker.generation, tracker.requestedAt, tracker.resyncedAt = fs.Generation, requestedAt, time.Now()
		tracker.cache.Resync(asked)
	}
	var set rollout.Set
	var err error
	if runner.Client, err = r.tenantOf(ctx, fs, fs.Spec.ServiceAccountName, tracker); err == nil {
		set = tracker.sources.Load(ctx, runner.Client, fs, resync)
	} else {
		tracker.sources.Close()
		set = source.Settings(fs)
		set.Problem = refusal.Explain(err, redact.For())
		if former := fs.Status.ServiceAccountName; former != "" && fs.DeletionTimestamp == nil && set.Problem.Reason == v1alpha1.ReasonServiceAccountNotFound {
			// A mistyped account must not leave an object missing. If the former one has gone too, the problem says enough.
			runner.Client, _ = r.tenantOf(ctx, fs, former, tracker)
		}
	}
	if source.NeedsKey(fs, set) {
		if set.Key, err = r.keyFor(ctx, set.Owner); err != nil && set.Problem == nil {
			set.Manifests, set.Problem = nil, refusal.Retry("Could not %v.", err)
		}
	}
	set.Options.NodePorts = r.NodePortRange
	return set
}

func (t *tracker) nextResyncIn(fs *v1alpha1.ForceSync) time.Duration {
	return time.Duration(fs.Spec.IntervalSeconds)*time.Second - time.Since(t.resyncedAt)
}

// run makes the calls that the state of the ForceSync asks for.
func run(ctx context.Context, runner *rollout.Runner, fs *v1alpha1.ForceSync, set rollout.Set) *rollout.Report {
	spec, state := &fs.Spec, source.State(fs)
	switch {
	case runner.Stopping:
		return runner.Finish(ctx, set, state)
	case fs.DeletionTimestamp != nil:
		// A dry run changes no value, even when it is deleted.
		return runner.Remove(ctx, set, withEndings(state, spec.Patches), rollout.Removal{Paused: spec.Suspend || spec.DryRun, KeepValues: spec.DryRun})
	case spec.Suspend, set.Problem != nil:
		return runner.Finish(ctx, set, state)
	case !spec.DryRun:
		return runner.Sync(ctx, set, state)
	}
	finished := runner.Finish(ctx, set, state)
	plan := runner.Plan(ctx, set, finished.State())
	plan.Events, plan.Finished = append(finished.Events, plan.Events...), finished.Finished
	plan.RetryAfter(finished.RetryIn)
	return plan
}

// withEndings gives the records the spec's last word on how each patch ends, which holds even if
// the manifests cannot be read.
func withEndings(state rollout.State, patches []v1alpha1.Patch) rollout.State {
	for _, record := range state.Records {
		for _, patch := range patches {
			if record.Patch != nil && record.Patch.Name == patch.Name {
				record.Patch.OnDelete, record.Patch.TransferTo = patch.OnDelete, patch.TransferTo
			}
		}
	}
	return state
}

// tenantOf returns the client to act with, or the reason why there is none.
func (r *reconciler) tenantOf(ctx context.Context, fs *v1alpha1.ForceSync, name string, tracker *tracker) (*tenant.Client, error) {
	if fs.Namespace == r.Namespace {
		return nil, refusal.New(v1alpha1.ReasonDenied,
			"%s is the operator's own namespace, where a ForceSync could read every tenant's journal. Move it to another namespace.", r.Namespace)
	}
	account := tenant.Account{Namespace: fs.Namespace, Name: name}
	// Impersonation works for an account that does not exist, so it has to be looked up.
	key := client.ObjectKey{Namespace: account.Namespace, Name: account.Name}
	err := r.cache.Get(ctx, key, accountMetadata())
	if apierrors.IsNotFound(err) {
		// An account made together with the ForceSync may not have reached the cache.
		err = r.api.Get(ctx, key, accountMetadata())
	}
	if apierrors.IsNotFound(err) {
		return nil, refusal.New(v1alpha1.ReasonServiceAccountNotFound,
			"%s does not exist. Create it and give it a role: kubectl create serviceaccount %[2]s -n %[3]s; "+
				"kubectl create rolebinding %[2]s -n %[3]s --clusterrole=admin --serviceaccount=%[3]s:%[2]s", account, account.Name, account.Namespace)
	}
	if err != nil {
		return nil, refusal.Retry("Could not look up %s: %v.", account, err)
	}
	if tracker.client == nil || tracker.client.Account != account {
		if tracker.client, err = r.cluster.As(account); err != nil {
			return nil, fmt.Errorf("act as %s: %w", account, err)
		}
	}
	return tracker.client, nil
}

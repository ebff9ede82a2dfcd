package replace

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/tenant"
)

// LaunchOf is stored before the create of a Job with a TTL. Such a Job can run and be removed
// before its create is on record, if there is a crash between the two, and in doubt it is not run again.
func LaunchOf(revision string, now time.Time) *v1alpha1.Launch {
	return &v1alpha1.Launch{Revision: revision, At: stored(now)}
}

// MayHaveRun reports whether a missing job was launched long enough ago to have been removed.
func MayHaveRun(record v1alpha1.ObjectStatus, job *unstructured.Unstructured, now time.Time) bool {
	ttl, set := kinds.TimeToLive(job)
	return set && record.Launch != nil && now.Sub(record.Launch.At.Time) >= ttl
}

// Run is the run of a Job that is gone, or going.
type Run struct {
	// Result is empty if nobody saw it. ApprovalID then lets a person call the Job complete.
	Result     v1alpha1.JobResult
	ApprovalID string
	// Last is the Job as it ended, if that was seen.
	Last *unstructured.Unstructured
}

// RunOf returns the run that stands for target, or nil if the Job is there or has to be created.
// last is its final state from a watch. One that was deleted before it finished has only drifted.
func RunOf(record v1alpha1.ObjectStatus, target *Target, rules policy.Rules, live, last *unstructured.Unstructured, now time.Time) *Run {
	name := string(record.UID)
	if live != nil {
		last = live
	} else if MayHaveRun(record, target.Manifest, now) {
		name, record.Revision = record.Launch.At.UTC().String(), record.Launch.Revision
	}
	isJob := kinds.For(tenant.GroupKind(record.ObjectReference)).RunsOnce && record.Patch == nil
	going := live == nil || live.GetDeletionTimestamp() != nil && live.GetUID() == record.UID
	// A revision that was refused has not run.
	record.Attempt = nil
	if !isJob || name == "" || !going || policy.EditOf(record, target.Revision, rules) >= policy.MayRecreate || rules.Reruns(record) {
		return nil
	}
	return endOf(record, policy.ApprovalID(record.UID, "accept "+name), rules, last)
}

func endOf(record v1alpha1.ObjectStatus, approvalID string, rules policy.Rules, last *unstructured.Unstructured) *Run {
	run := &Run{Result: record.Result, Last: last}
	if last != nil && run.Result == "" {
		if run.Result = kinds.JobResult(last); run.Result == "" {
			return nil
		}
	}
	if run.Result == "" && rules.Approved(approvalID) {
		run.Result = v1alpha1.JobComplete
	} else if run.Result == "" {
		run.ApprovalID = approvalID
	}
	return run
}

// Health says how the run stands.
func (r *Run) Health() kinds.Health {
	switch {
	case r.Result == v1alpha1.JobComplete:
		return kinds.Health{}
	case r.Result == "":
		return kinds.Health{
			Reason:  v1alpha1.ReasonResultUnknown,
			Message: "it is gone, and its result was never seen. Change its spec to run it again, or approve to accept it as complete.",
		}
	case r.Last != nil:
		return kinds.HealthOf(r.Last)
	}
	return kinds.Health{Reason: v1alpha1.ReasonFailed, Message: "it failed, and has been removed since."}
}

// rerunField stands in the status and the history for the cause of a rerun. No witness is under status.
const rerunField = "status.failed"

func isRerun(fields []string) bool { return slices.Equal(fields, []string{rerunField}) }

// Rerun plans the replacement of a failed Job by one like it.
func Rerun(ctx context.Context, lookups *kinds.Lookups, target *Target, live *unstructured.Unstructured) (Plan, error) {
	return planRecreate(ctx, lookups, target, live, askedFor([]string{rerunField}))
}

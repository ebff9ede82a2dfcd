package replace

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/policy"
)

// A revision is a hash of the content, and one of the metadata.
const (
	ranRevision   = "v1-content-metadata"
	labelRevision = "v1-content-other"
	specRevision  = "v1-other-metadata"
)

var launchedAt = time.Date(2030, time.July, 10, 12, 0, 0, 0, time.UTC)

func jobWith(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	job := objectWith(t, fields)
	job.SetAPIVersion("batch/v1")
	job.SetKind("Job")
	job.SetUID("ran")
	return job
}

func TestJobMayHaveRunOnceItsTTLHasPassedSinceItsLaunch(t *testing.T) {
	launched := v1alpha1.ObjectStatus{Launch: LaunchOf(ranRevision, launchedAt)}
	const minute = "spec: {ttlSecondsAfterFinished: 60}"
	for name, c := range map[string]struct {
		record v1alpha1.ObjectStatus
		job    *unstructured.Unstructured
		after  time.Duration
		want   bool
	}{
		"too early":      {launched, jobWith(t, minute), time.Minute - time.Second, false},
		"just in time":   {launched, jobWith(t, minute), time.Minute, true},
		"a TTL of 0":     {launched, jobWith(t, "spec: {ttlSecondsAfterFinished: 0}"), 0, true},
		"no TTL":         {launched, jobWith(t, "spec: {}"), time.Hour, false},
		"never launched": {v1alpha1.ObjectStatus{}, jobWith(t, minute), time.Hour, false},
		"not a Job":      {launched, objectWith(t, minute), time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(MayHaveRun(c.record, c.job, launchedAt.Add(c.after))).To(Equal(c.want))
		})
	}
}

// jobFacts are what RunOf goes by.
type jobFacts struct {
	record     v1alpha1.ObjectStatus
	target     Target
	rules      policy.Rules
	live, last *unstructured.Unstructured
}

func TestRunOf(t *testing.T) {
	ended := func(result string) *unstructured.Unstructured {
		return jobWith(t, "status: {conditions: [{type: "+result+", status: 'True'}]}")
	}
	going := func(job *unstructured.Unstructured) *unstructured.Unstructured {
		job.SetDeletionTimestamp(new(metav1.NewTime(launchedAt)))
		return job
	}
	running, failed, leaving := jobWith(t, "status: {}"), ended("Failed"), going(ended("Failed"))
	complete, accept := &Run{Result: v1alpha1.JobComplete}, policy.ApprovalID("ran", "accept ran")
	launch := func(f *jobFacts, revision string, at time.Time) {
		f.record.UID, f.record.Result, f.record.Launch, f.target.Revision = "", "", LaunchOf(specRevision, at), revision
	}
	// Each case starts from a Job that was seen to complete, and is gone. No run means that it is there, or is created.
	for name, c := range map[string]struct {
		change func(*jobFacts)
		want   *Run
	}{
		"complete":               {func(*jobFacts) {}, complete},
		"failed":                 {func(f *jobFacts) { f.record.Result = v1alpha1.JobFailed }, &Run{Result: v1alpha1.JobFailed}},
		"still there":            {func(f *jobFacts) { f.live = ended("Complete") }, nil},
		"never created":          {func(f *jobFacts) { f.record.UID = "" }, nil},
		"not a Job":              {func(f *jobFacts) { f.record.Kind = "CronJob" }, nil},
		"only patched":           {func(f *jobFacts) { f.record.Patch = &v1alpha1.PatchStatus{} }, nil},
		"a new spec":             {func(f *jobFacts) { f.target.Revision = specRevision }, nil},
		"a new label":            {func(f *jobFacts) { f.target.Revision = labelRevision }, complete},
		"a label under OnChange": {func(f *jobFacts) { f.target.Revision, f.rules.Force = labelRevision, v1alpha1.ForceOnChange }, nil},
		"a label under recreate-on": {func(f *jobFacts) {
			f.target.Revision, f.record.RecreateOn, f.rules.RecreateOn = labelRevision, "here-one", "here-two"
		}, nil},
		"a spec that was refused": {func(f *jobFacts) {
			f.target.Revision, f.record.Attempt = specRevision, &v1alpha1.Attempt{Revision: specRevision}
		}, nil},
		"its end seen by the watch":  {func(f *jobFacts) { f.record.Result, f.last = "", failed }, &Run{Result: v1alpha1.JobFailed, Last: failed}},
		"ended and being deleted":    {func(f *jobFacts) { f.record.Result, f.live = "", leaving }, &Run{Result: v1alpha1.JobFailed, Last: leaving}},
		"another is being deleted":   {func(f *jobFacts) { f.record.UID, f.live = "earlier", leaving }, nil},
		"deleted while it ran":       {func(f *jobFacts) { f.record.Result, f.last = "", running }, nil},
		"gone unseen":                {func(f *jobFacts) { f.record.Result = "" }, &Run{ApprovalID: accept}},
		"gone unseen, and accepted":  {func(f *jobFacts) { f.record.Result, f.rules.Approvals = "", []string{accept} }, complete},
		"launched a moment ago":      {func(f *jobFacts) { launch(f, specRevision, launchedAt.Add(time.Hour)) }, nil},
		"launched, and edited since": {func(f *jobFacts) { launch(f, ranRevision, launchedAt) }, nil},
		"launched before a crash": {
			func(f *jobFacts) { launch(f, specRevision, launchedAt) }, &Run{ApprovalID: policy.ApprovalID("", "accept 2030-07-10 12:00:00 +0000 UTC")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := jobFacts{
				record: v1alpha1.ObjectStatus{
					ObjectReference: v1alpha1.ObjectReference{APIVersion: "batch/v1", Kind: "Job", Name: "app"},
					UID:             "ran", Revision: ranRevision, Result: v1alpha1.JobComplete,
				},
				target: Target{Manifest: jobWith(t, "spec: {ttlSecondsAfterFinished: 60}"), Revision: ranRevision},
			}
			c.change(&f)
			NewWithT(t).Expect(RunOf(f.record, &f.target, f.rules, f.live, f.last, launchedAt.Add(time.Hour))).To(Equal(c.want))
		})
	}
}

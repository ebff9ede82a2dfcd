package kinds

import (
	"context"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
)

func init() {
	assigned := []manifest.Pointer{{"spec", "selector"}}
	for _, label := range []string{"controller-uid", "job-name", batchv1.ControllerUidLabel, batchv1.JobNameLabel} {
		assigned = append(assigned, manifest.Pointer{"spec", "template", "metadata", "labels", label})
	}
	register("batch", "Job", Kind{
		Assigned:      assigned,
		PodSpec:       templateSpec,
		HasDependents: true,
		Handover:      endRunFirst,
		Check:         noteLostPods,
		Health:        jobHealth,
		Finished:      func(job *unstructured.Unstructured) bool { return JobResult(job) != "" },
		RunsOnce:      true,
	})
}

// Two runs must never overlap.
func endRunFirst(_ context.Context, change *Change) error {
	change.Propagation = metav1.DeletePropagationForeground
	return nil
}

// JobResult returns how a Job ended, or nothing while it runs.
func JobResult(job *unstructured.Unstructured) v1alpha1.JobResult {
	return v1alpha1.JobResult(jobEnding(job).Type)
}

// TimeToLive returns how long a finished Job stays, and false for an object that nothing removes.
func TimeToLive(object *unstructured.Unstructured) (time.Duration, bool) {
	seconds, set, _ := unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished")
	return time.Duration(seconds) * time.Second, set && Of(object).RunsOnce
}

func jobEnding(object *unstructured.Unstructured) batchv1.JobCondition {
	if job, err := decode[batchv1.Job](object); err == nil {
		for _, condition := range job.Status.Conditions {
			if (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed) && condition.Status == corev1.ConditionTrue {
				return condition
			}
		}
	}
	return batchv1.JobCondition{}
}

// kstatus calls a running Job current.
func jobHealth(job *unstructured.Unstructured) (Health, bool) {
	switch ending := jobEnding(job); ending.Type {
	case batchv1.JobComplete:
		return Health{}, true
	case batchv1.JobFailed:
		return Health{Reason: v1alpha1.ReasonFailed, Message: strings.Trim(ending.Reason+": "+ending.Message, ": .") + "."}, true
	default:
		return Health{Reason: v1alpha1.ReasonWaitingForHealth, Message: "not complete yet."}, true
	}
}

package manifest

import (
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var (
	serverMetadata = []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink",
	}
	jobUIDLabels  = []string{batchv1.ControllerUidLabel, "controller-uid"}
	jobNameLabels = []string{batchv1.JobNameLabel, "job-name"}

	// These lists decide what a revision hashes, so unlike kinds.IsBookkeeping they cannot grow freely.
	bookkeepingPrefixes    = []string{"deployment.kubernetes.io/", "pv.kubernetes.io/"}
	bookkeepingAnnotations = []string{
		corev1.LastAppliedConfigAnnotation,
		corev1.EndpointsLastChangeTriggerTime,
		corev1.ServiceAccountUIDKey,
		"autoscaling.alpha.kubernetes.io/conditions",
		"autoscaling.alpha.kubernetes.io/current-metrics",
		"batch.kubernetes.io/job-tracking",
		"control-plane.alpha.kubernetes.io/leader",
		"deprecated.daemonset.template.generation",
		"volume.beta.kubernetes.io/storage-provisioner",
		"volume.kubernetes.io/selected-node",
		"volume.kubernetes.io/storage-provisioner",
		"volume.kubernetes.io/storage-resizer",
	}
	bookkeepingFinalizers = []string{
		metav1.FinalizerDeleteDependents,
		metav1.FinalizerOrphanDependents,
		batchv1.JobTrackingFinalizer,
		v1alpha1.Finalizer,
		"customresourcecleanup.apiextensions.k8s.io",
		"kubernetes.io/pv-protection",
		"kubernetes.io/pvc-protection",
		"service.kubernetes.io/load-balancer-cleanup",
	}
)

// StripServerFields removes what the API server writes and would not take in a new object. It
// leaves annotations alone.
func StripServerFields(u *unstructured.Unstructured) {
	delete(u.Object, "status")
	deleteKeys(child(u.Object, "metadata"), serverMetadata)
	if u.GetKind() == "Job" && u.GroupVersionKind().Group == batchv1.GroupName {
		stripGeneratedSelector(u.Object)
	}
}

func stripGeneratedSelector(job map[string]any) {
	spec := child(job, "spec")
	if manual, _ := spec["manualSelector"].(bool); manual {
		return
	}
	selector := child(spec, "selector")
	deleteKeys(child(selector, "matchLabels"), jobUIDLabels)
	dropEmpty(selector, "matchLabels")
	dropEmpty(spec, "selector")

	template := child(spec, "template")
	stripJobLabels(child(template, "metadata"))
	dropEmpty(template, "metadata")

	// A Job without labels gets those of its template. Without a UID beside it, job-name is the user's.
	metadata := child(job, "metadata")
	if slices.ContainsFunc(jobUIDLabels, func(key string) bool { return child(metadata, "labels")[key] != nil }) {
		stripJobLabels(metadata)
	}
}

func stripJobLabels(metadata map[string]any) {
	deleteKeys(child(metadata, "labels"), slices.Concat(jobUIDLabels, jobNameLabels))
	dropEmpty(metadata, "labels")
}

// stripBookkeeping removes what controllers and kubectl noted on an exported object.
func stripBookkeeping(metadata map[string]any) {
	maps.DeleteFunc(child(metadata, "annotations"), func(key string, _ any) bool {
		return slices.Contains(bookkeepingAnnotations, key) ||
			slices.ContainsFunc(bookkeepingPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	dropEmpty(metadata, "annotations")
	dropEmpty(metadata, "labels")

	if finalizers, isList := metadata["finalizers"].([]any); isList {
		finalizers = slices.DeleteFunc(finalizers, func(finalizer any) bool {
			name, _ := finalizer.(string)
			return slices.Contains(bookkeepingFinalizers, name)
		})
		if metadata["finalizers"] = finalizers; len(finalizers) == 0 {
			delete(metadata, "finalizers")
		}
	}
}

func deleteKeys(fields map[string]any, keys []string) {
	for _, key := range keys {
		delete(fields, key)
	}
}

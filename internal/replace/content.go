package replace

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
)

var (
	volatile = []manifest.Pointer{{"status"}, {"metadata", "resourceVersion"}, {"metadata", "generation"}, {"metadata", "managedFields"}}
	marks    = []manifest.Pointer{
		{"metadata", "annotations", v1alpha1.AnnotationOwner}, {"metadata", "annotations", v1alpha1.AnnotationRevision},
		{"metadata", "annotations", v1alpha1.AnnotationReleased}, {"metadata", "annotations", corev1.LastAppliedConfigAnnotation},
	}
)

// Content returns object without its status, its bookkeeping and the marks that appliers leave on it.
func Content(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = without(object, slices.Concat(volatile, marks, bookkeeping(object))...)
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
	return object
}

// SameContent reports whether two states of an object differ in nothing that a user wrote.
func SameContent(a, b *unstructured.Unstructured) bool {
	return ownership.SameValue(Content(a).Object, Content(b).Object)
}

func sameDefinition(a, b *unstructured.Unstructured) bool {
	return ownership.SameValue(without(a, volatile...).Object, without(b, volatile...).Object)
}

func sameSpec(a, b *unstructured.Unstructured) bool {
	outside := []manifest.Pointer{{"metadata"}, {"status"}}
	return ownership.SameValue(without(a, outside...).Object, without(b, outside...).Object)
}

func bookkeeping(live *unstructured.Unstructured) []manifest.Pointer {
	var pointers []manifest.Pointer
	for field, values := range map[string]map[string]string{"labels": live.GetLabels(), "annotations": live.GetAnnotations()} {
		for key := range values {
			if kinds.IsBookkeeping(key) {
				pointers = append(pointers, manifest.Pointer{"metadata", field, key})
			}
		}
	}
	return pointers
}

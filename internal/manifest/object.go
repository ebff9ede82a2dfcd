// Package manifest turns text into clean objects. It does no I/O.
package manifest

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// Object is a cleaned manifest: no nulls, status, server-set metadata or forcesync.dev annotations.
type Object struct {
	*unstructured.Unstructured
	// Origin says where the object was written, such as `ConfigMap app, key a.yaml, document 3`.
	Origin  string
	Options Options
	// Confidential means that the object was read from a Secret.
	Confidential bool
	// Rendered means that the object follows the comment with which helm template names its file.
	Rendered bool
	// Earlier is the manifest that a tool such as Helm 3 wrote before this one. It may be nil.
	Earlier *unstructured.Unstructured
	// WithNulls is a patch as it was written, if that has a null.
	WithNulls *unstructured.Unstructured
}

// Options are the manifest's forcesync.dev annotations. A zero value means that one is not set.
type Options struct {
	Force       v1alpha1.ForcePolicy
	Approval    v1alpha1.Approval
	Propagation v1alpha1.Propagation
	Strategy    v1alpha1.Strategy
	RecreateOn  []Pointer
	Wave        int32
	Keep        bool
	FromChart   bool
	// CreateOnly means that an object that exists is never changed.
	CreateOnly bool
}

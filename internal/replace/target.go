// Package replace brings one object in line with its manifest: decide, rehearse, delete, wait,
// create, restore. It knows no ForceSync. decide.go and sequence.go read top to bottom.
package replace

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Target is an object as it should be, and the rules for getting it there.
type Target struct {
	// Manifest is what a first create sends. It is never changed.
	Manifest *unstructured.Unstructured
	// WithNulls is a patch as it was written, if that has a null.
	WithNulls *unstructured.Unstructured
	Ignored   []manifest.Pointer
	Revision  string
	Manager   string
	// Confidential means a Secret, or an object that was read from one. No field of it is hashed alone.
	Confidential bool
	// Key is set if Revision and the record's other hashes are keyed. PlainRevision is Revision without it.
	Key           *hashkey.Key
	PlainRevision string
	// OneOff means that no record outlasts the run. Patch then takes the place of the manifest's content, if it is set.
	OneOff bool
	Patch  *Patch
	// Earlier is what Manager wrote last without a server-side apply. It may be nil.
	Earlier *unstructured.Unstructured
	// Release is the Helm release whose marks are not another tool's.
	Release string
	// FromChart means a Secret whose values a chart may have generated.
	FromChart bool

	Strategy   v1alpha1.Strategy
	Conflicts  v1alpha1.Conflicts
	RecreateOn []manifest.Pointer
	// RecreateOnHash is of the values there.
	RecreateOnHash string
	Force          Force

	// injected are the fields of Manifest whose values are somebody else's.
	injected *fieldpath.Set
}

// Force is whether and how an object may be deleted.
type Force struct {
	Policy v1alpha1.ForcePolicy
	// Propagation is empty for Auto.
	Propagation        metav1.DeletionPropagation
	GracePeriodSeconds *int64
}

// PolicyFor returns the policy that holds for live, whose own Never always wins.
func (f Force) PolicyFor(live *unstructured.Unstructured) v1alpha1.ForcePolicy {
	if live != nil && pinned(live) {
		return v1alpha1.ForceNever
	}
	return f.Policy
}

func pinned(live *unstructured.Unstructured) bool {
	return live.GetAnnotations()[v1alpha1.AnnotationForce] == string(v1alpha1.ForceNever)
}

// isAt also knows the revision as it was stored before there was a key.
func (t *Target) isAt(revision string) bool { return t.Revision == t.Key.Revision(revision) }

// fingerprint returns what a Record keeps to recognize the fields ours of live.
func (t *Target) fingerprint(live *unstructured.Unstructured, ours *fieldpath.Set) string {
	return t.Key.Hash(ownership.Fingerprint(live, ours))
}

// Declared returns the manifest without its ignored and injected fields: what the manager is to own.
func (t *Target) Declared() *unstructured.Unstructured {
	declared := without(t.Manifest, t.Ignored...)
	if t.injected != nil {
		return ownership.Without(declared, t.injected)
	}
	return declared
}

func without(object *unstructured.Unstructured, pointers ...manifest.Pointer) *unstructured.Unstructured {
	if len(pointers) > 0 {
		object = object.DeepCopy()
	}
	for _, pointer := range pointers {
		pointer.Remove(object.Object)
	}
	return object
}

// Plan is a rehearsed change. Making one writes nothing.
type Plan struct {
	Action v1alpha1.Action
	// Result is what the object will look like, as far as dry runs tell.
	Result *unstructured.Unstructured
	// Warnings are the server's, and may quote values.
	Warnings []string
	// Rivals are the managers that the change takes fields from.
	Rivals []string
	// DroppedItems are the list items of others that a patch would remove.
	DroppedItems []DroppedItem
	// Write makes a change in place. It is also set under Action None, when only marks or ownership change.
	Write func(context.Context) (*unstructured.Unstructured, error)
	// Recreate is set under Action Recreate.
	Recreate *Rehearsal
}

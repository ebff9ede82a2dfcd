package replace

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// A client-side kubectl apply removes a field only if an annotation says that it was applied. The
// server rewrites that annotation at each apply by the manager kubectl, but with the whole body:
// the preconditions and the carried values too, which the next client-side apply would then remove.

const (
	kubectlManager     = "kubectl"
	lastAppliedManager = "kubectl-last-applied"
)

func (t *Target) standsInForKubectl() bool { return t.OneOff && t.Manager == kubectlManager }

func lastAppliedOf(object *unstructured.Unstructured) string {
	if object == nil {
		return ""
	}
	return object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
}

// lastApplied returns what the annotation is to say once the target has been written over before, which may be nil.
func (t *Target) lastApplied(before *unstructured.Unstructured) string {
	if t.Patch != nil {
		return lastAppliedOf(before)
	}
	// It would copy a Secret's values into its metadata.
	if t.Confidential && lastAppliedOf(before) == "" {
		return ""
	}
	text, _ := t.unstamped().MarshalJSON()
	if len(text) > apivalidation.TotalAnnotationSizeLimitB*9/10 {
		return ""
	}
	return string(text)
}

// lastAppliedHolds reports whether the annotation needs no write. One that is missing on an object
// which no run has created is how a server-side apply leaves it.
func (t *Target) lastAppliedHolds(live *unstructured.Unstructured) bool {
	text := lastAppliedOf(live)
	if text == "" {
		return StampOf(live) == "" || t.lastApplied(live) == ""
	}
	earlier := lastAppliedManifest(live)
	return text == t.lastApplied(live) || earlier != nil && StampOf(live) == "" && manifest.Revision(earlier) == manifest.Revision(t.unstamped()) && !hasPrecondition(text)
}

func (t *Target) unstamped() *unstructured.Unstructured {
	object := ownership.Without(t.Manifest, markPaths)
	if len(object.GetAnnotations()) == 0 {
		object.SetAnnotations(nil)
	}
	return object
}

// lastAppliedManifest is nil if the annotation is missing, or holds no object.
func lastAppliedManifest(live *unstructured.Unstructured) *unstructured.Unstructured {
	found, err := new(manifest.Reader).Read("", []byte(lastAppliedOf(live)))
	if err != nil || len(found) != 1 {
		return nil
	}
	return found[0].Unstructured
}

func hasPrecondition(lastApplied string) bool {
	object := &unstructured.Unstructured{}
	return object.UnmarshalJSON([]byte(lastApplied)) != nil || object.GetUID() != "" || object.GetResourceVersion() != ""
}

// noteLastApplied puts the annotation right on an object that has just been written.
func (t *Target) noteLastApplied(ctx context.Context, client *tenant.Client, before, written *unstructured.Unstructured) error {
	if t == nil || !t.standsInForKubectl() {
		return nil
	}
	want := new(t.lastApplied(before))
	if *want == lastAppliedOf(written) {
		return nil
	} else if *want == "" {
		want = nil
	}
	err := client.Merge(ctx, tenant.RefOf(written), map[string]any{"metadata": map[string]any{
		"uid": written.GetUID(), "annotations": map[string]*string{corev1.LastAppliedConfigAnnotation: want},
	}}, tenant.Write{Manager: lastAppliedManager})
	// The change itself has been made. An object that is gone, or that accepts no update, needs no annotation.
	if !refusal.Transient(err) || refusal.Gone(err) {
		return nil
	}
	return err
}

// withLastApplied makes the plan's write end with noteLastApplied.
func (t *Target) withLastApplied(client *tenant.Client, before *unstructured.Unstructured, plan Plan) Plan {
	if write := plan.Write; write != nil && t.standsInForKubectl() {
		plan.Write = func(ctx context.Context) (*unstructured.Unstructured, error) {
			written, err := write(ctx)
			if err == nil {
				err = t.noteLastApplied(ctx, client, before, written)
			}
			return written, err
		}
	}
	return plan
}

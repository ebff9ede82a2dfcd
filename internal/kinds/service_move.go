package kinds

import (
	"context"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/internal/tenant"
)

// Service is the kind that follows its Pods.
var Service = schema.GroupKind{Kind: "Service"}

// Move is a change of a Service's selector that has yet to be made.
type Move struct {
	Service tenant.Ref
	// Ready is how many ready Pods the new selector has, and Needed how many it takes.
	Ready, Needed int

	from labels.Set
}

// Due reports whether the Service can move without losing Pods.
func (m *Move) Due() bool { return m.Ready >= m.Needed }

// Selects reports whether the Service still sends traffic to a Pod, or to those of a workload.
func (m *Move) Selects(object *unstructured.Unstructured) bool { return selects(m.from, object) }

// MoveOf returns the move from live to next, or nil if the selector stays. It is due at once if
// there is nothing to wait for, or no right to look.
func (s *Lookups) MoveOf(ctx context.Context, live, next *unstructured.Unstructured) (*Move, error) {
	move, to := &Move{Service: tenant.RefOf(live), from: serviceSelector(live)}, serviceSelector(next)
	if len(move.from) == 0 || maps.Equal(move.from, to) {
		return nil, nil
	}
	providers := s.providersOf(live.GetNamespace(), to)
	// The Pods of a headless Service may need it to find each other before they are ready.
	if len(providers) == 0 || isHeadless(next) {
		return move, nil
	}
	err := s.count(ctx, move, to, providers)
	if apierrors.IsForbidden(err) {
		move.Needed, err = 0, nil
	} else if meta.IsNoMatchError(err) {
		// The CRD of a provider comes in a later wave.
		err = nil
	}
	return move, err
}

// MoveTo returns the move that a Service needs to reach the Pods of workload, or nil if it has them.
func MoveTo(live, workload *unstructured.Unstructured) *Move {
	if from := serviceSelector(live); !selects(from, workload) {
		return &Move{Service: tenant.RefOf(live), from: from}
	}
	return nil
}

// providersOf returns the set's manifests that keep Pods running for a selector.
func (s *Lookups) providersOf(namespace string, selector labels.Set) (providers []*unstructured.Unstructured) {
	for _, manifest := range s.Manifests {
		if manifest.GetNamespace() == namespace && !Of(manifest).RunsOnce && selects(selector, manifest) {
			providers = append(providers, manifest)
		}
	}
	return providers
}

// count asks for as many Pods as the old selector has, or for all that the providers want if that is fewer.
func (s *Lookups) count(ctx context.Context, move *Move, to labels.Set, providers []*unstructured.Unstructured) (err error) {
	if move.Ready, err = s.readyPods(ctx, move.Service.Namespace, to); err != nil {
		return err
	}
	if move.Needed, err = s.readyPods(ctx, move.Service.Namespace, move.from); err != nil || move.Due() {
		return err
	}
	wanted := 0
	for _, manifest := range providers {
		live, err := s.Client.Get(ctx, tenant.RefOf(manifest))
		if live == nil || !selects(to, live) {
			return err
		}
		pods, known := wantedPods(live)
		if !known {
			return nil
		}
		// The manifest may be about to scale it up.
		wanted += int(max(pods, number(manifest, "spec", "replicas")))
	}
	move.Needed = min(move.Needed, wanted)
	return nil
}

func (s *Lookups) readyPods(ctx context.Context, namespace string, selector labels.Set) (ready int, _ error) {
	pods, err := tenant.List[map[string]any](ctx, s.Client, tenant.Ref{APIVersion: "v1", Kind: "Pod", Namespace: namespace}, selector.String())
	for _, content := range pods {
		if pod := (&unstructured.Unstructured{Object: content}); isReadyPod(pod) && pod.GetDeletionTimestamp() == nil {
			ready++
		}
	}
	return ready, err
}

func wantedPods(workload *unstructured.Unstructured) (count int64, known bool) {
	switch workload.GetKind() {
	case "Pod":
		return 1, true
	case "DaemonSet":
		return number(workload, "status", "desiredNumberScheduled"), number(workload, "status", "observedGeneration") >= workload.GetGeneration()
	}
	count, known, _ = unstructured.NestedInt64(workload.Object, "spec", "replicas")
	return count, known
}

func serviceSelector(service *unstructured.Unstructured) labels.Set {
	selector, _, _ := unstructured.NestedStringMap(service.Object, "spec", "selector")
	return selector
}

// selects reports whether a Service's selector matches a Pod, or the Pod template of any kind of workload.
func selects(selector labels.Set, object *unstructured.Unstructured) bool {
	podLabels, _, _ := unstructured.NestedStringMap(object.Object, "spec", "template", "metadata", "labels")
	if object.GetKind() == "Pod" {
		podLabels = object.GetLabels()
	}
	return len(selector) > 0 && selector.AsSelectorPreValidated().Matches(labels.Set(podLabels))
}

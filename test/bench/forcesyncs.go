package main

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func forceSyncOf(s set, manifests []*unstructured.Unstructured) *v1alpha1.ForceSync {
	sync := &v1alpha1.ForceSync{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: s.name}}
	for _, manifest := range manifests {
		sync.Spec.Manifests = append(sync.Spec.Manifests, runtime.RawExtension{Object: manifest})
	}
	return sync
}

// submit writes a set's ForceSync. The version doubles as the generation that this leads to.
func (b *bench) submit(ctx context.Context, s set, version int, manifests []*unstructured.Unstructured) error {
	sync := forceSyncOf(s, manifests)
	if version == 1 {
		return b.admin.Create(ctx, sync)
	}
	patch, err := json.Marshal(sync)
	if err != nil {
		return err
	}
	return b.admin.Patch(ctx, sync, client.RawPatch(types.MergePatchType, patch))
}

// syncUntil submits a version of each set, and waits until every ForceSync gives the reason.
func (b *bench) syncUntil(ctx context.Context, reason string, version int, sets ...set) error {
	if err := inParallel(sets, func(s set) error { return b.submit(ctx, s, version, s.manifests(version)) }); err != nil {
		return err
	}
	return b.awaitReason(ctx, reason, version, sets...)
}

func (b *bench) awaitReason(ctx context.Context, reason string, version int, sets ...set) error {
	waiting := map[client.ObjectKey]bool{}
	for _, s := range sets {
		waiting[client.ObjectKey{Namespace: s.namespace, Name: s.name}] = true
	}
	// One ForceSync is watched by name, so that listing the others does not count toward its time.
	scope := func(options metav1.ListOptions) *client.ListOptions {
		if len(sets) > 1 {
			return &client.ListOptions{Raw: &options}
		}
		options.FieldSelector = "metadata.name=" + sets[0].name
		return &client.ListOptions{Raw: &options, Namespace: sets[0].namespace}
	}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := &v1alpha1.ForceSyncList{}
			return list, b.admin.List(ctx, list, scope(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return b.admin.Watch(ctx, &v1alpha1.ForceSyncList{}, scope(options))
		},
	}
	_, err := watchtools.UntilWithSync(ctx, source, &v1alpha1.ForceSync{}, nil, func(event watch.Event) (bool, error) {
		sync := event.Object.(*v1alpha1.ForceSync)
		ready := meta.FindStatusCondition(sync.Status.Conditions, v1alpha1.ConditionReady)
		switch {
		case ready == nil || ready.ObservedGeneration != int64(version):
		case ready.Reason == reason:
			delete(waiting, client.ObjectKeyFromObject(sync))
		case meta.IsStatusConditionTrue(sync.Status.Conditions, v1alpha1.ConditionStalled):
			return false, fmt.Errorf("ForceSync %s/%s is stalled: %s: %s", sync.Namespace, sync.Name, ready.Reason, ready.Message)
		}
		return len(waiting) == 0, nil
	})
	return err
}

// timedSync measures a version's way from the first write of a ForceSync until all are Ready.
func (b *bench) timedSync(ctx context.Context, version int, sets ...set) (seconds float64, err error) {
	seconds, err = b.timed(ctx, func(ctx context.Context) error {
		return b.syncUntil(ctx, v1alpha1.ReasonReady, version, sets...)
	})
	if err != nil {
		return 0, err
	}
	return seconds, b.verify(ctx, version, sets...)
}

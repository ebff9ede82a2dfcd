package main

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	setLabel      = "bench.forcesync.dev/set"
	holdFinalizer = "bench.forcesync.dev/hold"
	versionKey    = "version"
)

// set is a number of immutable ConfigMaps, so each new version needs all of them recreated.
type set struct {
	namespace string
	name      string
	size      int
}

// setsIn returns count sets of size objects each.
func setsIn(namespace string, count, size int) []set {
	sets := make([]set, count)
	for i := range sets {
		sets[i] = set{namespace: namespace, name: fmt.Sprintf("app%d", i), size: size}
	}
	return sets
}

func (s set) objectNames() []string {
	names := make([]string, s.size)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%04d", s.name, i)
	}
	return names
}

func (s set) manifests(version int) []*unstructured.Unstructured {
	var manifests []*unstructured.Unstructured
	for _, name := range s.objectNames() {
		manifests = append(manifests, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1",
			"kind":       "ConfigMap",
			"metadata":   map[string]any{"namespace": s.namespace, "name": name, "labels": map[string]any{setLabel: s.name}},
			"immutable":  true,
			"data":       map[string]any{versionKey: strconv.Itoa(version)},
		}})
	}
	return manifests
}

// verify checks the cluster itself, since a tool's word that it has finished is what gets timed.
func (b *bench) verify(ctx context.Context, version int, sets ...set) error {
	return inParallel(sets, func(s set) error {
		var live corev1.ConfigMapList
		if err := b.admin.List(ctx, &live, client.InNamespace(s.namespace), client.MatchingLabels{setLabel: s.name}); err != nil {
			return err
		}
		if len(live.Items) != s.size {
			return fmt.Errorf("%s/%s has %d objects, not %d", s.namespace, s.name, len(live.Items), s.size)
		}
		for _, object := range live.Items {
			if object.Data[versionKey] != strconv.Itoa(version) || object.DeletionTimestamp != nil {
				return fmt.Errorf("%s/%s is not at version %d, or is being deleted", s.namespace, object.Name, version)
			}
		}
		return nil
	})
}

// hold puts a finalizer on each live object, as another controller would.
func (b *bench) hold(ctx context.Context, s set) error {
	return inParallel(s.objectNames(), func(name string) error {
		return b.setFinalizers(ctx, s.namespace, name, `["`+holdFinalizer+`"]`)
	})
}

func (b *bench) release(ctx context.Context, namespace, name string) error {
	return b.setFinalizers(ctx, namespace, name, "null")
}

func (b *bench) setFinalizers(ctx context.Context, namespace, name, finalizersJSON string) error {
	object := &corev1.ConfigMap{}
	object.Namespace, object.Name = namespace, name
	patch := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":`+finalizersJSON+`}}`))
	return b.admin.Patch(ctx, object, patch, client.FieldOwner("holder"))
}

package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// heldRow counts the requests of a set whose recreates wait for a window, while one more member keeps waking it.
func (b *bench) heldRow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := b.operator.restart(ctx); err != nil {
		return err
	}
	namespace, err := b.newNamespace(ctx)
	if err != nil {
		return err
	}
	held, busy := set{namespace: namespace, name: "held", size: b.scaled(200)}, set{namespace: namespace, name: "busy", size: 1}
	if err := b.holdForWindow(ctx, held, busy); err != nil {
		return err
	}
	before, err := b.operator.requests(ctx)
	if err != nil {
		return err
	}
	changing := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: busy.objectNames()[0]}}
	for change := range 20 {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"change": "%d"}}}`, change)
		if err := b.admin.Patch(ctx, changing, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return err
		}
		time.Sleep(3 * time.Second)
	}
	after, err := b.operator.requests(ctx)
	if err != nil {
		return err
	}
	b.report.add(fmt.Sprintf("Requests a minute from %d held recreates, while another member changes every 3 s", held.size),
		fmt.Sprint(after-before), "at most 200", after-before <= 200)
	return b.empty(ctx, namespace)
}

func (b *bench) holdForWindow(ctx context.Context, held, busy set) error {
	sync := forceSyncOf(held, append(held.manifests(1), busy.manifests(1)...))
	sync.Spec.Force.Windows = []v1alpha1.Window{{Schedule: fmt.Sprintf("0 %d * * *", time.Now().UTC().Add(12*time.Hour).Hour())}}
	if err := b.admin.Create(ctx, sync); err != nil {
		return err
	}
	if err := b.awaitReason(ctx, v1alpha1.ReasonReady, 1, held); err != nil {
		return err
	}
	if err := b.submit(ctx, held, 2, append(held.manifests(2), busy.manifests(1)...)); err != nil {
		return err
	}
	if err := b.awaitReason(ctx, v1alpha1.ReasonOutsideWindow, 2, held); err != nil {
		return err
	}
	_, err := b.awaitQuiet(ctx)
	return err
}

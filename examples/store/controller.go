package main

import (
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/forcesync/forcesync/pkg/force"
)

const storeLabel = "example.com/store"

type reconciler struct {
	reader client.Reader
	force  *force.Client
}

func newManager(config *rest.Config) (ctrl.Manager, error) {
	manager, err := ctrl.NewManager(config, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return nil, err
	}
	forceClient, err := force.New(config, force.WithFieldManager("store"))
	if err != nil {
		return nil, err
	}
	return manager, ctrl.NewControllerManagedBy(manager).For(&corev1.ConfigMap{}).Owns(&appsv1.StatefulSet{}).
		Complete(&reconciler{reader: manager.GetClient(), force: forceClient})
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var store corev1.ConfigMap
	if err := r.reader.Get(ctx, request.NamespacedName, &store); err != nil || !metav1.HasLabel(store.ObjectMeta, storeLabel) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	storage, err := resource.ParseQuantity(store.Data["storage"])
	if err != nil {
		return ctrl.Result{}, reconcile.TerminalError(err)
	}

	result, err := r.force.Apply(statefulSetFor(&store, storage)).Force().Step(ctx)

	_, refused := errors.AsType[*force.RefusedError](err)
	_, held := errors.AsType[*force.HeldError](err)
	if refused || held {
		// The StatefulSet is as it was. A real operator would put this in its resource's status.
		ctrl.LoggerFrom(ctx).Info("The change was not made", "cause", err.Error())
		return ctrl.Result{RequeueAfter: time.Minute}, nil
	}
	return ctrl.Result{RequeueAfter: result.RequeueAfter}, err
}

func statefulSetFor(store *corev1.ConfigMap, storage resource.Quantity) *appsv1.StatefulSet {
	labels := map[string]string{storeLabel: store.Name}
	return &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: store.Namespace, Name: store.Name,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(store, corev1.SchemeGroupVersion.WithKind("ConfigMap"))},
		},
		Spec: appsv1.StatefulSetSpec{
			ServiceName: store.Name,
			Selector:    &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{Containers: []corev1.Container{{
					Name: "store", Image: store.Data["image"], VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}},
				}}},
			},
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
				ObjectMeta: metav1.ObjectMeta{Name: "data"},
				Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: storage}},
				},
			}},
		},
	}
}

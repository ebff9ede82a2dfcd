package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/test/controlplane"
)

const (
	projectRoot   = "../.."
	tenantAccount = "forcesync"
	peerUser      = "peer"
	// patience bounds every wait, so that a tool which hangs ends the benchmark.
	patience = 10 * time.Minute
)

// bench is the control plane, the operator on it, and the figures so far.
type bench struct {
	settings
	report report

	dir       string
	plane     *controlplane.ControlPlane
	admin     client.WithWatch
	clientset *kubernetes.Clientset
	peer      controlplane.Identity
	operator  *operator
}

func (b *bench) start(ctx context.Context) (err error) {
	if err := v1alpha1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "forcesync-bench-"); err != nil {
		return err
	}
	if b.plane, err = controlplane.Start(ctx, controlplane.Options{ConfigDir: filepath.Join(projectRoot, "config")}); err != nil {
		return err
	}
	if b.admin, err = client.NewWithWatch(b.plane.Admin.Config, client.Options{}); err != nil {
		return err
	}
	if b.clientset, err = kubernetes.NewForConfig(b.plane.Admin.Config); err != nil {
		return err
	}
	// The group gives the other tools the same priority level in the API server as a tenant has.
	if b.peer, err = b.plane.AddUser(peerUser, "system:serviceaccounts"); err != nil {
		return err
	}
	version, err := b.clientset.ServerVersion()
	if err != nil {
		return err
	}
	b.report.kubernetes = version.GitVersion
	b.operator = &operator{dir: b.dir, kubeconfig: b.plane.Operator.Kubeconfig}
	return nil
}

func (b *bench) stop() error {
	if b.operator != nil {
		b.operator.stop()
	}
	var err error
	if b.plane != nil {
		err = b.plane.Stop()
	}
	return errors.Join(err, os.RemoveAll(b.dir))
}

// newNamespace makes a namespace in which the tenant and the other tools have the same rights.
func (b *bench) newNamespace(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}
	if err := b.admin.Create(ctx, namespace); err != nil {
		return "", err
	}
	meta := metav1.ObjectMeta{Namespace: namespace.Name, Name: tenantAccount}
	return namespace.Name, errors.Join(
		b.admin.Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}),
		b.admin.Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: meta,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "admin"},
			Subjects: []rbacv1.Subject{
				{Kind: rbacv1.ServiceAccountKind, Namespace: namespace.Name, Name: tenantAccount},
				{Kind: rbacv1.UserKind, Name: peerUser},
			},
		}),
	)
}

// empty removes what a run has left, so that it does not weigh on the next one.
func (b *bench) empty(ctx context.Context, namespaces ...string) error {
	return inParallel(namespaces, func(namespace string) error {
		if err := b.admin.DeleteAllOf(ctx, &v1alpha1.ForceSync{}, client.InNamespace(namespace)); err != nil {
			return err
		}
		if err := b.awaitNoForceSync(ctx, namespace); err != nil {
			return err
		}
		return b.admin.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(namespace))
	})
}

// awaitNoForceSync waits for the finalizers. The next run's operator would otherwise have that work to do.
func (b *bench) awaitNoForceSync(ctx context.Context, namespace string) error {
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		left := &metav1.PartialObjectMetadataList{}
		left.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("ForceSyncList"))
		err := b.admin.List(ctx, left, client.InNamespace(namespace), client.Limit(1))
		return len(left.Items) == 0, err
	})
}

// timed waits for a quiet server, then measures the work.
func (b *bench) timed(ctx context.Context, work func(context.Context) error) (seconds float64, err error) {
	if _, err := b.awaitQuiet(ctx); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("not finished after %s", patience))
	defer cancel()
	start := time.Now()
	if err := work(ctx); err != nil {
		return 0, errors.Join(err, context.Cause(ctx))
	}
	return time.Since(start).Seconds(), nil
}

func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

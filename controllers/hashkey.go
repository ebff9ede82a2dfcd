package controllers

import (
	"context"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/internal/hashkey"
)

const (
	// HashKeySecret is the Secret in the operator's namespace that keys the hashes of Secrets.
	HashKeySecret = "forcesync-hash-key"
	hashKeyEntry  = "key"
)

// keyFor returns a ForceSync's key. The operator's own is made when it is first needed.
func (r *reconciler) keyFor(ctx context.Context, owner string) (*hashkey.Key, error) {
	if master := r.masterKey.Load(); master != nil {
		return hashkey.For(*master, owner), nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: HashKeySecret}}
	err := r.api.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		secret.Immutable, secret.Data = new(true), map[string][]byte{hashKeyEntry: []byte(rand.Text() + rand.Text())}
		err = r.api.Create(ctx, secret)
	}
	if apierrors.IsAlreadyExists(err) {
		// Another worker was first.
		secret.Data = nil
		err = r.api.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	}
	if err != nil {
		return nil, fmt.Errorf("get the hash key: %w", err)
	}
	master := secret.Data[hashKeyEntry]
	if len(master) == 0 {
		return nil, fmt.Errorf("use the hash key: the Secret %s/%s has no %s. Restore it, or delete it to get a new one", r.Namespace, HashKeySecret, hashKeyEntry)
	}
	r.masterKey.Store(&master)
	return hashkey.For(master, owner), nil
}

package source

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Wrapped returns the sources that wrap made for fs and that have been read: those of the last
// Load, and those on record that it lacks.
func (l *Loader) Wrapped(fs *v1alpha1.ForceSync, key *hashkey.Key) []v1alpha1.WrappedSource {
	var all []v1alpha1.WrappedSource
	if l.loaded != nil {
		for _, read := range l.loaded.wrapped {
			if read.Kind != "Secret" || key != nil {
				read.Digest = digestFor(read.Kind, read.Digest, key)
				all = append(all, read)
			}
		}
	}
	for _, recorded := range fs.Status.WrappedSources {
		if !slices.ContainsFunc(all, func(read v1alpha1.WrappedSource) bool {
			return read.Kind == recorded.Kind && read.Name == recorded.Name
		}) {
			all = append(all, recorded)
		}
	}
	return all
}

func digestFor(kind, plain string, key *hashkey.Key) string {
	if kind == "Secret" {
		return key.Hash(plain)
	}
	return plain
}

// wholeDigest covers every key of a source, and their names.
func wholeDigest(data map[string][]byte) string {
	var parts [][]byte
	for _, key := range slices.Sorted(maps.Keys(data)) {
		parts = append(parts, []byte(key), data[key])
	}
	return strings.TrimPrefix(manifest.Digest(parts...), "sha256:")[:16]
}

// Lists reports whether fs takes manifests from the source.
func Lists(fs *v1alpha1.ForceSync, source v1alpha1.WrappedSource) bool {
	return slices.ContainsFunc(fs.Spec.ManifestsFrom, func(listed v1alpha1.Source) bool { return listed.Kind == source.Kind && listed.Name == source.Name })
}

// Discard deletes a source that wrap made for fs, if it still has the content that was read and
// the tenant may. An error means that it is worth another try.
func Discard(ctx context.Context, client *tenant.Client, fs *v1alpha1.ForceSync, source v1alpha1.WrappedSource, key *hashkey.Key) (deleted *metav1.ObjectMeta, err error) {
	ref := tenant.Ref{APIVersion: "v1", Kind: source.Kind, Namespace: fs.Namespace, Name: source.Name}
	data, metadata, err := (&Loader{}).dataOf(ctx, client, ref)
	if err == nil && metadata.Labels[v1alpha1.LabelSourceOf] == fs.Name && digestFor(source.Kind, wholeDigest(data), key) == source.Digest {
		deletion := tenant.Deletion{UID: metadata.UID, Propagation: metav1.DeletePropagationBackground}
		permit, _ := policy.Allow(policy.Delete{Purpose: policy.Source, Object: ref, Deletion: deletion}, policy.Rules{}, time.Time{})
		if _, err = replace.Delete(ctx, client, permit, metadata.ResourceVersion); err == nil {
			return &metadata, nil
		}
	}
	if refusal.Transient(err) && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return nil, nil
}

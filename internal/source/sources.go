package source

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/tenant"
)

// source is the selected content of a ConfigMap or a Secret.
type source struct {
	spec            v1alpha1.Source
	resourceVersion string
	// madeFor is the ForceSync that wrap made the source for, and whole a hash of all its content.
	madeFor, whole string
	keys           []string
	values         [][]byte
}

func (l *Loader) read(ctx context.Context, client *tenant.Client, ref tenant.Ref, spec v1alpha1.Source) (source, error) {
	data, metadata, err := l.dataOf(ctx, client, ref)
	if err != nil {
		problem := refusal.Explain(err, redact.For())
		return source{}, refusal.New(problem.Reason, "Source %s: %s", ref, problem.Message)
	}
	read := source{spec: spec, resourceVersion: metadata.ResourceVersion, keys: slices.Sorted(maps.Keys(data))}
	if read.madeFor = metadata.Labels[v1alpha1.LabelSourceOf]; read.madeFor != "" {
		read.whole = wholeDigest(data)
	}
	if spec.Key != "" {
		if !slices.Contains(read.keys, spec.Key) {
			return source{}, refusal.New(v1alpha1.ReasonSourceNotFound, "Source %s has no key %s. Add it, or correct spec.manifestsFrom.", ref, spec.Key)
		}
		read.keys = []string{spec.Key}
	}
	for _, key := range read.keys {
		read.values = append(read.values, data[key])
	}
	if digest := manifest.Digest(read.values...); !strings.HasSuffix(digest, spec.Digest) {
		found := "the digest " + digest
		if ref.Kind == "Secret" {
			// The digest would confirm a guess of the content.
			found = "another digest"
		}
		return source{}, refusal.New(v1alpha1.ReasonDigestMismatch, "Source %s has %s, not %s. Update its content, or the digest in spec.manifestsFrom.", ref, found, spec.Digest)
	}
	return read, nil
}

func (l *Loader) dataOf(ctx context.Context, client *tenant.Client, ref tenant.Ref) (data map[string][]byte, metadata metav1.ObjectMeta, err error) {
	var object *unstructured.Unstructured
	for _, standIn := range l.StandIns {
		if standIn.GetKind() == ref.Kind && standIn.GetName() == ref.Name {
			object = standIn
		}
	}
	if object == nil {
		if object, err = client.Get(ctx, ref); err != nil {
			return nil, metadata, err
		}
	}
	if object == nil {
		return nil, metadata, refusal.New(v1alpha1.ReasonSourceNotFound, "it does not exist. Create it, or correct spec.manifestsFrom.")
	}
	if ref.Kind == "Secret" {
		var secret corev1.Secret
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &secret)
		return secret.Data, secret.ObjectMeta, err
	}
	configMap := corev1.ConfigMap{}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &configMap)
	data = map[string][]byte{}
	maps.Copy(data, configMap.BinaryData)
	for key, text := range configMap.Data {
		data[key] = []byte(text)
	}
	return data, configMap.ObjectMeta, err
}

// objects parses a source, and names a key that holds none.
func (s source) objects(reader *manifest.Reader) (objects []manifest.Object, emptyKey string, err error) {
	for i, key := range s.keys {
		origin, read := fmt.Sprintf("%s %s, key %s", s.spec.Kind, s.spec.Name, key), reader.Read
		if strings.HasSuffix(key, ".gz") {
			read = reader.ReadGzip
		}
		found, err := read(origin, s.values[i])
		if err != nil {
			return nil, "", err
		}
		if len(found) == 0 {
			emptyKey = origin
		}
		for _, object := range found {
			object.Confidential = s.spec.Kind == "Secret"
			objects = append(objects, object)
		}
	}
	if len(objects) == 0 {
		return nil, "", refusal.New(v1alpha1.ReasonSourceEmpty,
			"Source %s %s holds no objects, so nothing is synced or pruned. Fill it, or remove it from spec.manifestsFrom.", s.spec.Kind, s.spec.Name)
	}
	return objects, emptyKey, nil
}

package plugin

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
)

const (
	// maxSources is the CRD's bound on spec.manifestsFrom.
	maxSources = 64
)

// encoded is an object as a line of JSON.
type encoded struct {
	origin string
	json   []byte
	custom bool
}

// part is the content of one source.
type part struct {
	key   string
	value []byte
}

func join(objects []encoded) []byte {
	var text []byte
	for _, object := range objects {
		text = append(text, object.json...)
	}
	return text
}

// addSources returns ConfigMaps or Secrets that hold the objects, and lists them in sync. Their
// names stay the same from one release to the next, so that old ones do not pile up. Each starts with preamble.
func addSources(sync *v1alpha1.ForceSync, kind string, objects []encoded, preamble []byte) ([]runtime.Object, error) {
	parts, err := split(objects, preamble)
	if err != nil {
		return nil, err
	}
	if len(sync.Spec.ManifestsFrom)+len(parts) > maxSources {
		return nil, fmt.Errorf("the manifests need more than %d sources: split them over several ForceSyncs", maxSources)
	}
	var sources []runtime.Object
	for i, part := range parts {
		typeMeta := metav1.TypeMeta{APIVersion: "v1", Kind: kind}
		metadata := metav1.ObjectMeta{
			Name:      fmt.Sprintf("%s-forcesync-%d", sync.Name, i+1),
			Namespace: sync.Namespace,
			Labels:    map[string]string{v1alpha1.LabelSourceOf: sync.Name},
		}
		data := map[string][]byte{part.key: part.value}
		if kind == "Secret" {
			sources = append(sources, &corev1.Secret{TypeMeta: typeMeta, ObjectMeta: metadata, Data: data})
		} else {
			sources = append(sources, &corev1.ConfigMap{TypeMeta: typeMeta, ObjectMeta: metadata, BinaryData: data})
		}
		sync.Spec.ManifestsFrom = append(sync.Spec.ManifestsFrom,
			v1alpha1.Source{Kind: kind, Name: metadata.Name, Key: part.key, Digest: manifest.Digest(part.value)})
	}
	return sources, nil
}

// split halves the objects until each part fits in a ConfigMap or Secret, which have the same limit.
func split(objects []encoded, preamble []byte) ([]part, error) {
	text := slices.Concat(preamble, join(objects))
	switch {
	case len(objects) == 0:
		return nil, nil
	case len(text) <= maxInlineBytes:
		return []part{{"manifests.json", text}}, nil
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(text)
	switch err = errors.Join(err, writer.Close()); {
	case err != nil:
		return nil, err
	case compressed.Len() <= corev1.MaxSecretSize:
		return []part{{"manifests.json.gz", compressed.Bytes()}}, nil
	case len(objects) == 1:
		return nil, fmt.Errorf("%s: the object is over 1 MiB even with gzip, so no source can hold it: apply it apart from the ForceSync", objects[0].origin)
	}
	first, err := split(objects[:len(objects)/2], preamble)
	if err != nil {
		return nil, err
	}
	second, err := split(objects[len(objects)/2:], preamble)
	return append(first, second...), err
}

// salted returns a line that holds no object. In a Secret source, it keeps the digest in the
// ForceSync from confirming a guess of the rest.
func salted(salt string) ([]byte, error) {
	line, err := json.Marshal(metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "List"},
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.Prefix + "salt": cmp.Or(salt, rand.Text())}},
	})
	return append(line, '\n'), err
}

// Package helm reads Helm's release records, and stands between a Helm process and the API server.
// It decides nothing.
package helm

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/forcesync/forcesync/internal/manifest"
)

// Manager is the field manager of Helm 3 and 4.
const Manager = "helm"

// The statuses of a release that matter here.
const (
	Deployed        = "deployed"
	Superseded      = "superseded"
	Failed          = "failed"
	PendingRollback = "pending-rollback"
)

const (
	recordPrefix = "sh.helm.release.v1."
	recordKey    = "release"
	// maxRecordBytes bounds a record after gunzip. It holds the whole chart beside the manifest.
	maxRecordBytes = 4 * manifest.MaxBytes
)

// MarkPointers lead to what Helm adds to each object, and helm template does not print.
var MarkPointers = []string{
	"/metadata/labels/app.kubernetes.io~1managed-by", "/metadata/annotations/meta.helm.sh~1release-name", "/metadata/annotations/meta.helm.sh~1release-namespace",
}

// Release is one revision of a release.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Version   int    `json:"version"`
	Manifest  string `json:"manifest"`
	// ApplyMethod is ssa if Helm 4 applies server-side.
	ApplyMethod string `json:"apply_method"`
	Info        struct {
		Status string `json:"status"`
	} `json:"info"`
}

// decodeRecord takes a Secret or a ConfigMap, in JSON or protobuf.
func decodeRecord(body []byte) (*Release, error) {
	record, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	var text string
	switch record := record.(type) {
	case *corev1.Secret:
		text = string(record.Data[recordKey])
	case *corev1.ConfigMap:
		text = record.Data[recordKey]
	}
	release := &Release{}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, maxRecordBytes)).Decode(release)
	}
	if err != nil {
		return nil, fmt.Errorf("read Helm's record of the release: %w", err)
	}
	return release, nil
}

// FromOutput reads what Helm prints for --output json, which may follow its messages about a download.
func FromOutput(output string) (*Release, error) {
	for line := range strings.Lines(output) {
		if release := (&Release{}); json.Unmarshal([]byte(line), release) == nil && release.Name != "" {
			return release, nil
		}
	}
	return nil, errors.New("the dry run of Helm has printed no release")
}

// Objects returns the release's objects as Helm sends them. Hooks are not among them.
func (r *Release) Objects() (all []runtime.Object, _ error) {
	origin := fmt.Sprintf("revision %d of the release %s", r.Version, r.Name)
	var reader manifest.Reader
	// This is Helm's own decoder, which lets the last of two equal keys win. Published charts rely on that.
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(r.Manifest)); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s is not valid YAML", origin)
		}
		objects, err := reader.Read(origin, document)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{"app.kubernetes.io/managed-by": "Helm"}))
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{"meta.helm.sh/release-name": r.Name, "meta.helm.sh/release-namespace": r.Namespace}))
			all = append(all, object)
		}
	}
}

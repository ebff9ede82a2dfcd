package helm

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

var paths = &apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Request is something that Helm asks of the API server.
type Request struct {
	// Verb is such as get, create, update, patch or delete.
	Verb     string
	Resource schema.GroupResource
	// Namespace is empty for a cluster-scoped object. Name is set for a create too.
	Namespace, Name string

	subresource string
	body        []byte
	outgoing    *http.Request
	upstream    http.RoundTripper
}

type interceptor struct {
	upstream http.RoundTripper
	// prefix is the path under which a gateway serves the cluster.
	prefix string
	handle func(*Request) (*http.Response, error)
}

func (i *interceptor) RoundTrip(outgoing *http.Request) (*http.Response, error) {
	plain := outgoing.Clone(outgoing.Context())
	plain.URL.Path = strings.TrimPrefix(plain.URL.Path, i.prefix)
	info, err := paths.NewRequestInfo(plain)
	if err != nil {
		return nil, err
	}
	r := &Request{
		Verb: info.Verb, Resource: schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, Namespace: info.Namespace, Name: info.Name,
		subresource: info.Subresource, outgoing: outgoing, upstream: i.upstream,
	}
	if outgoing.Body != nil {
		if r.body, err = io.ReadAll(outgoing.Body); err != nil {
			return nil, err
		}
	}
	if r.Verb == "create" && r.Name == "" {
		r.Name = metadataIn(r.body).GetName()
	}
	if r.Resource == (schema.GroupResource{Resource: "namespaces"}) {
		r.Namespace = ""
	}
	return i.handle(r)
}

func metadataIn(body []byte) metav1.Object {
	object := &metav1.PartialObjectMetadata{}
	if json.Unmarshal(body, object) == nil {
		return object
	}
	// Helm sends its own records as protobuf. A body that is neither is the server's to refuse.
	typed, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if metadata, ok := typed.(metav1.Object); ok {
		return metadata
	}
	return object
}

// Writes reports whether the request can change something.
func (r *Request) Writes() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb) && !r.outgoing.URL.Query().Has("dryRun")
}

// WritesContent reports a create, an update or a patch of an object other than a hook, which can have
// the name of one. Helm 4's JSON patch only moves field ownership.
func (r *Request) WritesContent() bool {
	return r.Writes() && !strings.HasPrefix(r.Verb, "delete") && r.subresource == "" && r.outgoing.Header.Get("Content-Type") != string(types.JSONPatchType) &&
		metadataIn(r.body).GetAnnotations()["helm.sh/hook"] == ""
}

// IsAboutRecord reports whether the request names one of Helm's release records.
func (r *Request) IsAboutRecord() bool {
	return r.Resource.Group == "" && (r.Resource.Resource == "secrets" || r.Resource.Resource == "configmaps") && strings.HasPrefix(r.Name, recordPrefix)
}

// Release returns what a create or an update of a record holds.
func (r *Request) Release() (*Release, error) { return decodeRecord(r.body) }

// Forward sends the request to the API server.
func (r *Request) Forward() (*http.Response, error) { return r.send(r.outgoing.Context()) }

// ForwardLate sends a request that has been answered already.
func (r *Request) ForwardLate(ctx context.Context) {
	if response, err := r.send(ctx); err == nil {
		_ = response.Body.Close()
	}
}

func (r *Request) send(ctx context.Context) (*http.Response, error) {
	outgoing := r.outgoing.Clone(ctx)
	if outgoing.Body != nil {
		outgoing.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(r.body)), nil }
		outgoing.Body, _ = outgoing.GetBody()
	}
	return r.upstream.RoundTrip(outgoing)
}

// Answer is the reply to a write that has been made in another way.
func Answer(object *unstructured.Unstructured) (*http.Response, error) {
	body, err := object.MarshalJSON()
	return reply(http.StatusOK, body), err
}

// Pretend answers a delete or an update as if it had been made.
func (r *Request) Pretend() (*http.Response, error) {
	if r.Verb == "delete" {
		return reply(http.StatusOK, encodeStatus(metav1.Status{Status: metav1.StatusSuccess})), nil
	}
	echo := reply(http.StatusOK, r.body)
	echo.Header.Set("Content-Type", r.outgoing.Header.Get("Content-Type"))
	return echo, nil
}

// Refuse is a reply after which Helm does not try again, and prints the cause.
func Refuse(cause error) (*http.Response, error) {
	return reply(http.StatusForbidden, failure(http.StatusForbidden, cause)), nil
}

func reply(code int, body []byte) *http.Response {
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
	}
}

func writeFailure(w http.ResponseWriter, code int, cause error) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_, _ = w.Write(failure(code, cause)) // Helm may have gone.
}

func failure(code int, cause error) []byte {
	return encodeStatus(metav1.Status{Status: metav1.StatusFailure, Code: int32(code), Message: cause.Error()})
}

func encodeStatus(status metav1.Status) []byte {
	status.APIVersion, status.Kind = "v1", "Status"
	body, _ := json.Marshal(status) // Plain fields always encode.
	return body
}

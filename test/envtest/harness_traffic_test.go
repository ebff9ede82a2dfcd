package envtest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/transport"
)

const stampLayout = "04:05.000"

var (
	errCutOff     = errors.New("the operator is cut off")
	requestParser = &apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
)

// request is something that an operator asked of the API server.
type request struct {
	// RequestInfo has Verb (get, list, watch, create, update, patch, delete), Resource, Subresource,
	// Namespace and Name. An apply is a patch, also when it creates.
	apirequest.RequestInfo
	// User is whom the request impersonates.
	User string
	// FromHelm means that Helm has sent it, by way of the plugin or not.
	FromHelm bool
	DryRun   bool
	Body     []byte
	// Delete holds the options of a delete.
	Delete metav1.DeleteOptions
	At     time.Time
	// Code is the API server's answer, or 0 if there was none.
	Code int
	// Reply is kept for writes of a ForceSync's status.
	Reply []byte
}

func (r request) accepted() bool { return r.Code/100 == 2 }

func (r request) created() bool { return r.Code == http.StatusCreated }

// deletedUID is the UID precondition of a delete.
func (r request) deletedUID() types.UID {
	if r.Delete.Preconditions == nil || r.Delete.Preconditions.UID == nil {
		return ""
	}
	return *r.Delete.Preconditions.UID
}

func (r request) String() string {
	return fmt.Sprintf("%s %d %s %s dryRun=%t impersonated=%t", r.At.Format(stampLayout), r.Code, r.Verb, r.Path, r.DryRun, r.User != "")
}

// GomegaString keeps bodies out of failure messages.
func (r request) GomegaString() string { return r.String() }

// requestFilter picks requests. Where a helper takes several, a request must pass them all.
type requestFilter func(request) bool

// isWrite passes requests that can change something, so not dry runs or access reviews.
func isWrite(r request) bool {
	return slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb) &&
		!r.DryRun && r.APIGroup != "authorization.k8s.io" && r.APIGroup != "authentication.k8s.io"
}

var journalName = regexp.MustCompile(`\b(forcesync-run|journal-[0-9a-f]{8})-`)

func isJournals(r request) bool {
	return r.Resource == "secrets" && (journalName.MatchString(r.Name) || r.Verb == "create" && journalName.Match(r.Body))
}

func isTenants(r request) bool { return r.User != "" }
func isDryRun(r request) bool  { return r.DryRun }
func isWatch(r request) bool   { return r.Verb == "watch" }
func isTargetWrite(r request) bool {
	return isTenants(r) && isWrite(r) && !isJournals(r) && !r.FromHelm
}
func isEviction(r request) bool     { return r.Subresource == "eviction" }
func isTargetDelete(r request) bool { return isTargetWrite(r) && (r.Verb == "delete" || isEviction(r)) }
func isTargetPatch(r request) bool  { return isTargetWrite(r) && r.Verb == "patch" }
func isStatusWrite(r request) bool {
	return isWrite(r) && r.Resource == "forcesyncs" && r.Subresource == "status"
}

// onResource takes a plural, such as "jobs".
func onResource(resource string) requestFilter {
	return func(r request) bool { return r.Resource == resource }
}

func onVerb(verb string) requestFilter {
	return func(r request) bool { return r.Verb == verb }
}

func onName(name string) requestFilter {
	return func(r request) bool { return r.Name == name }
}

func (r request) passes(filters []requestFilter) bool {
	return !slices.ContainsFunc(filters, func(filter requestFilter) bool { return !filter(r) })
}

// traffic is what passes between a test's operators and the API server.
type traffic struct {
	mutex    sync.Mutex
	requests []request
	faults   []*fault
	watches  []*watchStream
}

// requests returns the requests that have been answered so far, in that order.
func (h *harness) requests(filters ...requestFilter) []request {
	h.traffic.mutex.Lock()
	defer h.traffic.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(h.traffic.requests), func(r request) bool { return !r.passes(filters) })
}

// fromNow passes the requests that are sent after the call.
func fromNow() requestFilter {
	start := time.Now()
	return func(r request) bool { return r.At.After(start) }
}

// deletedUIDs returns the UIDs whose delete the API server accepted, in order. Asking again for the
// delete of a terminating object has no effect, so it is not counted.
func (h *harness) deletedUIDs() []types.UID {
	uids := []types.UID{}
	for _, r := range h.requests(isTargetDelete, request.accepted) {
		if !slices.Contains(uids, r.deletedUID()) {
			uids = append(uids, r.deletedUID())
		}
	}
	return uids
}

// expectDeleted checks that the operator has deleted these objects and no others. With none, it has deleted nothing.
func (h *harness) expectDeleted(uids ...types.UID) {
	h.t.Helper()
	h.Expect(h.deletedUIDs()).To(ConsistOf(uids), "the UIDs that the operator deleted")
}

// writeOrder lists the accepted writes to targets as resource/name, without repeats in a row.
func (h *harness) writeOrder(filters ...requestFilter) []string {
	var order []string
	for _, r := range h.requests(append(filters, isTargetWrite, request.accepted)...) {
		order = append(order, r.Resource+"/"+r.Name)
	}
	return slices.Compact(order)
}

// expectNone checks that no such request is made during the next quietPeriod.
func (h *harness) expectNone(filters ...requestFilter) {
	h.t.Helper()
	filters = append(slices.Clip(filters), fromNow())
	h.Consistently(func() []request { return h.requests(filters...) }).Should(BeEmpty())
}

// faultTransport records an operator's requests and injects the test's faults.
type faultTransport struct {
	next      http.RoundTripper
	traffic   *traffic
	connected context.Context
}

func (f *faultTransport) RoundTrip(outgoing *http.Request) (*http.Response, error) {
	outgoing = outgoing.Clone(outgoing.Context())
	r, err := readRequest(outgoing)
	if err != nil {
		return nil, err
	}
	send := func() (*http.Response, error) { return f.send(r, outgoing) }
	if fault := f.traffic.takeFault(r); fault != nil && f.connected.Err() == nil {
		return fault.inject(f.connected, r, send)
	}
	return send()
}

func (f *faultTransport) send(r request, outgoing *http.Request) (*http.Response, error) {
	if f.connected.Err() != nil {
		return nil, errCutOff
	}
	if err := outgoing.Context().Err(); err != nil {
		return nil, err
	}
	if isWrite(r) {
		// A write that has left may land whatever becomes of its sender, so the record needs its answer.
		outgoing = outgoing.WithContext(context.WithoutCancel(outgoing.Context()))
	}
	response, err := f.next.RoundTrip(outgoing)
	if err == nil {
		r.Code = response.StatusCode
		if isStatusWrite(r) {
			r.Reply, err = rereadable(&response.Body)
		}
	}

	f.traffic.mutex.Lock()
	defer f.traffic.mutex.Unlock()
	f.traffic.requests = append(f.traffic.requests, r)
	if err != nil {
		return nil, err
	}
	if isWatch(r) && r.accepted() {
		stream := &watchStream{ReadCloser: response.Body, request: r, connected: f.connected}
		f.traffic.watches = append(f.traffic.watches, stream)
		response.Body = stream
	}
	return response, nil
}

func readRequest(outgoing *http.Request) (request, error) {
	info, err := requestParser.NewRequestInfo(outgoing)
	if err != nil {
		return request{}, err
	}
	r := request{
		RequestInfo: *info, At: time.Now(),
		User:     outgoing.Header.Get(transport.ImpersonateUserHeader),
		FromHelm: strings.HasPrefix(outgoing.UserAgent(), "Helm/"),
		DryRun:   outgoing.URL.Query().Has("dryRun"),
	}
	if outgoing.Body == nil {
		return r, nil
	}
	if r.Body, err = rereadable(&outgoing.Body); err != nil || r.Verb != "delete" && !isEviction(r) {
		return r, err
	}
	switch {
	case isEviction(r):
		err = json.Unmarshal(r.Body, &policyv1.Eviction{DeleteOptions: &r.Delete})
	case outgoing.Header.Get("Content-Type") == runtime.ContentTypeProtobuf:
		_, _, err = clientgoscheme.Codecs.UniversalDeserializer().Decode(r.Body, nil, &r.Delete)
	default:
		err = json.Unmarshal(r.Body, &r.Delete)
	}
	// The API server ignores the query of a delete that has a body.
	r.DryRun = len(r.Delete.DryRun) > 0
	return r, err
}

// rereadable returns the content of a body, and leaves a copy in its place.
func rereadable(body *io.ReadCloser) ([]byte, error) {
	content, err := io.ReadAll(*body)
	err = errors.Join(err, (*body).Close())
	*body = io.NopCloser(bytes.NewReader(content))
	return content, err
}

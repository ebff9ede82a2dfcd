package envtest

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mutatingWebhook gives every request the answer that the test set last.
type mutatingWebhook struct {
	answer atomic.Pointer[admissionv1.AdmissionResponse]
	called atomic.Bool
	// authority is its certificate, as a caBundle.
	authority string
}

// patchWith makes it answer with a JSON patch.
func (w *mutatingWebhook) patchWith(patch string) {
	w.answer.Store(&admissionv1.AdmissionResponse{Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(patch)})
}

func (w *mutatingWebhook) refuseWith(code int32, message string) {
	w.answer.Store(&admissionv1.AdmissionResponse{Result: &metav1.Status{Code: code, Message: message}})
}

func (w *mutatingWebhook) ServeHTTP(writer http.ResponseWriter, incoming *http.Request) {
	var review admissionv1.AdmissionReview
	if json.NewDecoder(incoming.Body).Decode(&review) != nil {
		panic(http.ErrAbortHandler)
	}
	w.called.Store(true)
	response := *w.answer.Load()
	response.UID = review.Request.UID
	_ = json.NewEncoder(writer).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: &response})
}

// mutate puts a webhook on loopback in force for the test's namespace. It is asked about the
// operations, such as "CREATE, UPDATE", on a resource, and changes nothing at first.
func (h *harness) mutate(operations, resource string) *mutatingWebhook {
	h.t.Helper()
	webhook := &mutatingWebhook{}
	webhook.patchWith("[]")
	server := httptest.NewTLSServer(webhook)
	h.t.Cleanup(server.Close)
	webhook.authority = base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	h.apply("admin", fmt.Sprintf(`
		apiVersion: admissionregistration.k8s.io/v1
		kind: MutatingWebhookConfiguration
		metadata: {name: $NS}
		webhooks:
		- name: mutate.example.invalid
		  admissionReviewVersions: [v1]
		  sideEffects: None
		  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}
		  clientConfig: {url: %q, caBundle: %s}
		  rules:
		  - {apiGroups: ["*"], apiVersions: [v1], resources: [%s], operations: [%s]}
		  - {apiGroups: [""], apiVersions: [v1], resources: [limitranges], operations: [CREATE]}`,
		server.URL, webhook.authority, resource, operations))
	h.Eventually(func() bool {
		h.must(h.tryApply("probe", "{apiVersion: v1, kind: LimitRange, metadata: {name: probe}}", client.DryRunAll))
		return webhook.called.Load()
	}).Should(BeTrue(), "the webhook should come into force")
	return webhook
}

package envtest

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const (
	regionDenial  = "a bucket stays where it was made"
	regionWarning = "this region closes next year"
)

// regionGuard is a validating webhook. It denies a change of spec.region and the region "nowhere",
// and warns of the region "closing".
type regionGuard struct {
	// down makes it drop every connection.
	down atomic.Bool
	// denial is the status code of its denials.
	denial int32
}

func (g *regionGuard) ServeHTTP(writer http.ResponseWriter, incoming *http.Request) {
	var review admissionv1.AdmissionReview
	if g.down.Load() || json.NewDecoder(incoming.Body).Decode(&review) != nil {
		panic(http.ErrAbortHandler)
	}
	region, before := regionOf(review.Request.Object.Raw), regionOf(review.Request.OldObject.Raw)
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID}
	response.Allowed = region != "nowhere" && (review.Request.Operation != admissionv1.Update || region == before)
	if !response.Allowed {
		response.Result = &metav1.Status{Code: g.denial, Message: regionDenial + ": field is immutable"}
	}
	if region == "closing" {
		response.Warnings = []string{regionWarning}
	}
	_ = json.NewEncoder(writer).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func regionOf(object []byte) string {
	var content struct {
		Spec struct {
			Region string `json:"region"`
		} `json:"spec"`
	}
	// A create has no old object, and a delete no new one.
	_ = json.Unmarshal(object, &content)
	return content.Spec.Region
}

// guardRegions defines Widgets and returns once the webhook, on loopback, is asked about them.
func (h *harness) guardRegions(denial int32) *regionGuard {
	h.t.Helper()
	guard := &regionGuard{denial: denial}
	server := httptest.NewTLSServer(guard)
	h.t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	h.apply("admin", widgetCRD, fmt.Sprintf(`
		apiVersion: admissionregistration.k8s.io/v1
		kind: ValidatingWebhookConfiguration
		metadata: {name: $NS}
		webhooks:
		- name: region.example.invalid
		  admissionReviewVersions: [v1]
		  sideEffects: None
		  clientConfig: {url: %q, caBundle: %s}
		  rules: [{apiGroups: [$NS.example.invalid], apiVersions: [v1], resources: [widgets], operations: [CREATE, UPDATE, DELETE]}]`,
		server.URL, base64.StdEncoding.EncodeToString(authority)))
	h.Eventually(func() error {
		return h.tryApply("probe", regionalWidget("nowhere"), client.DryRunAll)
	}).Should(MatchError(ContainSubstring(regionDenial)))
	return guard
}

func regionalWidget(region string) string {
	return "{apiVersion: $NS.example.invalid/v1, kind: Widget, metadata: {name: assets}, spec: {region: " + region + "}}"
}

func (h *harness) movableWidget(region string) string {
	return h.annotated(regionalWidget(region), v1alpha1.AnnotationRecreateOn, "/spec/owner, /spec/region")
}

func TestWebhookDenialDeletesNothingUntilRecreateOnNamesTheField(t *testing.T) {
	for _, code := range []int32{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			h := newHarness(t)
			h.guardRegions(code)
			fs := h.sync("", regionalWidget("west"))
			fs.waitReady()
			old := h.uid(widgetKind, "assets")

			fs.setManifests(regionalWidget("north"))
			h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(containAll(regionDenial, v1alpha1.AnnotationRecreateOn))
			h.expectDeleted()

			fs.setManifests(h.movableWidget("north"))
			history := fs.waitReady().Status.History
			h.Expect(h.field(widgetKind, "assets", ".spec.region")).To(Equal("north"))
			h.Expect(history).To(ConsistOf(HaveField("Fields", ConsistOf(ContainSubstring("region")))))
			h.expectDeleted(old)
		})
	}
}

func TestRecreateOnActsOnlyWhenItsFieldChanges(t *testing.T) {
	h := newHarness(t)
	h.guardRegions(http.StatusForbidden)
	fs := h.sync("", regionalWidget("west"))
	fs.waitReady()

	fs.setManifests(h.movableWidget("west"))
	fs.waitReady()
	fs.setManifests(h.merged(h.movableWidget("west"), "spec: {size: 2}"))
	fs.waitReady()

	h.Expect(h.field(widgetKind, "assets", ".spec.size")).To(Equal("2"))
	h.expectDeleted()
}

func TestRecreateOnIsStillRehearsedAndStillObeysThePolicy(t *testing.T) {
	h := newHarness(t)
	h.guardRegions(http.StatusForbidden)
	fs := h.sync("", h.movableWidget("west"))
	fs.waitReady()

	fs.setManifests(h.movableWidget("nowhere"))
	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(ContainSubstring(regionDenial))

	fs.set("force: {policy: Never}", h.movableWidget("north"))
	fs.waitReason(v1alpha1.ReasonForceNotAllowed)
	h.expectDeleted()
}

func TestUnreachableWebhookIsRetriedAndDeletesNothing(t *testing.T) {
	h := newHarness(t)
	guard := h.guardRegions(http.StatusForbidden)
	fs := h.sync("", h.movableWidget("west"))
	fs.waitReady()
	old := h.uid(widgetKind, "assets")
	guard.down.Store(true)

	for _, manifest := range []string{h.merged(h.movableWidget("west"), "spec: {size: 2}"), h.movableWidget("north")} {
		fs.setManifests(manifest)
		h.Expect(fs.waitReason(v1alpha1.ReasonRetrying)).To(ContainSubstring("region.example.invalid"))
	}
	h.expectDeleted()

	guard.down.Store(false)
	fs.waitReady()
	h.expectDeleted(old)
}

func TestWebhookOutageAfterTheDeleteIsWaitedOut(t *testing.T) {
	h := newHarness(t)
	guard := h.guardRegions(http.StatusForbidden)
	fs := h.sync("", h.movableWidget("west"))
	fs.waitReady()
	deleted := h.pauseAfter(isTargetDelete)
	fs.setManifests(h.movableWidget("north"))
	deleted.wait()

	guard.down.Store(true)
	deleted.release()
	h.Eventually(func() []request {
		return h.requests(isTargetPatch, func(r request) bool { return r.Code == http.StatusInternalServerError })
	}).ShouldNot(BeEmpty())
	guard.down.Store(false)

	h.Expect(fs.waitReady().Status.History).To(ConsistOf(HaveField("Outcome", v1alpha1.OutcomeReplaced)))
}

func TestWebhookWarningIsPassedOn(t *testing.T) {
	h := newHarness(t)
	h.guardRegions(http.StatusForbidden)
	fs := h.sync("", h.movableWidget("west"))
	fs.waitReady()

	fs.recreateWith(widgetKind, "assets", h.movableWidget("closing"))

	fs.waitEvent(v1alpha1.EventCaution, "assets", regionWarning)
}

func TestDroppedHeadlessnessIsNeverReportedAsSynced(t *testing.T) {
	const service = "{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {selector: {app: api}, ports: [{port: 80}]}}"
	h := newHarness(t, asNamespaceAdmin())
	fs := h.sync("", h.merged(service, "spec: {clusterIP: None}"))
	fs.waitReady()
	old := h.uid("Service", "api")

	fs.setManifests(service)
	h.Expect(fs.waitReason(v1alpha1.ReasonChangeIgnored)).To(containAll("clusterIP", v1alpha1.AnnotationRecreateOn))
	h.restartOperator()
	fs.requestSync()
	h.Expect(fs.condition(v1alpha1.ConditionSynced).Reason).To(Equal(v1alpha1.ReasonChangeIgnored))
	h.expectDeleted()

	fs.setManifests(h.annotated(service, v1alpha1.AnnotationRecreateOn, "/spec/clusterIP"))
	fs.waitReady()
	h.Expect(h.field("Service", "api", ".spec.clusterIP")).To(HavePrefix("10.96."))

	// The address that the server chose is no change of the field.
	fs.setManifests(h.annotated(h.annotated(service, "note", "later"), v1alpha1.AnnotationRecreateOn, "/spec/clusterIP"))
	fs.waitReady()
	h.expectDeleted(old)
}

func TestDroppedServiceAccountNameReallyGoes(t *testing.T) {
	for kind, manifest := range map[string]string{"Job": jobWithTag("web", "1"), "Deployment": webWorkload("Deployment", "web")} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t)
			fs := h.sync("", h.merged(manifest, "spec: {template: {spec: {serviceAccountName: forcesync}}}"))
			fs.waitSynced()

			fs.setManifests(manifest)

			fs.waitSynced()
			h.Expect(h.field(kind, "web", ".spec.template.spec.serviceAccountName")).To(BeEmpty())
		})
	}
}

func TestRecreateOnThatIsNoPointerIsInvalid(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("", h.annotated(plainConfigMap("app", "one"), v1alpha1.AnnotationRecreateOn, "data.key"))
	h.Expect(fs.waitReason(v1alpha1.ReasonInvalidManifest)).To(containAll("recreate-on", "position 1", "/spec/type"))
}

package refusal

import (
	"errors"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/tenant"
)

const (
	byWebhook = `admission webhook "guard.example.invalid" denied the request: no`
	byPolicy  = `jobs.batch "app" is forbidden: ValidatingAdmissionPolicy 'tags' with binding 'tags' denied request: no`
	overQuota = `pods "app" is forbidden: exceeded quota: room, requested: pods=1,requests.cpu=500m, used: pods=2,requests.cpu=1, limited: pods=2,requests.cpu=1`
)

func answer(code int32, message string, causes ...metav1.StatusCause) error {
	return ofApply(&apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message, Details: &metav1.StatusDetails{Causes: causes}}})
}

func ofApply(err error) error { return &tenant.RequestError{Verb: "patch", Upsert: true, Err: err} }

func notFound(resource, name string) error {
	return apierrors.NewNotFound(schema.GroupResource{Resource: resource}, name)
}

func TestOnlyWhatCanPassByItselfIsRetried(t *testing.T) {
	const retrying, denied, invalid = v1alpha1.ReasonRetrying, v1alpha1.ReasonDenied, v1alpha1.ReasonInvalidManifest
	for name, test := range map[string]struct {
		err    error
		reason string
	}{
		"no connection":                {errors.New("connection refused"), retrying},
		"throttled":                    {answer(429, "slow down"), retrying},
		"unavailable":                  {answer(503, "restarting"), retrying},
		"expired token":                {answer(401, "Unauthorized"), retrying},
		"conflict":                     {answer(409, "the object has been modified"), retrying},
		"unreachable webhook":          {answer(500, `Internal error occurred: failed calling webhook "guard"`), retrying},
		"webhook's own 500":            {answer(500, byWebhook), retrying},
		"unserved version":             {ofApply(notFound("widgets", "")), retrying},
		"object that has just gone":    {&tenant.RequestError{Verb: "delete", Err: notFound("jobs", "app")}, retrying},
		"webhook's 404":                {answer(404, byWebhook), denied},
		"webhook's 409":                {answer(409, byWebhook), denied},
		"policy":                       {answer(422, byPolicy, metav1.StatusCause{Message: "no"}), denied},
		"quota":                        {answer(403, overQuota), denied},
		"binding's role is missing":    {ofApply(notFound("roles", "reader")), denied},
		"unknown field":                {answer(500, "failed to create typed patch object (shop/app): .spec.x: field not declared in schema"), invalid},
		"misspelt kind of role":        {answer(500, `unsupported role reference kind: "Group"`), invalid},
		"unreadable body":              {answer(400, "cannot be handled as a Job"), invalid},
		"too large for the API server": {answer(413, "limit is 3145728"), v1alpha1.ReasonTooLarge},
		"too large for etcd":           {answer(500, "etcdserver: request is too large"), v1alpha1.ReasonTooLarge},
		"too large for etcd's client":  {answer(500, "rpc error: trying to send message larger than max (3 vs. 2)"), v1alpha1.ReasonTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Explain(test.err, redact.Redactor{}).Reason).To(Equal(test.reason))
			g.Expect(Transient(test.err)).To(Equal(test.reason == retrying))
		})
	}
}

func TestOnlyValidationsRejectionIsStructural(t *testing.T) {
	immutable := metav1.StatusCause{Type: metav1.CauseTypeFieldValueInvalid, Field: "spec.selector"}
	for name, test := range map[string]struct {
		err                          error
		structural, denial, unsorted bool
	}{
		"no error":              {},
		"validation":            {err: answer(422, "invalid", immutable), structural: true},
		"policy":                {err: answer(422, byPolicy, metav1.StatusCause{Message: "no"}), denial: true},
		"no causes":             {err: answer(422, "field is immutable"), denial: true},
		"webhook with causes":   {err: answer(422, byWebhook, immutable), denial: true},
		"causes of a forbidden": {err: answer(403, "forbidden", immutable), denial: true},
		"webhook's own 500":     {err: answer(500, byWebhook)},
		"internal error":        {err: apierrors.NewInternalError(errors.New("etcd is down"))},
		"500 of a merge":        {err: answer(500, "quantities must match the regular expression"), unsorted: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(Structural(test.err)).To(Equal(test.structural), "structural")
			g.Expect(Denial(test.err)).To(Equal(test.denial), "denial")
			g.Expect(Unsorted(test.err)).To(Equal(test.unsorted), "unsorted")
		})
	}
}

func TestMissingRightIsToldFromOtherRefusals(t *testing.T) {
	for message, want := range map[string]bool{
		`pods is forbidden: User "u" cannot create resource "pods" in API group ""`:                       true,
		`pods "app" is forbidden: User "u" cannot patch resource "pods/resize" in API group ""`:           true,
		`serviceaccounts "a" is forbidden: User "u" cannot impersonate resource "serviceaccounts"`:        false,
		byWebhook + `: pods is forbidden: User "u" cannot create resource "pods" in API group ""`:         false,
		`pods "app" is forbidden: violates PodSecurity "baseline:latest": host namespaces (hostPID=true)`: false,
	} {
		NewWithT(t).Expect(LacksRight(answer(http.StatusForbidden, message))).To(Equal(want), message)
	}
}

func TestQuotasRefusalTellsTheShare(t *testing.T) {
	g := NewWithT(t)
	excess := OverQuota(answer(403, overQuota))
	g.Expect(excess.Quota).To(Equal("room"))
	g.Expect(excess.Requested).To(Equal(corev1.ResourceList{"pods": resource.MustParse("1"), "requests.cpu": resource.MustParse("500m")}))
	for limit, never := range map[string]bool{"499m": true, "500m": false} {
		excess.Limited = corev1.ResourceList{"requests.cpu": resource.MustParse(limit)}
		g.Expect(excess.NeverFits()).To(Equal(never), limit)
	}
	g.Expect(OverQuota(answer(403, byWebhook+": "+overQuota))).To(BeNil())
	g.Expect(OverQuota(answer(403, `pods "app" is forbidden: failed quota: room: must specify cpu`))).To(BeNil())
}

func TestSameRuleNeedsOneNamedRuleBehindBothDenials(t *testing.T) {
	for name, test := range map[string]struct {
		update, create error
		want           bool
	}{
		"one policy":         {answer(422, byPolicy), answer(422, byPolicy), true},
		"one webhook":        {answer(403, byWebhook), answer(400, byWebhook), true},
		"two rules":          {answer(422, byPolicy), answer(403, byWebhook), false},
		"no rule is named":   {answer(403, "forbidden"), answer(403, "forbidden"), false},
		"the webhook failed": {answer(403, byWebhook), answer(500, byWebhook), false},
		"the create passes":  {answer(422, byPolicy), nil, false},
	} {
		NewWithT(t).Expect(SameRule(test.update, test.create)).To(Equal(test.want), name)
	}
}

func TestAllocatorThatIsNotReadySaysNothingAboutTheManifest(t *testing.T) {
	err := apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "app", field.ErrorList{
		field.Invalid(field.NewPath("spec", "clusterIPs"), []string{"10.1.0.9"}, "failed to allocate IP 10.1.0.9: allocator not ready"),
	})
	NewWithT(t).Expect([]bool{Transient(err), Structural(err), Denial(err)}).To(Equal([]bool{true, false, false}))
}

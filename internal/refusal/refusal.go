// Package refusal names why something cannot be done, in words that are safe to publish.
package refusal

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Error is a reason of the API, and a message with the cause and the remedy. It holds no value
// from a Secret or an env var.
type Error struct {
	Reason  string
	Message string
}

func (e *Error) Error() string { return e.Message }

// New formats a refusal.
func New(reason, format string, args ...any) *Error {
	return &Error{reason, fmt.Sprintf(format, args...)}
}

const retryPromise = " Trying again."

// Retry formats a failure that may pass by itself.
func Retry(format string, args ...any) *Error {
	return &Error{v1alpha1.ReasonRetrying, fmt.Sprintf(format, args...) + retryPromise}
}

// WithoutPromise returns a message as it reads where nothing is tried again.
func WithoutPromise(message string) string { return strings.TrimSuffix(message, retryPromise) }

// Explain turns any error into a refusal. One that may pass by itself gets the reason Retrying.
func Explain(err error, redactor redact.Redactor) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if unreadable, ok := errors.AsType[*manifest.Error](err); ok {
		return &Error{unreadable.Reason, unreadable.Message}
	}
	cause := Cause(err, redactor)
	request, _ := errors.AsType[*tenant.RequestError](err)
	switch status := statusOf(err); {
	case meta.IsNoMatchError(err):
		return New(v1alpha1.ReasonKindNotFound, "%s. Install its CRD, or correct apiVersion and kind.", cause)
	case MissingNamespace(err):
		return New(v1alpha1.ReasonNamespaceNotFound, "%s. Create the namespace, or add it to the manifests.", cause)
	case Transient(err):
		return Retry("%s.", cause)
	case ByWebhook(err):
		return New(v1alpha1.ReasonDenied, "%s. If the webhook guards a field that only a recreate can change, name it in the annotation %s.",
			cause, v1alpha1.AnnotationRecreateOn)
	case request != nil && LacksRight(err):
		return New(v1alpha1.ReasonDenied, "%s", missingRight(request, status))
	case Denial(err):
		return New(v1alpha1.ReasonDenied, "%s. Change the manifest, or the rule that denies it.", cause)
	case tooLarge(err):
		return New(v1alpha1.ReasonTooLarge, "%s. Make the object smaller.", cause)
	default:
		return New(v1alpha1.ReasonInvalidManifest, "%s. Correct the manifest.", cause)
	}
}

func missingRight(request *tenant.RequestError, status metav1.Status) string {
	verb := request.Verb
	if strings.Contains(status.Message, " cannot create resource ") {
		// An apply that would create is checked for both verbs.
		verb = "create"
	}
	where, binding := "cluster-wide", "kubectl create clusterrolebinding NAME"
	if request.Namespace != "" {
		where, binding = "in namespace "+request.Namespace, "kubectl create rolebinding NAME -n "+request.Namespace
	}
	message := fmt.Sprintf("%s may not %s %s %s. Bind it to a role that allows this", request.Account, verb, request.Resource, where)
	if request.Account == (tenant.Account{}) {
		return message + "."
	}
	return fmt.Sprintf("%s: %s --clusterrole=ROLE --serviceaccount=%s:%s", message, binding, request.Account.Namespace, request.Account.Name)
}

// Structural reports whether validation rejected the request, with a type and a field on every
// cause. It is the only failure of an update that can lead to a delete; an admission policy's
// denial has no such causes.
func Structural(err error) bool {
	status := statusOf(err)
	if status.Code != http.StatusUnprocessableEntity || status.Details == nil || ByWebhook(err) {
		return false
	}
	for _, cause := range status.Details.Causes {
		if cause.Type == "" || cause.Field == "" {
			return false
		}
	}
	return len(status.Details.Causes) > 0
}

// Denial reports whether authorization or admission said no.
func Denial(err error) bool {
	code := statusOf(err).Code
	return ByWebhook(err) || code == http.StatusForbidden || code == http.StatusUnprocessableEntity && !Structural(err)
}

// Transient reports whether the same request may pass if it is simply sent again.
func Transient(err error) bool {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Reason == v1alpha1.ReasonRetrying
	}
	switch status := statusOf(err); status.Code {
	case 0, http.StatusUnauthorized, http.StatusNotFound, http.StatusConflict, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return !ByWebhook(err)
	default:
		return status.Code >= http.StatusInternalServerError && !BreaksSchema(err) && !namesNoRole(err) && !tooLarge(err) && !ByWebhook(err)
	}
}

// MissingNamespace reports whether the object's namespace does not exist.
func MissingNamespace(err error) bool {
	details := statusOf(err).Details
	return apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces"
}

// NamespaceGoing reports whether the object's namespace is terminating or gone.
func NamespaceGoing(err error) bool {
	return MissingNamespace(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Fields lists the fields that the server names in a rejection. They are for display only.
func Fields(err error) []string {
	var fields []string
	if details := statusOf(err).Details; details != nil {
		for _, cause := range details.Causes {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

func statusOf(err error) metav1.Status {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus
	}
	return metav1.Status{}
}

// Cause returns the server's words about err, redacted, as a clause.
func Cause(err error, redactor redact.Redactor) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		err = status
	}
	return strings.TrimRight(redactor.Error(err), ". ")
}

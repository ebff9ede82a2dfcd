package refusal

import (
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Structural reports whether validation rejected the request, with a type and a field on every
// cause. It is the only failure of an update that can lead to a delete; an admission policy's
// denial has no such causes.
func Structural(err error) bool {
	causes := Causes(err)
	for _, cause := range causes {
		if cause.Type == "" || cause.Field == "" {
			return false
		}
	}
	return len(causes) > 0 && statusOf(err).Code == http.StatusUnprocessableEntity && !ByWebhook(err) && !allocatorNotReady(err)
}

// Denial reports whether authorization or admission said no.
func Denial(err error) bool {
	code := statusOf(err).Code
	return code == http.StatusForbidden || !Transient(err) && (ByWebhook(err) || code == http.StatusUnprocessableEntity && !Structural(err))
}

// Transient reports whether the same request may pass if it is simply sent again.
func Transient(err error) bool {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Reason == v1alpha1.ReasonRetrying
	}
	code := statusOf(err).Code
	switch {
	case code == http.StatusTooManyRequests, allocatorNotReady(err):
		return true
	case code >= http.StatusInternalServerError:
		return !BreaksSchema(err) && !namesNoRole(err) && !TooLarge(err)
	case ByWebhook(err), missesReference(err):
		return false
	}
	switch code {
	case 0, http.StatusUnauthorized, http.StatusNotFound, http.StatusConflict, http.StatusRequestTimeout:
		return err != nil
	}
	return false
}

// Unsorted reports a 500 without a reason. An apply answers that to all that goes wrong while it
// merges, such as a misspelt quantity, so only another way of writing tells whether it can pass.
func Unsorted(err error) bool {
	status := statusOf(err)
	return status.Code == http.StatusInternalServerError && status.Reason == metav1.StatusReasonUnknown && !ByWebhook(err)
}

// missesReference reports a 404 about something that the object names, such as a binding's role.
// A version that is not served gets a 404 without a name, or one that is no Status.
func missesReference(err error) bool {
	request, _ := errors.AsType[*tenant.RequestError](err)
	details := statusOf(err).Details
	return request != nil && request.Upsert && apierrors.IsNotFound(err) && details != nil && details.Name != "" &&
		!apierrors.IsUnexpectedServerError(err) && !MissingNamespace(err)
}

// Gone reports that the very object of a request with a UID in it is no longer there.
func Gone(err error) bool { return apierrors.IsNotFound(err) || apierrors.IsConflict(err) }

// MissingNamespace reports whether the object's namespace does not exist.
func MissingNamespace(err error) bool {
	details := statusOf(err).Details
	return apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces"
}

// NamespaceGoing reports whether the object's namespace is terminating or gone.
func NamespaceGoing(err error) bool {
	return MissingNamespace(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Causes returns what the server objects to.
func Causes(err error) []metav1.StatusCause {
	if details := statusOf(err).Details; details != nil {
		return details.Causes
	}
	return nil
}

// Fields lists the fields that the server names in a rejection. They can be vague or misspelt.
func Fields(err error) []string {
	var fields []string
	for _, cause := range Causes(err) {
		fields = append(fields, cause.Field)
	}
	return fields
}

func statusOf(err error) metav1.Status {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return status.ErrStatus
	}
	return metav1.Status{}
}

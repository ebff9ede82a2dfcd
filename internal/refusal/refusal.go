// Package refusal names why something cannot be done, in words that are safe to publish.
package refusal

import (
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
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
	// Remedy is set where the front has to add the way on.
	Remedy Remedy
}

func (e *Error) Error() string { return e.Message }

// New formats a refusal.
func New(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Retry formats a failure that may pass by itself.
func Retry(format string, args ...any) *Error { return New(v1alpha1.ReasonRetrying, format, args...) }

// Explain turns any error into a refusal. One that may pass by itself gets the reason Retrying.
func Explain(err error, redactor redact.Redactor) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	if unreadable, ok := errors.AsType[*manifest.Error](err); ok {
		return &Error{Reason: unreadable.Reason, Message: unreadable.Message}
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
	case missesReference(err):
		return New(v1alpha1.ReasonDenied, "%s. Create that first, or correct the manifest.", cause)
	case ByWebhook(err):
		return New(v1alpha1.ReasonDenied, "%s. If the webhook guards a field that only a recreate can change, name it in the annotation %s.",
			cause, v1alpha1.AnnotationRecreateOn)
	case request != nil && LacksRight(err):
		return New(v1alpha1.ReasonDenied, "%s", missingRight(request, status))
	case Denial(err):
		return New(v1alpha1.ReasonDenied, "%s. Change the manifest, or the rule that denies it.", cause)
	case TooLarge(err):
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

// Cause returns the server's words about err, redacted, as a clause.
func Cause(err error, redactor redact.Redactor) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		err = status
	}
	return strings.TrimRight(strings.ReplaceAll(redactor.Error(err), resource.ErrFormatWrong.Error(), "quantities must be written like 2Gi, 1G or 500m"), ". ")
}

// ShortList joins the first few of names, and counts the rest.
func ShortList(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

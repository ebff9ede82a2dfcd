package kinds

import (
	"strings"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
)

// Health is how an object is doing. The zero value is healthy.
type Health struct {
	// Reason is WaitingForHealth, Failed or ResultUnknown.
	Reason  string
	Message string
	// NeedsHelp means that the wait may never end by itself, so it is shown whatever the readiness.
	NeedsHelp bool
	// Expires, if set, is when to judge again although the object has not changed.
	Expires time.Time
}

// Waiting is the health of an object that is not healthy yet.
func Waiting(message string) Health {
	return Health{Reason: v1alpha1.ReasonWaitingForHealth, Message: message}
}

// HealthOf judges a live object.
func HealthOf(object *unstructured.Unstructured) Health {
	health := judgeHealth(object)
	if health.Message != "" {
		// A controller's words can quote what it was given.
		health.Message = redact.For(object).Text(health.Message)
	}
	return health
}

func judgeHealth(object *unstructured.Unstructured) Health {
	if override := Of(object).Health; override != nil {
		if health, decided := override(object); decided {
			return health
		}
	}
	if IsCustom(object) {
		return customHealth(object)
	}
	result, err := status.Compute(object)
	switch {
	case err != nil:
		return Waiting("its status cannot be read: " + err.Error())
	case result.Status == status.CurrentStatus:
		return Health{}
	case result.Status == status.FailedStatus:
		return Health{Reason: v1alpha1.ReasonFailed, Message: result.Message}
	}
	return Waiting("not healthy yet (" + strings.Replace(result.Message, "Pending termination:", "old Pods left:", 1) + ")")
}

package force

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Result is how a request stands.
type Result struct {
	// Done means that every object is as asked for, and that no journal is left.
	Done bool
	// RequeueAfter is when to call [Request.Step] again. It is zero if Done, and beside an error.
	RequeueAfter time.Duration
	Objects      []Object
	// Events are what has happened in this step or, from [Request.Do], in all of them.
	Events []Event
}

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// String is such as "Job default/migrate".
func (r Ref) String() string { return tenant.Ref(r).String() }

// Action is what is done to an object.
type Action string

// The actions.
const (
	Create   Action = "Create"
	Update   Action = "Update"
	Recreate Action = "Recreate"
	None     Action = "None"
	Refuse   Action = "Refuse"
	// Delete is only in a plan: see [Request.Since].
	Delete Action = "Delete"
)

// Object is how one object of a request stands.
type Object struct {
	Ref
	// Action is what has been done or, while the object is held, what would be.
	Action Action    `json:"action"`
	UID    types.UID `json:"uid,omitempty"`
	// Reason and Message say why the object needs attention. The reasons are those of a ForceSync,
	// such as WaitingForDeletion or ForceNotAllowed, and AlreadyExists. No message has a Secret's value.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// ApprovalID is set if [Request.Approve] would end a hold or a wait.
	ApprovalID string `json:"approvalID,omitempty"`
	// Missing means that the old object has been deleted, and that the new one is not there yet.
	Missing bool `json:"missing,omitempty"`
	// Live is the object as it was last read or written. It may be nil.
	Live *unstructured.Unstructured `json:"-"`

	phase rollout.Phase
}

// Event is something that has happened to an object, such as Deleted or Recreated.
type Event struct {
	Object  Ref       `json:"object"`
	UID     types.UID `json:"uid,omitempty"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Warning bool      `json:"warning,omitempty"`
}

func objectOf(object rollout.Object) Object {
	action := cmp.Or(object.Action, v1alpha1.ActionNone)
	if object.Phase == rollout.Pending {
		action = v1alpha1.ActionNone
	}
	return Object{
		Ref: Ref(object.ObjectReference), Action: Action(action), UID: object.UID, Reason: object.Reason, Message: object.Message,
		ApprovalID: object.ApprovalID, Missing: object.InFlight(), Live: object.Live, phase: object.Phase,
	}
}

// resultOf leaves out the Events of refusals and holds, which the objects have too.
func resultOf(report *rollout.Report) (result Result) {
	for _, object := range report.Objects {
		result.Objects = append(result.Objects, objectOf(object))
	}
	for _, event := range report.Events {
		if !event.Refusal {
			result.Events = append(result.Events, Event{Ref(event.Object), event.UID, event.Reason, event.Message, event.Warning})
		}
	}
	return result
}

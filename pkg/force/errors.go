package force

import (
	"fmt"
	"slices"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
)

// RefusedError is a change that cannot be made as it is, such as an invalid object, or an immutable
// change without [Request.Force]. It is also an object that has failed under [Request.WaitForHealth].
type RefusedError struct {
	// Reason is that of the first object, such as InvalidManifest, Denied, ForceNotAllowed or Restored.
	Reason string
	// Objects is empty if the request as a whole is at fault.
	Objects []Object

	message string
}

func (e *RefusedError) Error() string { return e.message }

// HeldError is a change that waits for a person, or for something else that the request cannot bring about.
type HeldError struct {
	// Reason is that of the first object, such as AwaitingApproval, InUse or KindNotFound.
	Reason  string
	Objects []Object
}

func (e *HeldError) Error() string {
	if id := e.Objects[0].ApprovalID; id != "" {
		return summarize(e.Objects) + " Approval ID: " + id
	}
	return summarize(e.Objects)
}

// ApprovalIDs returns the IDs with which [Request.Approve] lets the objects go ahead.
func (e *HeldError) ApprovalIDs() (ids []string) {
	for _, object := range e.Objects {
		if object.ApprovalID != "" {
			ids = append(ids, object.ApprovalID)
		}
	}
	return ids
}

// UnfinishedError means that the time of [Request.Do] was up, or its context ended. The same request goes on from there.
type UnfinishedError struct {
	// Objects are those that were still at work. Their journals stay.
	Objects []Object
	// Err is the context's error.
	Err error
}

func (e *UnfinishedError) Error() string {
	if len(e.Objects) == 0 {
		return e.Err.Error()
	}
	return fmt.Sprintf("%v: %s", e.Err, summarize(e.Objects))
}

func (e *UnfinishedError) Unwrap() error { return e.Err }

func summarize(objects []Object) string {
	message := objects[0].Message
	if message == "" {
		message = objects[0].String() + ": " + objects[0].Reason + "."
	}
	if len(objects) > 1 {
		message += fmt.Sprintf(" (And %d more.)", len(objects)-1)
	}
	return message
}

func where[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// problemOf returns the error for what keeps a whole request from starting.
func problemOf(err error) error {
	problem := refusal.Explain(err, redact.For())
	if problem.Reason == v1alpha1.ReasonRetrying {
		return err
	}
	return &RefusedError{Reason: problem.Reason, message: problem.Message}
}

// obstacleAmong returns the error for the objects that waiting will not help, if there are any.
func obstacleAmong(objects []Object) error {
	if refused := where(objects, func(object Object) bool { return object.phase == rollout.Refused }); len(refused) > 0 {
		return &RefusedError{refused[0].Reason, refused, summarize(refused)}
	}
	held := where(objects, func(object Object) bool {
		return object.phase == rollout.Held && object.Reason != v1alpha1.ReasonDeletionBlocked
	})
	if len(held) > 0 {
		return &HeldError{held[0].Reason, held}
	}
	return nil
}

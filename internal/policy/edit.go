// Package policy decides whether a delete may go now. Its functions are pure: they have no client
// and no clock. A real delete needs a Permit, and only Allow makes one.
package policy

import (
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/window"
)

// Rules are the settings that hold for one object.
type Rules struct {
	Force v1alpha1.ForcePolicy
	// RecreateOn is manifest.HashAt for the pointers of the annotation recreate-on.
	RecreateOn string
	// Approval is the object's own setting, which overrides DefaultApproval. Only it can waive protection.
	Approval, DefaultApproval v1alpha1.Approval
	// Approvals are the approval IDs that people have given.
	Approvals []string
	Windows   window.Calendar
}

// Edit is what the change of a manifest has earned since it was last synced.
type Edit int

// The edits, from the least to the most.
const (
	// Unchanged earns nothing. A revision gets one delete, so that no loop can start.
	Unchanged Edit = iota
	// Unknown is for a revision whose key has been lost. Only a person can start a delete then.
	Unknown
	// InPlaceOnly is a change of metadata, such as a chart's version label.
	InPlaceOnly
	// MayRecreate earns a recreate if there is a witness, and a new run of a Job that is gone.
	MayRecreate
	// MustRecreate is any change under the policy OnChange.
	MustRecreate
)

// EditOf is the one answer to what the change from record to revision has earned.
func EditOf(record v1alpha1.ObjectStatus, revision string, rules Rules) Edit {
	switch {
	case record.Revision == revision, record.Attempt != nil && record.Attempt.Revision == revision:
		return Unchanged
	case record.Revision != "" && !manifest.Comparable(record.Revision, revision):
		return Unknown
	case rules.Force == v1alpha1.ForceOnChange:
		return MustRecreate
	case !manifest.SameContent(record.Revision, revision), changesValues(record.RecreateOn, rules.RecreateOn):
		return MayRecreate
	}
	return InPlaceOnly
}

// changesValues reports whether two hashes are of the same pointers, and of other values.
func changesValues(before, after string) bool {
	pointersBefore, _, _ := strings.Cut(before, "-")
	pointersAfter, _, _ := strings.Cut(after, "-")
	return before != after && pointersBefore == pointersAfter
}

// earnsRecreate is false if the manifest's change cannot account for a recreate.
func (e Edit) earnsRecreate(requested bool) bool {
	return e != Unchanged && (e != InPlaceOnly || requested)
}

package controllers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/rollout"
)

// maxListedApprovals keeps the command within what an Event can carry.
const maxListedApprovals = 12

// remedy returns what the operator adds to the engine's message for a reason. The Ready condition
// says how to approve whatever its reason is.
func remedy(fs *v1alpha1.ForceSync, report *rollout.Report, reason string, isReady bool) (text string) {
	if reason == v1alpha1.ReasonRetrying {
		text = " Trying again."
	}
	var offered []v1alpha1.ObjectStatus
	for _, object := range report.Objects {
		if object.ApprovalID != "" && object.Reason != v1alpha1.ReasonDryRun {
			offered = append(offered, object.ObjectStatus)
		}
	}
	held, hurries := policy.ApprovedTogether(offered)
	named := slices.ContainsFunc(held, func(object v1alpha1.ObjectStatus) bool { return object.Reason == reason })
	if len(held) == 0 || !named && !isReady {
		return text
	}
	if id := strayApproval(fs, report); id != "" && named {
		text += " The last ID that was given, " + id + ", is not for this."
	}
	return text + offer(held, hurries, named) + approveCommand(fs, held)
}

// offer leads in to the command that approves. named means that the message is about a held object already.
func offer(held []v1alpha1.ObjectStatus, hurries, named bool) string {
	switch {
	case hurries && len(held) > 1:
		return fmt.Sprintf(" %d deletes wait. To approve them now, without waiting: ", len(held))
	case hurries && held[0].Action == v1alpha1.ActionDelete:
		return " The prune of " + held[0].String() + " waits. To approve it now, without waiting: "
	case len(held) > 1:
		return fmt.Sprintf(" To approve all %d that wait: ", len(held))
	case named:
		return " To approve: "
	}
	return " To approve " + held[0].String() + ": "
}

// strayApproval returns the newest ID in the annotation if nothing shows that it is of use: it may be mistyped, or for an earlier edit.
func strayApproval(fs *v1alpha1.ForceSync, report *rollout.Report) string {
	ids := policy.ApprovalIDs(fs.Annotations[v1alpha1.AnnotationApprove])
	// An object that waits for its wave, or is at work, may be using the ID.
	if len(ids) == 0 || slices.ContainsFunc(report.Objects, func(o rollout.Object) bool { return o.Phase == rollout.Pending || o.Phase == rollout.Working }) {
		return ""
	}
	last := ids[len(ids)-1]
	if slices.ContainsFunc(report.History, func(entry v1alpha1.HistoryEntry) bool { return entry.Approval != nil && entry.Approval.ID == last }) {
		return ""
	}
	return last
}

// approveCommand covers every held object, and keeps the approvals that a held stage may not have used yet.
func approveCommand(fs *v1alpha1.ForceSync, held []v1alpha1.ObjectStatus) string {
	ids := policy.ApprovalIDs(fs.Annotations[v1alpha1.AnnotationApprove])
	for _, object := range held {
		ids = append(ids, object.ApprovalID)
	}
	if len(ids) > maxListedApprovals {
		return fmt.Sprintf("kubectl forcesync approve %s -n %s", fs.Name, fs.Namespace)
	}
	return fmt.Sprintf("kubectl annotate forcesync %s -n %s --overwrite --field-manager=%s %s=%s",
		fs.Name, fs.Namespace, v1alpha1.CommandLineManager, v1alpha1.AnnotationApprove, strings.Join(ids, ","))
}

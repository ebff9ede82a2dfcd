package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var approvalPattern = regexp.MustCompile(`^[0-9a-f]{12}$`)

// ApprovalIDs returns the IDs in the annotation that lists approvals. Other text there approves nothing.
func ApprovalIDs(annotation string) []string {
	words := strings.FieldsFunc(annotation, func(r rune) bool { return r == ',' || r <= ' ' })
	return slices.DeleteFunc(words, func(word string) bool { return !approvalPattern.MatchString(word) })
}

// ApprovalID stands for one UID and one thing to be done to it. IDs are stored in Git, so the
// formula must not change.
func ApprovalID(uid types.UID, purpose string) string {
	sum := sha256.Sum256([]byte(string(uid) + "/" + purpose))
	return hex.EncodeToString(sum[:6])
}

// RerunID stands for one more run of the failed Job on record. It is no consent to a loss.
func RerunID(record v1alpha1.ObjectStatus) string { return ApprovalID(record.UID, "run again") }

// Reruns reports whether a person has asked for that run.
func (r Rules) Reruns(record v1alpha1.ObjectStatus) bool {
	return record.Result == v1alpha1.JobFailed && record.UID != "" && r.Force != v1alpha1.ForceNever && r.Approved(RerunID(record))
}

// Approved reports whether somebody has given the approval.
func (r Rules) Approved(id string) bool { return slices.Contains(r.Approvals, id) }

// ApprovedTogether returns those of the records with an approval ID that a plain "approve" stands for.
// A prune or a Pod that only waits goes by itself, so it is among them only if all are such: then hurries is true.
func ApprovedTogether(records []v1alpha1.ObjectStatus) (together []v1alpha1.ObjectStatus, hurries bool) {
	held := slices.DeleteFunc(slices.Clone(records), func(record v1alpha1.ObjectStatus) bool {
		return slices.Contains([]string{v1alpha1.ReasonPending, v1alpha1.ReasonPruning, v1alpha1.ReasonHandingOver}, record.Reason)
	})
	if len(held) == 0 {
		return records, true
	}
	// Whoever approves a change has not thereby asked for another run of a failed Job.
	if changes := slices.DeleteFunc(slices.Clone(held), func(record v1alpha1.ObjectStatus) bool { return record.Reason == v1alpha1.ReasonFailed }); len(changes) > 0 {
		return changes, false
	}
	return held, false
}

// ApprovalOf returns the ID of the approval that was given for a delete or an update, if one was.
func ApprovalOf(d Delete, rules Rules) string {
	ids := []string{d.approvalID(d.Revision), d.approvalID(d.PlainRevision)}
	if d.Purpose == Prune {
		ids = []string{ApprovalID(d.Deletion.UID, "delete"), ApprovalID(d.Deletion.UID, "now")}
	} else if d.Rerun {
		ids = append(ids, RerunID(d.Record))
	}
	if at := slices.IndexFunc(ids, rules.Approved); at >= 0 {
		return ids[at]
	}
	return ""
}

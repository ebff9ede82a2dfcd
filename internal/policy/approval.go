package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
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

// Approved reports whether somebody has given the approval.
func (r Rules) Approved(id string) bool { return slices.Contains(r.Approvals, id) }

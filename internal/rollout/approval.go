package rollout

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// ApprovalHint starts the last sentence of a message about a held delete.
const ApprovalHint = " To approve"

// ApprovalIDs splits the annotation that lists approvals.
func ApprovalIDs(annotation string) []string {
	return strings.FieldsFunc(annotation, func(r rune) bool { return r == ',' || r <= ' ' })
}

var approvalPattern = regexp.MustCompile(`^[0-9a-f]{12}$`)

// approvalID stands for one UID and one thing to be done to it.
func approvalID(uid types.UID, purpose string) string {
	sum := sha256.Sum256([]byte(string(uid) + "/" + purpose))
	return hex.EncodeToString(sum[:6])
}

func (p *pass) approved(id string) bool { return slices.Contains(p.approvals, id) }

// howToApprove returns a command that keeps the last few approvals, as a held stage may not have used them yet.
func (p *pass) howToApprove(id string) string {
	const kept = 10
	earlier := slices.DeleteFunc(slices.Clone(p.approvals), func(other string) bool { return !approvalPattern.MatchString(other) })
	id = strings.Join(append(earlier[max(0, len(earlier)-kept):], id), ",")
	return fmt.Sprintf("kubectl annotate forcesync %s -n %s --overwrite %s=%s", p.ForceSync.Name, p.ForceSync.Namespace, v1alpha1.AnnotationApprove, id)
}

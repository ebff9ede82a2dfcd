package rollout

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
)

const historyLength = 10

func (p *pass) remember(entry v1alpha1.HistoryEntry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.History = append(p.report.History[max(0, len(p.report.History)-historyLength+1):], entry)
}

// approval returns what to keep of an approval ID, or nil without one.
func (p *pass) approval(id string) *v1alpha1.GivenApproval {
	if id == "" {
		return nil
	}
	given := p.options.ApprovalOrigin
	given.ID = id
	return &given
}

// rememberApproved puts a step that is no replacement in the history, if it took an approval.
func (p *pass) rememberApproved(object tenant.Ref, uid types.UID, outcome v1alpha1.Outcome, id string) {
	if id != "" {
		now := metav1.NewTime(p.Clock.Now()).Rfc3339Copy()
		p.remember(v1alpha1.HistoryEntry{ObjectReference: object, OldUID: uid, StartedAt: now, FinishedAt: now, Outcome: outcome, Approval: p.approval(id)})
	}
}

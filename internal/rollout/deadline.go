package rollout

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// timeOutWaits reports as failed the waits for health that have lasted too long. That changes only
// what is said: the next pass waits as this one did.
func (p *pass) timeOutWaits() {
	timeout := p.options.HealthTimeout
	for _, it := range where(p.items, func(it *item) bool { return it.member != nil && it.phase != Pending && !it.retrying }) {
		record, stored := &it.record, it.stored
		handsOver := record.Reason == v1alpha1.ReasonHandingOver
		if timeout == 0 || !handsOver && (it.phase != Synced || !p.options.WaitForHealth || it.health.Reason != v1alpha1.ReasonWaitingForHealth) {
			record.WaitingSince = nil
			continue
		}
		if record.WaitingSince == nil || stored != nil && (stored.Revision != record.Revision || stored.UID != record.UID) {
			record.WaitingSince = new(metav1.NewTime(p.Clock.Now()).Rfc3339Copy())
		}
		if end := record.WaitingSince.Add(timeout); end.After(p.Clock.Now()) {
			p.retryAt(end)
			continue
		}
		cause := strings.TrimPrefix(record.Message, it.String()+": ")
		record.Reason, record.Message = v1alpha1.ReasonFailed, clip(it.String()+": still not healthy after "+timeout.String()+" (spec.healthTimeoutSeconds): "+cause)
		if it.health.Reason, it.timedOut = v1alpha1.ReasonFailed, true; handsOver {
			it.phase = Refused
		}
		p.warnOnce(it, record.Reason)
	}
}

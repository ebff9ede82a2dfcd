package rollout

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// maxMessageBytes keeps a message within what an Event can carry.
const maxMessageBytes = 1000

// note emits an Event about an item.
func (p *pass) note(it *item, reason string, uid types.UID, format string, args ...any) {
	warning := reason == v1alpha1.EventCaution || reason == v1alpha1.EventAbandoned || reason == v1alpha1.EventRestored
	p.emit(Event{Warning: warning, Reason: reason, Message: clip(it.String() + ": " + fmt.Sprintf(format, args...)), Object: it.ref(), UID: uid})
}

func (p *pass) emit(event Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.report.Events = append(p.report.Events, event)
}

func clip(message string) string {
	message = strings.Map(func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return ' '
		}
		return r
	}, message)
	if len(message) <= maxMessageBytes {
		return message
	}
	// The remedy is at the end, so the middle gives way.
	const tail = 300
	return strings.ToValidUTF8(message[:maxMessageBytes-tail-3], "") + "..." + strings.ToValidUTF8(message[len(message)-tail:], "")
}

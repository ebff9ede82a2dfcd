package kinds

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestWaitForAResizeOrAVolumeNamesItsCause(t *testing.T) {
	pod := func(condition string) string {
		return `kind: Pod, status: {phase: Running, conditions: [{type: Ready, status: "True"}, ` + condition + "]}"
	}
	claim := func(volume, phase string) string {
		return "kind: PersistentVolumeClaim, spec: {volumeName: '" + volume + "'}, status: {phase: " + phase + "}"
	}
	for name, test := range map[string]struct {
		// words is empty for a healthy object.
		object, words string
		needsHelp     bool
	}{
		"resize done":        {object: pod(`{type: PodResizePending, status: "False"}`)},
		"resize under way":   {object: pod(`{type: PodResizeInProgress, status: "True"}`), words: "its resize is not done."},
		"resize deferred":    {object: pod(`{type: PodResizePending, status: "True", reason: Deferred, message: no room}`), words: "Deferred no room"},
		"resize infeasible":  {object: pod(`{type: PodResizePending, status: "True", reason: Infeasible}`), words: "Infeasible", needsHelp: true},
		"claim bound":        {object: claim("disk", "Bound")},
		"claim of no volume": {object: claim("", "Pending"), words: "not Bound"},
		"claim pinned":       {object: claim("disk", "Pending"), words: "kubectl patch pv disk -p", needsHelp: true},
		"claim on a command": {object: claim("a; b", "Pending"), words: "kubectl patch pv NAME -p", needsHelp: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, health := NewWithT(t), HealthOf(parsed(t, "apiVersion: v1, "+test.object))
			if test.words == "" {
				g.Expect(health).To(BeZero())
				return
			}
			g.Expect(health.Reason).To(Equal(v1alpha1.ReasonWaitingForHealth))
			g.Expect(health.Message).To(ContainSubstring(test.words))
			g.Expect(health.NeedsHelp).To(Equal(test.needsHelp))
		})
	}
}

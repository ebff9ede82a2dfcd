package envtest

import (
	"encoding/json"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/plugin"
)

// course is what becomes of an edited object, in the words of plan -o json.
type course struct {
	Action     v1alpha1.Action `json:"action"`
	Reason     string          `json:"reason"`
	Fields     []string        `json:"fields"`
	ApprovalID string          `json:"approvalID"`
	// Unreadable is why the manifests cannot be read. No object is judged then.
	Unreadable string `json:"-"`
}

// plan asks the plugin what an edit of the only manifest would do.
func (f *forceSync) plan(after string) course {
	h := f.h
	h.t.Helper()
	var stdout, stderr strings.Builder
	plugin.Run(h.ctx,
		[]string{"kubectl-forcesync", "plan", "-f", "-", "-o", "json", "--diff=false", "--kubeconfig", h.cluster.Admin.Kubeconfig, "--cache-dir", h.t.TempDir()},
		genericiooptions.IOStreams{In: strings.NewReader(toYAML(h.newForceSync(f.key.String(), "", after))), Out: &stdout, ErrOut: &stderr})
	if problem, failed := strings.CutPrefix(stderr.String(), "error: ForceSync app: "); failed {
		return course{Unreadable: strings.TrimSpace(problem)}
	}
	var report struct {
		Objects []course `json:"objects"`
	}
	h.Expect(json.Unmarshal([]byte(stdout.String()), &report)).To(Succeed(), "plan said: %s", &stderr)
	h.Expect(report.Objects).To(HaveLen(1))
	return report.Objects[0]
}

// courseTaken returns what the operator has done about the one edit that followed the create.
func (f *forceSync) courseTaken() course {
	f.h.t.Helper()
	object := f.get()
	if strings.HasPrefix(object.Status.Synced, "?") {
		return course{Unreadable: conditionOf(object, v1alpha1.ConditionSynced).Message}
	}
	record := object.Status.Objects[0]
	taken := course{Action: record.Action, ApprovalID: object.Annotations[v1alpha1.AnnotationApprove]}
	switch record.Action {
	case v1alpha1.ActionCreate:
		taken.Action = v1alpha1.ActionNone
	case v1alpha1.ActionRefuse:
		taken.Reason = record.Reason
	case v1alpha1.ActionRecreate:
		taken.Fields = object.Status.History[0].Fields
	}
	return taken
}

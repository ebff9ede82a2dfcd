package controllers

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/rollout"
)

const annotate = "kubectl annotate forcesync app -n shop --overwrite --field-manager=forcesync-cli forcesync.dev/approve="

func approving(annotation string) *v1alpha1.ForceSync {
	return &v1alpha1.ForceSync{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "app", Annotations: map[string]string{v1alpha1.AnnotationApprove: annotation}}}
}

func idOf(n int) string { return fmt.Sprintf("%012d", n) }

func heldObject(n int, reason string) rollout.Object {
	object := objectIn("shop", fmt.Sprint("job-", n), rollout.Held, reason)
	object.ApprovalID = idOf(n)
	return object
}

func TestRemedySaysHowToApproveWhereThatHelps(t *testing.T) {
	type objects = []rollout.Object
	const awaiting, denied = v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonDenied
	first, second := heldObject(1, awaiting), heldObject(2, v1alpha1.ReasonDrifted)
	refused := objectIn("shop", "refused", rollout.Refused, denied)
	for name, c := range map[string]struct {
		objects objects
		reason  string
		isReady bool
		want    string
	}{
		"nothing is held":         {objects{refused}, denied, true, ""},
		"a retry":                 {nil, v1alpha1.ReasonRetrying, false, " Trying again."},
		"one is held":             {objects{first, refused}, awaiting, false, " To approve: " + annotate + idOf(1)},
		"two, for two reasons":    {objects{first, second}, awaiting, false, " To approve all 2 that wait: " + annotate + idOf(1) + "," + idOf(2)},
		"news of another":         {objects{first, refused}, denied, false, ""},
		"Ready is about another":  {objects{first, refused}, denied, true, " To approve Job shop/job-1: " + annotate + idOf(1)},
		"Ready is about a retry":  {objects{first}, v1alpha1.ReasonRetrying, true, " Trying again. To approve Job shop/job-1: " + annotate + idOf(1)},
		"a dry run holds nothing": {objects{heldObject(1, v1alpha1.ReasonDryRun)}, v1alpha1.ReasonDryRun, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(remedy(approving(""), &rollout.Report{Objects: c.objects}, c.reason, c.isReady)).To(Equal(c.want))
		})
	}
}

func TestApproveCommandKeepsEarlierIDsAndNothingElse(t *testing.T) {
	var held []v1alpha1.ObjectStatus
	var ids []string
	for n := range 13 {
		held, ids = append(held, heldObject(n, v1alpha1.ReasonAwaitingApproval).ObjectStatus), append(ids, idOf(n))
	}
	const plugin = "kubectl forcesync approve app -n shop"
	for name, c := range map[string]struct {
		annotation string
		held       []v1alpha1.ObjectStatus
		want       string
	}{
		"earlier IDs":            {ids[0] + ", " + ids[1], held[2:3], annotate + strings.Join(ids[:3], ",")},
		"other text":             {"true,$(date),`date`;" + ids[5] + ",\n" + ids[0] + " | cat", held[1:2], annotate + strings.Join(ids[:2], ",")},
		"twelve":                 {"", held[:12], annotate + strings.Join(ids[:12], ",")},
		"thirteen":               {"", held, plugin},
		"thirteen, with earlier": {strings.Join(ids[:12], ","), held[12:], plugin},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(approveCommand(approving(c.annotation), c.held)).To(Equal(c.want))
		})
	}
}

func TestRemedyNamesAnIDThatApprovesNothing(t *testing.T) {
	g, held := NewWithT(t), heldObject(1, v1alpha1.ReasonAwaitingApproval)
	say := func(report rollout.Report) string {
		report.Objects = append(report.Objects, held)
		return remedy(approving(idOf(7)), &report, v1alpha1.ReasonAwaitingApproval, true)
	}

	g.Expect(say(rollout.Report{})).To(HavePrefix(" The last ID that was given, " + idOf(7) + ", is not for this."))
	g.Expect(say(rollout.Report{History: []v1alpha1.HistoryEntry{{Approval: &v1alpha1.GivenApproval{ID: idOf(7)}}}})).To(HavePrefix(" To approve"))
	g.Expect(say(rollout.Report{Objects: []rollout.Object{objectIn("shop", "approved", rollout.Pending, v1alpha1.ReasonPending)}})).To(HavePrefix(" To approve"))
}

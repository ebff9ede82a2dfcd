package plugin

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func syncWith(objects ...v1alpha1.ObjectStatus) *v1alpha1.ForceSync {
	return &v1alpha1.ForceSync{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "app", Generation: 1},
		Status: v1alpha1.ForceSyncStatus{
			ObservedGeneration: 1,
			Conditions:         []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonReady}},
			Objects:            objects,
		},
	}
}

func job(name, reason, message string) v1alpha1.ObjectStatus {
	return v1alpha1.ObjectStatus{
		ObjectReference: v1alpha1.ObjectReference{Kind: "Job", Namespace: "shop", Name: name},
		Action:          v1alpha1.ActionCreate, Reason: reason, Message: message,
	}
}

func TestProgressPrintsOnlyWhatChanged(t *testing.T) {
	var out strings.Builder
	progress := newProgress(newTerminal(&out))
	progress.show(syncWith(job("a", "", ""), job("b", "WaitingForHealth", "It runs."), job("c", "", "")))
	progress.show(syncWith(job("a", "", ""), job("b", "", "")))
	NewWithT(t).Expect(out.String()).To(Equal(`OBJECT   ACTION   STATE              DETAIL
Job/a    Create   Synced
Job/b    Create   WaitingForHealth   It runs.
Job/c    Create   Synced
ForceSync shop/app: Ready.
Job/b    Create   Synced
Job/c    -        Removed            It has left the ForceSync.
`))
}

func TestColoursAndEscapesKeepTheColumnsAligned(t *testing.T) {
	var out strings.Builder
	table := newTable(&terminal{writer: &out, coloured: true})
	table.print([]row{{bold, []string{"NAME", "STATE"}}, {plain, []string{"grüß\tdich", "a"}}})
	table.print([]row{{red, []string{"b", "c"}}})
	NewWithT(t).Expect(strings.Split(out.String(), "\n")).To(HaveExactElements(
		"\x1b[1mNAME         STATE\x1b[0m",
		`grüß\tdich   a`,
		"\x1b[31mb            c\x1b[0m",
		"",
	))
}

func TestStatusOfAnEarlierSpecIsNotCalledReady(t *testing.T) {
	sync := syncWith()
	sync.Generation = 2
	_, headline := headlineOf(sync)
	NewWithT(t).Expect(headline).To(Equal("ForceSync shop/app: waiting for the operator to see generation 2."))
}

func TestServerTextCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	newProgress(&terminal{writer: &out, coloured: true}).show(syncWith(job("a", "Failed", "\x1b[2J\rfine\n\u009b\u202e")))
	NewWithT(t).Expect(out.String()).To(ContainSubstring("\x1b[31mJob/a    Create   Failed   " + `\x1b[2J\rfine\n\u009b\u202e` + "\x1b[0m\n"))
}

func TestApprovalsAreAddedOnceAndTheOldestGo(t *testing.T) {
	g := NewWithT(t)
	id := func(digit string) string { return strings.Repeat(digit, 12) }
	approved := []v1alpha1.ObjectStatus{{ApprovalID: id("a")}, {ApprovalID: id("c")}}
	g.Expect(withApprovals(id("a")+", "+id("b"), approved)).To(Equal(id("b") + "," + id("a") + "," + id("c")))
	full := strings.Split(withApprovals(id("0")+","+strings.Repeat(id("1")+",", maxApprovals-2), approved), ",")
	g.Expect(full).To(And(HaveLen(maxApprovals), ContainElements(id("a"), id("c")), Not(ContainElement(id("0")))))
}

package plugin

import (
	"fmt"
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

func jobs(count int, reason, message string) (objects []v1alpha1.ObjectStatus) {
	for i := range count {
		name := fmt.Sprint("a", i)
		objects = append(objects, job(name, reason, strings.NewReplacer("NAME", name, "NUMBER", fmt.Sprint(i)).Replace(message)))
	}
	return objects
}

// firstWords has the object of each row, and the other lines in full.
func firstWords(output string) (words []string) {
	for line := range strings.Lines(output) {
		if name, isRow := strings.CutPrefix(line, "Job/"); isRow {
			line = strings.Fields(name)[0]
		}
		if !strings.HasPrefix(line, "OBJECT") && !strings.HasPrefix(line, "ForceSync") {
			words = append(words, strings.TrimSpace(line))
		}
	}
	return words
}

func TestSummaryPutsTheWorstFirstAndCountsTheRest(t *testing.T) {
	mixed := []v1alpha1.ObjectStatus{
		job("fine", "", ""), job("later", "Pending", ""), job("busy", "WaitingForHealth", ""), job("broken", "Failed", ""),
		job("next", "Queued", ""), job("held", "AwaitingApproval", ""), job("refused", "InvalidManifest", ""),
	}
	for name, test := range map[string]struct {
		objects []v1alpha1.ObjectStatus
		all     bool
		want    string
		counts  string
	}{
		"worst first": {objects: mixed, want: "refused held broken busy", counts: "1 Pending, 1 Queued, 1 Synced"},
		"all":         {objects: mixed, all: true, want: "refused held broken busy later next fine"},
		"all is well": {objects: jobs(134, "", ""), counts: "134 Synced"},
		"many wait for one": {
			objects: append(jobs(133, "Pending", "waits for Job shop/cause."), job("cause", "Denied", "No.")),
			want:    "cause", counts: "133 Pending",
		},
		"one cause does not hide another": {
			objects: append(jobs(50, "Denied", `"NAME" is forbidden.`), job("other", "Denied", "The quota is full.")),
			want:    "a0 a1 a2 other", counts: "47 Denied",
		},
		"one state does not hide another": {
			objects: append(jobs(50, "Denied", "Rule NUMBER."), job("other", "LockOut", "")),
			want:    "a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 other", counts: "40 Denied",
		},
		"what a plan leaves alone": {
			objects: []v1alpha1.ObjectStatus{{Action: v1alpha1.ActionNone, Reason: v1alpha1.ReasonDryRun}, job("new", "DryRun", "")},
			want:    "new", counts: "1 Synced",
		},
		"a plan's creates do not hide its delete": {
			objects: append(jobs(12, "DryRun", ""), v1alpha1.ObjectStatus{
				ObjectReference: job("old", "", "").ObjectReference, Action: v1alpha1.ActionDelete, Reason: v1alpha1.ReasonDryRun,
			}),
			want: "a0 a1 a2 a3 a4 a5 a6 a7 a8 a9 old", counts: "2 DryRun",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			newProgress(newTerminal(&out), test.all).summarize(syncWith(test.objects...))
			want := strings.Fields(test.want)
			if test.counts != "" {
				want = append(want, "Not shown: "+test.counts+". --all lists them.")
			}
			NewWithT(t).Expect(firstWords(out.String())).To(Equal(want))
		})
	}
}

func TestProgressFollowsWhatItHasShownToItsEnd(t *testing.T) {
	var out strings.Builder
	progress := newProgress(newTerminal(&out), false)
	progress.summarize(syncWith(job("a", "", ""), job("b", "WaitingForHealth", "It runs."), job("c", "Failed", ""), job("d", "", "")))
	progress.update(syncWith(job("a", "Pending", ""), job("b", "WaitingForHealth", "It runs."), job("c", "Failed", "")), planned)
	progress.update(syncWith(job("a", "", ""), job("b", "", "")), planned)
	progress.update(syncWith(job("a", "Applying", ""), job("b", "Applying", ""), job("e", "Denied", "No.")), failed)
	NewWithT(t).Expect(out.String()).To(Equal(`OBJECT   ACTION   STATE              DETAIL
Job/c    Create   Failed
Job/b    Create   WaitingForHealth   It runs.
Not shown: 2 Synced. --all lists them.
ForceSync shop/app: Ready.
Job/b    Create   Synced
Job/c    -        Removed            It has left the ForceSync.
Job/e    Create   Denied             No.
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
	newProgress(&terminal{writer: &out, coloured: true}, false).summarize(syncWith(job("a", "Failed", "\x1b[2J\rfine\n\u009b\u202e")))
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

func TestAnObjectsTroubleIsSaidOnce(t *testing.T) {
	const trouble = "Job shop/a: its delete needs an approval."
	sync := syncWith(job("a", v1alpha1.ReasonAwaitingApproval, trouble))
	sync.Status.Conditions[0] = metav1.Condition{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonAwaitingApproval, Message: trouble + " To approve: a command"}
	var out strings.Builder
	progress := newProgress(newTerminal(&out), false)

	progress.update(sync, failed)
	progress.summarize(sync)

	NewWithT(t).Expect(strings.Split(out.String(), "\n")).To(HaveExactElements(
		HavePrefix("OBJECT"), HaveSuffix("its delete needs an approval."), "ForceSync shop/app: AwaitingApproval. To approve: a command", "",
	))
}

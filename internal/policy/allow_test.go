package policy

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
	"github.com/forcesync/forcesync/internal/window"
)

var (
	noon     = time.Date(2030, time.July, 10, 12, 0, 0, 0, time.UTC)
	midnight = noon.Add(12 * time.Hour)
)

// question is what Allow is asked. Without facts, it is about a recreate that may go.
type question struct {
	Delete
	rules Rules
}

type fact func(*question)

func prune(q *question)         { q.Purpose = Prune }
func leftover(q *question)      { q.Purpose = Leftover }
func never(q *question)         { q.rules.Force = v1alpha1.ForceNever }
func onChange(q *question)      { q.rules.Force = v1alpha1.ForceOnChange }
func unedited(q *question)      { q.Revision = synced }
func labelOnly(q *question)     { q.Revision = relabelled }
func requested(q *question)     { q.Requested = true }
func newcomer(q *question)      { q.Deletion.UID = "newcomer" }
func displaced(q *question)     { q.Displaced = true }
func drifted(q *question)       { q.Drifted = true }
func unproven(q *question)      { q.Unproven = true }
func protected(q *question)     { q.Protected = true }
func createFailing(q *question) { q.CreateFailing = true }
func specManual(q *question)    { q.rules.DefaultApproval = v1alpha1.ApprovalManual }
func ownManual(q *question)     { q.rules.Approval = v1alpha1.ApprovalManual }
func ownAutomatic(q *question)  { q.rules.Approval = v1alpha1.ApprovalAutomatic }
func approved(q *question)      { q.rules.Approvals = append(q.rules.Approvals, q.approvalID()) }

func daily(schedule string) fact {
	return func(q *question) {
		// An error leaves the calendar open, which fails the tests of a closed one.
		q.rules.Windows, _ = window.Parse([]v1alpha1.Window{{Schedule: schedule, DurationSeconds: 3600}})
	}
}

var windowOpen, windowClosed = daily("0 12 * * *"), daily("0 0 * * *")

func ask(facts ...fact) *question {
	q := &question{
		Delete: Delete{
			Purpose: Recreate, Object: tenant.Ref{Kind: "Job", Name: "app"}, Deletion: tenant.Deletion{UID: "old"},
			Record: v1alpha1.ObjectStatus{UID: "old", Revision: synced}, Revision: edited,
		},
		rules: Rules{Force: v1alpha1.ForceIfImmutable, DefaultApproval: v1alpha1.ApprovalAutomatic},
	}
	for _, add := range facts {
		add(q)
	}
	return q
}

func (q *question) approvalID() string {
	if q.Purpose == Prune {
		return ApprovalID(q.Deletion.UID, "delete")
	}
	return ApprovalID(q.Deletion.UID, q.Revision)
}

const permitted Cause = 0

// expect checks the whole answer: a permit for just this delete, or a hold and no permit.
func (q *question) expect(t *testing.T, cause Cause) {
	t.Helper()
	g := NewWithT(t)
	permit, hold := Allow(q.Delete, q.rules, noon)
	object, deletion, mayGo := permit.Delete()
	g.Expect(mayGo).To(Equal(cause == permitted), "the hold is %+v", hold)
	want := &Hold{Cause: cause}
	switch cause {
	case permitted:
		want = nil
		g.Expect(object).To(Equal(q.Object))
		g.Expect(deletion).To(Equal(q.Deletion))
	case OutsideWindow:
		want.Opens = midnight
	case Forbidden, CreateFailing:
	default:
		want.ApprovalID = q.approvalID()
	}
	g.Expect(hold).To(BeComparableTo(want))
}

func TestAllow(t *testing.T) {
	for name, c := range map[string]struct {
		facts []fact
		want  Cause
	}{
		"an edit of the content":                 {nil, permitted},
		"an adoption":                            {[]fact{func(q *question) { q.Record = v1alpha1.ObjectStatus{} }}, permitted},
		"Never":                                  {[]fact{never}, Forbidden},
		"Never, though asked for and approved":   {[]fact{never, requested, approved}, Forbidden},
		"no edit":                                {[]fact{unedited}, Drifted},
		"no edit, though asked for":              {[]fact{unedited, requested, onChange}, Drifted},
		"a second delete for a refused revision": {[]fact{func(q *question) { q.Record.Attempt = &v1alpha1.Attempt{Revision: edited} }}, Drifted},
		"a label":                                {[]fact{labelOnly}, Drifted},
		"a label that asks for it":               {[]fact{labelOnly, requested}, permitted},
		"a label under OnChange":                 {[]fact{labelOnly, onChange}, permitted},
		"a newcomer and no edit":                 {[]fact{newcomer, unedited}, Contested},
		"a newcomer and a label":                 {[]fact{newcomer, labelOnly}, Contested},
		"a newcomer and an edit meant for it":    {[]fact{newcomer}, permitted},
		"Manual on the object":                   {[]fact{ownManual}, Manual},
		"the object's Automatic over Manual":     {[]fact{specManual, ownAutomatic}, permitted},
		"the object's Automatic on protection":   {[]fact{protected, ownAutomatic}, permitted},
		"the object's Automatic on doubt":        {[]fact{unproven, ownAutomatic}, Unproven},
		"the object's Automatic on drift":        {[]fact{drifted, ownAutomatic}, Drifted},
		"the object's Automatic on a newcomer":   {[]fact{displaced, ownAutomatic}, Contested},
		"an open window":                         {[]fact{windowOpen}, permitted},
		"an approval outside the window":         {[]fact{ownManual, approved, windowClosed}, OutsideWindow},
		"an approval while a create fails":       {[]fact{ownManual, approved, createFailing}, CreateFailing},
		"an approval of another revision":        {[]fact{ownManual, labelOnly, approved, func(q *question) { q.Revision = edited }}, Manual},
		"an approval of another UID":             {[]fact{ownManual, approved, newcomer}, Manual},

		"a prune":                             {[]fact{prune}, permitted},
		"a prune and the rules of a recreate": {[]fact{prune, never, windowClosed, createFailing}, permitted},
		"a protected prune":                   {[]fact{prune, protected}, Protected},
		"an approved prune":                   {[]fact{prune, protected, approved}, permitted},
		"a prune that its manifest approved":  {[]fact{prune, protected, func(q *question) { q.Record.Removal.Approved = true }}, permitted},
		"a prune with a recreate's approval":  {[]fact{approved, prune, protected}, Protected},
		"a leftover":                          {[]fact{leftover, never, specManual, protected, windowClosed}, permitted},
		"no purpose":                          {[]fact{func(q *question) { q.Purpose = 0 }, approved}, Forbidden},
	} {
		t.Run(name, func(t *testing.T) { ask(c.facts...).expect(t, c.want) })
	}
}

func TestEachCauseHoldsAloneAndComesBeforeTheNext(t *testing.T) {
	causes := []struct {
		fact          fact
		cause         Cause
		reason        string
		afterApproval Cause
	}{
		{never, Forbidden, v1alpha1.ReasonForceNotAllowed, Forbidden},
		{displaced, Contested, v1alpha1.ReasonContested, permitted},
		{drifted, Drifted, v1alpha1.ReasonDrifted, permitted},
		{unproven, Unproven, v1alpha1.ReasonAwaitingApproval, permitted},
		{specManual, Manual, v1alpha1.ReasonAwaitingApproval, permitted},
		{protected, Protected, v1alpha1.ReasonAwaitingApproval, permitted},
		{windowClosed, OutsideWindow, v1alpha1.ReasonOutsideWindow, OutsideWindow},
		{createFailing, CreateFailing, v1alpha1.ReasonQueued, CreateFailing},
	}
	for i, c := range causes {
		t.Run(c.reason, func(t *testing.T) {
			NewWithT(t).Expect((&Hold{Cause: c.cause}).Reason()).To(Equal(c.reason))
			ask(c.fact).expect(t, c.cause)
			ask(c.fact, approved).expect(t, c.afterApproval)
			for _, later := range causes[i+1:] {
				ask(c.fact, later.fact).expect(t, c.cause)
			}
		})
	}
}

func TestNothingIsPermittedWithoutAUID(t *testing.T) {
	q := ask(prune, func(q *question) { q.Deletion.UID = "" })
	withoutUID, _ := Allow(q.Delete, q.rules, noon)
	for _, permit := range []Permit{{}, withoutUID} {
		_, _, mayGo := permit.Delete()
		NewWithT(t).Expect(mayGo).To(BeFalse())
	}
}

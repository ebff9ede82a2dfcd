package policy

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/tenant"
)

// deleteFor is a request that nothing holds. Its manifest's content has changed.
func deleteFor(purpose Purpose) Delete {
	return Delete{
		Purpose: purpose, Deletion: tenant.Deletion{UID: "uid"}, Revision: "k1-new-meta",
		Record: v1alpha1.ObjectStatus{UID: "uid", Revision: "k1-old-meta"},
	}
}

func TestEachLossSaysWhatIsLostAndTheWayOut(t *testing.T) {
	for asset, wayOut := range map[Asset]string{
		Release: "name or namespace", Dependents: "propagation: Orphan", GeneratedValues: "--overwrite-secrets", ListItems: "add them", Object: "",
	} {
		g, loss := NewWithT(t), Loss{Asset: asset, Names: "these names"}
		g.Expect(loss.Lost()).To(And(ContainSubstring("these names"), Not(ContainSubstring("%"))))
		g.Expect(loss.WayOut()).To(ContainSubstring(wayOut))
	}
}

func TestWhatHoldsADeleteAndWhichApprovalLiftsIt(t *testing.T) {
	var (
		revision, plain = ApprovalID("uid", "k1-new-meta"), ApprovalID("uid", "v1-new-meta")
		consent, now    = ApprovalID("uid", "delete"), ApprovalID("uid", "now")
		manual          = Rules{DefaultApproval: v1alpha1.ApprovalManual}
		waived          = Rules{Approval: v1alpha1.ApprovalAutomatic}
		dependents      = []Loss{{Asset: Dependents, Names: "the Secret a"}}
		itself          = []Loss{{Asset: Object, Names: "the object"}}

		plainly = func(*Delete) {}
		loses   = func(d *Delete) { d.Losses = dependents }
		waits   = func(d *Delete) { d.Awaits = "a Pod" }
		keyLost = func(d *Delete) { d.Record.Revision = "k0-old-meta" }
	)
	approved := func(rules Rules, ids ...string) Rules {
		rules.Approvals = ids
		return rules
	}
	for name, test := range map[string]struct {
		purpose Purpose
		change  func(*Delete)
		rules   Rules
		want    *Hold
	}{
		"recreate without a loss":         {Recreate, plainly, Rules{}, nil},
		"recreate with a loss":            {Recreate, loses, Rules{}, &Hold{Cause: Protected, ApprovalID: revision, Losses: dependents}},
		"the set's Automatic waives none": {Recreate, loses, Rules{DefaultApproval: v1alpha1.ApprovalAutomatic}, &Hold{Cause: Protected, ApprovalID: revision, Losses: dependents}},
		"the object's Automatic does":     {Recreate, loses, waived, nil},
		"approved loss":                   {Recreate, loses, approved(Rules{}, revision), nil},
		"another hold names the loss too": {Recreate, loses, manual, &Hold{Cause: Manual, ApprovalID: revision, Losses: dependents}},
		"approved before there was a key": {Recreate, func(d *Delete) { d.PlainRevision = "v1-new-meta" }, approved(manual, plain), nil},
		"lost key":                        {Recreate, keyLost, waived, &Hold{Cause: KeyLost, ApprovalID: revision}},
		"lost key under OnChange":         {Recreate, keyLost, Rules{Force: v1alpha1.ForceOnChange}, &Hold{Cause: KeyLost, ApprovalID: revision}},

		"update under Manual":   {Update, plainly, manual, nil},
		"update with a loss":    {Update, loses, Rules{}, &Hold{Cause: Protected, ApprovalID: revision, Losses: dependents}},
		"approved update":       {Update, loses, approved(Rules{}, revision), nil},
		"update that is waived": {Update, loses, waived, nil},

		"prune":                       {Prune, plainly, Rules{}, nil},
		"prune under Manual":          {Prune, plainly, manual, &Hold{Cause: Protected, ApprovalID: consent, Losses: itself}},
		"prune of a Manual object":    {Prune, func(d *Delete) { d.Record.Removal.Manual = true }, Rules{}, &Hold{Cause: Protected, ApprovalID: consent, Losses: itself}},
		"prune of an Automatic one":   {Prune, func(d *Delete) { d.Record.Removal.Approved = true }, manual, nil},
		"approved prune":              {Prune, plainly, approved(manual, consent), nil},
		"prune that waits":            {Prune, waits, Rules{}, &Hold{Cause: Awaiting, ApprovalID: now}},
		"prune that may go now":       {Prune, waits, approved(Rules{}, now), nil},
		"now is no consent to a loss": {Prune, waits, approved(manual, now), &Hold{Cause: Protected, ApprovalID: consent, Losses: itself}},
		"consent ends no wait":        {Prune, waits, approved(manual, consent), &Hold{Cause: Awaiting, ApprovalID: now}},

		"leftover under Manual": {Leftover, plainly, manual, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g, request := NewWithT(t), deleteFor(test.purpose)
			test.change(&request)

			permit, hold := Allow(request, test.rules, time.Time{})

			g.Expect(hold).To(Equal(test.want))
			_, _, permitted := permit.Delete()
			g.Expect(permitted).To(Equal(test.want == nil && test.purpose != Update))
		})
	}
}

func TestApprovalToGoNowIsForOneObject(t *testing.T) {
	g := NewWithT(t)
	hold := Wait("uid", Rules{})
	g.Expect(hold.Reason()).To(Equal(v1alpha1.ReasonPruning))

	rules := Rules{Approvals: []string{hold.ApprovalID}}
	g.Expect(Wait("uid", rules)).To(BeNil())
	g.Expect(Wait("successor", rules)).NotTo(BeNil())
}

func TestApprovalCoversOnlyTheItemsThatItNamed(t *testing.T) {
	g, request := NewWithT(t), deleteFor(Update)
	request.Losses = []Loss{{Asset: ListItems, Scope: "gpu"}}
	_, hold := Allow(request, Rules{}, time.Time{})
	rules := Rules{Approvals: []string{hold.ApprovalID}}

	_, hold = Allow(request, rules, time.Time{})
	g.Expect(hold).To(BeNil())

	request.Losses[0].Scope = "gpu, spot"
	_, hold = Allow(request, rules, time.Time{})
	g.Expect(hold).NotTo(BeNil())
}

package replace

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
)

// maxQuoteBytes leaves room in a message for what is at stake, and for the ways out.
const maxQuoteBytes = 200

// DescribeFields names a witness's fields in a sentence.
func DescribeFields(fields []string) string {
	switch {
	case len(fields) == 0:
		return "the manifest (policy OnChange)"
	case isRerun(fields):
		return "the approval of another run"
	case fields[0] == createField:
		return "a forced create"
	}
	return strings.Join(fields, ", ")
}

// DescribeCause names in a sentence what a recreate is for.
func DescribeCause(fields []string) string {
	if isRerun(fields) || slices.Equal(fields, []string{createField}) {
		return DescribeFields(fields)
	}
	return "the change to " + DescribeFields(fields)
}

// Quote is a sentence with the server's reason, if it gave one.
func (w *Witness) Quote() string {
	if w.Rejection == "" {
		return ""
	}
	return " The API server says: " + strings.TrimSuffix(redact.Clip(w.Rejection, maxQuoteBytes), ".") + "."
}

// WayOut is a sentence on how to do without the recreate. undo is the first way.
func (r *Rehearsal) WayOut(undo string, remedies refusal.Remedies) string {
	if r.Pointer == nil || r.Entry.Shared || remedies[refusal.IgnoreField] == "" {
		return " To keep the object, " + undo + "."
	}
	return " To keep the object, " + undo + ", or " + fmt.Sprintf(remedies[refusal.IgnoreField], redact.Clip(r.Pointer.String(), maxFieldBytes)) + "."
}

// KeepPruned is a sentence on how to do without a prune.
const KeepPruned = " To keep the object, put its manifest back, or annotate it with " + v1alpha1.AnnotationPrune + "=false."

// Explain says why the recreate is held, what it would cost and how to do without it.
func (r *Rehearsal) Explain(hold *policy.Hold, remedies refusal.Remedies) string {
	fields, undo := DescribeFields(r.Fields), "undo the change"
	why := DescribeCause(r.Fields) + " needs a recreate"
	switch hold.Cause {
	case policy.OutsideWindow:
		return why + ". The next window opens at " + hold.Opens.Format(time.RFC3339) + "."
	case policy.Drifted:
		why, undo = "somebody changed "+fields+", and only a recreate can change it back", "make the manifest agree"
	case policy.Contested:
		why, undo = "another object has taken the name, and only a recreate can change "+fields, "make the manifest agree"
	case policy.KeyLost:
		why += ", and the operator's Secret forcesync-hash-key has been lost, so it is not known whether the manifest has changed"
	case policy.Unproven:
		why = "only a recreate can change " + fields + ", but " + r.Doubt
	case policy.Manual:
		why += ", and approval is Manual"
	case policy.Protected:
		if why += ", and "; len(r.Losses) == 0 && len(r.Unchecked) > 0 {
			why += "not every check could be made"
		} else {
			why += "the object is protected"
		}
	}
	findings, waysOut := WithLosses(r.Findings, hold)
	return why + "." + r.Quote() + findings.Describe() + r.WayOut(undo, remedies) + waysOut
}

// WithLosses adds a hold's losses to findings, and returns the sentences on how to avoid them.
func WithLosses(findings kinds.Findings, hold *policy.Hold) (_ kinds.Findings, waysOut string) {
	for _, loss := range hold.Losses {
		findings.Losses = append(slices.Clip(findings.Losses), loss.Lost())
		waysOut += strings.TrimRight(" "+loss.WayOut(), " ")
	}
	return findings, waysOut
}

func (r *Rehearsal) inUse(remedies refusal.Remedies) error {
	return refusal.New(v1alpha1.ReasonInUse, "the change to %s needs a recreate, but %s, so its delete would hang.%s%s%s The recreate waits until it is no longer used.",
		DescribeFields(r.Fields), r.UsedBy, r.Quote(), r.Describe(), r.WayOut("undo the change", remedies))
}

func forceNotAllowed(entry Entry, witness *Witness) error {
	cause := DescribeCause(witness.Fields) + " needs a recreate, and "
	if pinned(entry.Old) {
		return refusal.New(v1alpha1.ReasonForceNotAllowed, "%sthe live object says %s: Never.%s Undo the change, or remove that annotation.", cause, v1alpha1.AnnotationForce, witness.Quote())
	}
	why := "the force policy is Never"
	if entry.Shared && strings.HasPrefix(entry.Manager, ownership.PatchPrefix) {
		why = "the patch's force.policy is Never"
	}
	return refusal.New(v1alpha1.ReasonForceNotAllowed, "%s%s.%s", cause, why, witness.Quote()).With(refusal.AllowRecreate)
}

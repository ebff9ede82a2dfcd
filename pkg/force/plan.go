package force

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/rollout"
)

// Change is what a request would do to one object. Its texts are clauses, with no Secret's value in them.
type Change struct {
	Ref
	Action Action `json:"action"`
	// Reason is set for a refusal. Message says all about the change in sentences.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Fields are the first few that force a recreate.
	Fields []string `json:"fields,omitempty"`
	// Keeps says what outlasts a recreate, and Deletes what goes with the old object by design.
	Keeps   []string `json:"keeps,omitempty"`
	Deletes []string `json:"deletes,omitempty"`
	// ApprovalID is set if the change needs [Request.Approve]. Losses are what it would cost.
	ApprovalID string   `json:"approvalID,omitempty"`
	Losses     []string `json:"losses,omitempty"`
	// TakesFrom names the field managers that lose a field to it.
	TakesFrom []string `json:"takesFrom,omitempty"`
	Notes     []string `json:"notes,omitempty"`
	// Resumes means that the change finishes what an interrupted request has left. FromJournal means
	// that this takes more from the journal than the request itself says: whoever may write Secrets in
	// the namespace can have put it there.
	Resumes     bool `json:"resumes,omitempty"`
	FromJournal bool `json:"fromJournal,omitempty"`
	// Before and After are the object now and as dry runs show it. Either may be nil. They are not masked.
	Before *unstructured.Unstructured `json:"-"`
	After  *unstructured.Unstructured `json:"-"`
	// Fallback is the old definition from the journal, which is put back if the create is refused.
	Fallback *unstructured.Unstructured `json:"-"`

	// journal is a hash of what is on record for it.
	journal string
}

// Plan says what the request would do, with reads and dry runs alone. If a change would be refused,
// it returns them all together with a [*RefusedError]. One that needs an approval is no error.
func (r Request) Plan(ctx context.Context) ([]Change, error) {
	s, err := r.start(ctx)
	if err != nil {
		return nil, err
	}
	state, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	report := s.runner.PlanPatiently(ctx, s.set, state)
	if err := cmp.Or(ctx.Err(), problemIn(report)); err != nil {
		return nil, err
	}
	var changes []Change
	var refused []Object
	for _, planned := range report.Changes {
		change := changeOf(planned)
		if recreate := planned.Plan.Recreate; recreate != nil {
			s.detail(ctx, &change, recreate)
		}
		change.Resumes = change.Resumes || s.store.hasWorkFor(planned.ObjectReference)
		if change.journal = s.store.digestOf(planned.ObjectReference); change.Action == Refuse {
			refused = append(refused, Object{Ref: change.Ref, Action: Refuse, Reason: change.Reason, Message: change.Message, phase: rollout.Refused})
		}
		changes = append(changes, change)
	}
	return changes, obstacleAmong(refused)
}

// detail adds what takes further dry runs to find out.
func (s *session) detail(ctx context.Context, change *Change, recreate *replace.Rehearsal) {
	if fields := recreate.NotCarried(ctx, s.runner.Client); len(fields) > 0 {
		change.Notes = append(change.Notes, "the new object will not have what others have set in "+refusal.ShortList(fields))
	}
	if s.showsDefaults {
		change.After = replace.WithDefaults(ctx, s.runner.Client, recreate)
	}
}

func changeOf(planned rollout.Change) Change {
	change := Change{
		Ref: Ref(planned.ObjectReference), Action: Action(cmp.Or(planned.Action, v1alpha1.ActionNone)), Message: planned.Message,
		ApprovalID: planned.ApprovalID, Losses: planned.Losses, Notes: planned.Notes, Before: planned.Live, After: planned.Plan.Result,
		TakesFrom: slices.Compact(slices.Sorted(slices.Values(planned.Plan.Rivals))),
	}
	switch planned.Reason {
	case v1alpha1.ReasonDryRun:
	case v1alpha1.ReasonWaitingForDeletion, v1alpha1.ReasonDeletionBlocked:
		change.Action, change.Notes = Create, []string{"somebody has deleted the object that has its name, and the create waits for that to go"}
	default:
		// A hold that no approval lifts, or a failure to find out, must not pass for a plan.
		change.Action, change.Reason = Refuse, planned.Reason
	}
	if recreate := planned.Plan.Recreate; recreate != nil {
		change.Fields, change.Deletes, change.Notes = recreate.Fields, recreate.AlsoDeletes, slices.Concat(recreate.Cautions, change.Notes)
		change.Keeps = slices.Concat(recreate.Keeps, carriedBy(&recreate.Entry))
	} else if entry := planned.Resumed; entry != nil {
		change.Keeps = carriedBy(entry)
		change.FromJournal = entry.Shared || len(change.Keeps) > 0
		if change.Deletes, change.Fallback = namesOf(entry.Orphans), entry.Old; planned.Live == nil {
			change.After = entry.New
		}
		if change.Action == Refuse && planned.Live == nil {
			change.FromJournal = true
			change.Notes = append(change.Notes, "it is missing, and if the create stays refused, its old definition is put back from the journal")
		}
	}
	change.Deletes = slices.Concat(change.Deletes, namesOf(planned.Leftovers))
	change.Resumes = planned.Resumed != nil || len(planned.Leftovers) > 0
	change.FromJournal = change.FromJournal || change.Resumes && len(change.Deletes) > 0
	return change
}

func carriedBy(entry *replace.Entry) []string {
	if fields := entry.Carried(); len(fields) > 0 {
		return []string{"the live " + refusal.ShortList(fields)}
	}
	return nil
}

func namesOf(leftovers []v1alpha1.Leftover) []string {
	var names []string
	for _, leftover := range leftovers {
		names = append(names, leftover.Kind+" "+leftover.Name)
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"the old " + refusal.ShortList(names) + ", unless the new object adopts that"}
}

// confirmed is what a person has seen in a plan.
type confirmed struct {
	uids map[types.UID]bool
	// journals is nil if any may be followed.
	journals map[string]bool
}

func confirmedIn(plan []Change) *confirmed {
	seen := &confirmed{map[types.UID]bool{}, map[string]bool{}}
	for _, change := range plan {
		if change.Action == Recreate && change.Before != nil {
			seen.uids[change.Before.GetUID()] = true
		}
		seen.journals[change.journal] = true
	}
	return seen
}

func (c *confirmed) allowsJournal(digest string) bool {
	return c == nil || c.journals == nil || c.journals[digest]
}

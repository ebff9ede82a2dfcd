package plugin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/rollout"
)

const (
	// maxOfAState and maxOfACause keep many objects with one trouble from hiding an object with another.
	maxOfAState = 10
	maxOfACause = 3
)

// rank is how much an object needs a person. The first is the worst.
type rank int

const (
	refused rank = iota
	held
	failed
	underWay
	planned
	// noted is for a synced object with a message.
	noted
	// waiting is for an object that waits for another, which is the one to look at.
	waiting
	synced
)

func rankOf(reason string) rank {
	switch reason {
	case "":
		return synced
	case v1alpha1.ReasonPending, v1alpha1.ReasonQueued:
		return waiting
	case v1alpha1.ReasonFailed, v1alpha1.ReasonResultUnknown, v1alpha1.ReasonClaimsNotExpanded:
		return failed
	}
	switch rollout.PhaseOf(reason) {
	case rollout.Refused:
		return refused
	case rollout.Held:
		return held
	case rollout.Planned:
		return planned
	}
	return underWay
}

// objectRow is an object as status shows it.
type objectRow struct {
	name, action, state, detail string

	rank rank
	// oneOfMany means that enough rows like it come first.
	oneOfMany bool
}

// rowsOf returns the objects, the worst first.
func rowsOf(sync *v1alpha1.ForceSync) []objectRow {
	var rows []objectRow
	type likeness struct{ action, state, cause string }
	ofState, ofCause := map[likeness]int{}, map[likeness]int{}
	for _, object := range sync.Status.Objects {
		next := rowOf(object, sync.Namespace)
		// The server's words for one cause differ by the object's name.
		state, cause := likeness{next.action, next.state, ""}, likeness{next.action, next.state, strings.ReplaceAll(next.detail, object.Name, "")}
		// Each row of a plan is a change of its own.
		if next.oneOfMany = ofState[state] == maxOfAState || ofCause[cause] == maxOfACause && next.rank != planned; !next.oneOfMany {
			ofState[state]++
			ofCause[cause]++
		}
		rows = append(rows, next)
	}
	slices.SortStableFunc(rows, func(a, b objectRow) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.state, b.state)) })
	return rows
}

func rowOf(object v1alpha1.ObjectStatus, namespace string) objectRow {
	name := argumentFor(object.ObjectReference, namespace)
	if object.Patch != nil {
		name += " (patch " + object.Patch.Name + ")"
	}
	// The first column names the object already.
	detail := strings.TrimPrefix(object.Message, object.String()+": ")
	if replacement := object.Replacement; replacement != nil {
		if detail == "" && len(replacement.Fields) > 0 {
			detail = "Because of " + strings.Join(replacement.Fields, ", ") + "."
		}
		if replacement.StartedAt != nil && object.InFlight() {
			detail += " Started at " + replacement.StartedAt.Local().Format(time.DateTime) + "."
		}
	}
	rank := rankOf(object.Reason)
	if rank == synced && detail != "" {
		rank = noted
	}
	if object.Reason == v1alpha1.ReasonPending {
		// The action is that of an earlier revision, and would read as the next one.
		object.Action = ""
	}
	if object.Reason == v1alpha1.ReasonDryRun && object.Action == v1alpha1.ActionNone && detail == "" {
		// The plan has nothing for it.
		object.Reason, rank = "", synced
	}
	return objectRow{
		name: name, action: cmp.Or(string(object.Action), "-"), state: cmp.Or(object.Reason, v1alpha1.ReasonSynced),
		detail: strings.TrimSpace(detail), rank: rank,
	}
}

func (o objectRow) row() row {
	c := yellow
	switch {
	case o.rank == synced:
		c = green
	case o.action == string(v1alpha1.ActionRefuse) || o.state == v1alpha1.ReasonFailed:
		c = red
	}
	return row{c, []string{o.name, o.action, o.state, o.detail}}
}

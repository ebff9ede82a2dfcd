package plugin

import (
	"fmt"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/pkg/force"
)

// changeLine is a change as -o prints it.
type changeLine struct {
	Type string `json:"type"`
	force.Change
	Diff string `json:"diff,omitempty"`
	// FallbackDiff is from the new object to what is put back if its create is refused.
	FallbackDiff string `json:"fallbackDiff,omitempty"`
}

// addDiffs always shows what comes from a journal.
func (c *changeLine) addDiffs(wanted bool) (err error) {
	if c.After == nil || c.Action == force.None || !wanted && !c.FromJournal {
		return nil
	}
	if c.Diff, err = maskedDiff(written(c.Before), written(c.After), false); err == nil && c.Fallback != nil {
		c.FallbackDiff, err = maskedDiff(written(c.After), written(c.Fallback), false)
	}
	return err
}

// showPlan prints a line for each object that changes, with what is kept and lost below it.
func (p *plugin) showPlan(changes []force.Change, namespace string, withDiff bool) (count summary, err error) {
	width := 0
	for _, change := range changes {
		if change.Resumes && change.Action == force.None {
			// What is left to do counts as a recreate only if it deletes something.
			change.Action = map[bool]force.Action{true: force.Recreate, false: force.Update}[len(change.Deletes) > 0]
		}
		if count.count(v1alpha1.Action(change.Action)); isShown(change) {
			width = max(width, len(nameOf(change.Ref, namespace)))
		}
	}
	for _, change := range changes {
		line := changeLine{Type: "plan", Change: change}
		if err := line.addDiffs(withDiff); err != nil {
			return count, err
		}
		if p.format != "" {
			err = p.encodeLine(line)
		} else if isShown(change) {
			line.print(p.out, fmt.Sprintf("%-*s", width, nameOf(change.Ref, namespace)))
		}
		if err != nil {
			return count, err
		}
	}
	if p.format == "" && len(changes) > 0 {
		p.out.line(bold, "Plan: %s.", count.describe("to create", "to update", "to recreate"))
	}
	return count, nil
}

func isShown(change force.Change) bool {
	return change.Action != force.None || change.Resumes || len(change.Notes) > 0
}

func nameOf(object force.Ref, namespace string) string {
	return argumentFor(v1alpha1.ObjectReference(object), namespace)
}

// describe leaves out what there is none of. It takes the words for a create, an update and a recreate.
func (s *summary) describe(create, update, recreate string) string {
	var parts []string
	for _, part := range []struct {
		count int
		what  string
	}{{s.Create, create}, {s.Update, update}, {s.Recreate, recreate}, {s.Delete, "to delete"}, {s.Refuse, "refused"}, {s.Unchanged, "unchanged"}} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprint(part.count, " ", part.what))
		}
	}
	return strings.Join(parts, ", ")
}

func (c *changeLine) print(out *terminal, name string) {
	message := strings.TrimPrefix(c.Message, c.String()+": ")
	verb, why := strings.ToLower(string(c.Action)), ""
	switch {
	case c.Action == force.Refuse:
		verb, why = "refused", message
	case c.Resumes && len(c.Fields) == 0:
		verb, why = "finish", "an earlier command has left its replacement unfinished"
	case c.Action == force.Recreate:
		why = "because of " + replace.DescribeFields(c.Fields)
	case c.Action == force.Delete:
		why = "Helm deletes it, because it leaves the release"
	case c.Action == force.None:
		verb = "keep"
	}
	out.line(actionColours[v1alpha1.Action(c.Action)], "%s", strings.TrimRight(fmt.Sprintf("%-8s  %s  %s", verb, name, why), " "))
	details := func(c colour, label string, clauses ...string) {
		for _, clause := range clauses {
			out.line(c, "          %-8s %s", label+":", clause)
		}
	}
	details(plain, "keeps", c.Keeps...)
	details(plain, "deletes", c.Deletes...)
	details(red, "LOSES", c.Losses...)
	if len(c.TakesFrom) > 0 {
		details(plain, "takes", "fields from the manager "+strings.Join(c.TakesFrom, ", "))
	}
	details(plain, "note", c.Notes...)
	if c.ApprovalID != "" {
		if len(c.Losses) == 0 {
			details(yellow, "held", message)
		}
		details(yellow, "needs", "--approve "+c.ApprovalID)
	}
	if printDiff(out, c.Diff); c.FallbackDiff != "" {
		details(plain, "or", "if the create is refused, the journal's old definition, which differs like this")
		printDiff(out, c.FallbackDiff)
	}
}

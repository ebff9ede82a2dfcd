package plugin

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/forcesync/forcesync/pkg/force"
)

// ask gets the user's consent to a plan's deletes and losses, and returns the approvals. If finishes
// is set, it asks about any change, and a loss that is not approved is called off.
func (p *plugin) ask(given consent, changes []force.Change, namespace string, finishes bool) ([]string, error) {
	unapproved := slices.DeleteFunc(slices.Clone(changes), func(change force.Change) bool {
		return change.ApprovalID == "" || slices.Contains(given.approvals, change.ApprovalID)
	})
	if len(unapproved) > 0 {
		p.noteStrayApprovals(given.approvals, changes)
	}
	question := questionAbout(changes, finishes)
	if given.yes {
		question = ""
	}
	if question == "" && len(unapproved) == 0 {
		return given.approvals, nil
	}
	keyboard, done := p.keyboard()
	defer done()
	if keyboard == nil {
		if question == "" && finishes {
			return given.approvals, nil
		}
		return nil, missingFlags(question != "", unapproved)
	}
	answers := bufio.NewReader(keyboard)
	if question != "" && !slices.Contains([]string{"y", "yes"}, strings.ToLower(p.prompt(answers, question+" [y/N] "))) {
		return nil, errors.New("nothing was changed")
	}
	approvals := slices.Clone(given.approvals)
	for _, change := range unapproved {
		name := nameOf(change.Ref, namespace)
		if p.prompt(answers, name+" needs an approval of its own. To give it, type its name, "+change.Name+": ") == change.Name {
			approvals = append(approvals, change.ApprovalID)
		} else if !finishes {
			return nil, fmt.Errorf("%s was not approved, so nothing was changed", name)
		}
	}
	return approvals, nil
}

func (p *plugin) noteStrayApprovals(ids []string, changes []force.Change) {
	for _, id := range ids {
		if !slices.ContainsFunc(changes, func(change force.Change) bool { return change.ApprovalID == id }) {
			p.notes.line(yellow, "note: --approve %s is not in this plan. An ID changes with its manifest, and with each new object.", id)
		}
	}
}

// questionAbout returns nothing if the plan deletes only what has an approval of its own, and follows no journal.
func questionAbout(changes []force.Change, finishes bool) string {
	recreates := 0
	for _, change := range changes {
		if finishes || change.FromJournal {
			return "Finish as the journal says?"
		}
		if change.Action == force.Recreate && change.ApprovalID == "" && (!change.Resumes || len(change.Fields) > 0) {
			recreates++
		}
	}
	switch recreates {
	case 0:
		return ""
	case 1:
		return "Delete 1 object and create it again?"
	}
	return fmt.Sprintf("Delete %d objects and create them again?", recreates)
}

func missingFlags(yes bool, unapproved []force.Change) error {
	var flags, ids []string
	for _, change := range unapproved {
		ids = append(ids, change.ApprovalID)
	}
	if yes {
		flags = append(flags, "--yes")
	}
	if len(ids) > 0 {
		flags = append(flags, "--approve "+strings.Join(ids, ","))
	}
	return fmt.Errorf("nothing was changed, because there is no terminal to ask at. To go ahead with this plan, add %s", strings.Join(flags, " "))
}

func (p *plugin) prompt(answers *bufio.Reader, question string) string {
	p.notes.write(escape(question))
	answer, err := answers.ReadString('\n')
	if err != nil {
		p.notes.write("\n")
	}
	return strings.TrimSpace(answer)
}

// keyboard returns nil if nobody is there to answer. Standard input may have brought the manifests.
func (p *plugin) keyboard() (_ io.Reader, done func()) {
	if isTerminal(p.streams.In) {
		return p.streams.In, func() {}
	}
	if p.readsStdin && isTerminal(p.streams.ErrOut) {
		if tty, err := os.Open("/dev/tty"); err == nil {
			return tty, func() { _ = tty.Close() }
		}
	}
	return nil, func() {}
}

func isTerminal[T any](stream T) bool {
	file, isFile := any(stream).(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

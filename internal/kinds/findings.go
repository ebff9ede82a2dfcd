package kinds

import (
	"fmt"
	"slices"
	"strings"

	"github.com/forcesync/forcesync/internal/refusal"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Findings are clauses for a message about a delete.
type Findings struct {
	// UsedBy is set while Kubernetes would keep the object from going. No approval helps then.
	UsedBy string
	// Losses make the object protected.
	Losses []string
	// Scope tells Losses from others that can arise without an edit, and that need an approval of their own.
	Scope string
	// Dependents name the data that goes with a recreate, and that no manifest brings back.
	Dependents []string
	// Unchecked are the checks that could not be made. They hold the delete too.
	Unchecked []string
	// Keeps says what outlasts a recreate.
	Keeps []string
	// AlsoDeletes says what else goes with the object, by design.
	AlsoDeletes []string
	// Cautions are side effects to warn of.
	Cautions []string
}

// Protected reports whether the delete needs an approval.
func (f Findings) Protected() bool { return len(f.Losses)+len(f.Unchecked) > 0 }

// Describe returns the findings as sentences, each with a space before it.
func (f Findings) Describe() string {
	var text string
	for _, part := range []struct {
		lead    string
		clauses []string
	}{{"At stake", f.Losses}, {"Not checked", f.Unchecked}, {"The delete also takes", f.AlsoDeletes}, {"Note", f.Cautions}} {
		if len(part.clauses) > 0 {
			text += " " + part.lead + ": " + strings.Join(part.clauses, "; ") + "."
		}
	}
	return text
}

// unlessForbidden passes err on, unless the tenant lacks the right: that makes an unchecked finding.
func (c *Change) unlessForbidden(err error, check string) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	if finding := fmt.Sprintf("%s may not %s", c.Lookups.Client.Account, check); !slices.Contains(c.Unchecked, finding) {
		c.Unchecked = append(c.Unchecked, finding)
	}
	return nil
}

// noteUsers records what uses the object. A tenant that may not look is only warned: at worst, the delete waits.
func (c *Change) noteUsers(what string, users []string, err error) error {
	if len(users) > 0 {
		c.UsedBy = what + " " + refusal.ShortList(users)
	} else if apierrors.IsForbidden(err) {
		c.Cautions = append(c.Cautions, fmt.Sprintf("%s may not look for what uses it, and its delete waits for as long as something does", c.Lookups.Client.Account))
	}
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

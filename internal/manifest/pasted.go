package manifest

import (
	"bytes"
	"regexp"
)

// This file names what copying from a web page, a chat or a badly set editor leaves in YAML. The
// parser's own words do not, and a person cannot see most of it.

const (
	noBreakSpace    = "\u00a0"
	hasNoBreakSpace = "this line has a no-break space (U+00A0), which YAML takes for a letter. Type an ordinary space in its place or, if it is meant, quote the text"
)

// gluedValue matches a key or a dash that a no-break space has joined with its value.
var gluedValue = regexp.MustCompile(`^(-|[\w./-]+:)\x{a0}`)

var pasteFaults = []struct {
	line    *regexp.Regexp
	message string
}{
	{regexp.MustCompile("^(```|~~~)"), "this line is a Markdown fence. Remove it, and the one at the other end"},
	{regexp.MustCompile(`^[ -]*\t\s*[^\s#]`), "this line is indented with a tab. Indent it with spaces"},
	{regexp.MustCompile(`^[ -]*([\w./-]+: *)?\x{a0}`), hasNoBreakSpace},
}

// pasteFault looks at the lines around the one that the parser has named, which can be a few off. Further
// away, a tab or a fence is more likely part of a script or a text. It returns nil if there is none.
func pasteFault(d document, near int) error {
	lines := bytes.Split(d.text, newline)
	for _, number := range []int{1, near, near + 1, near - 1, near + 2} {
		for _, fault := range pasteFaults {
			if number >= 1 && number <= len(lines) && fault.line.Match(lines[number-1]) {
				return invalid(d.at(number), "%s", fault.message)
			}
		}
	}
	return nil
}

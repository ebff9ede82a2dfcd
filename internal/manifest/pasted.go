package manifest

import (
	"bytes"
	"math"
	"regexp"

	yamltree "go.yaml.in/yaml/v3"
)

// This file names what copying from a web page, a chat or a badly set editor leaves in YAML. The
// parser's own words do not, and a person cannot see most of it.

const hasNoBreakSpace = "this line has a no-break space (U+00A0), which YAML takes for a letter. Type an ordinary space in its place"

// misplacedSpace matches a no-break space that stands for an indent, or for the space after a key or a dash.
var misplacedSpace = regexp.MustCompile(`^[ -]*([\w./-]+:)?\x{a0}`)

var pasteFaults = []struct {
	line    *regexp.Regexp
	message string
}{
	{regexp.MustCompile("^(```|~~~)"), "this line is a Markdown fence. Remove it, and the one at the other end"},
	{regexp.MustCompile(`^[ -]*\t\s*[^\s#]`), "this line is indented with a tab. Indent it with spaces"},
	{misplacedSpace, hasNoBreakSpace},
}

// opensBlock matches the line before a block of text, in which a tab, a fence or any space is as good as a letter.
var opensBlock = regexp.MustCompile(`(^|\s)[|>][-+\d]*\s*(#.*)?$`)

// pasteFault is for text that does not parse. It goes through the lines itself, because the one that the parser names can
// be far off. It returns nil if there is no such fault.
func pasteFault(d document) error {
	if bytes.IndexAny(bytes.TrimSpace(d.text), "{[") == 0 {
		// Tabs may indent JSON.
		return nil
	}
	number, opened, blockIndent := 0, false, math.MaxInt
	for line := range bytes.Lines(d.text) {
		number++
		line = bytes.TrimRight(line, " \t\r\n")
		indent := len(line) - len(bytes.TrimLeft(line, " "))
		if opened && indent > 0 {
			opened, blockIndent = false, indent
		}
		if len(line) == 0 || indent >= blockIndent {
			continue
		}
		for _, fault := range pasteFaults {
			if fault.line.Match(line) {
				return invalid(d.at(number), "%s", fault.message)
			}
		}
		opened, blockIndent = opensBlock.Match(line), math.MaxInt
	}
	return nil
}

// lineWithNoBreakSpace finds one that YAML has read as part of a key, or of a text that was meant to be a map or a
// list. A value on the line of its key is left alone, because programs write such values without quotes.
func lineWithNoBreakSpace(parent *yamltree.Node) int {
	for i, node := range parent.Content {
		startsLine := parent.Kind == yamltree.DocumentNode || parent.Kind == yamltree.MappingNode && (i%2 == 0 || node.Line > parent.Content[i-1].Line)
		if startsLine && node.Kind == yamltree.ScalarNode && node.Style == 0 && misplacedSpace.MatchString(node.Value) {
			return node.Line
		}
	}
	return 0
}

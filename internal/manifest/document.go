package manifest

import (
	"bytes"
	"encoding/json"
	"iter"
	"regexp"
	"slices"

	strictjson "sigs.k8s.io/json"
)

// maxMarks bounds the memory that parsing one document takes, before it is parsed. No object that
// fits in etcd comes near it, only a long list does.
const maxMarks = 400_000

var newline = []byte("\n")

// document is one YAML document or one JSON value.
type document struct {
	position
	text   []byte
	isJSON bool
}

var sourceComment = regexp.MustCompile(`^\s*(#.*\s*)*?# Source: `)

func (d document) isRendered() bool { return sourceComment.Match(d.text[:min(len(d.text), 4096)]) }

// checkDensity counts the marks that can start a value, which is an upper bound on the values.
func (d document) checkDensity() error {
	marks := 0
	for _, mark := range []string{",", ":", "?", "[", "{", "- ", "-\t", "-\r", "-\n"} {
		marks += bytes.Count(d.text, []byte(mark))
	}
	if marks > maxMarks {
		return tooLarge(d.String(), "one document holds too many values. Write each object as a document of its own, with --- between them")
	}
	return nil
}

// documents yields the YAML documents of text, and each value of those that are JSON.
func documents(text []byte) iter.Seq[document] {
	return func(yield func(document) bool) {
		// Line 0 lets a separator on line 1 match. Files that were joined with cat keep their byte-order marks.
		text, line := bytes.ReplaceAll(slices.Concat(newline, text), []byte("\n\uFEFF"), newline), 0
		advance := func(from, to []byte) []byte {
			line += bytes.Count(from[:len(from)-len(to)], newline)
			return to
		}
		for len(text) > 0 {
			section, rest := cutYAML(text)
			start := line
			for asJSON := isJSON(section); len(section) > 0; {
				section = advance(section, bytes.TrimLeft(section, "\r\n"))
				value, after := section, []byte(nil)
				if asJSON {
					value, after = cutJSON(section)
				}
				if !yield(document{position{line: line}, value, asJSON}) {
					return
				}
				section = advance(section, after)
			}
			line = start
			text = advance(text, rest)
		}
	}
}

var separator = regexp.MustCompile(`\n(?:%YAML 1\.1\s*\n)?---(\s|#|$)`)

// cutYAML cuts text at its first separator. The parser could find that too, but only by building
// the document, and checkDensity has to come first.
func cutYAML(text []byte) (first, rest []byte) {
	match := separator.FindSubmatchIndex(text)
	if match == nil {
		return text, nil
	}
	return text[:match[0]+1], text[match[2]:]
}

// cutJSON cuts text after its first JSON value. Text that is broken stays whole, for decodeJSON to refuse.
func cutJSON(text []byte) (first, rest []byte) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.Decode(new(json.RawMessage)) != nil {
		return text, nil
	}
	return text[:decoder.InputOffset()], bytes.TrimLeft(text[decoder.InputOffset():], " \t\r\n\uFEFF")
}

// isJSON reports whether text is JSON values in a row, as wrap writes them. Those are not YAML,
// which needs separators and refuses some of JSON's strings.
func isJSON(text []byte) bool {
	opens := func(text []byte) bool { return bytes.IndexAny(bytes.TrimSpace(text), "{[") == 0 }
	if !opens(text) {
		return false
	}
	_, rest := cutJSON(text)
	return opens(rest) || json.Valid(text)
}

func decodeJSON(d document) (any, error) {
	var value any
	duplicates, err := strictjson.UnmarshalStrict(d.text, &value, strictjson.DisallowDuplicateFields)
	if err != nil {
		// The error's own words quote the text.
		_, offset := strictjson.SyntaxErrorOffset(err)
		line := 1 + bytes.Count(d.text[:offset], newline)
		return nil, invalid(d.at(line), "this is not valid JSON. Check the commas, quotes, brackets and numbers")
	}
	if len(duplicates) > 0 {
		return nil, invalid(d.String(), "%.200s. Remove one of the two", duplicates[0].Error())
	}
	return value, nil
}

package redact

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	maxCauses = 20
	// minCauseLength is the room that each cause gets when there are many.
	minCauseLength = 160
	// A rejected value longer than this explains nothing.
	maxShownValue = 80
	// window is how far the patterns below look.
	window = 200
)

var (
	// A Pod's diff is unified text on newer servers and go-cmp's output on older ones.
	diffStart = regexp.MustCompile(`^\n(@@ -\d|[\s\x{a0}]*&?\w+\.\w+\{\n)`)
	// dumpStart matches JSON, and Go's %v and %#v.
	dumpStart      = regexp.MustCompile(`^(map\[[^\]]*:|\[?\{ ?\\*"|\{\w+:|&\{|[&\[\]*]*(map\[\w+\][\[\]*]*(\w+|interface \{\})|\w+\.\w+|\[\]\w+|\[\]interface \{\})\{)`)
	sensitiveField = regexp.MustCompile(`(?i)((^|[ .\[])(string)?data([.\[]\S*)?|env(s|vars)?(\[[^\]]*\](\.value([.\[]\S*)?)?|\.\S+)?): $`)
	nameField      = regexp.MustCompile(`(^|[ .])(name|kind|namespace): $`)
	valueMarkers   = []string{"Invalid value: ", "Unsupported value: ", "Duplicate value: ", "Not found: "}
)

// Error is Text for an error. The API server's errors quote whole objects, among them live ones
// whose values the Redactor may not know, so those parts are dropped by their form.
func (r Redactor) Error(err error) string {
	if err == nil {
		return ""
	}
	causes := withNarrowestChoices(fieldCauses(err))
	if len(causes) == 0 {
		return r.scrub(withoutDiffs(err.Error()), maxLength, r.dumpAt)
	}
	limit := max(maxLength/len(causes), minCauseLength)
	var texts []string
	for _, cause := range causes {
		text := cause.Message
		if cause.Field != "<nil>" {
			text = cause.Field + ": " + text
		}
		if text = r.scrub(withoutDiffs(text), limit, r.dumpAt); !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return Clip(strings.Join(texts, "; "), maxLength)
}

// fieldCauses returns the causes of an API error if they say all that its message does.
func fieldCauses(err error) []metav1.StatusCause {
	var apiError apierrors.APIStatus
	if !errors.As(err, &apiError) {
		return nil
	}
	status := apiError.Status()
	incomplete := func(cause metav1.StatusCause) bool { return cause.Field == "" || cause.Message == "" }
	namesWebhook := strings.HasPrefix(status.Message, "admission webhook")
	if status.Details == nil || namesWebhook || slices.ContainsFunc(status.Details.Causes, incomplete) {
		return nil
	}
	return status.Details.Causes
}

// withNarrowestChoices reports a wrong word once. A Job checks its restartPolicy as a Pod does, and again against fewer words.
func withNarrowestChoices(causes []metav1.StatusCause) []metav1.StatusCause {
	causes = causes[:min(len(causes), maxCauses)]
	return slices.DeleteFunc(slices.Clone(causes), func(cause metav1.StatusCause) bool {
		word, _, hasChoices := strings.Cut(cause.Message, ": supported values: ")
		return hasChoices && slices.ContainsFunc(causes, func(other metav1.StatusCause) bool {
			return other.Field == cause.Field && strings.HasPrefix(other.Message, word+": ") && len(other.Message) < len(cause.Message)
		})
	})
}

func withoutDiffs(text string) string {
	at := 0
	for line := range strings.Lines(text) {
		if at += len(line); diffStart.MatchString(text[at-1 : min(at+window, len(text))]) {
			return text[:at]
		}
	}
	return text
}

// dumpAt returns the end of a dump or of a rejected value that starts at text[at], or 0, and what
// to write in its place.
func (r Redactor) dumpAt(text string, at int) (end int, standIn string) {
	before, rest := text[max(0, at-window):at], text[at:]
	for _, marker := range valueMarkers {
		if field, ok := strings.CutSuffix(before, marker); ok {
			if length := hiddenValueLength(rest, sensitiveField.MatchString(field), r.strict && !nameField.MatchString(field)); length > 0 {
				return at + length, ""
			}
		}
	}
	if strings.HasSuffix(before, "invalid character ") && strings.HasPrefix(rest, "'") {
		// It is a character of a Secret that should have been JSON.
		_, after, _ := strings.Cut(rest[1:], "' ")
		return len(text) - len(after), ""
	}
	startsWord := at == 0 || !isWordRune(rune(text[at-1])) || rest[0] == '{'
	if !startsWord || !dumpStart.MatchString(rest[:min(window, len(rest))]) {
		return 0, ""
	}
	if strings.HasSuffix(before, ", got ") {
		return at + valueLength(rest), "another type"
	}
	return at + valueLength(rest), "{...}"
}

// hiddenValueLength measures the value that text starts with and the colon after it, or returns 0
// if the value is a harmless scalar. With noStrings, no string is harmless.
func hiddenValueLength(text string, sensitive, noStrings bool) int {
	length := valueLength(text)
	value := text[:length]
	isScalar := length <= maxShownValue && !strings.ContainsAny(value, "{[")
	// A CEL rule's error on newer servers has no value, only a sentence.
	isSentence := isScalar && strings.HasPrefix(text[length:], " ")
	if isSentence || isScalar && !sensitive && (!noStrings || !strings.HasPrefix(value, `"`)) {
		return 0
	}
	return len(text) - len(strings.TrimPrefix(text[length:], ": "))
}

// valueLength measures up to the first separator outside quotes and brackets. A value that is
// never closed takes all of text.
func valueLength(text string) int {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[' || c == '(':
			depth++
		case c == '}' || c == ']' || c == ')':
			if depth--; depth < 0 {
				return i
			}
		case depth == 0 && strings.IndexByte(":, ", c) >= 0 && !strings.HasPrefix(text[i:], " {}"):
			return i
		}
	}
	return len(text)
}

package redact

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	maxLength   = 400
	placeholder = "[redacted]"
	ellipsis    = "..."
	// A value shorter than this is hidden only where it is a whole token.
	shortValue = 6
	// A longer value is recognised by this many bytes, and ends the message.
	longValue = 1024
	// maxSteps bounds the work on a message that consists of hidden values.
	maxSteps = 8192
)

// Redactor hides the Secret and env values of some objects. Its zero value knows no values, but
// still shortens text and drops dumps from errors.
type Redactor struct {
	// all and secret are lazy, because most redactors never see a message. secret lacks the env values.
	all, secret func() spellings
	// strict drops every rejected value, whatever its field.
	strict bool
}

// For returns a Redactor for the values that the objects hold now. Objects may be nil.
func For(objects ...*unstructured.Unstructured) Redactor { return New(false, objects...) }

// New is For with a choice. If the objects are confidential, it hides all their strings but names and kinds.
func New(confidential bool, objects ...*unstructured.Unstructured) Redactor {
	return newRedactor(nil, confidential, objects)
}

// WithValues is New for confidential objects. It also hides all of values, which is decoded JSON.
func WithValues(values any, objects ...*unstructured.Unstructured) Redactor {
	return newRedactor([]sensitive{{value: values}}, true, objects)
}

func newRedactor(found []sensitive, confidential bool, objects []*unstructured.Unstructured) Redactor {
	for _, object := range objects {
		if object != nil {
			found = append(found, find(object.Object)...)
		}
		if object != nil && confidential {
			found = append(found, withoutKnownWords(object.Object, withParts(findStrings(object.Object)))...)
		}
	}
	spell := func(withEnv bool) func() spellings {
		return sync.OnceValue(func() spellings {
			known := spellings{}
			known.addFound(found, withEnv)
			return known
		})
	}
	return Redactor{all: spell(true), secret: spell(false), strict: confidential}
}

// itemKey matches the text before the name or port by which the server identifies a list item.
var itemKey = regexp.MustCompile(`([\[,](name|\w*[pP]ort)=|\](\.(name|\w*[pP]ort))?: Duplicate value: )"?$`)

// matchEnd returns the end of a value to hide that starts at text[at], or 0.
func (r Redactor) matchEnd(text string, at int) int {
	if r.all == nil {
		return 0
	}
	end := r.all().matchEnd(text, at)
	if end > 0 && itemKey.MatchString(text[max(0, at-window):at]) {
		return r.secret().matchEnd(text, at)
	}
	return end
}

// overhang returns the end of the values that a dump's end cuts in two. A bracket in a value can make it seem to end there.
func (r Redactor) overhang(text string, cut int) int {
	if r.all == nil {
		return 0
	}
	return r.all().endAcross(text, cut)
}

// Text returns s without the values, as one line of valid UTF-8 and at most 400 bytes.
func (r Redactor) Text(s string) string {
	return r.scrub(s, maxLength, func(string, int) (int, string) { return 0, "" })
}

// scrub copies text up to the limit, leaving out values and whatever dumpAt finds. It looks at the
// whole text before it cuts, so that the cut never leaves the first half of a value.
func (r Redactor) scrub(text string, limit int, dumpAt func(text string, at int) (end int, standIn string)) string {
	text = oneLine(text)
	var out strings.Builder
	at, hiddenUntil := 0, 0
	for steps := 0; at < len(text) && out.Len() <= limit; steps++ {
		end := r.matchEnd(text, at)
		if steps == maxSteps || end-at >= longValue {
			return Clip(strings.TrimSuffix(out.String(), placeholder)+placeholder+ellipsis, limit)
		}
		if dumpEnd, standIn := dumpAt(text, at); dumpEnd > at {
			out.WriteString(standIn)
			at, hiddenUntil = dumpEnd, max(hiddenUntil, end, r.overhang(text, dumpEnd))
			continue
		}
		if end > at && at >= hiddenUntil {
			out.WriteString(placeholder)
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		if hiddenUntil = max(hiddenUntil, end); at >= hiddenUntil {
			out.WriteString(text[at : at+size])
		}
		at += size
	}
	return Clip(out.String(), limit)
}

// oneLine turns each run of spaces and of characters that could steer a terminal into one space.
func oneLine(text string) string {
	printable := strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
	return strings.Join(strings.Fields(printable), " ")
}

// ClipMiddle is Clip for a message whose end, the remedy, has to stay.
func ClipMiddle(text string, limit int) string {
	const tail = 400
	if len(text) <= limit {
		return text
	}
	return Clip(text, limit-tail) + strings.ToValidUTF8(text[len(text)-tail:], "")
}

// Clip cuts text to at most limit bytes, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

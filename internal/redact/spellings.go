package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// spellings holds the ways in which values may appear in a message, by their first byte.
type spellings map[byte]map[string]struct{}

func (s spellings) addFound(found []sensitive, withEnv bool) {
	for _, one := range found {
		if one.isEnv && !withEnv {
			continue
		}
		if !one.isCopy {
			s.addValue(one.value)
			continue
		}
		var copied map[string]any
		if text, _ := one.value.(string); utiljson.Unmarshal([]byte(text), &copied) == nil {
			s.addFound(find(copied), withEnv)
		}
	}
}

func (s spellings) addValue(value any) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, entry := range value {
			s.addValue(entry)
		}
	case []any:
		for _, item := range value {
			s.addValue(item)
		}
	case string:
		s.addText(value)
		s.add(base64.StdEncoding.EncodeToString([]byte(value)))
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
			s.addText(string(decoded))
		}
	default:
		s.add(fmt.Sprint(value))
		// A number that went through JSON may come back as a float, such as 7.3914826e+07.
		if number, ok := value.(int64); ok {
			s.add(fmt.Sprint(float64(number)))
		}
	}
}

func (s spellings) addText(text string) {
	s.addQuoted(text)
	for line := range strings.Lines(text) {
		// A line such as "}" says nothing, and hiding it would garble the message.
		if line != text && strings.ContainsFunc(line, isWordRune) {
			s.addQuoted(strings.TrimSpace(line))
		}
	}
}

// addQuoted adds text as it is, and as Go and JSON escape it, once and twice.
func (s spellings) addQuoted(text string) {
	s.add(text)
	if !strings.ContainsFunc(text, mayBeEscaped) {
		return
	}
	asJSON, _ := json.Marshal(text)
	for _, quoted := range []string{strconv.Quote(text), strconv.QuoteToASCII(text), string(asJSON)} {
		if escaped := quoted[1 : len(quoted)-1]; escaped != text {
			twice := strconv.Quote(escaped)
			s.add(escaped)
			s.add(twice[1 : len(twice)-1])
		}
	}
}

func mayBeEscaped(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }

func (s spellings) add(spelling string) {
	if spelling = oneLine(spelling); spelling == "" {
		return
	}
	if s[spelling[0]] == nil {
		s[spelling[0]] = map[string]struct{}{}
	}
	s[spelling[0]][spelling] = struct{}{}
}

// matchEnd returns the end of the longest value that starts at text[at], or 0.
func (s spellings) matchEnd(text string, at int) int {
	longest := 0
	for spelling := range s[text[at]] {
		spelling = spelling[:min(len(spelling), longValue)]
		end := at + len(spelling)
		if strings.HasPrefix(text[at:], spelling) && (len(spelling) >= shortValue || isToken(text, at, end)) {
			longest = max(longest, end)
		}
	}
	return longest
}

// endAcross returns the end of the last value that starts before text[cut] and ends after it, or 0.
func (s spellings) endAcross(text string, cut int) (end int) {
	for _, known := range s {
		for spelling := range known {
			from := max(0, cut-len(spelling)+1)
			if at := strings.LastIndex(text[from:min(len(text), cut+len(spelling)-1)], spelling); at >= 0 {
				end = max(end, from+at+len(spelling))
			}
		}
	}
	return end
}

// isToken reports whether text[start:end] stands alone, and not in a word or in a field path such
// as spec.ports[0].name.
func isToken(text string, start, end int) bool {
	before, after := text[:start], text[end:]
	previous, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(before, "."))
	next, _ := utf8.DecodeRuneInString(strings.TrimPrefix(after, "."))
	if isWordRune(previous) || isWordRune(next) {
		return false
	}
	owner, _ := utf8.DecodeLastRuneInString(strings.TrimSuffix(before, "["))
	_, err := strconv.Atoi(text[start:end])
	isIndex := err == nil && isWordRune(owner) && strings.HasPrefix(after, "]")
	return !isIndex
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

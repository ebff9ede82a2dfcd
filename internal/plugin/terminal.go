package plugin

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// colour is the parameter of an ANSI escape.
type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// terminal prints for people. Text from a server or a file cannot steer it.
type terminal struct {
	writer   io.Writer
	coloured bool
	// err is the first failed write, so that a full disk is not taken for success.
	err error
	mu  sync.Mutex
}

func newTerminal(writer io.Writer) *terminal {
	wanted := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &terminal{writer: writer, coloured: wanted && isTerminal(writer)}
}

func (t *terminal) write(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		_, t.err = io.WriteString(t.writer, text)
	}
}

func (t *terminal) line(c colour, format string, args ...any) {
	text := escape(fmt.Sprintf(format, args...))
	if t.coloured && c != plain {
		text = "\x1b[" + string(c) + "m" + text + "\x1b[0m"
	}
	t.write(text + "\n")
}

func (t *terminal) paragraph(c colour, text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, "\t", "  ")) {
		t.line(c, "%s", strings.TrimSuffix(line, "\n"))
	}
}

// escape spells out the characters that are not printable.
func escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}

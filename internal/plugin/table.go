package plugin

import (
	"fmt"
	"strings"

	"github.com/liggitt/tabwriter"
	"k8s.io/cli-runtime/pkg/printers"
)

type row struct {
	colour colour
	cells  []string
}

// table prints rows in columns. Its writer remembers their widths, so rows printed later line up.
type table struct {
	out     *terminal
	columns *tabwriter.Writer
	aligned strings.Builder
}

func newTable(out *terminal) *table {
	t := &table{out: out}
	t.columns = printers.GetNewTabWriter(&t.aligned)
	return t
}

// print colours each line once it is aligned, as the writer would count a colour as text.
func (t *table) print(rows []row) {
	t.aligned.Reset()
	for _, row := range rows {
		cells := make([]string, len(row.cells))
		for i, cell := range row.cells {
			cells[i] = escape(cell)
		}
		fmt.Fprintln(t.columns, strings.Join(cells, "\t"))
	}
	_ = t.columns.Flush() // A strings.Builder takes every write.
	lines := strings.Split(t.aligned.String(), "\n")
	for i, row := range rows {
		t.out.line(row.colour, "%s", strings.TrimRight(lines[i], " "))
	}
}

package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// progress prints the rows of a ForceSync that matter, and from then on what changes in them.
type progress struct {
	table     *table
	all       bool
	hasHeader bool
	headline  string
	// shown are the cells last printed for each object whose next change is to be printed too.
	shown map[string][]string
}

func newProgress(out *terminal, all bool) *progress {
	return &progress{table: newTable(out), all: all}
}

// update prints what has changed among the rows of rank least or worse.
func (p *progress) update(sync *v1alpha1.ForceSync, least rank) {
	p.printRows(sync, least)
	p.printHeadline(sync)
}

// printHeadline leaves out what has been said already, by the last headline or by an object's row.
func (p *progress) printHeadline(sync *v1alpha1.ForceSync) {
	c, headline := headlineOf(sync)
	for _, object := range sync.Status.Objects {
		if object.Message != "" && p.shown[rowOf(object, sync.Namespace).name] != nil {
			headline = strings.Replace(headline, " "+strings.TrimSuffix(object.Message, ".")+".", "", 1)
			headline = strings.TrimSuffix(headline, " "+object.Message)
		}
	}
	if headline != p.headline {
		p.headline = headline
		p.table.out.line(c, "%s", headline)
	}
}

// summarize accounts for every object, with a row or in a count.
func (p *progress) summarize(sync *v1alpha1.ForceSync) {
	if folded := p.printRows(sync, planned); len(folded) > 0 {
		p.table.out.line(plain, "Not shown: %s. --all lists them.", countStates(folded))
	}
	p.printHeadline(sync)
}

// printRows returns the rows that it leaves out and has not shown before.
func (p *progress) printRows(sync *v1alpha1.ForceSync, least rank) (folded []objectRow) {
	var changed []row
	shown := map[string][]string{}
	for _, object := range rowsOf(sync) {
		next, matters := object.row(), p.all || object.rank <= least && !object.oneOfMany
		before, wasShown := p.shown[object.name]
		delete(p.shown, object.name)
		switch {
		case slices.Equal(next.cells, before):
			shown[object.name] = before
		case matters:
			shown[object.name], changed = next.cells, append(changed, next)
		case wasShown:
			// Without this last row, the problem would seem to last.
			changed = append(changed, next)
		default:
			folded = append(folded, object)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.shown)) {
		changed = append(changed, row{plain, []string{name, "-", "Removed", "It has left the ForceSync."}})
	}
	if len(changed) > 0 && !p.hasHeader {
		p.hasHeader, changed = true, slices.Insert(changed, 0, row{bold, []string{"OBJECT", "ACTION", "STATE", "DETAIL"}})
	}
	p.shown = shown
	p.table.print(changed)
	return folded
}

// countStates takes rows that are sorted by state.
func countStates(rows []objectRow) string {
	var counts []string
	count := 0
	for i, object := range rows {
		if count++; i == len(rows)-1 || rows[i+1].state != object.state {
			counts, count = append(counts, fmt.Sprintf("%d %s", count, object.state)), 0
		}
	}
	return strings.Join(counts, ", ")
}

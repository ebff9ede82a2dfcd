package patch

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/internal/ownership"
)

// footprint is a patch's share of a live object.
type footprint struct {
	live    *unstructured.Unstructured
	table   ownership.Table
	manager string
	saved   Saved
	// held includes the Update entry that an interrupted withdrawal leaves, and what a copy of the
	// target has given to whoever created it.
	held, others *fieldpath.Set
}

// footprintOn needs saved to have observed live.
func footprintOn(live *unstructured.Unstructured, manager string, saved Saved) (footprint, error) {
	table, err := ownership.Of(live)
	copied, rest, implied := fieldpath.NewSet(), table, parsed(saved.Implied)
	for _, path := range ownership.Paths(parsed(saved.Paths)) {
		earlier := saved.Fields[path.String()]
		if len(earlier.Copiers) == 0 {
			continue
		}
		copied.Insert(path)
		theirs := fieldpath.NewSet(path)
		if earlier.AddedAt > 0 {
			// They also hold the defaults that came with it.
			theirs = ownership.Below(table.Fields(earlier.Copiers...), path).Union(implied)
		}
		rest = rest.Release(theirs, earlier.Copiers...)
	}
	entries := ownership.Entries(manager)
	return footprint{live, table, manager, saved, table.Fields(entries...).Union(copied), rest.Others(entries...)}, err
}

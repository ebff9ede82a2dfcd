package patch

import (
	"cmp"
	"maps"

	"github.com/forcesync/forcesync/internal/ownership"
)

// upgraded completes a journal that has only values and their owners, from the target and the manifest.
func (s Saved) upgraded(sight Sight, table ownership.Table) Saved {
	if s.Paths != nil {
		return s
	}
	s.Fields, s.Managers = maps.Clone(s.Fields), toolsOf(table.Owners())
	for key, earlier := range s.Fields {
		earlier.UID, earlier.Managers = cmp.Or(sight.Synced, sight.Live.GetUID()), s.ownersOr(earlier.Owners)
		s.Fields[key] = earlier
	}
	paths := s.among(table.Fields(table.Owners()...))
	applied := lastAppliedOn(sight.Live, table)
	for _, path := range ownership.Paths(paths) {
		earlier := s.Fields[path.String()]
		before, _ := earlier.value()
		patched, _ := ownership.Get(cmp.Or(sight.Manifest, sight.Live), path)
		earlier.LastApplied, earlier.OwnItems = applied.digest(path), addedIDs(itemsAt(path, patched), itemsAt(path, before))
		earlier.Withdrawn = sight.Manifest == nil || !ownership.Has(sight.Manifest, path)
		if !earlier.Withdrawn {
			earlier = earlier.withPatched(digestAt(sight.Manifest, path))
		}
		s.Fields[path.String()] = earlier
	}
	// The paths were parsed or built, so they encode.
	s.Paths, _ = paths.ToJSON()
	return s
}

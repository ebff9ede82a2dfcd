package replace

import "slices"

// LargestAccepted returns a large subset of items that passes, found by halving. The last call of
// passes that succeeded was made with that subset.
func LargestAccepted[T any](items []T, passes func([]T) (bool, error)) ([]T, error) {
	var accepted []T
	for groups := [][]T{items}; len(groups) > 0; groups = groups[1:] {
		group := groups[0]
		if len(group) == 0 {
			continue
		}
		ok, err := passes(slices.Concat(accepted, group))
		switch {
		case err != nil:
			return nil, err
		case ok:
			accepted = append(accepted, group...)
		case len(group) > 1:
			groups = append(groups, group[:len(group)/2], group[len(group)/2:])
		}
	}
	return accepted, nil
}

// culprits narrows items, which are refused together, down to those that are refused alone. It
// stops once it has enough. Items that are refused only in company are returned with it.
func culprits[T any](items []T, enough int, refused func([]T) (bool, error)) ([]T, error) {
	if len(items) <= 1 {
		return items, nil
	}
	var found []T
	for _, half := range [][]T{items[:len(items)/2], items[len(items)/2:]} {
		if len(found) >= enough {
			break
		}
		guilty, err := refused(half)
		if guilty {
			half, err = culprits(half, enough-len(found), refused)
			found = append(found, half...)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(found) == 0 {
		return items, nil
	}
	return found, nil
}

package patch

import (
	"slices"
	"strings"

	"github.com/forcesync/forcesync/internal/ownership"
)

// nobody is the entry that the first apply makes up for an object without managedFields.
var nobody = ownership.Updater("before-first-apply")

// byHand reports a manager that stands for no manifest, such as kubectl-edit or kubectl-replace.
func byHand(manager string) bool {
	return manager == nobody.Manager ||
		strings.HasPrefix(manager, "kubectl-") && manager != "kubectl-create" && manager != "kubectl-client-side-apply"
}

// isOwner tells the field's owner from a stray writer. Where a change by hand has hidden the owner,
// the next tool to set the field is taken for it.
func (e Earlier) isOwner(writer ownership.Owner) bool {
	hidden := !slices.ContainsFunc(e.Managers, func(manager string) bool { return !byHand(manager) })
	return slices.Contains(e.Managers, writer.Manager) || hidden && !byHand(writer.Manager)
}

// createsFromManifest reports whether a new target comes from the owner's own manifest. Whatever
// kubectl creates may be an export, and so may a plain create by an owner that used to apply.
func (e Earlier) createsFromManifest(creator ownership.Owner) bool {
	switch {
	case strings.HasPrefix(creator.Manager, "kubectl"):
		return false
	case creator == ownership.Applier(creator.Manager):
		return e.isOwner(creator)
	}
	return slices.Contains(e.Owners, creator) || len(e.Owners) == 0 && slices.Contains(e.Managers, creator.Manager)
}

func withoutPatches(owners []ownership.Owner) []ownership.Owner {
	return slices.DeleteFunc(slices.Clone(owners), isPatch)
}

func managersOf(owners []ownership.Owner) []string {
	var managers []string
	for _, owner := range withoutPatches(owners) {
		managers = append(managers, owner.Manager)
	}
	return union(managers, nil)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

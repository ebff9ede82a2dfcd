package patch

import (
	"slices"
	"strings"

	"github.com/forcesync/forcesync/internal/ownership"
)

// nobody is the entry that the first apply makes up for an object without managedFields.
var nobody = ownership.Updater("before-first-apply")

// toolOf names who is behind an entry. kubectl create and both kinds of kubectl apply write a user's
// manifest, so they are one tool. kubectl scale has the manager of a server-side apply, and is not.
func toolOf(owner ownership.Owner) string {
	switch {
	case owner.Manager == "kubectl-create", owner.Manager == "kubectl-client-side-apply":
		return "kubectl"
	case owner.Manager == "kubectl" && owner.Subresource != "":
		return "kubectl-" + owner.Subresource
	}
	return owner.Manager
}

// byHand reports a tool that stands for no manifest, such as kubectl-edit or kubectl-replace.
func byHand(tool string) bool { return tool == nobody.Manager || strings.HasPrefix(tool, "kubectl-") }

// isOwner tells the field's owner from a stray writer. Where a change by hand has hidden the owner,
// the next tool to set the field is taken for it.
func (e Earlier) isOwner(writer ownership.Owner) bool {
	hidden := !slices.ContainsFunc(e.Managers, func(manager string) bool { return !byHand(manager) })
	return slices.Contains(e.Managers, toolOf(writer)) || hidden && !byHand(toolOf(writer))
}

// createsFromManifest reports whether a new target comes from the owner's own manifest. Whatever
// kubectl creates may be an export, and so may a plain create by an owner that used to apply.
func (e Earlier) createsFromManifest(creator ownership.Owner) bool {
	switch {
	case strings.HasPrefix(creator.Manager, "kubectl"), creator == nobody:
		return false
	case creator == ownership.Applier(creator.Manager):
		return e.isOwner(creator)
	}
	return slices.Contains(e.Owners, creator) || len(e.Owners) == 0 && slices.Contains(e.Managers, creator.Manager)
}

func withoutPatches(owners []ownership.Owner) []ownership.Owner {
	return slices.DeleteFunc(slices.Clone(owners), isPatch)
}

func toolsOf(owners []ownership.Owner) []string {
	var tools []string
	for _, owner := range withoutPatches(owners) {
		tools = append(tools, toolOf(owner))
	}
	return union(tools, nil)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

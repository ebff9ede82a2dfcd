package policy

import (
	"fmt"
	"slices"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// Asset is something that no manifest brings back, and that a write or a delete can cost.
type Asset int

// The assets.
const (
	// Release is another tool's, which deployed the object.
	Release Asset = iota + 1
	// Agreement is that of a patched object with the controller or the tool that keeps applying it.
	Agreement
	// Dependents are the Secrets, ConfigMaps and EndpointSlices that are collected with the object.
	Dependents
	// GeneratedValues are values of a chart's Secret.
	GeneratedValues
	// ListItems are what others have put in a list that a patch sets as one field.
	ListItems
	// Object is the object itself, where every delete has to be approved.
	Object
)

// Loss is an asset, and the names of those at stake.
type Loss struct {
	Asset Asset
	Names string
	// Scope is set where more can come to be at stake without an edit. An approval covers only this much.
	Scope string
}

// losses has, for each asset, what would be lost and the harmless way out.
var losses = map[Asset]struct{ lost, wayOut string }{
	Release: {
		lost:   "it belongs to %s and has never been synced from here",
		wayOut: "If that is not the object that you mean, change the manifest's name or namespace.",
	},
	Agreement: {
		lost:   "%s still has the old definition, and may delete the object, with its Pods and claims, once it cannot update it",
		wayOut: "Make the same change in that owner too, before it next writes the object.",
	},
	Dependents: {
		lost:   "it owns %s, which would be collected with it, and no manifest brings that back",
		wayOut: "To keep what it owns, annotate the manifest with " + v1alpha1.AnnotationPropagation + ": Orphan.",
	},
	GeneratedValues: {
		lost: "the values of %s would be replaced and kept nowhere, and helm template makes generated passwords anew on each run",
		wayOut: "To keep them, render with helm template --dry-run=server --take-ownership, and with --is-upgrade if the chart asks for that. " +
			"If the chart generates none, give wrap the flag --overwrite-secrets.",
	},
	ListItems: {
		lost:   "the patch replaces a whole list, and would drop what others have put there: %s",
		wayOut: "To keep those items, add them to the patch's list.",
	},
	Object: {lost: "%s, which approval: Manual guards"},
}

// Lost is a clause that says what would be lost.
func (l Loss) Lost() string { return fmt.Sprintf(losses[l.Asset].lost, l.Names) }

// WayOut is a sentence on how to avoid the loss. It may be empty.
func (l Loss) WayOut() string { return losses[l.Asset].wayOut }

// atStake returns what the request costs. It adds the losses that follow from the rules.
func (d Delete) atStake(rules Rules) []Loss {
	removal := d.Record.Removal
	if d.Purpose == Prune && (removal.Manual || rules.DefaultApproval == v1alpha1.ApprovalManual) {
		return append(slices.Clone(d.Losses), Loss{Asset: Object, Names: "the object"})
	}
	return d.Losses
}

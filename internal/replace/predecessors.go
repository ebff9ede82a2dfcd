package replace

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
)

// An edit inherits the fields of its predecessors, and removes those that the manifest lacks.

var (
	clientSideManagers = []ownership.Owner{
		ownership.Updater("kubectl-client-side-apply"), ownership.Updater("kubectl"), ownership.Applier(lastAppliedManager),
	}
	// earlierWays are the entries that a tool has from before it applied server-side. A one-off run in its name inherits them.
	earlierWays = map[string][]ownership.Owner{kubectlManager: clientSideManagers[:1], "helm": {ownership.Updater("helm")}}
)

// declaredByPredecessors leaves out the defaults that a plain create gave its manager too. To drop
// one could make it come back with another value, which restarts Pods or is immutable.
func (e *edit) declaredByPredecessors() *fieldpath.Set {
	isTool := func(owner ownership.Owner) bool {
		return owner == clientSideManagers[0] || slices.Contains(earlierWays[e.target.Manager], owner)
	}
	tools := where(e.predecessors, isTool)
	if len(tools) == 0 || e.earlier == nil {
		return e.table.Fields(e.predecessors...)
	}
	return declaredPart(e.table.Fields(tools...), e.earlier).Union(e.table.Fields(where(e.predecessors, func(owner ownership.Owner) bool { return !isTool(owner) })...))
}

// adopting reports that nothing shows a difference from the live object to be the user's edit.
func (e *edit) adopting() bool {
	return !e.known() && !e.asLastApplied() && (!e.last.Stamped || e.last.Revision == e.target.Revision)
}

// asLastApplied tells a one-off run that neither admission nor anybody else has changed a value of the earlier manifest.
func (e *edit) asLastApplied() bool {
	return e.target.OneOff && e.earlier != nil && covers(e.live.Object, e.earlier.Object)
}

// precedes holds for kubectl's client-side managers at adoption, for our own under an earlier
// fieldManager, and for that of a set which has handed the object over.
func (e *edit) precedes(other ownership.Owner) bool {
	if e.target.OneOff {
		return slices.Contains(earlierWays[e.target.Manager], other)
	}
	owner := e.target.Manifest.GetAnnotations()[v1alpha1.AnnotationOwner]
	marked := owner != "" && e.live.GetAnnotations()[v1alpha1.AnnotationOwner] == owner
	formerSelf := marked && other.Operation == metav1.ManagedFieldsOperationApply && e.table.Fields(other).Has(revisionMarkPath)
	return other != e.us && (formerSelf || e.last.UID != e.live.GetUID() && slices.Contains(clientSideManagers, other))
}

func (e *edit) inheritsNothing() bool {
	return e.stale.Empty() && len(e.predecessors) == 0 && !e.dropsTaken
}

// writtenBy returns what a manager has of an object, whichever way it wrote that.
func writtenBy(table ownership.Table, manager string) *fieldpath.Set {
	entries := append([]ownership.Owner{ownership.Applier(manager)}, earlierWays[manager]...)
	own := table.Fields(entries...)
	return own.Union(ownership.AsStored(own).Difference(table.Others(entries...)))
}

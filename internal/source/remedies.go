package source

import (
	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
)

// remedies word the engine's ways on as edits of a ForceSync.
var remedies = refusal.Remedies{
	refusal.TakeField:       "Remove the field from the manifest, list it in spec.ignoreFields, or set spec.conflicts: Take.",
	refusal.IgnoreField:     "list %s in spec.ignoreFields",
	refusal.AllowRecreate:   "Undo the change, or set the policy to IfImmutable.",
	refusal.RetryRestored:   "Change the manifest. Or remove the cause, and try again with kubectl forcesync sync, or with a new " + v1alpha1.AnnotationRequestedAt + " on the ForceSync.",
	refusal.UseOtherAccount: "Manage this object from a ForceSync with another serviceAccountName, or in another namespace.",
	refusal.LeaveToOwner:    "Remove it from one of the two or, if it is only a copy, remove its annotation " + v1alpha1.AnnotationOwner + ".",
	refusal.SplitSet:        "Split the ForceSync.",
	refusal.KeepClaims:      "Remove the cause, or set spec.force.volumeClaims: Keep.",
	refusal.GrowClaims:      "Set spec.force.volumeClaims: Expand to grow them.",
	refusal.CreateTarget:    "The patch lands when it appears.",
}

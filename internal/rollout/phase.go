package rollout

import (
	"slices"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// Phase is how an object, or a whole set, stands. A later one is worse.
type Phase int

// The phases.
const (
	Pending Phase = iota
	Synced
	// Planned is for a change that is only reported: in a dry run, or while suspended.
	Planned
	Working
	// Held waits for something that can happen without an edit.
	Held
	Refused
)

// PhaseOf returns the phase that goes with a reason.
func PhaseOf(reason string) Phase {
	switch reason {
	case v1alpha1.ReasonPending:
		return Pending
	case v1alpha1.ReasonDryRun:
		return Planned
	case v1alpha1.ReasonApplying, v1alpha1.ReasonWaitingForDeletion, v1alpha1.ReasonRecreating, v1alpha1.ReasonRestoring,
		v1alpha1.ReasonHandingOver, v1alpha1.ReasonQueued, v1alpha1.ReasonPruning, v1alpha1.ReasonRetrying, v1alpha1.ReasonWaitingForHealth:
		return Working
	case v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonOutsideWindow, v1alpha1.ReasonDeletionBlocked, v1alpha1.ReasonInUse,
		v1alpha1.ReasonContested, v1alpha1.ReasonPaused, v1alpha1.ReasonDrifted, v1alpha1.ReasonSourceNotFound, v1alpha1.ReasonSourceEmpty, v1alpha1.ReasonDigestMismatch,
		v1alpha1.ReasonTargetNotFound, v1alpha1.ReasonKindNotFound, v1alpha1.ReasonNamespaceNotFound, v1alpha1.ReasonServiceAccountNotFound:
		return Held
	}
	return Refused
}

// isAboutHealth reports whether an object with this reason matches its manifest.
func isAboutHealth(reason string) bool {
	return slices.Contains([]string{v1alpha1.ReasonWaitingForHealth, v1alpha1.ReasonFailed, v1alpha1.ReasonResultUnknown, v1alpha1.ReasonClaimsNotExpanded}, reason)
}

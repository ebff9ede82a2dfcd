package v1alpha1

// Condition types.
const (
	// ConditionSynced is True when every object matches, Unknown while work is under way, and
	// False when something is refused or held.
	ConditionSynced = "Synced"
	// ConditionReady is True when synced and, under readiness: Healthy, healthy.
	ConditionReady = "Ready"
	// ConditionReconciling is present while work or a wait goes on.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present when something has failed and waiting will not help.
	ConditionStalled = "Stalled"
)

// Reasons that say all is well.
const (
	ReasonSynced = "Synced"
	ReasonReady  = "Ready"
)

// Reasons for work under way: Synced is Unknown and Reconciling is present.
const (
	ReasonApplying           = "Applying"
	ReasonWaitingForDeletion = "WaitingForDeletion"
	ReasonRecreating         = "Recreating"
	ReasonRestoring          = "Restoring"
	ReasonHandingOver        = "HandingOver"
	ReasonQueued             = "Queued"
	ReasonPruning            = "Pruning"
	ReasonRetrying           = "Retrying"
)

// Reasons for a hold that can end without an edit: Synced is False and Reconciling is present.
const (
	ReasonAwaitingApproval       = "AwaitingApproval"
	ReasonOutsideWindow          = "OutsideWindow"
	ReasonDeletionBlocked        = "DeletionBlocked"
	ReasonInUse                  = "InUse"
	ReasonContested              = "Contested"
	ReasonPaused                 = "Paused"
	ReasonDrifted                = "Drifted"
	ReasonSourceNotFound         = "SourceNotFound"
	ReasonSourceEmpty            = "SourceEmpty"
	ReasonDigestMismatch         = "DigestMismatch"
	ReasonTargetNotFound         = "TargetNotFound"
	ReasonKindNotFound           = "KindNotFound"
	ReasonNamespaceNotFound      = "NamespaceNotFound"
	ReasonServiceAccountNotFound = "ServiceAccountNotFound"
)

// Reasons for a refusal: Synced is False and, unless a replacement is under way, Stalled is present.
const (
	ReasonInvalidManifest = "InvalidManifest"
	ReasonInvalidSpec     = "InvalidSpec"
	ReasonDenied          = "Denied"
	ReasonForceNotAllowed = "ForceNotAllowed"
	ReasonLockOut         = "LockOut"
	ReasonChangeIgnored   = "ChangeIgnored"
	ReasonRestored        = "Restored"
	ReasonOwnedByOther    = "OwnedByOther"
	ReasonFieldConflict   = "FieldConflict"
	ReasonTooLarge        = "TooLarge"
)

// Reasons about health. They keep Ready from being True and leave Synced alone.
const (
	ReasonWaitingForHealth = "WaitingForHealth"
	ReasonFailed           = "Failed"
	ReasonResultUnknown    = "ResultUnknown"
	// ReasonClaimsNotExpanded marks a StatefulSet with claims smaller than its templates. It keeps
	// Ready from being True only under volumeClaims: Expand, and only for a bound claim.
	ReasonClaimsNotExpanded = "ClaimsNotExpanded"
)

// Reasons for a ForceSync that was told not to write: Synced is False, with neither Reconciling nor Stalled.
const (
	ReasonDryRun    = "DryRun"
	ReasonSuspended = "Suspended"
)

// Reasons that appear only in status.objects.
const (
	// ReasonPending marks an object whose turn has not come.
	ReasonPending = "Pending"
)

// Reasons of Events. A refusal or a hold is an Event too, under its own reason.
const (
	EventCreated        = "Created"
	EventUpdated        = "Updated"
	EventDeleted        = "Deleted"
	EventRecreated      = "Recreated"
	EventRestored       = "Restored"
	EventPruned         = "Pruned"
	EventRetained       = "Retained"
	EventPatched        = "Patched"
	EventPatchEnded     = "PatchEnded"
	EventClaimsExpanded = "ClaimsExpanded"
	// EventCaution carries a side effect of a change, or a warning from the API server.
	EventCaution = "Caution"
	// EventAbandoned says that a ForceSync let go of work that it could not finish.
	EventAbandoned = "Abandoned"
)

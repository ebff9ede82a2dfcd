package v1alpha1

// The comments in this file are the text of docs/reference/reasons.md.

// Conditions. A ForceSync's status has these.
const (
	// ConditionSynced is True when every object matches, Unknown while work is under way, and False when something is
	// refused or held.
	ConditionSynced = "Synced"
	// ConditionReady is True when all is synced and, under readiness: Healthy, healthy. While not synced, it repeats
	// the reason and message of Synced. If anything waits for an approval, its message ends with the command for that.
	ConditionReady = "Ready"
	// ConditionReconciling is present while work or a wait goes on.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present when something has failed and waiting will not help. It is never there together with
	// Reconciling.
	ConditionStalled = "Stalled"
)

// All is well. There is nothing to do.
const (
	// ReasonSynced means that every object matches its manifest.
	ReasonSynced = "Synced"
	// ReasonReady means that every object matches, and meets spec.readiness.
	ReasonReady = "Ready"
)

// Work under way. Synced is Unknown and Reconciling is present. These pass by themselves.
const (
	// ReasonApplying means that objects are being created or updated, or a change waits for room in a quota. If it
	// lasts, look for the object that holds up the rest.
	ReasonApplying = "Applying"
	// ReasonWaitingForDeletion means that a delete was sent and that UID still exists, or the create waits for the old
	// object's Pods. After force.blockedAfterSeconds it becomes DeletionBlocked.
	ReasonWaitingForDeletion = "WaitingForDeletion"
	// ReasonRecreating means that the old object is gone, and the create is being tried. If that stays refused,
	// Restoring follows.
	ReasonRecreating = "Recreating"
	// ReasonRestoring means that the create was refused, and the old definition is being put back. If it lasts, remove
	// the cause in the message: the object is missing until then.
	ReasonRestoring = "Restoring"
	// ReasonHandingOver means that old Pods serve until the new ones are available, a Service waits for the Pods of
	// its new selector, or a StatefulSet's Pods are being replaced one at a time. If it lasts, find out why the new
	// Pods are not ready. If a disruption budget or a failed Pod is the cause, the message offers an approval.
	ReasonHandingOver = "HandingOver"
	// ReasonQueued means that a replacement waits for its turn under force.maxInFlight, or until the create of another
	// deleted object stops failing. Unblock those under way, or raise the limit.
	ReasonQueued = "Queued"
	// ReasonPruning means that objects that left the manifests are being deleted, or one waits because a Pod uses it.
	// The message names the finalizers or the Pod. An approval ends a wait for a Pod.
	ReasonPruning = "Pruning"
	// ReasonRetrying means that a request failed in a way that may pass, such as a timeout, an unreachable webhook or
	// a webhook's own 500. If it lasts, mend what the message names.
	ReasonRetrying = "Retrying"
)

// Holds. Synced is False and Reconciling is present, so a deploy tool keeps waiting. The sync goes on by itself
// once the cause is gone.
const (
	// ReasonAwaitingApproval means that a delete or an overwrite needs consent. The message says why, and what would
	// be lost. To keep the object, undo the change or list the field in ignoreFields. To go ahead, run kubectl
	// forcesync approve.
	ReasonAwaitingApproval = "AwaitingApproval"
	// ReasonOutsideWindow means that a replacement waits for one of force.windows. Wait, or change the windows.
	ReasonOutsideWindow = "OutsideWindow"
	// ReasonDeletionBlocked means that a deleted object has outlasted force.blockedAfterSeconds. Mend the controller
	// behind the finalizer in the message. ForceSync never removes another's finalizer, and creates the object
	// whenever the old one goes.
	ReasonDeletionBlocked = "DeletionBlocked"
	// ReasonInUse means that the object is in use, so its delete would hang. No approval helps. Undo the change, or
	// stop what the message names as using it.
	ReasonInUse = "InUse"
	// ReasonContested means that another field manager keeps changing the object, a patch has given way to one, or
	// another object took the name and cannot be updated in place. Stop the other writer, or leave its fields to it
	// with ignoreFields. Then edit or retry a patch that has stopped. An approval recreates the object that took the
	// name.
	ReasonContested = "Contested"
	// ReasonPaused means that the live object has forcesync.dev/paused-until. Wait, or run kubectl forcesync pause
	// KIND/NAME --for 0.
	ReasonPaused = "Paused"
	// ReasonDrifted means that somebody changed what cannot be changed back in place. Change the manifest to match,
	// list the field in ignoreFields, or approve the recreate. An edit of another field does not end this hold, even
	// if it asks for a recreate.
	ReasonDrifted = "Drifted"
	// ReasonSourceNotFound means that a ConfigMap or Secret in manifestsFrom, or its key, does not exist. Create it,
	// or correct name or key.
	ReasonSourceNotFound = "SourceNotFound"
	// ReasonSourceEmpty means that a source holds no objects, which is what a failed render leaves, or an empty key
	// holds up a prune. Fill it. To prune its objects, remove the key, or take the source out of manifestsFrom.
	ReasonSourceEmpty = "SourceEmpty"
	// ReasonDigestMismatch means that a source's content does not have the digest in the spec. Update whichever of the
	// two is behind. The message gives a ConfigMap's digest, but not a Secret's.
	ReasonDigestMismatch = "DigestMismatch"
	// ReasonTargetNotFound means that a patch's target does not exist. Create it, or correct its name in the patch.
	// The patch lands when it appears.
	ReasonTargetNotFound = "TargetNotFound"
	// ReasonKindNotFound means that the cluster does not serve this apiVersion and kind. Install the
	// CustomResourceDefinition or add it to the manifests, or correct the spelling.
	ReasonKindNotFound = "KindNotFound"
	// ReasonNamespaceNotFound means that an object's namespace does not exist. Create it, or add it to the manifests.
	ReasonNamespaceNotFound = "NamespaceNotFound"
	// ReasonServiceAccountNotFound means that serviceAccountName names no account in this namespace. Create the
	// account, and bind a role to it.
	ReasonServiceAccountNotFound = "ServiceAccountNotFound"
)

// Refusals. Synced is False and, unless a replacement is under way, Stalled is present, so a deploy tool fails. An
// edit of the spec or a source tries again, and so does kubectl forcesync sync.
const (
	// ReasonInvalidManifest means that a document cannot be read, the API server rejects the object or a Pod from its
	// new template, an owner reference names nothing, a patch tries to remove a field, or the object's status stands
	// in the way. Correct the document or field in the message. Before a CRD drops a stored version, migrate its
	// objects.
	ReasonInvalidManifest = "InvalidManifest"
	// ReasonInvalidSpec means that a setting cannot be used, such as a window's time zone, a path in ignoreFields, an
	// override or a health check. Correct the field in the message.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonDenied means that RBAC, a quota, an admission policy or a webhook refused a request or a trial Pod, the
	// object accepts no update, or a binding's role is missing. It is retried, at most 30 seconds apart. Grant the
	// right or satisfy the policy. If a webhook guards an immutable field, name that in forcesync.dev/recreate-on.
	ReasonDenied = "Denied"
	// ReasonForceNotAllowed means that the change needs a recreate, and the policy is Never. Undo the change, or allow
	// IfImmutable in the spec or in the annotation forcesync.dev/force.
	ReasonForceNotAllowed = "ForceNotAllowed"
	// ReasonLockOut means that the delete would take away rights that the account needs to finish. Grant them through
	// a second binding first, or make the change by hand.
	ReasonLockOut = "LockOut"
	// ReasonChangeIgnored means that the API server would accept the change and not make it. Name the field in
	// forcesync.dev/recreate-on, or undo the change.
	ReasonChangeIgnored = "ChangeIgnored"
	// ReasonRestored means that the create was refused after the delete, and the old definition was put back. Remove
	// the cause. Then edit the manifest, or run kubectl forcesync sync.
	ReasonRestored = "Restored"
	// ReasonOwnedByOther means that another ForceSync or a controller owns the object. Drop it from one of the two, or
	// use a patch. During a move, it passes once the other ForceSync has dropped the object.
	ReasonOwnedByOther = "OwnedByOther"
	// ReasonFieldConflict means that another manager owns a field under conflicts: Fail, or two patches set one field
	// to different values. Drop the field, list it in ignoreFields, or set conflicts: Take. To change a value that two
	// patches share, first take it out of one.
	ReasonFieldConflict = "FieldConflict"
	// ReasonTooLarge means that the manifests pass a limit, or an object is too large to store. Split the set over
	// several ForceSyncs, or shrink the object.
	ReasonTooLarge = "TooLarge"
)

// Health. These leave Synced alone. Under readiness: Healthy, the first three keep Ready from being True, and hold
// back later waves and prunes.
const (
	// ReasonWaitingForHealth means that an object matches but is not healthy yet. Reconciling is present. Wait, or
	// mend the cause that the message names.
	ReasonWaitingForHealth = "WaitingForHealth"
	// ReasonFailed means that a Job, a Pod, a rollout or a custom resource has failed, or a wait has outlasted
	// healthTimeoutSeconds. Stalled is present. Mend the cause and change the manifest. A failed Job also runs again
	// once for each approval.
	ReasonFailed = "Failed"
	// ReasonResultUnknown means that a Job was gone before the operator saw how it ended. Stalled is present. Approve
	// it to accept it as complete, or change its template to run it again.
	ReasonResultUnknown = "ResultUnknown"
	// ReasonClaimsNotExpanded means that claims of a StatefulSet are smaller than their template. If a bound claim
	// cannot be grown under volumeClaims: Expand, the ForceSync is Stalled: remove the cause in the message, or set
	// Keep. Under Keep, until a claim is bound, or if the account may not list claims, it is only a note on the
	// object.
	ReasonClaimsNotExpanded = "ClaimsNotExpanded"
)

// Told not to write. Synced is False, with neither Reconciling nor Stalled.
const (
	// ReasonDryRun means that status.objects holds a plan, and nothing was changed. Set dryRun: false to carry it out.
	ReasonDryRun = "DryRun"
	// ReasonSuspended means that syncing is stopped. Set suspend: false, or run kubectl forcesync resume.
	ReasonSuspended = "Suspended"
)

// Only for single objects. This reason is in status.objects, and never on a condition.
const (
	// ReasonPending means that the object's turn has not come. Look at the object that holds up its wave or an earlier
	// one. A prune that waits for health can be approved.
	ReasonPending = "Pending"
)

// Events. They are recorded on the ForceSync, with the target as the related object. A refusal or a hold is an
// Event too, under its own reason. SourceNotFound and DigestMismatch are Events only once they have lasted 30
// seconds, since every upgrade of a source passes through them.
const (
	// EventCreated means that an object was created.
	EventCreated = "Created"
	// EventUpdated means that an object was changed in place, for a new revision or to undo drift. If it repeats, stop
	// the manager that it names.
	EventUpdated = "Updated"
	// EventDeleted means that an object was deleted in order to create it again.
	EventDeleted = "Deleted"
	// EventRecreated means that a replacement is finished.
	EventRecreated = "Recreated"
	// EventRestored means that the old definition was put back, without its data or dependents.
	EventRestored = "Restored"
	// EventPruned means that an object was deleted by a prune or by deletionPolicy: Delete, or was a source from wrap
	// that is no longer needed.
	EventPruned = "Pruned"
	// EventRetained means that an object is no longer managed, and was left in place. It names a ForceSync or a tool
	// that has the object now. It is a Warning if a delete was due, or if the object could not be let go.
	EventRetained = "Retained"
	// EventPatched means that a patch was applied.
	EventPatched = "Patched"
	// EventPatchEnded means that a patch has ended. It lists the fields that had to stay.
	EventPatchEnded = "PatchEnded"
	// EventClaimsExpanded means that a StatefulSet's claims were asked to grow. Watch the claims for the resize.
	EventClaimsExpanded = "ClaimsExpanded"
	// EventCaution means that a change has a side effect, or the API server sent a warning.
	EventCaution = "Caution"
	// EventAbandoned means that the ForceSync let go of work that it could not finish. Check the object. The Event
	// names any journal that was kept.
	EventAbandoned = "Abandoned"
)

package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ForceSyncStatus is what the operator has done and what it is waiting for.
type ForceSyncStatus struct {
	// The generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// The last value of the annotation forcesync.dev/requested-at that was acted on.
	// +optional
	LastHandledRequestedAt string `json:"lastHandledRequestedAt,omitempty"`

	// The SHA-256 of the content of all sources, as last read. It is keyed if one of them is a Secret, or the set has one.
	// +optional
	SourceRevision string `json:"sourceRevision,omitempty"`

	// The account that finishes the replacements under way, if spec.serviceAccountName names none that exists.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// The sources that wrap made for this ForceSync, as last read. Each is deleted once it is no
	// longer listed, or with the ForceSync.
	// +optional
	// +listType=atomic
	WrappedSources []WrappedSource `json:"wrappedSources,omitempty"`

	// How many objects match their manifests, out of how many, such as 3/4. It is ?/4 if nothing was compared.
	// +optional
	Synced string `json:"synced,omitempty"`

	// Synced and Ready, and while they apply, Reconciling or Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// One entry for each manifest and patch, and for each object that waits to be pruned.
	// +optional
	// +listType=atomic
	Objects []ObjectStatus `json:"objects,omitempty"`

	// The last 10 replacements and approved steps, oldest first.
	// +optional
	// +listType=atomic
	History []HistoryEntry `json:"history,omitempty"`
}

// WrappedSource is a source that wrap made.
type WrappedSource struct {
	// ConfigMap or Secret.
	// +required
	Kind string `json:"kind"`
	// The source's name.
	// +required
	Name string `json:"name"`
	// A hash of the content that was read. A source with other content is not deleted.
	// +required
	Digest string `json:"digest"`
}

// ObjectReference names an object.
type ObjectReference struct {
	// The object's API group and version.
	// +required
	APIVersion string `json:"apiVersion"`
	// The object's kind.
	// +required
	Kind string `json:"kind"`
	// The object's namespace, if its kind has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// The object's name.
	// +required
	Name string `json:"name"`
}

// String names the object as messages do, such as "Job default/migrate".
func (r ObjectReference) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// ObjectStatus is the state of one target.
type ObjectStatus struct {
	ObjectReference `json:",inline"`

	// The UID of the object that was last synced.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// A hash of the manifest that was last synced. It is keyed for a Secret, and for what was read from one.
	// +optional
	Revision string `json:"revision,omitempty"`
	// A hash of the managed fields as the API server returned them. It reveals drift.
	// +optional
	Fingerprint string `json:"fingerprint,omitempty"`
	// Short hashes of the manifest's values at up to 16 fields that admission rewrote. They tell an edit of such a
	// field from a new answer of a webhook. Never set for a Secret, or what was read from one, and dropped if the
	// status would grow too large.
	// +optional
	Admitted string `json:"admitted,omitempty"`
	// A hash of the values that the annotation forcesync.dev/recreate-on named when the manifest was
	// last synced. It tells whether they have changed once a Job is gone.
	// +optional
	RecreateOn string `json:"recreateOn,omitempty"`
	// Create, Update, Recreate, Delete, None or Refuse: the last thing done or, in a dry run and while a change is
	// held, the plan.
	// +optional
	Action Action `json:"action,omitempty"`
	// Why the object needs attention. Empty when it is synced and healthy.
	// +optional
	Reason string `json:"reason,omitempty"`
	// The cause and the remedy. Without a reason, it is only a note. In a very large set, only the first objects have
	// one.
	// +optional
	Message string `json:"message,omitempty"`
	// Add this to the ForceSync's annotation forcesync.dev/approve to go ahead. It stands for one UID and, except for
	// a prune, one revision.
	// +optional
	ApprovalID string `json:"approvalID,omitempty"`
	// When the wait for health began. It is kept only under spec.healthTimeoutSeconds.
	// +optional
	WaitingSince *metav1.Time `json:"waitingSince,omitempty"`
	// The replacement that is planned or under way.
	// +optional
	Replacement *Replacement `json:"replacement,omitempty"`
	// Dependents of a replaced object that the new one has not adopted. They are deleted once it
	// can do without them.
	// +optional
	// +listType=atomic
	Leftovers []Leftover `json:"leftovers,omitempty"`
	// A replacement that ended in a restore. It is not tried again until the manifest changes or
	// forcesync.dev/requested-at asks for it.
	// +optional
	Attempt *Attempt `json:"attempt,omitempty"`
	// How a Job's run ended: Complete or Failed. A Job with a result is not run again for this revision.
	// +optional
	Result JobResult `json:"result,omitempty"`
	// The create of a Job with a TTL whose outcome is not recorded yet. After a crash, it tells that a
	// missing Job may have run and been removed.
	// +optional
	Launch *Launch `json:"launch,omitempty"`
	// What the manifest's annotations said, kept for when the manifest is gone.
	// +optional
	Removal Removal `json:"removal,omitzero"`
	// Present if this entry is a patch.
	// +optional
	Patch *PatchStatus `json:"patch,omitempty"`
}

// InFlight reports whether a replacement has passed the point at which its delete may be sent.
func (o *ObjectStatus) InFlight() bool {
	return o.Replacement != nil && o.Replacement.Step != StepPlanned
}

// Replacement is a delete and create that is planned or under way.
type Replacement struct {
	// The UID that is deleted.
	// +required
	OldUID types.UID `json:"oldUID"`
	// Planned, Deleting, WaitingForDeletion, Recreating or Restoring.
	// +required
	Step Step `json:"step"`
	// The first five changed fields that cannot be changed in place, such as
	// spec.template.spec.containers[migrate].image. A list item's name or position is in brackets, and so is a key
	// with a dot. If forcesync.dev/recreate-on asks for the recreate, these are its JSON pointers. Under OnChange
	// there may be none.
	// +optional
	// +listType=atomic
	Fields []string `json:"fields,omitempty"`
	// When the replacement began.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// When the create was first refused. The old definition is restored 2 seconds later, or 30 for a quota.
	// +optional
	RefusedAt *metav1.MicroTime `json:"refusedAt,omitempty"`
	// The journal that holds the old and the new object.
	// +optional
	Journal string `json:"journal,omitempty"`
	// The approval that let it start, if it took one.
	// +optional
	Approval *GivenApproval `json:"approval,omitempty"`
}

// GivenApproval is an approval that was acted on.
type GivenApproval struct {
	// The approval's ID.
	// +required
	ID string `json:"id"`
	// The field manager that last wrote the annotation forcesync.dev/approve. A client chooses that name itself, so
	// for the user, see the cluster's audit log.
	// +optional
	Manager string `json:"manager,omitempty"`
	// The ForceSync's generation at the time.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// The ForceSync's source revision at the time, if it had sources.
	// +optional
	SourceRevision string `json:"sourceRevision,omitempty"`
}

// Leftover is a dependent of a replaced object, in the same namespace.
type Leftover struct {
	// ReplicaSet, Pod or ControllerRevision.
	// +required
	Kind string `json:"kind"`
	// The dependent's name.
	// +required
	Name string `json:"name"`
	// The dependent's UID.
	// +required
	UID types.UID `json:"uid"`
	// This Pod of a StatefulSet was not ready when the recreate was approved, so the others do not wait for it.
	// +optional
	Unready bool `json:"unready,omitempty"`
	// No disruption budget could let this Pod of a StatefulSet be evicted, and its delete was approved.
	// +optional
	Unbudgeted bool `json:"unbudgeted,omitempty"`
}

// Attempt records a replacement whose create was refused.
type Attempt struct {
	// The revision that was refused.
	// +required
	Revision string `json:"revision"`
	// What the API server answered.
	// +optional
	Cause string `json:"cause,omitempty"`
}

// Launch records that a Job is about to be created.
type Launch struct {
	// The revision of the Job.
	// +required
	Revision string `json:"revision"`
	// When the create was about to be sent.
	// +required
	At metav1.Time `json:"at"`
}

// Removal is how an object is pruned.
type Removal struct {
	// The object's wave. Higher waves are removed first.
	// +optional
	Wave int32 `json:"wave,omitempty"`
	// The manifest said forcesync.dev/prune: "false".
	// +optional
	Keep bool `json:"keep,omitempty"`
	// The manifest said forcesync.dev/approval: Automatic.
	// +optional
	Approved bool `json:"approved,omitempty"`
	// The manifest said forcesync.dev/approval: Manual.
	// +optional
	Manual bool `json:"manual,omitempty"`
	// The manifest's forcesync.dev/propagation.
	// +optional
	Propagation Propagation `json:"propagation,omitempty"`
}

// PatchStatus is what is needed to end a patch that has left the spec.
type PatchStatus struct {
	// The patch's name.
	// +required
	Name string `json:"name"`
	// How the patch will end.
	// +optional
	OnDelete PatchEnding `json:"onDelete,omitempty"`
	// The field manager that gets the fields which stay.
	// +optional
	TransferTo string `json:"transferTo,omitempty"`
	// The journal that holds the earlier values and owners.
	// +optional
	Journal string `json:"journal,omitempty"`
	// The last times that the patch took a value back from another field manager.
	// +optional
	// +listType=atomic
	Reverts []Revert `json:"reverts,omitempty"`
	// The field manager to which the patch has given way, until it is edited or retried.
	// +optional
	ContestedBy string `json:"contestedBy,omitempty"`
}

// Revert is a change of a patched value by somebody else.
type Revert struct {
	// The field manager that made it.
	// +required
	Manager string `json:"manager"`
	// When the patch undid it.
	// +required
	At metav1.Time `json:"at"`
}

// HistoryEntry is a finished replacement, or another step that took an approval.
type HistoryEntry struct {
	ObjectReference `json:",inline"`

	// The UID that was deleted or changed.
	// +required
	OldUID types.UID `json:"oldUID"`
	// The UID that took its place, if any.
	// +optional
	NewUID types.UID `json:"newUID,omitempty"`
	// The fields that needed the replacement.
	// +optional
	// +listType=atomic
	Fields []string `json:"fields,omitempty"`
	// When the replacement began.
	// +required
	StartedAt metav1.Time `json:"startedAt"`
	// When it ended.
	// +required
	FinishedAt metav1.Time `json:"finishedAt"`
	// Replaced, Restored, Contested (something else took the name) or Abandoned (nothing was put
	// back: the Job or Pod had finished, or the namespace is terminating). Other approved steps are
	// Deleted, Updated or Accepted (a Job's unknown result).
	// +required
	Outcome Outcome `json:"outcome"`
	// The approval that the step took, if any.
	// +optional
	Approval *GivenApproval `json:"approval,omitempty"`
}

// Action is what was done to an object, or is planned for it.
type Action string

// The actions.
const (
	ActionCreate   Action = "Create"
	ActionUpdate   Action = "Update"
	ActionRecreate Action = "Recreate"
	ActionDelete   Action = "Delete"
	ActionNone     Action = "None"
	ActionRefuse   Action = "Refuse"
)

// Step is how far a replacement has come.
type Step string

// The steps of a replacement.
const (
	StepPlanned            Step = "Planned"
	StepDeleting           Step = "Deleting"
	StepWaitingForDeletion Step = "WaitingForDeletion"
	StepRecreating         Step = "Recreating"
	StepRestoring          Step = "Restoring"
)

// Outcome is how a replacement ended.
type Outcome string

// The outcomes of a replacement.
const (
	OutcomeReplaced  Outcome = "Replaced"
	OutcomeRestored  Outcome = "Restored"
	OutcomeContested Outcome = "Contested"
	OutcomeAbandoned Outcome = "Abandoned"
)

// The outcomes of other approved steps.
const (
	OutcomeDeleted  Outcome = "Deleted"
	OutcomeUpdated  Outcome = "Updated"
	OutcomeAccepted Outcome = "Accepted"
)

// JobResult is how a Job's run ended.
type JobResult string

// The results of a Job.
const (
	JobComplete JobResult = "Complete"
	JobFailed   JobResult = "Failed"
)

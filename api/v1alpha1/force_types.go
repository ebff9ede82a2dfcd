package v1alpha1

// Force says when and how an object may be deleted in order to create it again.
type Force struct {
	// When to recreate. Never: report ForceNotAllowed instead. IfImmutable: only for a change that cannot be made in
	// place. OnChange: once for each new revision of a manifest, even a new label. It adopts an object that already
	// matches.
	// +optional
	// +kubebuilder:default=IfImmutable
	Policy ForcePolicy `json:"policy,omitempty"`

	// Manual holds every recreate and prune until its approvalID from status.objects is in the annotation
	// forcesync.dev/approve. Protected objects, such as claims, are held under Automatic too.
	// +optional
	// +kubebuilder:default=Automatic
	Approval Approval `json:"approval,omitempty"`

	// What a recreate's delete does to dependents. A prune goes by the manifest's annotation alone.
	// Foreground deletes them first, and the new object waits for that. Background
	// deletes them afterwards, so old and new Pods can overlap. Orphan leaves them, and the new object adopts those
	// that it selects. Auto chooses by kind: a Job's Pods are gone before the next run starts, and the Pods of a
	// workload keep running where that is safe.
	// +optional
	// +kubebuilder:default=Auto
	Propagation Propagation `json:"propagation,omitempty"`

	// The grace period of the delete. Unset means the object's own. It applies to the deleted object alone: the Pods
	// of a Job or a Deployment keep theirs. With 0, a Pod's containers may keep running after its replacement has
	// started.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=604800
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds,omitempty"`

	// How long a delete may take before DeletionBlocked is reported. The wait goes on.
	// +optional
	// +kubebuilder:default=300
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=604800
	BlockedAfterSeconds int32 `json:"blockedAfterSeconds,omitempty"`

	// The most replacements under way at once. Unset means no limit.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2000
	MaxInFlight *int32 `json:"maxInFlight,omitempty"`

	// What becomes of existing claims when a StatefulSet's claim template grows: they Expand to the new size, or Keep
	// theirs. It also holds for the StatefulSets of a custom resource in the manifests. Switching to Expand later
	// grows the claims without another recreate.
	// +optional
	// +kubebuilder:default=Expand
	VolumeClaims VolumeClaims `json:"volumeClaims,omitempty"`

	// When a replacement may start. Empty means at any time. Changes in place, and replacements
	// under way, do not wait for a window.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Windows []Window `json:"windows,omitempty"`
}

// Window is a recurring time in which replacements may start.
type Window struct {
	// When the window opens, in cron's five fields, such as "0 2 * * *", or as @hourly, @daily, @weekly, @monthly or
	// @yearly. If a clock change skips that time, it opens when the clocks have moved.
	// +required
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *(@(hourly|daily|weekly|monthly|yearly)|([-0-9A-Za-z*?,/]+ +){4}[-0-9A-Za-z*?,/]+) *$')",message="write five cron fields, such as '0 2 * * *'; the time zone goes in timeZone"
	Schedule string `json:"schedule"`

	// How long the window stays open.
	// +optional
	// +kubebuilder:default=3600
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2678400
	DurationSeconds int32 `json:"durationSeconds,omitempty"`

	// The IANA time zone of the schedule, such as Europe/Berlin.
	// +optional
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}

// ForcePolicy is when an object is recreated.
// +kubebuilder:validation:Enum=Never;IfImmutable;OnChange
type ForcePolicy string

// The force policies.
const (
	ForceNever       ForcePolicy = "Never"
	ForceIfImmutable ForcePolicy = "IfImmutable"
	ForceOnChange    ForcePolicy = "OnChange"
)

// Approval is whether a delete waits for a person.
// +kubebuilder:validation:Enum=Automatic;Manual
type Approval string

// The kinds of approval.
const (
	ApprovalAutomatic Approval = "Automatic"
	ApprovalManual    Approval = "Manual"
)

// Propagation is what a delete does to dependents.
// +kubebuilder:validation:Enum=Auto;Background;Foreground;Orphan
type Propagation string

// The propagation policies.
const (
	PropagationAuto       Propagation = "Auto"
	PropagationBackground Propagation = "Background"
	PropagationForeground Propagation = "Foreground"
	PropagationOrphan     Propagation = "Orphan"
)

// VolumeClaims is what becomes of existing claims when their template grows.
// +kubebuilder:validation:Enum=Keep;Expand
type VolumeClaims string

// The ways to treat existing claims.
const (
	VolumeClaimsKeep   VolumeClaims = "Keep"
	VolumeClaimsExpand VolumeClaims = "Expand"
)

package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ForceSync keeps a set of objects as their manifests say. Where a change cannot be made in place,
// it rehearses the replacement, deletes the object, waits for that UID to go and creates it again.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=fsync
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=`.status.synced`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type ForceSync struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The objects to keep in sync, and when they may be deleted.
	// +optional
	// +kubebuilder:default={}
	Spec ForceSyncSpec `json:"spec,omitzero"`

	// What the operator has done and what it is waiting for.
	// +optional
	// +kubebuilder:default={observedGeneration:-1}
	Status ForceSyncStatus `json:"status,omitzero"`
}

// ForceSyncList is a list of ForceSyncs.
//
// +kubebuilder:object:root=true
type ForceSyncList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ForceSync `json:"items"`
}

// ForceSyncSpec says which objects to keep in sync, and how.
type ForceSyncSpec struct {
	// Whole objects of any kind. A namespaced object without a namespace goes into the ForceSync's. Status and
	// server-set metadata are dropped. Whoever can read the ForceSync can read these, so keep Secrets in a Secret
	// under manifestsFrom.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2000
	Manifests []runtime.RawExtension `json:"manifests,omitempty"`

	// ConfigMaps and Secrets in this namespace that hold more manifests, as YAML or JSON text. They are read and
	// watched as the ServiceAccount. A source that is missing, unreadable or without objects stops the sync, and
	// nothing is pruned. If one key among several is empty, the others are synced, and only the prune waits.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	ManifestsFrom []Source `json:"manifestsFrom,omitempty"`

	// Parts of objects that somebody else owns. A patch never creates its target, and ending it
	// never deletes the target.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=256
	Patches []Patch `json:"patches,omitempty"`

	// When and how an object may be deleted in order to create it again.
	// +optional
	// +kubebuilder:default={}
	Force Force `json:"force,omitzero"`

	// How an object is changed in place. It never causes a delete. Apply is a server-side apply, and removes other
	// managers' fields only if they are in the way. Replace removes all of those, on a change and as drift. It keeps
	// the UID, finalizers, owner references, what controllers and the control plane have noted, allocated values such
	// as a cluster IP, ignored fields, injected values such as a caBundle, and replicas if the manifest has none.
	// +optional
	// +kubebuilder:default=Apply
	Strategy Strategy `json:"strategy,omitempty"`

	// What to do when another field manager has set a field to a different value: Take the field,
	// or Fail with FieldConflict. A conflict is never a reason to delete.
	// +optional
	// +kubebuilder:default=Take
	Conflicts Conflicts `json:"conflicts,omitempty"`

	// Fields that are left to others. A manifest's value for one is used only for the first
	// create; the live value survives every later sync and recreate.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	IgnoreFields []IgnoreRule `json:"ignoreFields,omitempty"`

	// forcesync.dev annotations for manifests that cannot be edited, such as a chart's. An override wins over the
	// manifest's own annotation, and over earlier overrides. Adding one is not a new revision. Overrides do not reach
	// patches, and do not undo helm.sh/resource-policy: keep. An unknown annotation or value is InvalidSpec, even if
	// the override selects nothing.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Overrides []Override `json:"overrides,omitempty"`

	// The field manager under which manifests are applied.
	// +optional
	// +kubebuilder:default=forcesync
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[ -~]+$`
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('forcesync/')",message="names that start with forcesync/ are kept for patches; choose another fieldManager"
	FieldManager string `json:"fieldManager,omitempty"`

	// The ServiceAccount in this namespace that is impersonated for every request about a target
	// or a source. Its rights are the limit of what this ForceSync can do.
	// +optional
	// +kubebuilder:default=forcesync
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// What Ready and the next wave wait for: Healthy objects (a Job is healthy when complete), or
	// merely Applied ones.
	// +optional
	// +kubebuilder:default=Healthy
	Readiness Readiness `json:"readiness,omitempty"`

	// CEL expressions that judge the health of a kind, in place of the built-in rules.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	HealthChecks []HealthCheck `json:"healthChecks,omitempty"`

	// How long an object may wait for health, or for its new Pods to take over, before it is Failed and the ForceSync
	// is Stalled. Nothing is rolled back, and the wait still ends if the object recovers. A new revision starts the
	// time anew. Unset means no limit.
	// +optional
	// +kubebuilder:validation:Minimum=1
	HealthTimeoutSeconds int32 `json:"healthTimeoutSeconds,omitempty"`

	// Delete objects that have left the manifests, once everything else is synced and healthy. Protected objects need
	// an approval.
	// +optional
	// +kubebuilder:default=false
	Prune bool `json:"prune,omitempty"`

	// What becomes of the objects when the ForceSync is deleted: Retain or Delete. Protected
	// objects stay unless approved.
	// +optional
	// +kubebuilder:default=Retain
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// How often every object is read again. Watches catch drift sooner where the account may watch.
	// +optional
	// +kubebuilder:default=600
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=604800
	IntervalSeconds int32 `json:"intervalSeconds,omitempty"`

	// Write the plan to status.objects and change nothing. Each entry then has the action, the fields that force a
	// recreate in replacement.fields, and in its message what else a delete would take. A replacement under way is
	// finished. Deleting a dry run deletes nothing.
	// +optional
	// +kubebuilder:default=false
	DryRun bool `json:"dryRun,omitempty"`

	// Stop syncing: nothing is changed, repaired or pruned. A replacement under way is finished. Deleting a suspended
	// ForceSync still follows its deletionPolicy.
	// +optional
	// +kubebuilder:default=false
	Suspend bool `json:"suspend,omitempty"`
}

// Source is a ConfigMap or Secret that holds manifests.
type Source struct {
	// ConfigMap or Secret.
	// +required
	// +kubebuilder:validation:Enum=ConfigMap;Secret
	Kind string `json:"kind"`

	// The source's name, in the ForceSync's namespace.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`

	// The key to read. Unset means every key, in sorted order. A key that ends in .gz is gzip.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	Key string `json:"key,omitempty"`

	// If set, the sync waits until the content has this SHA-256, in hex with or without "sha256:". It covers the
	// stored bytes of the key, or of all keys joined in sorted order. Editing a source does not change the ForceSync's
	// generation, so without a new digest a wait for Ready can pass on the status of the older content.
	// +optional
	// +kubebuilder:validation:MaxLength=71
	// +kubebuilder:validation:Pattern=`^(sha256:)?[0-9a-f]{64}$`
	Digest string `json:"digest,omitempty"`
}

// IgnoreRule names fields that are left to others.
type IgnoreRule struct {
	// The API group of the objects. Unset matches every group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`

	// The kind of the objects. Unset matches every kind.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind,omitempty"`

	// The name of the object. Unset matches every name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// JSON pointers, such as /spec/replicas. Write ~1 for a slash inside a key, and * for every item of a list. A
	// Secret's stringData is read as data, so write /data/password.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=512
	// +kubebuilder:validation:items:XValidation:rule="self.startsWith('/')",message="write a JSON pointer, such as /spec/replicas"
	// +kubebuilder:validation:items:XValidation:rule="!(self in ['/', '/apiVersion', '/kind', '/metadata', '/metadata/name', '/metadata/namespace'])",message="an object's identity cannot be ignored; name the fields below it"
	Paths []string `json:"paths"`
}

// Override sets forcesync.dev annotations on the manifests that it selects.
type Override struct {
	// The API group of the objects. Unset matches every group.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Group string `json:"group,omitempty"`

	// The kind of the objects. Unset matches every kind.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind,omitempty"`

	// The name of the object. Unset matches every name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// The annotations, as on a manifest, such as forcesync.dev/wave: "1".
	// +required
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(key, size(self[key]) <= 512)",message="a value may have at most 512 characters"
	Annotations map[string]string `json:"annotations"`
}

// HealthCheck judges the objects of one kind. Its expressions are CEL, with the live object's
// top-level fields as variables. The first of inProgress, failed and current that is true decides.
// If none is, the object is waited for.
type HealthCheck struct {
	// The API version of the objects. Only its group is compared.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// The kind of the objects.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// True if the object is healthy.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Current string `json:"current"`

	// True if the object has failed.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Failed string `json:"failed,omitempty"`

	// True if the object has to be waited for.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	InProgress string `json:"inProgress,omitempty"`
}

// Strategy is how an object is changed in place.
// +kubebuilder:validation:Enum=Apply;Replace
type Strategy string

// The strategies.
const (
	StrategyApply   Strategy = "Apply"
	StrategyReplace Strategy = "Replace"
)

// Conflicts is what to do about a field that another manager owns.
// +kubebuilder:validation:Enum=Take;Fail
type Conflicts string

// The ways to settle a conflict.
const (
	ConflictsTake Conflicts = "Take"
	ConflictsFail Conflicts = "Fail"
)

// Readiness is what Ready and the next wave wait for.
// +kubebuilder:validation:Enum=Healthy;Applied
type Readiness string

// The kinds of readiness.
const (
	ReadinessHealthy Readiness = "Healthy"
	ReadinessApplied Readiness = "Applied"
)

// DeletionPolicy is what becomes of the objects of a deleted ForceSync.
// +kubebuilder:validation:Enum=Retain;Delete
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyRetain DeletionPolicy = "Retain"
	DeletionPolicyDelete DeletionPolicy = "Delete"
)

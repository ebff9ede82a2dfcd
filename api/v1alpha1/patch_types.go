package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// Patch is a part of an object that somebody else owns.
//
// +kubebuilder:validation:XValidation:rule="self.onDelete != 'Transfer' || has(self.transferTo)",message="onDelete: Transfer needs transferTo: write the field manager that is to own the fields, such as helm"
// +kubebuilder:validation:XValidation:rule="!has(self.transferTo) || self.onDelete in ['Transfer', 'Unpatch']",message="transferTo has no effect under Retain or Restore: write onDelete: Transfer or Unpatch, or remove transferTo"
type Patch struct {
	// The patch's name. Its field manager is forcesync/<namespace>/<ForceSync>/<name>.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`

	// The target's apiVersion, kind and name, and the fields to set, as for a server-side apply. It may have the
	// annotations forcesync.dev/wave, approval and propagation. Within a wave, a patch comes after the manifests of
	// its target's kind.
	// +required
	Manifest runtime.RawExtension `json:"manifest"`

	// Whether the target may be recreated when the patch changes an immutable field.
	// +optional
	// +kubebuilder:default={}
	Force PatchForce `json:"force,omitzero"`

	// What happens when the patch ends. Retain: the values stay. Unpatch: the fields are removed,
	// except those that the object cannot do without. Restore: the earlier values come back.
	// Transfer: the values stay and transferTo owns them.
	// +optional
	// +kubebuilder:default=Retain
	OnDelete PatchEnding `json:"onDelete,omitempty"`

	// The field manager that gets the fields which stay, under Transfer or Unpatch.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[ -~]+$`
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('forcesync/')",message="a patch cannot inherit fields: write the manager of the object's owner, such as helm"
	TransferTo string `json:"transferTo,omitempty"`
}

// PatchForce says whether a patch may recreate its target.
//
// +kubebuilder:validation:XValidation:rule="!has(self.approval) || self.policy == 'IfImmutable'",message="approval has no effect under policy Never: write policy: IfImmutable, or remove approval"
type PatchForce struct {
	// Never, or IfImmutable to recreate the target from its live state plus the patch. OnChange is refused. Every other
	// manager keeps its fields, including what it writes while the old object is terminating.
	// +optional
	// +kubebuilder:default=Never
	// +kubebuilder:validation:XValidation:rule="self != 'OnChange'",message="a patch recreates its target only when it must: write IfImmutable or Never"
	Policy ForcePolicy `json:"policy,omitempty"`

	// Overrides spec.force.approval. Automatic also waives the approval for a protected target.
	// +optional
	Approval Approval `json:"approval,omitempty"`
}

// PatchEnding is what happens to a patch's fields when it ends.
// +kubebuilder:validation:Enum=Retain;Unpatch;Restore;Transfer
type PatchEnding string

// The ways to end a patch.
const (
	PatchRetain   PatchEnding = "Retain"
	PatchUnpatch  PatchEnding = "Unpatch"
	PatchRestore  PatchEnding = "Restore"
	PatchTransfer PatchEnding = "Transfer"
)

package v1alpha1

// Prefix starts every annotation, label and finalizer of this API.
const Prefix = "forcesync.dev/"

// Annotations on a manifest. They steer the sync, and are not copied to the live object.
const (
	// AnnotationForce overrides spec.force.policy. Never also works on the live object, and always wins there.
	AnnotationForce = Prefix + "force"
	// AnnotationApproval overrides spec.force.approval. Automatic also waives the approval for a protected object or
	// another loss. It does not waive a hold for lack of proof that the recreate is needed.
	AnnotationApproval = Prefix + "approval"
	// AnnotationPropagation overrides spec.force.propagation.
	AnnotationPropagation = Prefix + "propagation"
	// AnnotationStrategy overrides spec.strategy.
	AnnotationStrategy = Prefix + "strategy"
	// AnnotationRecreateOn lists, with commas, the JSON pointers whose change needs a recreate. It is for fields that
	// a webhook guards, or that the API server ignores in an update.
	AnnotationRecreateOn = Prefix + "recreate-on"
	// AnnotationWave is an integer in quotes, by default "0". Lower waves go first.
	AnnotationWave = Prefix + "wave"
	// AnnotationPrune keeps the object through a prune and deletionPolicy: Delete if it is "false", on the manifest or
	// the live object. So does helm.sh/resource-policy: keep. Neither stops a recreate.
	AnnotationPrune = Prefix + "prune"
	// AnnotationCreateOnly has the object created if it is absent, and never changed, if it is "true". That suits a
	// generated password. Taking the annotation off is an edit, which applies the manifest. An object that was there
	// before the ForceSync is never pruned.
	AnnotationCreateOnly = Prefix + "create-only"
	// AnnotationFromChart marks, with "true", a Secret whose values a chart may have generated, so that replacing one
	// needs an approval. kubectl forcesync wrap writes it.
	AnnotationFromChart = Prefix + "from-chart"
)

// Annotations on a ForceSync.
const (
	// AnnotationApprove lists approval IDs from status.objects, with commas.
	AnnotationApprove = Prefix + "approve"
	// AnnotationRequestedAt asks, with any new value, for a sync now and for a retry of what was refused or restored.
	// It never reruns a Job.
	AnnotationRequestedAt = Prefix + "requested-at"
)

// Annotations for a live object.
const (
	// AnnotationPausedUntil is an RFC 3339 time until which the object is left alone. kubectl forcesync pause sets it.
	// A time that cannot be read pauses nothing, and the status says so.
	AnnotationPausedUntil = Prefix + "paused-until"
)

// Annotations that the operator writes on live objects.
const (
	// AnnotationOwner is the namespace/name of the ForceSync that manages the object.
	AnnotationOwner = Prefix + "owner"
	// AnnotationRevision is the revision of the manifest that was last applied.
	AnnotationRevision = Prefix + "revision"
	// AnnotationSpared marks an object whose replacement was called off after its delete may have
	// been sent. Writing it makes that delete fail its precondition.
	AnnotationSpared = Prefix + "spared"
	// AnnotationRolled counts the old Pods that have gone, while a StatefulSet's are being replaced.
	// Writing it wakes the StatefulSet's controller.
	AnnotationRolled = Prefix + "rolled"
	// AnnotationReleased stays on an object that was let go and has no other field manager. Without one, the API
	// server would give every field to before-first-apply, with which later applies conflict. Remove it once another
	// tool has applied the object.
	AnnotationReleased = Prefix + "released"
)

// Finalizer holds a deleted ForceSync until it has finished its work, and let go of its objects.
const Finalizer = Prefix + "finalizer"

// CommandLineManager is the field manager under which people's approvals and requests are written.
// Flux would revert those of a manager whose name starts with kubectl.
const CommandLineManager = "forcesync-cli"

// LabelSourceOf names the ForceSync that wrap made a ConfigMap or a Secret for.
const LabelSourceOf = Prefix + "source-of"

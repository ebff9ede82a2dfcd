package v1alpha1

// Prefix starts every annotation, label and finalizer of this API.
const Prefix = "forcesync.dev/"

// Annotations on a manifest. They steer the operator and are not copied to the live object.
const (
	// AnnotationForce overrides spec.force.policy. Never on the live object always wins.
	AnnotationForce = Prefix + "force"
	// AnnotationApproval overrides spec.force.approval. Automatic also waives protection.
	AnnotationApproval = Prefix + "approval"
	// AnnotationPropagation overrides spec.force.propagation.
	AnnotationPropagation = Prefix + "propagation"
	// AnnotationStrategy overrides spec.strategy.
	AnnotationStrategy = Prefix + "strategy"
	// AnnotationRecreateOn lists, with commas, the JSON pointers whose change needs a recreate.
	AnnotationRecreateOn = Prefix + "recreate-on"
	// AnnotationWave is an integer. Lower waves go first.
	AnnotationWave = Prefix + "wave"
	// AnnotationPrune set to "false", on the manifest or the live object, keeps the object
	// through prune and deletionPolicy: Delete.
	AnnotationPrune = Prefix + "prune"
	// AnnotationCreateOnly set to "true" has the object created if it is absent, and never changed.
	AnnotationCreateOnly = Prefix + "create-only"
	// AnnotationFromChart set to "true" marks a Secret whose values a chart may have generated, so
	// that replacing one needs an approval. wrap writes it.
	AnnotationFromChart = Prefix + "from-chart"
)

// Annotations on a ForceSync.
const (
	// AnnotationApprove lists approval IDs, with commas.
	AnnotationApprove = Prefix + "approve"
	// AnnotationRequestedAt asks, with any new value, for a sync now and for a retry of what was restored.
	AnnotationRequestedAt = Prefix + "requested-at"
)

// AnnotationPausedUntil is an RFC 3339 time, on a live object, until which that is left alone.
const AnnotationPausedUntil = Prefix + "paused-until"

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
	// AnnotationReleased stays on an object that was let go and has no other field manager.
	AnnotationReleased = Prefix + "released"
)

// Finalizer holds a deleted ForceSync until it has finished its work, and let go of its objects.
const Finalizer = Prefix + "finalizer"

// CommandLineManager is the field manager under which people's approvals and requests are written.
// Flux would revert those of a manager whose name starts with kubectl.
const CommandLineManager = "forcesync-cli"

// LabelSourceOf names the ForceSync that wrap made a ConfigMap or a Secret for.
const LabelSourceOf = Prefix + "source-of"

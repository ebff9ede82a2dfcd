// Package source turns a ForceSync, and the ConfigMaps and Secrets that it names, into a rollout.Set.
package source

import (
	"cmp"
	"slices"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/hashkey"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/rollout"
)

const (
	// storableBytes is what a ForceSync and its status may take of etcd's 1.5 MiB.
	storableBytes = 1440 << 10
	// patchBytes is a patch in the spec, without its manifest.
	patchBytes = 290
)

// Settings returns the set of fs without its manifests. Unset fields get the CRD's defaults, for a
// ForceSync that has not been through the API server. One without a name marks no object.
func Settings(fs *v1alpha1.ForceSync) rollout.Set {
	spec := &fs.Spec
	set := rollout.Set{CreatedAt: fs.CreationTimestamp.Time, Namespace: fs.Namespace, Tentative: spec.DryRun, Options: rollout.Options{
		FieldManager: cmp.Or(spec.FieldManager, "forcesync"), Strategy: spec.Strategy, Conflicts: spec.Conflicts, IgnoreFields: spec.IgnoreFields,
		Force: *spec.Force.DeepCopy(), NodePorts: kinds.DefaultNodePorts, WaitForHealth: spec.Readiness != v1alpha1.ReadinessApplied,
		Remedies: remedies, HealthTimeout: time.Duration(spec.HealthTimeoutSeconds) * time.Second,
		Prune: spec.Prune, DeleteOnRemove: spec.DeletionPolicy == v1alpha1.DeletionPolicyDelete && !spec.DryRun,
		Approvals: policy.ApprovalIDs(fs.Annotations[v1alpha1.AnnotationApprove]), StatusRoom: statusRoom(fs),
	}}
	if fs.Name != "" {
		set.Owner = fs.Namespace + "/" + fs.Name
	}
	force := &set.Options.Force
	force.Policy, force.BlockedAfterSeconds = cmp.Or(force.Policy, v1alpha1.ForceIfImmutable), cmp.Or(force.BlockedAfterSeconds, 300)
	force.VolumeClaims = cmp.Or(force.VolumeClaims, v1alpha1.VolumeClaimsExpand)
	for i := range force.Windows {
		force.Windows[i].DurationSeconds = cmp.Or(force.Windows[i].DurationSeconds, 3600)
	}
	return set
}

// statusRoom is what the spec and the metadata leave for the status.
func statusRoom(fs *v1alpha1.ForceSync) int {
	room := storableBytes
	for _, inline := range fs.Spec.Manifests {
		room -= len(inline.Raw)
	}
	for _, patch := range fs.Spec.Patches {
		room -= len(patch.Manifest.Raw) + patchBytes
	}
	for _, value := range fs.Annotations {
		room -= len(value)
	}
	return room
}

// State returns what the status of fs has stored.
func State(fs *v1alpha1.ForceSync) rollout.State {
	requestedAt := fs.Annotations[v1alpha1.AnnotationRequestedAt]
	return rollout.State{Records: fs.Status.Objects, History: fs.Status.History, Retry: requestedAt != "" && requestedAt != fs.Status.LastHandledRequestedAt}
}

// HasSecretSource reports whether fs takes manifests from a Secret.
func HasSecretSource(fs *v1alpha1.ForceSync) bool {
	return slices.ContainsFunc(fs.Spec.ManifestsFrom, func(source v1alpha1.Source) bool { return source.Kind == "Secret" })
}

// NeedsKey reports whether fs has, or is about to have, a hash of something confidential.
func NeedsKey(fs *v1alpha1.ForceSync, set rollout.Set) bool {
	return HasSecretSource(fs) || len(fs.Status.WrappedSources) > 0 ||
		slices.ContainsFunc(fs.Status.Objects, func(record v1alpha1.ObjectStatus) bool {
			return record.Kind == "Secret" || hashkey.IsKeyed(record.Revision)
		}) ||
		set.Manifests != nil && slices.ContainsFunc(set.Manifests.Objects, func(object manifest.Object) bool { return object.GetKind() == "Secret" })
}

// Syncs is false for a ForceSync that is suspended, only planned or being deleted.
func Syncs(sync *v1alpha1.ForceSync) bool {
	return !sync.Spec.Suspend && !sync.Spec.DryRun && sync.DeletionTimestamp == nil
}

package rollout

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/utils/clock"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/tenant"
)

// Request asks what a sync would do.
type Request struct {
	// ForceSync has the settings, the default namespace and, if it exists already, its status. Unset
	// fields get their defaults. Without a name it stands for plain manifests, which no ForceSync's
	// mark keeps from being planned.
	ForceSync *v1alpha1.ForceSync
	// Objects are planned along with the ForceSync's own. Their namespaces are filled in.
	Objects []manifest.Object
	// Sources stand in for the ConfigMaps and Secrets of the same kind and name in the cluster.
	Sources []*unstructured.Unstructured
	// NodePorts defaults to the API server's default range.
	NodePorts utilnet.PortRange
}

// Change is what a sync would do to one object.
type Change struct {
	// ObjectStatus has the action, and the message, which is safe to show. A Reason other than
	// DryRun is a refusal, a hold, or with Retrying a failure to find out.
	v1alpha1.ObjectStatus
	// Before and After are nil where there is no object, and After also where none was rehearsed.
	// They are not masked.
	Before, After *unstructured.Unstructured
}

// Preview runs the operator's dry run as client. It writes nothing and needs no operator. Its error
// is a *refusal.Error about the set as a whole.
func Preview(ctx context.Context, client *tenant.Client, request Request) ([]Change, error) {
	fs := request.ForceSync.DeepCopy()
	fs.DeletionTimestamp, fs.Spec.DryRun = nil, true
	applyDefaults(&fs.Spec)
	for i := range fs.Status.Objects {
		// The journal is the operator's, so work under way is left to it.
		fs.Status.Objects[i].Replacement, fs.Status.Objects[i].Leftovers = nil, nil
	}
	p := newPass(ctx, Input{
		ForceSync: fs, Client: client, Cache: &Cache{}, Clock: clock.RealClock{}, NodePorts: cmp.Or(request.NodePorts, kinds.DefaultNodePorts),
		Store: Store{Exists: func(ctx context.Context, owner types.NamespacedName) (bool, error) {
			found, err := client.Get(ctx, tenant.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ForceSync", Namespace: owner.Namespace, Name: owner.Name})
			// An owner that the user may not look up is taken to exist.
			return found != nil || err != nil && !meta.IsNoMatchError(err), nil
		}},
	})
	if p.preview = &request; fs.Name == "" {
		p.owner = ""
	}
	if p.load(ctx); p.problem != nil {
		return nil, p.problem
	}
	p.endPatches(ctx, p.departed())
	p.syncStages(ctx)
	p.prune(ctx)

	var changes []Change
	for _, it := range where(p.items, func(it *item) bool { return !it.dropped }) {
		change := Change{ObjectStatus: it.record, Before: content(it.live), After: content(it.plan.Result)}
		if it.plan.Recreate != nil {
			change.After = content(replace.WithDefaults(ctx, client, it.plan.Recreate))
		}
		changes = append(changes, change)
	}
	return changes, nil
}

func content(object *unstructured.Unstructured) *unstructured.Unstructured {
	if object == nil {
		return nil
	}
	object = replace.Content(object)
	manifest.StripServerFields(object)
	return object
}

func (r *Request) objects() []manifest.Object {
	if r == nil {
		return nil
	}
	return slices.Clone(r.Objects)
}

func (r *Request) source(ref tenant.Ref) *unstructured.Unstructured {
	if r == nil {
		return nil
	}
	for _, source := range r.Sources {
		if source.GetKind() == ref.Kind && source.GetName() == ref.Name && cmp.Or(source.GetNamespace(), ref.Namespace) == ref.Namespace {
			return source
		}
	}
	return nil
}

// applyDefaults does what the CRD does for a ForceSync that has been through the API server.
func applyDefaults(spec *v1alpha1.ForceSyncSpec) {
	spec.FieldManager = cmp.Or(spec.FieldManager, "forcesync")
	spec.Force.Policy = cmp.Or(spec.Force.Policy, v1alpha1.ForceIfImmutable)
	spec.Force.BlockedAfterSeconds = cmp.Or(spec.Force.BlockedAfterSeconds, 300)
	for i := range spec.Force.Windows {
		spec.Force.Windows[i].DurationSeconds = cmp.Or(spec.Force.Windows[i].DurationSeconds, 3600)
	}
}

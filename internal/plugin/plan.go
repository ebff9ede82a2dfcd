package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

type planOptions struct {
	files files
	// spec has the settings for plain manifests.
	spec      v1alpha1.ForceSyncSpec
	nodePorts utilnet.PortRange
	diff      bool
}

func (p *plugin) planCommand() *cobra.Command {
	var options planOptions
	command := &cobra.Command{
		Use:   "plan -f FILE|DIR|-",
		Short: "Show what would be created, updated, recreated or refused",
		Long: `Show what plain manifests or ForceSyncs would create, update, recreate or delete, and what would be
refused. It sends only reads and dry runs, with your own rights, and needs no operator.

Exit codes: 0 no change, 2 creates and updates only, 3 a recreate or a delete, 1 a refusal or an error.`,
		Example:           "  helm template app ./chart | kubectl forcesync plan -f - --field-manager helm",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return p.plan(command.Context(), options) },
	}
	options.files.addFlags(command)
	policyFlag(command, &options.spec.Force.Policy)
	command.Flags().StringVar(&options.spec.FieldManager, "field-manager", "", "The manager that applies plain manifests, whose dropped fields would go (default forcesync)")
	command.Flags().Var(&options.nodePorts, "node-port-range", "The API server's range of node ports (default 30000-32767)")
	command.Flags().BoolVar(&options.diff, "diff", true, "Show a diff of each change, with Secret and env values masked")
	return command
}

func (p *plugin) plan(ctx context.Context, options planOptions) error {
	objects, err := p.readFiles(options.files)
	if err != nil {
		return err
	}
	c, err := p.connect()
	if err != nil {
		return err
	}
	user, err := tenant.Direct(c.config)
	if err != nil {
		return err
	}
	if err := checkDistinct(objects, c.namespace); err != nil {
		return err
	}
	requests, err := p.requests(ctx, c, objects, options.spec)
	if err != nil {
		return err
	}
	result := report{Objects: []plannedObject{}}
	for _, request := range requests {
		request.NodePorts = options.nodePorts
		changes, err := rollout.Preview(ctx, user, request)
		if err != nil && request.ForceSync.Name != "" {
			return fmt.Errorf("ForceSync %s: %s", request.ForceSync.Name, refusal.WithoutPromise(err.Error()))
		} else if err != nil {
			return errors.New(refusal.WithoutPromise(err.Error()))
		}
		for _, change := range changes {
			if err := result.add(request.ForceSync, change, options.diff); err != nil {
				return err
			}
		}
	}
	p.exitCode = result.Summary.exitCode()
	if p.format != "" {
		return p.encode(result)
	}
	result.print(p.out)
	return nil
}

// requests makes one request of the plain manifests and one of each ForceSync. A ConfigMap or Secret
// that a ForceSync reads is its source and no plain manifest: a diff would show its text unmasked.
func (p *plugin) requests(ctx context.Context, c *cluster, objects []manifest.Object, plainSpec v1alpha1.ForceSyncSpec) ([]rollout.Request, error) {
	var requests []rollout.Request
	plain := slices.DeleteFunc(slices.Clone(objects), isForceSync)
	for _, object := range objects {
		if !isForceSync(object) {
			continue
		}
		sync, err := p.asApplied(ctx, c, object)
		if err != nil {
			return nil, fmt.Errorf("%s: ForceSync %s: %s", object.Origin, object.GetName(), redact.For(object.Unstructured).Error(err))
		}
		isSource := func(candidate manifest.Object) bool {
			return candidate.GetAPIVersion() == "v1" && cmp.Or(candidate.GetNamespace(), c.namespace) == sync.Namespace &&
				slices.ContainsFunc(sync.Spec.ManifestsFrom, func(source v1alpha1.Source) bool {
					return source.Kind == candidate.GetKind() && source.Name == candidate.GetName()
				})
		}
		request := rollout.Request{ForceSync: sync}
		for _, candidate := range objects {
			if isSource(candidate) {
				request.Sources = append(request.Sources, candidate.Unstructured)
			}
		}
		requests, plain = append(requests, request), slices.DeleteFunc(plain, isSource)
	}
	if len(plain) > 0 {
		unnamed := &v1alpha1.ForceSync{Spec: plainSpec}
		unnamed.Namespace = c.namespace
		requests = slices.Insert(requests, 0, rollout.Request{ForceSync: unnamed, Objects: plain})
	}
	return requests, nil
}

func isForceSync(object manifest.Object) bool { return object.GroupVersionKind() == forceSyncKind }

// asApplied returns the ForceSync with the status and the approvals that it has in the cluster. Only
// the status knows which Jobs have run and what there is to prune.
func (p *plugin) asApplied(ctx context.Context, c *cluster, object manifest.Object) (*v1alpha1.ForceSync, error) {
	object.SetNamespace(cmp.Or(object.GetNamespace(), c.namespace))
	sync, err := decodeForceSync(object)
	if err != nil {
		return nil, err
	}
	// The CRD's rules are checked before the name is found to be taken.
	switch err := c.Create(ctx, object.DeepCopy(), client.DryRunAll); {
	case meta.IsNoMatchError(err):
		p.notes.line(yellow, "note: this cluster has no ForceSync API, so the settings of %s were not validated", sync.Name)
		return sync, nil
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		p.notes.line(yellow, "note: the settings of %s were not validated: %s", sync.Name, redact.For(object.Unstructured).Error(err))
	case client.IgnoreAlreadyExists(err) != nil:
		return nil, err
	}
	live := &v1alpha1.ForceSync{}
	if err := c.Get(ctx, client.ObjectKeyFromObject(sync), live); err != nil {
		return sync, client.IgnoreNotFound(err)
	}
	sync.UID, sync.Status = live.UID, live.Status
	sync.Annotations = labels.Merge(live.Annotations, sync.Annotations)
	return sync, nil
}

func decodeForceSync(object manifest.Object) (*v1alpha1.ForceSync, error) {
	text, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	sync := &v1alpha1.ForceSync{}
	unknownFields, err := strictjson.UnmarshalStrict(text, sync)
	return sync, cmp.Or(err, errors.Join(unknownFields...))
}

package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/utils/clock"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/helm"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/redact"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/source"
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
		Use:               "plan -f FILE|DIR|-",
		Short:             "Show what would be created, updated, recreated or refused",
		Long:              planHelp,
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
	hooks := hooksOrdinary
	if options.spec.FieldManager == helm.Manager {
		hooks, options.spec.IgnoreFields = hooksLeftOut, []v1alpha1.IgnoreRule{{Paths: helm.MarkPointers}}
	}
	objects, err := p.readFiles(options.files, hooks)
	if err != nil {
		return err
	}
	c, err := p.connect()
	if err != nil {
		return err
	}
	user, err := p.user()
	if err != nil {
		return err
	}
	requests, err := p.requests(ctx, user, c.namespace, objects, options.spec)
	if err != nil {
		return err
	}
	result := report{Objects: []plannedObject{}}
	for _, request := range requests {
		changes, err := request.plan(ctx, user, options.nodePorts)
		if err != nil {
			return err
		}
		for _, change := range changes {
			if err := result.add(ctx, user, request.sync, change, options.diff); err != nil {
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

// request is one set to plan.
type request struct {
	// sync has no name for plain manifests, which are then in objects.
	sync    *v1alpha1.ForceSync
	objects []manifest.Object
	// sources stand in for those in the cluster.
	sources []*unstructured.Unstructured
}

// requests makes one request of the plain manifests and one of each ForceSync. A ConfigMap or Secret
// that a ForceSync reads is its source and no plain manifest: a diff would show its text unmasked.
func (p *plugin) requests(ctx context.Context, user *tenant.Client, namespace string, objects []manifest.Object, plainSpec v1alpha1.ForceSyncSpec) ([]request, error) {
	var requests []request
	plain := slices.DeleteFunc(slices.Clone(objects), isForceSync)
	for _, object := range objects {
		if !isForceSync(object) {
			continue
		}
		object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
		sync, err := p.asApplied(ctx, user, object)
		if err != nil {
			return nil, fmt.Errorf("%s: ForceSync %s: %s", object.Origin, object.GetName(), refusal.Cause(err, redact.For(object.Unstructured)))
		}
		isSource := func(candidate manifest.Object) bool {
			return candidate.GetAPIVersion() == "v1" && cmp.Or(candidate.GetNamespace(), namespace) == sync.Namespace &&
				slices.ContainsFunc(sync.Spec.ManifestsFrom, func(source v1alpha1.Source) bool {
					return source.Kind == candidate.GetKind() && source.Name == candidate.GetName()
				})
		}
		next := request{sync: sync}
		for _, candidate := range objects {
			if isSource(candidate) {
				next.sources = append(next.sources, candidate.Unstructured)
			}
		}
		requests, plain = append(requests, next), slices.DeleteFunc(plain, isSource)
	}
	if len(plain) > 0 {
		unnamed := &v1alpha1.ForceSync{Spec: plainSpec}
		unnamed.Namespace = namespace
		requests = slices.Insert(requests, 0, request{sync: unnamed, objects: plain})
	}
	return requests, nil
}

func isForceSync(object manifest.Object) bool { return object.GroupVersionKind() == forceSyncKind }

// plan runs the operator's own dry run, with the user's rights.
func (r request) plan(ctx context.Context, user *tenant.Client, nodePorts utilnet.PortRange) (_ []rollout.Change, err error) {
	client, prefix := *user, ""
	if r.sync.Name != "" {
		// It is the ForceSync's account that must not lock itself out.
		prefix = "ForceSync " + r.sync.Name + ": "
		client.Actor = tenant.Account{Namespace: r.sync.Namespace, Name: cmp.Or(r.sync.Spec.ServiceAccountName, "forcesync")}.Actor()
	} else if client.Actor, err = user.WhoAmI(ctx); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	set, state := (&source.Loader{StandIns: r.sources}).Load(ctx, &client, r.sync, true), source.State(r.sync)
	if set.Options.NodePorts = cmp.Or(nodePorts, set.Options.NodePorts); set.Manifests != nil {
		set.Manifests.Objects = append(set.Manifests.Objects, r.objects...)
	}
	if r.sync.Name == "" && r.sync.Spec.FieldManager == helm.Manager {
		// In Helm's name, the plan inherits what Helm 3 has written.
		set.OneOff = &rollout.OneOff{}
	}
	for i := range state.Records {
		// The journal is the operator's, so work under way is left to it.
		state.Records[i].Replacement, state.Records[i].Leftovers = nil, nil
	}
	runner := &rollout.Runner{Client: &client, Clock: clock.RealClock{}, Cache: &rollout.Cache{}, OwnerExists: rollout.OwnerLookup(user)}
	if len(state.Records) > 0 {
		runner.Others = neighbours(ctx, user, r.sync.Namespace)
	}
	report := runner.PlanPatiently(ctx, set, state)
	if report.Problem != nil {
		return nil, errors.New(prefix + report.Problem.Message)
	}
	return report.Changes, nil
}

// neighbours returns the records of the ForceSyncs that the user may list. Any of them may be waiting for an object.
func neighbours(ctx context.Context, user *tenant.Client, namespace string) (all []rollout.Neighbour) {
	for _, scope := range []string{"", namespace} {
		syncs, err := tenant.List[v1alpha1.ForceSync](ctx, user, tenant.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: forceSyncKind.Kind, Namespace: scope}, "")
		for _, other := range syncs {
			for _, record := range other.Status.Objects {
				all = append(all, rollout.Neighbour{Owner: other.Namespace + "/" + other.Name, Syncs: source.Syncs(&other), Record: record})
			}
		}
		if err == nil {
			break
		}
	}
	return all
}

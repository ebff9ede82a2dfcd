package plugin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/pkg/force"
)

// This file is what apply, replace, patch and finish share: plan, show, ask, and then carry out.

// consent is what the flags say beforehand to the questions.
type consent struct {
	yes       bool
	approvals []string
}

// forceFlags say what a change may do. Helm's commands take them too.
type forceFlags struct {
	consent
	policy    v1alpha1.ForcePolicy
	claims    v1alpha1.VolumeClaims
	nodePorts utilnet.PortRange
	diff      bool
}

// changeFlags are those of the kubectl commands.
type changeFlags struct {
	forceFlags
	manager, cascade, dryRun string
	readiness                v1alpha1.Readiness
	gracePeriod              int
	timeout                  time.Duration
	wait                     bool
	// finishes means that the requests come from journals.
	finishes bool
}

var cascades = map[string]metav1.DeletionPropagation{
	"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground, "orphan": metav1.DeletePropagationOrphan,
}

func (c *consent) addFlags(command *cobra.Command) {
	command.Flags().BoolVarP(&c.yes, "yes", "y", false, "Recreate without asking. What would lose data still needs --approve")
	command.Flags().StringSliceVar(&c.approvals, "approve", nil, "Consent to the loss that the plan shows with this `ID`; may be repeated")
}

func (f *forceFlags) addFlags(command *cobra.Command) {
	f.consent.addFlags(command)
	policyFlag(command, &f.policy)
	choiceFlag(command, &f.claims, "volume-claims", "Whether a StatefulSet's claims grow with their templates", v1alpha1.VolumeClaimsExpand, v1alpha1.VolumeClaimsKeep)
	command.Flags().BoolVar(&f.diff, "diff", false, "Show a diff of each change, with Secret and env values masked")
	command.Flags().Var(&f.nodePorts, "node-port-range", "The API server's range of node ports (default 30000-32767)")
}

func (f *changeFlags) addFlags(command *cobra.Command) {
	f.forceFlags.addFlags(command)
	f.addRunFlags(command)
	choiceFlag(command, &f.cascade, "cascade", "What a delete does to dependents; auto keeps Pods and claims where it can", "auto", "background", "foreground", "orphan")
	choiceFlag(command, &f.readiness, "readiness", "What the command, and each wave, waits for", v1alpha1.ReadinessApplied, v1alpha1.ReadinessHealthy)
	command.Flags().IntVar(&f.gracePeriod, "grace-period", -1, "Seconds that a deleted object gets to stop. -1 leaves it its own")
	command.Flags().StringVar(&f.manager, "field-manager", "kubectl", "The name under which fields are applied")
	// People paste the command that has failed.
	command.Flags().Bool("server-side", true, "Has no effect: the change is always made server-side")
	command.Flags().Bool("force-conflicts", true, "Has no effect: other managers' fields are always taken")
}

func (f *changeFlags) addRunFlags(command *cobra.Command) {
	choiceFlag(command, &f.dryRun, "dry-run", "Only show the plan, which always comes from the server, and exit as plan does", "none", "server", "client")
	command.Flags().Lookup("dry-run").NoOptDefVal = "server"
	command.Flags().DurationVar(&f.timeout, "timeout", 0, "How long to wait before leaving the rest to finish. 0 means no limit")
	command.Flags().BoolVar(&f.wait, "wait", true, "Wait until a replaced workload's old Pods are gone. A deleted object is always waited for")
}

func (f *forceFlags) configure(request force.Request) force.Request {
	switch f.policy {
	case v1alpha1.ForceNever:
	case v1alpha1.ForceOnChange:
		request = request.ForceOnChange()
	default:
		request = request.Force()
	}
	if f.claims == v1alpha1.VolumeClaimsKeep {
		request = request.KeepClaims()
	}
	if f.diff {
		request = request.ShowDefaults()
	}
	return request.NodePortRange(f.nodePorts)
}

// configure takes other managers' fields, as a client-side apply does.
func (f *changeFlags) configure(request force.Request) force.Request {
	request = f.forceFlags.configure(request).ForceConflicts().Propagation(cascades[f.cascade])
	if f.gracePeriod >= 0 {
		request = request.GracePeriod(time.Duration(f.gracePeriod) * time.Second)
	}
	if f.readiness == v1alpha1.ReadinessHealthy {
		request = request.WaitForHealth()
	}
	return request
}

// forceClient also returns the namespace that kubectl's flags name.
func (p *plugin) forceClient(manager string) (*force.Client, string, error) {
	namespace, _, err := p.connection.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, "", err
	}
	client, err := p.forceClientIn(namespace, manager)
	return client, namespace, err
}

func (p *plugin) forceClientIn(namespace, manager string) (*force.Client, error) {
	config, err := p.connection.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	return force.New(config, force.WithFieldManager(manager), force.WithNamespace(namespace), force.WithWording(force.Wording{
		Force: "Undo the change, or leave out --policy Never.", Retry: "Remove the cause, and run the command again.",
		ForceConflicts: "Leave the field out, or pass --force-conflicts.", KeepClaims: "Remove the cause, or pass --volume-claims Keep.",
	}))
}

// planOf returns no error for refused objects, which the plan shows.
func planOf(ctx context.Context, request force.Request) ([]force.Change, error) {
	plan, err := request.Plan(ctx)
	if refused, isRefusal := errors.AsType[*force.RefusedError](err); isRefusal && len(refused.Objects) > 0 {
		return plan, nil
	}
	return plan, err
}

// change carries out requests, once all have been planned and the user has agreed to their deletes.
func (p *plugin) change(ctx context.Context, flags *changeFlags, namespace string, requests ...force.Request) error {
	var changes []force.Change
	for i := range requests {
		// A person who repeats a command wants another try.
		requests[i] = requests[i].Retry()
		planned, err := planOf(ctx, requests[i])
		if err != nil {
			return err
		}
		changes = append(changes, planned...)
	}
	count, err := p.showPlan(changes, namespace, flags.diff)
	switch isDryRun := flags.dryRun != "" && flags.dryRun != "none"; {
	case err != nil || isDryRun:
		p.exitCode = count.exitCode()
		return err
	case count.Refuse > 0 && !flags.finishes:
		return refusalOf(changes)
	}
	approvals, err := p.ask(flags.consent, changes, namespace, flags.finishes)
	if err != nil {
		return err
	}
	for i := range requests {
		if requests[i] = requests[i].Only(changes).Approve(approvals...); !flags.wait {
			requests[i] = requests[i].SkipHandover()
		}
	}
	return p.carryOut(ctx, flags.timeout, newNarrator(p, namespace, changes), requests)
}

func refusalOf(changes []force.Change) error {
	if slices.ContainsFunc(changes, func(change force.Change) bool { return change.Resumes }) {
		return errors.New("nothing was changed, and an interrupted replacement is still unfinished: run kubectl forcesync finish")
	}
	return errors.New("nothing was changed")
}

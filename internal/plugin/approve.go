package plugin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/policy"
	"github.com/forcesync/forcesync/internal/rollout"
)

// maxApprovals keeps the annotation from growing for ever. The oldest IDs go first.
const maxApprovals = 2 * manifest.MaxObjects

func (p *plugin) approveCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use:               "approve NAME [OBJECT...]",
		Short:             "Show what a held delete would lose, and let it go ahead",
		Long:              approveHelp,
		Example:           "  kubectl forcesync approve app pvc/data",
		Args:              needsName(cobra.ArbitraryArgs),
		ValidArgsFunction: p.completeApproval,
		RunE: func(command *cobra.Command, args []string) error {
			return p.approve(command.Context(), args[0], args[1:], yes)
		},
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask first")
	return command
}

func (p *plugin) approve(ctx context.Context, name string, arguments []string, yes bool) error {
	c, err := p.connect()
	if err != nil {
		return err
	}
	sync, err := c.forceSync(ctx, name)
	if err != nil {
		return err
	}
	if readiness(sync) == nil {
		return fmt.Errorf("the operator has not seen the latest spec of ForceSync %s: try again when it has", name)
	}
	chosen, err := p.choose(sync, arguments)
	if err != nil {
		return err
	}
	out := p.out
	if p.format != "" {
		out = p.notes
	}
	for _, object := range chosen {
		describeApproval(out, object)
	}
	if !yes {
		if err := p.confirm(); err != nil {
			return err
		}
	}
	addApprovals := func(current *v1alpha1.ForceSync) error {
		metav1.SetMetaDataAnnotation(&current.ObjectMeta, v1alpha1.AnnotationApprove, withApprovals(current.Annotations[v1alpha1.AnnotationApprove], chosen))
		return checkStillWaiting(current, chosen)
	}
	if _, err := c.edit(ctx, name, addApprovals); err != nil {
		return err
	}
	if p.format != "" {
		return p.encode(map[string][]v1alpha1.ObjectStatus{"approved": chosen})
	}
	for _, object := range chosen {
		p.out.line(green, "Approved %s.", object.String())
	}
	return nil
}

func awaitingApproval(sync *v1alpha1.ForceSync) []v1alpha1.ObjectStatus {
	return slices.DeleteFunc(slices.Clone(sync.Status.Objects), func(object v1alpha1.ObjectStatus) bool {
		return object.ApprovalID == "" || object.InFlight()
	})
}

// checkStillWaiting keeps an approval that would have no effect from being reported as given.
func checkStillWaiting(sync *v1alpha1.ForceSync, chosen []v1alpha1.ObjectStatus) error {
	waiting := map[string]bool{}
	for _, object := range awaitingApproval(sync) {
		waiting[object.ApprovalID] = true
	}
	for _, object := range chosen {
		if !waiting[object.ApprovalID] {
			return fmt.Errorf("%s has changed since it was shown, so nothing was approved: run approve again", object.String())
		}
	}
	return nil
}

// choose returns the waiting objects that the arguments name, each of which must name exactly one.
func (p *plugin) choose(sync *v1alpha1.ForceSync, arguments []string) ([]v1alpha1.ObjectStatus, error) {
	waiting := awaitingApproval(sync)
	if len(waiting) == 0 {
		return nil, fmt.Errorf("nothing in ForceSync %s is waiting for an approval", sync.Name)
	}
	if len(arguments) == 0 {
		together, _ := policy.ApprovedTogether(waiting)
		return together, nil
	}
	var chosen []v1alpha1.ObjectStatus
	for _, argument := range arguments {
		names := p.matcher(argument, sync.Namespace)
		matches := slices.DeleteFunc(slices.Clone(waiting), func(object v1alpha1.ObjectStatus) bool { return !names(object) })
		switch {
		case len(matches) == 0:
			return nil, fmt.Errorf("%s is not waiting for an approval. These are: %s", argument, listApprovals(waiting, sync.Namespace))
		case len(matches) > 1:
			return nil, fmt.Errorf("%s could be any of: %s. Name one in full, or by its ID", argument, listApprovals(matches, sync.Namespace))
		case !slices.ContainsFunc(chosen, names):
			chosen = append(chosen, matches[0])
		}
	}
	return chosen, nil
}

func (p *plugin) matcher(argument, defaultNamespace string) func(v1alpha1.ObjectStatus) bool {
	resource, name, hasKind := strings.Cut(argument, "/")
	if !hasKind {
		return func(object v1alpha1.ObjectStatus) bool {
			return object.Name == argument || object.ApprovalID == argument
		}
	}
	namespaces := []string{"", defaultNamespace}
	if namespace, rest, ok := strings.Cut(name, "/"); ok {
		namespaces, name = []string{namespace}, rest
	}
	// An unknown resource matches nothing, which the caller reports.
	resolved, _ := p.kindOf(resource)
	return func(object v1alpha1.ObjectStatus) bool {
		kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
		isKind := strings.EqualFold(resource, object.Kind) || kind == resolved.GroupKind()
		return isKind && object.Name == name && slices.Contains(namespaces, object.Namespace)
	}
}

func listApprovals(objects []v1alpha1.ObjectStatus, namespace string) string {
	var names []string
	for _, object := range objects {
		names = append(names, fmt.Sprintf("%s (%s)", argumentFor(object.ObjectReference, namespace), object.ApprovalID))
	}
	return strings.Join(names, ", ")
}

func describeApproval(out *terminal, object v1alpha1.ObjectStatus) {
	switch {
	case object.Reason == v1alpha1.ReasonResultUnknown:
		out.line(yellow, "%s will be taken as complete.", object.String())
	case object.Result == v1alpha1.JobFailed && object.Reason == v1alpha1.ReasonFailed:
		out.line(yellow, "%s will be run again.", object.String())
	case object.Replacement == nil && len(object.Leftovers) > 0 && object.Action != v1alpha1.ActionDelete && rollout.PhaseOf(object.Reason) != rollout.Held:
		out.line(red, "A Pod of %s will be deleted now.", object.String())
	case object.Action == v1alpha1.ActionDelete:
		out.line(red, "%s will be deleted.", object.String())
	case object.Action == v1alpha1.ActionUpdate:
		out.line(red, "%s will be overwritten.", object.String())
	default:
		out.line(red, "%s will be deleted and created again.", object.String())
	}
	if replacement := object.Replacement; replacement != nil {
		out.line(plain, "  UID: %s", replacement.OldUID)
		if len(replacement.Fields) > 0 {
			out.line(plain, "  Because of: %s", strings.Join(replacement.Fields, ", "))
		}
	}
	if object.Message == "" {
		out.line(plain, "  The status has no room to say what is lost. kubectl forcesync plan shows it.")
	} else {
		out.line(plain, "  %s", strings.TrimPrefix(object.Message, object.String()+": "))
	}
}

func (p *plugin) confirm() error {
	p.notes.write("Approve? [y/N] ")
	answer, err := bufio.NewReader(p.streams.In).ReadString('\n')
	switch answer = strings.ToLower(strings.TrimSpace(answer)); {
	case answer == "y" || answer == "yes":
		return nil
	case err != nil:
		p.notes.write("\n")
		return errors.New("no answer, so nothing was approved: pass --yes to approve without asking")
	}
	return errors.New("nothing was approved")
}

// withApprovals adds the objects' IDs to the annotation's. The earlier ones stay, because the
// operator may not have acted on them yet.
func withApprovals(annotation string, objects []v1alpha1.ObjectStatus) string {
	ids := policy.ApprovalIDs(annotation)
	for _, object := range objects {
		ids = append(slices.DeleteFunc(ids, func(id string) bool { return id == object.ApprovalID }), object.ApprovalID)
	}
	return strings.Join(ids[max(0, len(ids)-maxApprovals):], ",")
}

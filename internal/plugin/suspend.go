package plugin

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
)

var suspendField = ownership.FieldPath("spec", "suspend")

func (p *plugin) suspendCommand() *cobra.Command {
	return p.suspensionCommand("suspend NAME", "Stop syncing, once any replacement under way is finished", true)
}

func (p *plugin) resumeCommand() *cobra.Command {
	return p.suspensionCommand("resume NAME", "Go on syncing a ForceSync that is suspended", false)
}

func (p *plugin) suspensionCommand(use, short string, suspend bool) *cobra.Command {
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Long:              short + "." + suspendHelp,
		Args:              needsName(cobra.ExactArgs(1)),
		ValidArgsFunction: p.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			return p.setSuspend(command.Context(), args[0], suspend)
		},
	}
}

func (p *plugin) setSuspend(ctx context.Context, name string, suspend bool) error {
	c, err := p.connect()
	if err != nil {
		return err
	}
	var changed bool
	var setters []string
	sync, err := c.edit(ctx, name, func(sync *v1alpha1.ForceSync) (err error) {
		setters, err = settersOfSuspend(sync)
		changed, sync.Spec.Suspend = sync.Spec.Suspend != suspend, suspend
		return err
	})
	if err == nil && !suspend {
		// Whoever changes a field owns it, so letting go takes a write of its own.
		_, err = c.edit(ctx, name, releaseSuspend)
	}
	if err != nil {
		return err
	}
	if changed && len(setters) > 0 {
		p.notes.line(yellow, "note: %s had set spec.suspend to %t. If a manifest says so, remove the field there, or its next apply may undo this or conflict with it.",
			setters[0], !suspend)
	}
	if p.format != "" {
		return p.encode(map[string]bool{"suspend": suspend, "changed": changed})
	}
	p.out.line(plain, "ForceSync %s/%s %s", sync.Namespace, sync.Name, describeSuspension(sync, changed))
	return nil
}

func describeSuspension(sync *v1alpha1.ForceSync, changed bool) string {
	switch {
	case !sync.Spec.Suspend && changed:
		return "is resumed."
	case !sync.Spec.Suspend:
		return "is not suspended, so there is nothing to resume."
	case !changed:
		return "is already suspended."
	case slices.ContainsFunc(sync.Status.Objects, func(object v1alpha1.ObjectStatus) bool { return object.InFlight() || len(object.Leftovers) > 0 }):
		return "is suspended. The replacements under way will still be finished, old Pods included."
	}
	return "is suspended."
}

// settersOfSuspend names the other managers that chose the value of spec.suspend.
func settersOfSuspend(sync *v1alpha1.ForceSync) (managers []string, err error) {
	table, err := ownersOf(sync)
	for _, owner := range table.OwnersOf(suspendField) {
		// A client-side create owns the default too, without having asked for it.
		chose := sync.Spec.Suspend || owner.Operation == metav1.ManagedFieldsOperationApply
		if chose && owner.Manager != v1alpha1.CommandLineManager {
			managers = append(managers, owner.Manager)
		}
	}
	return managers, err
}

// releaseSuspend gives up spec.suspend. While it is ours, a server-side apply of true would conflict.
func releaseSuspend(sync *v1alpha1.ForceSync) error {
	table, err := ownersOf(sync)
	ours := ownership.Entries(v1alpha1.CommandLineManager)
	if err != nil || sync.Spec.Suspend || !table.Fields(ours...).Has(suspendField) {
		return err
	}
	sync.ManagedFields, err = table.Release(fieldpath.NewSet(suspendField), ours...).Entries()
	return err
}

func ownersOf(sync *v1alpha1.ForceSync) (ownership.Table, error) {
	object := &unstructured.Unstructured{}
	object.SetManagedFields(sync.ManagedFields)
	return ownership.Of(object)
}

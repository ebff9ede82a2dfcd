package plugin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/forcesync/forcesync/internal/helm"
)

func (p *plugin) finishCommand() *cobra.Command {
	// The journal says what is created, so all of that is shown.
	flags := changeFlags{finishes: true, forceFlags: forceFlags{diff: true}}
	command := &cobra.Command{
		Use:   "finish",
		Short: "Finish the replacements that an interrupted command left in this namespace",
		Long: `Finish the replacements that an interrupted command left in this namespace.

It goes by their journals, which anybody who may write Secrets there can have written. So it shows what
it would create, and asks first.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return p.finish(command.Context(), &flags) },
	}
	flags.consent.addFlags(command)
	flags.addRunFlags(command)
	return command
}

func (p *plugin) finish(ctx context.Context, flags *changeFlags) error {
	// Each journal has its own field manager.
	client, namespace, err := p.forceClient("kubectl")
	if err != nil {
		return err
	}
	requests, err := client.Interrupted(ctx)
	if err != nil {
		return err
	}
	if len(requests) == 0 && p.format == "" {
		p.out.line(plain, "No replacement is unfinished in namespace %s.", namespace)
	} else {
		err = p.change(ctx, flags, namespace, requests...)
	}
	return cmp.Or(err, p.namePendingReleases(ctx, namespace))
}

// namePendingReleases is for a Helm that was killed. Helm refuses to upgrade such a release.
func (p *plugin) namePendingReleases(ctx context.Context, namespace string) error {
	user, err := p.user()
	if err != nil {
		return err
	}
	for _, pending := range helm.PendingReleases(ctx, user, namespace) {
		command := fmt.Sprintf("helm forcesync rollback %s %d", pending.Name, pending.RollBackTo)
		if pending.RollBackTo == 0 {
			command = "helm uninstall " + pending.Name
		}
		p.notes.line(yellow, "The Helm release %s is %s. Unless Helm is still at work on it, run: %s -n %s", pending.Name, pending.Status, command, namespace)
	}
	return nil
}

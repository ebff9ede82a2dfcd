package plugin

import (
	"context"

	"github.com/spf13/cobra"
)

func (p *plugin) finishCommand() *cobra.Command {
	// The journal says what is created, so all of that is shown.
	flags := changeFlags{finishes: true, diff: true}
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
		p.out.line(plain, "Nothing is unfinished in namespace %s.", namespace)
		return nil
	}
	return p.change(ctx, flags, namespace, requests...)
}

// Package plugin is kubectl forcesync and helm forcesync, which are one program under two names.
package plugin

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/forcesync/forcesync/internal/version"
)

// The exit codes. Only plan and dry runs use the last two.
const (
	ExitOK        = 0
	ExitError     = 1
	ExitChanges   = 2
	ExitRecreates = 3
)

// plugin is what all commands share.
type plugin struct {
	streams    genericiooptions.IOStreams
	out, notes *terminal
	connection *genericclioptions.ConfigFlags
	format     string
	exitCode   int
	// readsStdin means that standard input has been used up, so that answers have to come from elsewhere.
	readsStdin bool
}

func newPlugin(streams genericiooptions.IOStreams) *plugin {
	return &plugin{streams: streams, out: newTerminal(streams.Out), notes: newTerminal(streams.ErrOut), connection: genericclioptions.NewConfigFlags(true)}
}

// Commands returns kubectl forcesync and helm forcesync, for their help.
func Commands() []*cobra.Command {
	p := newPlugin(genericiooptions.IOStreams{})
	return []*cobra.Command{p.rootCommand(), p.helmRootCommand()}
}

// Run runs one command line, which starts with the program's name, and returns its exit code.
func Run(ctx context.Context, commandLine []string, streams genericiooptions.IOStreams) int {
	args := commandLine[1:]
	// kubectl completes a plugin's arguments by running a program of this name, so a link is enough.
	if strings.HasPrefix(filepath.Base(commandLine[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	p := newPlugin(streams)
	root := p.rootCommand()
	if strings.HasPrefix(filepath.Base(commandLine[0]), "helm-") {
		root = p.helmRootCommand()
	}
	root.SetIn(p.streams.In)
	root.SetOut(p.streams.Out)
	root.SetErr(p.streams.ErrOut)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		err = p.out.err
	}
	if err != nil {
		p.notes.paragraph(red, "error: "+err.Error())
		return ExitError
	}
	return p.exitCode
}

func (p *plugin) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "kubectl-forcesync",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl forcesync"},
		Short:             "Make changes that need a delete and a create, safely, with or without the operator",
		Long:              rootHelp,
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return oneOf("output", p.format, formats) },
	}
	p.connection.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVarP(&p.format, "output", "o", "", "Print json or yaml")
	complete(root, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	complete(root, "namespace", p.completeNamespaces)
	complete(root, "context", p.completeContexts)
	root.AddCommand(p.applyCommand(), p.replaceCommand(), p.patchCommand(), p.finishCommand(), p.planCommand(), p.wrapCommand(), p.statusCommand(), p.approveCommand(), p.syncCommand(),
		p.suspendCommand(), p.resumeCommand(), p.pauseCommand(), p.versionCommand())
	return root
}

func (p *plugin) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the plugin's version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if p.format != "" {
				return p.encode(map[string]string{"version": version.String()})
			}
			p.out.line(plain, "%s %s", command.CommandPath(), version.String())
			return nil
		},
	}
}

// needsName is cobra's check of arguments with a message that says what to write.
func needsName(rest cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) == 0 || rest(command, args) != nil {
			return fmt.Errorf("name one ForceSync: kubectl forcesync %s", command.Use)
		}
		return nil
	}
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/forcesync/forcesync/internal/plugin"
)

func writeCommands(ctx context.Context, p *page) error {
	p.line("# Commands\n\nThis is what `--help` prints, without kubectl's connection flags.")
	for _, root := range plugin.Commands() {
		p.line("\n## %s\n\n%s\n\n| Command | What it does |\n|---|---|", root.CommandPath(), escaper.Replace(cmp.Or(root.Long, root.Short+".")))
		for _, command := range root.Commands() {
			p.line("| [`%s`](#%s) | %s. |", command.Name(), strings.ReplaceAll(command.CommandPath(), " ", "-"), command.Short)
		}
		for _, command := range root.Commands() {
			writeCommand(p, command)
		}
	}

	operator := exec.CommandContext(ctx, "go", "run", "./cmd/forcesync", "-help")
	// These would change the defaults.
	operator.Env = append(os.Environ(), "POD_NAMESPACE=", "MEMORY_LIMIT=")
	help, err := operator.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, help)
	}
	_, flags, _ := strings.Cut(string(help), "Usage of ")
	_, flags, _ = strings.Cut(flags, "\n")
	p.line("\n## The operator\n\nThe chart sets these flags from [its values](../../charts/forcesync/values.yaml).\n\n```text\n%s```", flags)
	return nil
}

func writeCommand(p *page, command *cobra.Command) {
	p.line("\n### %s\n\n```text\n%s\n\n%s", command.CommandPath(), command.UseLine(), cmp.Or(command.Long, command.Short+"."))
	if command.HasExample() {
		p.line("\nExamples:\n%s", command.Example)
	}
	if flags := command.LocalFlags(); flags.HasAvailableFlags() {
		p.line("\nFlags:\n%s", strings.TrimRight(flags.FlagUsagesWrapped(120), "\n"))
	}
	p.line("```")
}

package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choiceFlag declares a flag that takes one of some words. The first is what the CRD defaults to.
func choiceFlag[T ~string](command *cobra.Command, target *T, name, usage string, choices ...T) {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	usage = fmt.Sprintf("%s; `mode` is %s (default %s)", usage, strings.Join(words, ", "), words[0])
	command.Flags().Func(name, usage, func(value string) error {
		*target = T(value)
		return oneOf(name, value, words)
	})
	complete(command, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// oneOf checks the value of a flag, which may be unset.
func oneOf(flag, value string, allowed []string) error {
	if value != "" && !slices.Contains(allowed, value) {
		return fmt.Errorf("--%s is %q: write one of %s", flag, value, strings.Join(allowed, ", "))
	}
	return nil
}

package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is a pflag.Value.
type choice[T ~string] struct {
	target *T
	words  []string
}

func (c choice[T]) String() string { return string(*c.target) }

func (c choice[T]) Type() string { return "mode" }

func (c choice[T]) Set(value string) error {
	*c.target = T(value)
	if value != "" && !slices.Contains(c.words, value) {
		// pflag names the flag and the value.
		return fmt.Errorf("write one of %s", strings.Join(c.words, ", "))
	}
	return nil
}

// choiceFlag declares a flag that takes one of some words. The first is what the CRD defaults to.
func choiceFlag[T ~string](command *cobra.Command, target *T, name, usage string, choices ...T) {
	var words []string
	for _, word := range choices {
		words = append(words, string(word))
	}
	usage = fmt.Sprintf("%s; `mode` is %s (default %s)", usage, strings.Join(words, ", "), words[0])
	command.Flags().Var(choice[T]{target, words}, name, usage)
	complete(command, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// oneOf checks the value of a flag, which may be unset.
func oneOf(flag, value string, allowed []string) error {
	if value != "" && !slices.Contains(allowed, value) {
		return fmt.Errorf("--%s is %q: write one of %s", flag, value, strings.Join(allowed, ", "))
	}
	return nil
}

package plugin

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/forcesync/forcesync/internal/version"
)

// helmFlags are ours, and those of Helm's that matter to a plan.
type helmFlags struct {
	forceFlags
	ignoreRefusals bool

	dryRun, output                                         string
	timeout                                                time.Duration
	takesConflicts, replaces, createsNamespace, hideSecret bool
}

func (p *plugin) helmRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "helm-forcesync",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "helm forcesync"},
		Short:             "Get a Helm upgrade or rollback through changes of immutable fields, safely",
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	p.connectAsHelm()
	root.AddCommand(p.helmCommand("upgrade", "RELEASE CHART"), p.helmCommand("rollback", "RELEASE [REVISION]"), p.helmCommand("install", "RELEASE CHART"),
		p.finishCommand(), p.versionCommand())
	return root
}

// connectAsHelm reads the variables in which Helm hands its connection flags to a plugin.
func (p *plugin) connectAsHelm() {
	c := p.connection
	for name, setting := range map[string]*string{
		"HELM_NAMESPACE": c.Namespace, "HELM_KUBECONTEXT": c.Context, "HELM_KUBEAPISERVER": c.APIServer, "HELM_KUBETOKEN": c.BearerToken,
		"HELM_KUBEASUSER": c.Impersonate, "HELM_KUBECAFILE": c.CAFile, "HELM_KUBETLS_SERVER_NAME": c.TLSServerName,
	} {
		*setting = os.Getenv(name)
	}
	*c.ImpersonateGroup = strings.FieldsFunc(os.Getenv("HELM_KUBEASGROUPS"), func(r rune) bool { return r == ',' })
	*c.Insecure, _ = strconv.ParseBool(os.Getenv("HELM_KUBEINSECURE_SKIP_TLS_VERIFY"))
}

func (p *plugin) helmCommand(verb, arguments string) *cobra.Command {
	var flags helmFlags
	command := &cobra.Command{
		Use:                verb + " " + arguments + " [Helm's flags]",
		Short:              "Run helm " + verb + ", and recreate what Helm cannot change in place",
		Long:               fmt.Sprintf(helmHelp, verb),
		DisableFlagParsing: true,
		RunE: func(command *cobra.Command, args []string) error {
			if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
				return command.Help()
			}
			args, err := flags.parse(command.Flags(), args)
			if err != nil {
				return err
			}
			return p.runHelm(command.Context(), &flags, append([]string{verb}, args...))
		},
	}
	flags.addFlags(command)
	command.Flags().BoolVar(&flags.ignoreRefusals, "ignore-refusals", false,
		"Let Helm start although the plan refuses an object, as when a hook updates its CRD. A recreate is still rehearsed, and asked about, when its turn comes")
	return command
}

// parse takes our flags out of args, and returns the rest for Helm.
func (f *helmFlags) parse(ours *pflag.FlagSet, args []string) (rest []string, _ error) {
	helms := f.helmsOwn()
	for len(args) > 0 && args[0] != "--" {
		name, _, _ := strings.Cut(args[0], "=")
		if strings.HasPrefix(name, "--kube") {
			// Helm would go round the proxy, and so round the plan.
			return nil, fmt.Errorf("%s cannot be passed on. Run this program as a plugin, with helm forcesync, so that Helm takes that flag", name)
		}
		taken, err := parseOne(ours, args)
		if taken == 0 && err == nil {
			taken, err = parseOne(helms, args)
			taken = max(taken, 1)
			rest = append(rest, args[:taken]...)
		}
		if err != nil {
			return nil, err
		}
		args = args[taken:]
	}
	return append(rest, args...), nil
}

func (f *helmFlags) helmsOwn() *pflag.FlagSet {
	flags := pflag.NewFlagSet("helm", pflag.ContinueOnError)
	flags.StringVar(&f.dryRun, "dry-run", "none", "")
	flags.Lookup("dry-run").NoOptDefVal = "server"
	flags.StringVarP(&f.output, "output", "o", "", "")
	flags.DurationVar(&f.timeout, "timeout", 5*time.Minute, "")
	flags.BoolVar(&f.createsNamespace, "create-namespace", false, "")
	flags.BoolVar(&f.hideSecret, "hide-secret", false, "")
	flags.BoolVar(&f.takesConflicts, "force-conflicts", false, "")
	flags.BoolVar(&f.replaces, "force", false, "")
	flags.BoolVar(&f.replaces, "force-replace", false, "")
	return flags
}

// parseOne returns how many arguments the first flag takes up, or 0 if it is not one of flags.
func parseOne(flags *pflag.FlagSet, args []string) (int, error) {
	name, _, hasValue := strings.Cut(args[0], "=")
	flag := flags.Lookup(strings.TrimPrefix(name, "--"))
	if !strings.HasPrefix(name, "--") {
		if flag = nil; len(name) == 2 && name[0] == '-' {
			flag = flags.ShorthandLookup(name[1:])
		}
	}
	switch {
	case flag == nil:
		return 0, nil
	case hasValue || flag.NoOptDefVal != "":
		return 1, flags.Parse(args[:1])
	case len(args) == 1:
		return 1, errors.New(name + " needs a value")
	}
	return 2, flags.Parse(args[:2])
}

func (f *helmFlags) isDryRun() bool {
	isSet, err := strconv.ParseBool(f.dryRun)
	return isSet || err != nil && f.dryRun != "none"
}

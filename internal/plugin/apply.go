package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/pkg/force"
)

func (p *plugin) applyCommand() *cobra.Command {
	return p.manifestsCommand("apply", "Apply manifests, and recreate the objects that cannot be changed in place", (*force.Client).Apply)
}

func (p *plugin) replaceCommand() *cobra.Command {
	return p.manifestsCommand("replace", "Overwrite objects, others' fields too, and recreate those where that is impossible", (*force.Client).Replace)
}

func (p *plugin) manifestsCommand(name, short string, begin func(*force.Client, ...runtime.Object) force.Request) *cobra.Command {
	var flags changeFlags
	var input files
	var kustomization string
	command := &cobra.Command{
		Use:     name + " (-f FILE|DIR|- | -k DIR)",
		Short:   short,
		Long:    short + "." + applyHelp,
		Example: "  kubectl forcesync " + name + " -f app.yaml\n  kubectl forcesync " + name + " -k overlays/production --yes",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q needs a flag before it: write -f for a file or a directory, or -k for a kustomization", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			objects, err := p.readInput(input, kustomization)
			if err != nil {
				return err
			}
			return p.applyManifests(command.Context(), &flags, objects, begin)
		},
	}
	input.addFlags(command)
	command.Flags().StringVarP(&kustomization, "kustomize", "k", "", "A directory with a kustomization")
	flags.addFlags(command)
	return command
}

func (p *plugin) readInput(input files, kustomization string) ([]manifest.Object, error) {
	if kustomization == "" {
		return p.readFiles(input, hooksOrdinary)
	}
	if len(input.paths) > 0 {
		return nil, errors.New("give -f or -k, not both")
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), kustomization)
	if err != nil {
		return nil, err
	}
	text, err := built.AsYaml()
	if err != nil {
		return nil, err
	}
	objects, err := new(manifest.Reader).Read("the output of "+kustomization, text)
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("the kustomization %s holds no objects", kustomization)
	}
	return objects, err
}

func (p *plugin) applyManifests(ctx context.Context, flags *changeFlags, objects []manifest.Object, begin func(*force.Client, ...runtime.Object) force.Request) error {
	client, namespace, err := p.forceClient(flags.manager)
	if err != nil {
		return err
	}
	all := make([]runtime.Object, len(objects))
	for i, object := range objects {
		// As with kubectl, -n must not seem to move a change that then lands elsewhere.
		if all[i] = object; *p.connection.Namespace != "" && object.GetNamespace() != "" && object.GetNamespace() != namespace {
			return fmt.Errorf("%s: %s %s is in namespace %s, not in %s. Leave out --namespace, or correct it", object.Origin, object.GetKind(), object.GetName(), object.GetNamespace(), namespace)
		}
	}
	return p.change(ctx, flags, namespace, flags.configure(begin(client, all...)))
}

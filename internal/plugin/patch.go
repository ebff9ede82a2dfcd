package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/internal/manifest"
)

var patchTypes = map[string]types.PatchType{"strategic": types.StrategicMergePatchType, "merge": types.MergePatchType, "json": types.JSONPatchType}

type patchOptions struct {
	changeFlags
	text, file, kind string
}

func (p *plugin) patchCommand() *cobra.Command {
	var options patchOptions
	const short = "Patch an object, and recreate it if the change cannot be made in place"
	command := &cobra.Command{
		Use:               "patch KIND/NAME -p PATCH",
		Short:             short,
		Long:              short + "." + changeHelp,
		Example:           `  kubectl forcesync patch job/migrate -p '{"spec":{"template":{"spec":{"containers":[{"name":"migrate","image":"migrate:2"}]}}}}'`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			resource, name, _ := strings.Cut(strings.Join(args, "/"), "/")
			if resource == "" || name == "" || strings.Contains(name, "/") {
				return errors.New("name one object, such as job/migrate")
			}
			return p.patch(command.Context(), &options, resource, name)
		},
	}
	command.Flags().StringVarP(&options.text, "patch", "p", "", "The patch, as JSON or YAML")
	command.Flags().StringVar(&options.file, "patch-file", "", "A file with the patch, or - for standard input")
	choiceFlag(command, &options.kind, "type", "How the patch is read", "strategic", "merge", "json")
	options.addFlags(command)
	return command
}

func (p *plugin) patch(ctx context.Context, options *patchOptions, resource, name string) (err error) {
	origin, text := "--patch", []byte(options.text)
	if (options.text == "") == (options.file == "") {
		return errors.New("give the patch with either -p or --patch-file")
	} else if options.file != "" {
		if text, err = p.readText(options.file); err != nil {
			return err
		}
		origin = originOf(options.file)
	}
	if text, err = new(manifest.Reader).ReadJSON(origin, text); err != nil {
		return err
	}
	kind, err := p.kindOf(resource)
	if err != nil {
		return fmt.Errorf("look up the kind %q: %w", resource, err)
	}
	client, namespace, err := p.forceClient(options.manager)
	if err != nil {
		return err
	}
	target := &unstructured.Unstructured{}
	target.SetGroupVersionKind(kind)
	target.SetName(name)
	return p.change(ctx, &options.changeFlags, namespace, options.configure(client.Patch(target, patchTypes[cmp.Or(options.kind, "strategic")], text)))
}

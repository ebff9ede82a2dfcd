package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
	"github.com/forcesync/forcesync/internal/tenant"
)

func (p *plugin) pauseCommand() *cobra.Command {
	var duration time.Duration
	command := &cobra.Command{
		Use:               "pause KIND/NAME",
		Short:             "Have the operator leave one object alone for a while",
		Long:              pauseHelp,
		Example:           "  kubectl forcesync pause deployment/web --for 1h\n  kubectl forcesync pause deployment/web --for 0   # end the pause now",
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) != 1 || strings.Count(args[0], "/") != 1 {
				return errors.New("name one object, such as deployment/web. To stop a whole ForceSync, use kubectl forcesync suspend NAME")
			}
			if duration < 0 {
				return errors.New("--for must not be negative")
			}
			return p.pause(command.Context(), args[0], duration)
		},
	}
	command.Flags().DurationVar(&duration, "for", time.Hour, "How long to pause it. 0 ends a pause")
	return command
}

func (p *plugin) pause(ctx context.Context, argument string, duration time.Duration) error {
	client, live, err := p.find(ctx, argument)
	if err != nil {
		return err
	}
	ref := tenant.RefOf(live)
	var until *string
	if duration > 0 {
		until = new(time.Now().Add(duration).UTC().Format(time.RFC3339))
	}
	if table, _ := ownership.Of(live); until != nil && live.GetAnnotations()[v1alpha1.AnnotationOwner] == "" && !slices.ContainsFunc(table.Owners(), ownership.Owner.IsPatch) {
		p.notes.line(yellow, "note: %s has no mark of a ForceSync or a patch. The pause holds for one that takes it on.", ref)
	}
	if err := client.Annotate(ctx, ref, v1alpha1.AnnotationPausedUntil, until, "", tenant.Write{Manager: v1alpha1.CommandLineManager}); err != nil {
		return err
	}
	switch {
	case p.format != "":
		return p.encode(map[string]*string{"pausedUntil": until})
	case until == nil:
		p.out.line(plain, "%s is not paused.", ref)
	default:
		p.out.line(plain, "%s is paused until %s.", ref, *until)
	}
	return nil
}

// kindOf resolves a resource as kubectl takes it, such as deploy or deployments.apps.
func (p *plugin) kindOf(resource string) (schema.GroupVersionKind, error) {
	mapper, err := p.connection.ToRESTMapper()
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return mapper.KindFor(schema.ParseGroupResource(strings.ToLower(resource)).WithVersion(""))
}

// find reads the object KIND/NAME with the user's own rights.
func (p *plugin) find(ctx context.Context, argument string) (*tenant.Client, *unstructured.Unstructured, error) {
	c, err := p.connect()
	if err != nil {
		return nil, nil, err
	}
	client, err := p.user()
	if err != nil {
		return nil, nil, err
	}
	resource, name, _ := strings.Cut(argument, "/")
	kind, err := p.kindOf(resource)
	if err != nil {
		return nil, nil, fmt.Errorf("look up the kind %q: %w", resource, err)
	}
	live, err := client.Get(ctx, tenant.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: c.namespace, Name: name})
	if err == nil && live == nil {
		err = fmt.Errorf("%s %q not found in namespace %s", kind.Kind, name, c.namespace)
	}
	return client, live, err
}

package plugin

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func (p *plugin) statusCommand() *cobra.Command {
	var keepWatching, all bool
	command := &cobra.Command{
		Use:               "status NAME",
		Short:             "Show what is wrong with a ForceSync and what it is waiting for",
		Long:              statusHelp,
		Args:              needsName(cobra.ExactArgs(1)),
		ValidArgsFunction: p.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			c, err := p.connect()
			if err != nil {
				return err
			}
			progress, version := newProgress(p.out, all), ""
			return c.follow(command.Context(), args[0], func(sync *v1alpha1.ForceSync) (done bool, err error) {
				switch {
				case sync.ResourceVersion == version:
				case p.format != "":
					err = p.encodeForceSync(sync)
				case version == "":
					progress.summarize(sync)
				default:
					progress.update(sync, planned)
				}
				version = sync.ResourceVersion
				return !keepWatching, cmp.Or(err, p.out.err)
			})
		},
	}
	command.Flags().BoolVarP(&keepWatching, "watch", "w", false, "Keep printing the rows that change")
	command.Flags().BoolVar(&all, "all", false, "List every object, not just the problems and the work under way")
	return command
}

func headlineOf(sync *v1alpha1.ForceSync) (colour, string) {
	name := fmt.Sprintf("ForceSync %s/%s", sync.Namespace, sync.Name)
	ready := readiness(sync)
	if ready == nil {
		return yellow, fmt.Sprintf("%s: waiting for the operator to see generation %d.", name, sync.Generation)
	}
	headline := name + ": " + ready.Reason
	if sync.Status.Synced != "" && !strings.HasPrefix(sync.Status.Synced, "?") {
		headline += ", " + sync.Status.Synced + " synced"
	}
	switch {
	case ready.Status == metav1.ConditionTrue:
		return green, headline + "."
	case isStalled(sync):
		return red, headline + ". " + ready.Message
	}
	return yellow, headline + ". " + ready.Message
}

// readiness returns the Ready condition, or nil if it describes an earlier spec.
func readiness(sync *v1alpha1.ForceSync) *metav1.Condition {
	if sync.Status.ObservedGeneration != sync.Generation {
		return nil
	}
	return meta.FindStatusCondition(sync.Status.Conditions, v1alpha1.ConditionReady)
}

func isStalled(sync *v1alpha1.ForceSync) bool {
	return meta.IsStatusConditionTrue(sync.Status.Conditions, v1alpha1.ConditionStalled)
}

// argumentFor names an object as approve takes it.
func argumentFor(object v1alpha1.ObjectReference, namespace string) string {
	if object.Namespace == "" || object.Namespace == namespace {
		return object.Kind + "/" + object.Name
	}
	return object.Kind + "/" + object.Namespace + "/" + object.Name
}

package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func (p *plugin) statusCommand() *cobra.Command {
	var keepWatching bool
	command := &cobra.Command{
		Use:               "status NAME",
		Short:             "Show each object of a ForceSync and what it is waiting for",
		Args:              needsName(cobra.ExactArgs(1)),
		ValidArgsFunction: p.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			c, err := p.connect()
			if err != nil {
				return err
			}
			progress, version := newProgress(p.out), ""
			return c.follow(command.Context(), args[0], func(sync *v1alpha1.ForceSync) (done bool, err error) {
				if p.format == "" {
					progress.show(sync)
				} else if sync.ResourceVersion != version {
					err = p.encodeForceSync(sync)
				}
				version = sync.ResourceVersion
				return !keepWatching, cmp.Or(err, p.out.err)
			})
		},
	}
	command.Flags().BoolVarP(&keepWatching, "watch", "w", false, "Keep printing the rows that change")
	return command
}

// progress prints a ForceSync's table, and from then on what changes in it.
type progress struct {
	table    *table
	headline string
	// rows is nil until the header is printed.
	rows map[string]row
}

func newProgress(out *terminal) *progress {
	return &progress{table: newTable(out)}
}

func (p *progress) show(sync *v1alpha1.ForceSync) {
	p.table.print(p.changedRows(sync))
	if c, headline := headlineOf(sync); headline != p.headline {
		p.headline = headline
		p.table.out.line(c, "%s", headline)
	}
}

func (p *progress) changedRows(sync *v1alpha1.ForceSync) []row {
	var changed []row
	if p.rows == nil {
		if len(sync.Status.Objects) == 0 {
			return nil
		}
		changed = append(changed, row{bold, []string{"OBJECT", "ACTION", "STATE", "DETAIL"}})
	}
	current := map[string]row{}
	for _, object := range sync.Status.Objects {
		next := rowOf(object, sync.Namespace)
		name := next.cells[0]
		if !slices.Equal(next.cells, p.rows[name].cells) {
			changed = append(changed, next)
		}
		current[name] = next
		delete(p.rows, name)
	}
	for _, name := range slices.Sorted(maps.Keys(p.rows)) {
		changed = append(changed, row{plain, []string{name, "-", "Removed", "It has left the ForceSync."}})
	}
	p.rows = current
	return changed
}

func rowOf(object v1alpha1.ObjectStatus, namespace string) row {
	name := argumentFor(object.ObjectReference, namespace)
	if object.Patch != nil {
		name += " (patch " + object.Patch.Name + ")"
	}
	// The first column names the object already.
	detail := strings.TrimPrefix(object.Message, object.String()+": ")
	if replacement := object.Replacement; replacement != nil {
		if detail == "" && len(replacement.Fields) > 0 {
			detail = "Because of " + strings.Join(replacement.Fields, ", ") + "."
		}
		if replacement.StartedAt != nil && object.InFlight() {
			detail += " Started at " + replacement.StartedAt.Local().Format(time.DateTime) + "."
		}
	}
	c := yellow
	switch {
	case object.Reason == v1alpha1.ReasonPending:
		// The action is that of an earlier revision, and would read as the next one.
		object.Action = ""
	case object.Reason == "":
		c = green
	case object.Action == v1alpha1.ActionRefuse || object.Reason == v1alpha1.ReasonFailed:
		c = red
	}
	return row{c, []string{name, cmp.Or(string(object.Action), "-"), cmp.Or(object.Reason, v1alpha1.ReasonSynced), strings.TrimSpace(detail)}}
}

func headlineOf(sync *v1alpha1.ForceSync) (colour, string) {
	name := fmt.Sprintf("ForceSync %s/%s", sync.Namespace, sync.Name)
	ready := readiness(sync)
	if ready == nil {
		return yellow, fmt.Sprintf("%s: waiting for the operator to see generation %d.", name, sync.Generation)
	}
	headline := name + ": " + ready.Reason
	if sync.Status.Synced != "" {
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

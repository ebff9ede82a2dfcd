package plugin

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func (p *plugin) syncCommand() *cobra.Command {
	var wait, all bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:               "sync NAME",
		Short:             "Ask for a sync now, and for a retry of what was refused or restored",
		Long:              syncHelp,
		Args:              needsName(cobra.ExactArgs(1)),
		ValidArgsFunction: p.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			if timeout < 0 {
				return errors.New("--timeout is negative: write 0 to wait without a limit")
			}
			c, err := p.connect()
			if err != nil {
				return err
			}
			sync, err := c.edit(command.Context(), args[0], func(sync *v1alpha1.ForceSync) error {
				metav1.SetMetaDataAnnotation(&sync.ObjectMeta, v1alpha1.AnnotationRequestedAt, time.Now().UTC().Format(time.RFC3339Nano))
				return nil
			})
			switch {
			case err != nil:
				return err
			case sync.Spec.Suspend:
				return fmt.Errorf("ForceSync %s is suspended. To go on: kubectl forcesync resume %[1]s -n %s", sync.Name, sync.Namespace)
			case wait:
				return p.waitForSync(command.Context(), c, sync, timeout, all)
			case p.format != "":
				return p.encodeForceSync(sync)
			}
			p.out.line(plain, "ForceSync %s/%s: sync requested.", sync.Namespace, sync.Name)
			return nil
		},
	}
	command.Flags().BoolVar(&wait, "wait", false, "Show progress until the ForceSync is Ready, and fail if it stalls")
	command.Flags().BoolVar(&all, "all", false, "With --wait, list every object, not just the problems")
	command.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "How long --wait waits; 0 means no limit")
	return command
}

func (p *plugin) waitForSync(ctx context.Context, c *cluster, requested *v1alpha1.ForceSync, timeout time.Duration, all bool) error {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	progress := newProgress(p.out, all)
	if p.format != "" {
		progress = newProgress(p.notes, all)
	}
	var latest atomic.Pointer[v1alpha1.ForceSync]
	latest.Store(requested)
	err := meanwhile(func() error {
		return c.follow(ctx, requested.Name, func(sync *v1alpha1.ForceSync) (bool, error) {
			latest.Store(sync)
			return outcomeOf(sync)
		})
	}, func() {
		// The headline names what is awaited, so work under way needs no rows yet.
		if sync := latest.Load(); hasHandledRequest(sync) {
			progress.update(sync, failed)
		}
	})
	last := latest.Load()
	if hasHandledRequest(last) {
		progress.summarize(last)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("the operator did not take up the request within %s: check that it runs and watches namespace %s", timeout, last.Namespace)
		if hasHandledRequest(last) {
			err = fmt.Errorf("ForceSync %s is not ready after %s: %s", last.Name, timeout, readiness(last).Reason)
		}
	}
	if p.format != "" {
		return errors.Join(err, p.encodeForceSync(last))
	}
	return err
}

// meanwhile calls report until work ends, less often as time passes. A large set's status changes
// many times a second, and a line for each would bury the rest.
func meanwhile(work func() error, report func()) error {
	start, ended := time.Now(), make(chan error, 1)
	go func() { ended <- work() }()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(min(max(time.Since(start)/2, time.Second), 15*time.Second)):
			report()
		}
	}
}

func outcomeOf(sync *v1alpha1.ForceSync) (done bool, err error) {
	if !hasHandledRequest(sync) {
		return false, nil
	}
	ready := readiness(sync)
	if isStalled(sync) || ready.Reason == v1alpha1.ReasonSuspended {
		return true, fmt.Errorf("ForceSync %s will not become ready: %s", sync.Name, ready.Reason)
	}
	return ready.Status == metav1.ConditionTrue || ready.Reason == v1alpha1.ReasonDryRun, nil
}

// hasHandledRequest compares with the annotation as it is now, so that a later request by
// somebody else answers this one too.
func hasHandledRequest(sync *v1alpha1.ForceSync) bool {
	return sync.Status.LastHandledRequestedAt == sync.Annotations[v1alpha1.AnnotationRequestedAt] && readiness(sync) != nil
}

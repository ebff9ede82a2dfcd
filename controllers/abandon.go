package controllers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
)

// outagePatience keeps one failed request from making a deleted ForceSync give up.
const outagePatience = time.Minute

// departure is what a deleted ForceSync goes by when it decides to give up.
type departure struct {
	namespace string
	// terminating is about that namespace.
	terminating bool
	noAccount   bool
	// overdue means that blockedAfterSeconds have passed, and longOutage that requests have failed for long.
	overdue, longOutage bool
}

// giveUp returns the objects that a deleted ForceSync goes on waiting for, and those that it
// abandons: at once if its namespace is terminating, else when overdue.
func (d departure) giveUp(objects []rollout.Object) (remaining []rollout.Object, abandoned []string) {
	for _, object := range objects {
		switch {
		case d.terminating && object.Namespace == d.namespace:
		case d.isStuck(&object) && (d.terminating || d.overdue):
			abandoned = append(abandoned, object.String())
		case object.Phase != rollout.Pending:
			return objects, nil
		default:
			remaining = append(remaining, object)
		}
	}
	return remaining, abandoned
}

func (d departure) isStuck(object *rollout.Object) bool {
	switch object.Reason {
	case v1alpha1.ReasonDeletionBlocked:
		// A delete that is merely blocked is waited for.
		return d.terminating
	case v1alpha1.ReasonRetrying:
		// An outage is no reason to leave an object missing while there is still an account to create it.
		return !object.InFlight() && d.longOutage
	}
	return d.noAccount || object.Phase >= rollout.Held || object.Reason == v1alpha1.ReasonHandingOver
}

// closeDeleted is close for a ForceSync that is being deleted.
func (s *store) closeDeleted(ctx context.Context, report *rollout.Report, runner *rollout.Runner, options *rollout.Options) error {
	report.Objects = slices.DeleteFunc(report.Objects, func(object rollout.Object) bool {
		return runner.Client == nil && !rollout.Unfinished(&object.ObjectStatus) && (object.UID == "" || !options.DeleteOnRemove)
	})
	if len(report.Objects) == 0 {
		return s.close(ctx, report)
	}
	if !slices.ContainsFunc(report.Objects, func(object rollout.Object) bool { return object.Reason == v1alpha1.ReasonRetrying }) || s.tracker.answeredAt.IsZero() {
		s.tracker.answeredAt = time.Now()
	}
	patience := options.BlockedAfter() - s.Clock.Since(s.fs.DeletionTimestamp.Time)
	report.RetryAfter(patience)
	remaining, abandoned := departure{
		namespace: s.fs.Namespace, terminating: s.namespaceTerminating(ctx), noAccount: runner.Client == nil,
		overdue: patience <= 0, longOutage: time.Since(s.tracker.answeredAt) >= min(options.BlockedAfter(), outagePatience),
	}.giveUp(report.Objects)
	if len(abandoned) > 0 {
		return s.abandon(ctx, report, abandoned)
	}
	if len(remaining) < len(report.Objects) {
		// What only waited its turn behind the others gets that turn in the next pass.
		report.Objects = remaining
		report.RetryAfter(time.Millisecond)
	}
	return s.close(ctx, report)
}

// The operator may not read namespaces, but a create in one tells.
func (s *store) namespaceTerminating(ctx context.Context) bool {
	return refusal.NamespaceGoing(s.api.Create(ctx, newEvent(s.fs, rollout.Event{Reason: v1alpha1.EventAbandoned}), client.DryRunAll))
}

// abandon lets the ForceSync go, and keeps its journal.
func (s *store) abandon(ctx context.Context, report *rollout.Report, objects []string) error {
	secrets, err := s.journals.Keep(ctx, s.owner())
	if err != nil {
		return err
	}
	message := "Let go without finishing with " + refusal.ShortList(objects) + "."
	if len(secrets) > 0 {
		message = fmt.Sprintf("The journal is kept in namespace %s, in the Secrets %s. %s", s.Namespace, refusal.ShortList(secrets), message)
	}
	report.Events = append(report.Events, rollout.Event{Warning: true, Reason: v1alpha1.EventAbandoned, Message: message})
	return s.changeFinalizers(ctx, controllerutil.RemoveFinalizer)
}

package force

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/kinds"
	"github.com/forcesync/forcesync/internal/rollout"
)

const (
	// recordTimeout bounds the write of what a step has done, which goes on when its context has ended.
	recordTimeout = 15 * time.Second
	// blockedAfterSeconds is when the message about a slow delete begins to blame its finalizer.
	blockedAfterSeconds = 300
	// recordRoom is for the records before gzip, which has to bring them under a Secret's 1 MiB.
	recordRoom = 3 << 20
)

// session is the steps of one call.
type session struct {
	Request
	runner *rollout.Runner
	set    rollout.Set
	store  *store
	// sync is the runner's Sync, until the time is up.
	sync func(context.Context, rollout.Set, rollout.State) *rollout.Report
	// records are those of the last step. The store keeps only the ones that are unfinished.
	records []v1alpha1.ObjectStatus
	stepped bool
}

func (r Request) start(ctx context.Context) (*session, error) {
	if r.client == nil {
		return nil, errors.New("a Request has to come from a Client")
	}
	if r.invalid != nil {
		return nil, &RefusedError{Reason: v1alpha1.ReasonInvalidManifest, message: r.invalid.Error()}
	}
	api, err := r.client.apiFor(ctx, r.objects)
	if err != nil {
		return nil, err
	}
	s := &session{Request: r, set: r.asSet(), store: newStore(api, r)}
	s.runner = &rollout.Runner{
		Client: api, Store: s.store, Clock: clock.RealClock{}, OwnerExists: rollout.OwnerLookup(api),
		Cache: &rollout.Cache{Rooms: &r.client.rooms, FirstStatus: &r.client.firstStatus},
	}
	s.sync = s.runner.Sync
	return s, nil
}

func (r Request) asSet() rollout.Set {
	set := rollout.Set{
		Namespace: r.client.namespace, Manifests: &rollout.Manifests{Objects: r.objects, Once: r.Patch},
		OneOff: &rollout.OneOff{Create: r.Operation == createOperation, Release: r.Release, Departed: r.departed},
		Options: rollout.Options{
			FieldManager: r.Manager, Strategy: v1alpha1.StrategyApply, Conflicts: r.Conflicts, NodePorts: cmp.Or(r.nodePorts, kinds.DefaultNodePorts),
			Force: v1alpha1.Force{
				Policy: r.Policy, Propagation: r.settings.Propagation, GracePeriodSeconds: r.GracePeriodSeconds, VolumeClaims: r.Claims, BlockedAfterSeconds: blockedAfterSeconds,
			},
			WaitForHealth: r.waitForHealth, Approvals: r.approvals, Remedies: r.client.remedies, StatusRoom: recordRoom,
		},
	}
	if r.Operation == replaceOperation {
		set.Options.Strategy = v1alpha1.StrategyReplace
	}
	if r.only != nil {
		set.OneOff.Confirmed = r.only.uids
	}
	return set
}

// load returns what is stored, which another run may have changed, and what only this one remembers.
func (s *session) load(ctx context.Context) (rollout.State, error) {
	stored, err := s.store.load(ctx)
	if err != nil {
		return rollout.State{}, problemOf(err)
	}
	remembered := where(s.records, func(record v1alpha1.ObjectStatus) bool {
		return !rollout.Unfinished(&record) && s.store.homes[labelOf(record.ObjectReference)] == nil
	})
	return rollout.State{Records: append(stored, remembered...), Retry: s.retries && !s.stepped}, nil
}

// Step takes the request as far as it can go without waiting. Unless the result is Done or there is
// an error, call it again after RequeueAfter. It keeps nothing in memory, so that call can come from
// another process, and it can be made on every reconcile: an object that matches is not written.
func (r Request) Step(ctx context.Context) (Result, error) {
	s, err := r.start(ctx)
	if err != nil {
		return Result{}, err
	}
	defer s.runner.Cache.Close()
	result, _, err := s.step(ctx)
	if err == nil && !result.Done {
		result.RequeueAfter = s.pollDelay()
	}
	return result, err
}

// step also returns when the engine wants another, if no watch wakes it before.
func (s *session) step(ctx context.Context) (Result, time.Duration, error) {
	state, err := s.load(ctx)
	if err != nil {
		return Result{}, 0, err
	}
	report := s.sync(ctx, s.set, state)
	if err := problemIn(report); err != nil {
		return Result{}, 0, err
	}
	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	result, unrecorded := resultOf(report), s.store.close(recording, report)
	if s.records, s.stepped = report.State().Records, true; errors.Is(unrecorded, rollout.ErrStale) {
		return result, time.Millisecond, nil
	} else if unrecorded != nil {
		return result, 0, problemOf(unrecorded)
	}
	s.runner.Cache.Stored(s.records)
	result.Done = report.Synced == report.Members && report.Health.Phase == rollout.Synced
	return result, report.RetryIn, obstacleIn(report, result.Objects)
}

func problemIn(report *rollout.Report) error {
	if report.Problem == nil {
		return nil
	}
	return problemOf(report.Problem)
}

// obstacleIn returns no error while an object is missing: that comes first, whatever else is wrong.
func obstacleIn(report *rollout.Report, objects []Object) error {
	if slices.ContainsFunc(objects, func(object Object) bool { return object.Missing }) {
		return nil
	}
	if err := obstacleAmong(objects); err != nil || report.Health.Phase != rollout.Refused {
		return err
	}
	failed := where(objects, func(object Object) bool { return object.Reason == report.Health.Reason })
	return &RefusedError{report.Health.Reason, failed, report.Health.Message}
}

// pollDelay is short while an object may be missing, and grows with the wait for its old UID.
func (s *session) pollDelay() time.Duration {
	delay := time.Second
	for _, record := range where(s.records, func(record v1alpha1.ObjectStatus) bool { return record.InFlight() }) {
		delay = min(delay, max(time.Since(record.Replacement.StartedAt.Time)/20, 100*time.Millisecond))
	}
	return delay
}

package force

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/refusal"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

const (
	// rescueTime is how long Do goes on past its context, to put back an object whose old one has gone.
	rescueTime = 5 * time.Second
	// idleDelay is for a wait that watches should end. One that has broken must not make it endless.
	idleDelay = 10 * time.Second
)

// Do carries out the request, and returns once it is Done, refused or held. A replacement includes
// its follow-up, such as the delete of old Pods once the new ones are ready.
//
// If ctx ends first, no further delete is sent, and the objects that can be put back at once are.
// The error is then an [*UnfinishedError], and the same request finishes the rest later.
func (r Request) Do(ctx context.Context) (Result, error) {
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	s, err := r.start(ctx)
	if err != nil {
		return Result{}, err
	}
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer s.runner.Cache.Close()
	woken := make(chan struct{}, 1)
	follower := tenant.NewWatches(watching).Follower(func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	})
	var all Result
	for ctx.Err() == nil {
		// Most requests end in one step, and need no watch. A Job's result can be gone before a second.
		if s.stepped || r.waitForHealth {
			s.runner.Cache.Follower = follower
		}
		first := !s.stepped
		delay, err := s.stepInto(ctx, &all)
		if all.Done || ctx.Err() == nil && s.endsWith(all, err) {
			return all, err
		}
		if !first {
			select {
			case <-ctx.Done():
			case <-woken:
			case <-time.After(cmp.Or(delay, idleDelay)):
			}
		}
	}
	return s.giveUp(ctx, all)
}

// stepInto adds a step to the result of all so far.
func (s *session) stepInto(ctx context.Context, all *Result) (time.Duration, error) {
	result, delay, err := s.step(ctx)
	if result.Objects == nil && !result.Done {
		return time.Second, err
	}
	if s.watch != nil {
		s.watch(result)
	}
	for i, object := range result.Objects {
		if ctx.Err() != nil && object.Reason == v1alpha1.ReasonRetrying && i < len(all.Objects) && all.Objects[i].Missing == object.Missing {
			// What it was waiting for says more than that the time ran out during a request.
			result.Objects[i].Reason, result.Objects[i].Message = cmp.Or(all.Objects[i].Reason, object.Reason), cmp.Or(all.Objects[i].Message, object.Message)
		}
		// An object that a watch shows to be unchanged is not read again.
		if object.Live == nil && i < len(all.Objects) && all.Objects[i].UID == object.UID && !object.Missing {
			result.Objects[i].Live = all.Objects[i].Live
		}
	}
	result.Events = append(all.Events, result.Events...)
	if *all = result; err != nil {
		delay = time.Second
	}
	return delay, err
}

// endsWith reports whether Do returns after a step. An outage is waited out once the work has begun.
func (s *session) endsWith(result Result, err error) bool {
	_, refused := errors.AsType[*RefusedError](err)
	_, held := errors.AsType[*HeldError](err)
	if err != nil {
		return refused || held || !s.stepped || !refusal.Transient(err)
	}
	return s.skipsHandover && slices.ContainsFunc(result.Objects, isHandingOver) && !slices.ContainsFunc(result.Objects, func(object Object) bool {
		return object.phase != rollout.Synced && !isHandingOver(object)
	})
}

func isHandingOver(object Object) bool { return object.Reason == v1alpha1.ReasonHandingOver }

func (s *session) giveUp(ctx context.Context, all Result) (Result, error) {
	if slices.ContainsFunc(s.records, func(record v1alpha1.ObjectStatus) bool { return record.InFlight() }) {
		rescue, cancel := context.WithTimeout(context.WithoutCancel(ctx), rescueTime)
		defer cancel()
		s.sync = s.runner.Finish
		// What is still missing afterwards is in the error.
		_, _ = s.stepInto(rescue, &all)
	}
	if all.Done {
		return all, nil
	}
	return all, &UnfinishedError{where(all.Objects, func(object Object) bool { return object.phase >= rollout.Working }), ctx.Err()}
}

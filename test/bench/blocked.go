package main

import (
	"context"
	"fmt"
	"log"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// probes is how many replacements are timed in a run. One alone is too short to be steady.
const probes = 5

func (b *bench) blockedRow(ctx context.Context) error {
	if err := b.operator.restart(ctx); err != nil {
		return err
	}
	count := b.scaled(500)
	var usual, blocked samples
	for run := range b.runs {
		without, with, err := b.blockedOnce(ctx, count)
		if err != nil {
			return err
		}
		log.Printf("blocked, run %d: usually %s, now %s", run+1, duration(without.median()), duration(with.median()))
		usual, blocked = append(usual, without...), append(blocked, with...)
	}
	b.report.addRatio(fmt.Sprintf("One replacement beside %d blocked deletions, against none", count), blocked, usual, 2)
	return nil
}

// blockedOnce gives each blocked deletion a ForceSync of its own, in the namespace of the timed one:
// that way they could take up every worker, and they share its watches.
func (b *bench) blockedOnce(ctx context.Context, count int) (usual, blocked samples, err error) {
	namespace, err := b.newNamespace(ctx)
	if err != nil {
		return nil, nil, err
	}
	if usual, err = b.probe(ctx, set{namespace: namespace, name: "before", size: 1}); err != nil {
		return nil, nil, err
	}

	stuck := setsIn(namespace, count, 1)
	if err := b.block(ctx, stuck); err != nil {
		return nil, nil, err
	}
	if blocked, err = b.probe(ctx, set{namespace: namespace, name: "beside", size: 1}); err != nil {
		return nil, nil, err
	}
	if err := b.unblock(ctx, stuck); err != nil {
		return nil, nil, err
	}
	return usual, blocked, b.empty(ctx, namespace)
}

func (b *bench) probe(ctx context.Context, s set) (samples, error) {
	var times samples
	for version := 1; version <= 1+probes; version++ {
		seconds, err := b.timedSync(ctx, version, s)
		if err != nil {
			return nil, err
		}
		times = append(times, seconds)
	}
	// The first version was the install.
	return times[1:], nil
}

func (b *bench) block(ctx context.Context, sets []set) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := b.timedSync(ctx, 1, sets...); err != nil {
		return err
	}
	if err := inParallel(sets, func(s set) error { return b.hold(ctx, s) }); err != nil {
		return err
	}
	return b.syncUntil(ctx, v1alpha1.ReasonWaitingForDeletion, 2, sets...)
}

func (b *bench) unblock(ctx context.Context, sets []set) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := inParallel(sets, func(s set) error { return b.release(ctx, s.namespace, s.objectNames()[0]) }); err != nil {
		return err
	}
	if err := b.awaitReason(ctx, v1alpha1.ReasonReady, 2, sets...); err != nil {
		return err
	}
	return b.verify(ctx, 2, sets...)
}

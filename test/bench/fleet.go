package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"
)

const idleTime = 10 * time.Second

// fleetRun is what one run of many small ForceSyncs showed.
type fleetRun struct {
	seconds       float64
	peakMiB       float64
	idleWrites    int
	restartWrites int
}

func (b *bench) fleetRow(ctx context.Context) error {
	small := b.scaled(10)
	var smallTimes, largeTimes, peaks samples
	var idleWrites, restartWrites int
	for run := range b.runs {
		few, err := b.fleetOnce(ctx, small)
		if err != nil {
			return err
		}
		many, err := b.fleetOnce(ctx, 10*small)
		if err != nil {
			return err
		}
		log.Printf("fleet, run %d: %+v, then %+v", run+1, few, many)
		smallTimes, largeTimes = append(smallTimes, few.seconds), append(largeTimes, many.seconds)
		peaks = append(peaks, many.peakMiB)
		idleWrites += few.idleWrites + many.idleWrites
		restartWrites += few.restartWrites + many.restartWrites
	}
	title := fmt.Sprintf("%d ForceSyncs of 5 objects in %d namespaces", 100*small, 10*small)
	b.report.addRatio(fmt.Sprintf("%s: time to converge, against %d", title, 10*small), largeTimes, smallTimes, 12)
	peak := slices.Max(peaks)
	b.report.add("The same: highest resident memory in any run", fmt.Sprintf("%.0f MiB", peak), "under 200 MiB", peak < 200)
	b.report.add(fmt.Sprintf("The same: writes in %s once converged", idleTime), fmt.Sprint(idleWrites), "none", idleWrites == 0)
	b.report.add("The same: writes to targets after a restart", fmt.Sprint(restartWrites), "none", restartWrites == 0)
	return nil
}

func (b *bench) fleetOnce(ctx context.Context, namespaceCount int) (run fleetRun, err error) {
	// A new process, so that the peak of its memory belongs to this run.
	if err := b.operator.restart(ctx); err != nil {
		return run, err
	}
	var namespaces []string
	var sets []set
	for range namespaceCount {
		namespace, err := b.newNamespace(ctx)
		if err != nil {
			return run, err
		}
		namespaces, sets = append(namespaces, namespace), append(sets, setsIn(namespace, 10, 5)...)
	}
	if run.seconds, err = b.timedSync(ctx, 1, sets...); err != nil {
		return run, err
	}

	idle, err := b.writesDuring(ctx, func() error {
		time.Sleep(idleTime)
		return nil
	})
	if err != nil {
		return run, err
	}
	firstPeak, err := b.operator.peakMiB()
	if err != nil {
		return run, err
	}

	restart, err := b.writesDuring(ctx, func() error {
		if err := b.operator.restart(ctx); err != nil {
			return err
		}
		return b.operator.awaitPasses(ctx, len(sets))
	})
	if err != nil {
		return run, err
	}
	secondPeak, err := b.operator.peakMiB()
	if err != nil {
		return run, err
	}
	run.peakMiB, run.idleWrites, run.restartWrites = max(firstPeak, secondPeak), idle.all, restart.toTargets
	return run, b.empty(ctx, namespaces...)
}

// writesDuring counts from a quiet server before the work to a quiet server after it.
func (b *bench) writesDuring(ctx context.Context, work func() error) (writes, error) {
	before, err := b.awaitQuiet(ctx)
	if err != nil {
		return writes{}, err
	}
	if err := work(); err != nil {
		return writes{}, err
	}
	after, err := b.awaitQuiet(ctx)
	return writes{all: after.all - before.all, toTargets: after.toTargets - before.toTargets}, err
}

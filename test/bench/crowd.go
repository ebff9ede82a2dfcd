package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const setsPerNamespace = 100

// crowdRow grows one operator's load to 10,000 ForceSyncs, once, and leaves them there.
func (b *bench) crowdRow(ctx context.Context) error {
	alone, err := b.restarts(ctx)
	if err != nil {
		return err
	}
	tenth := b.scaled(10)
	firstCPU, err := b.addCrowd(ctx, tenth)
	if err != nil {
		return err
	}
	restCPU, err := b.addCrowd(ctx, 9*tenth)
	if err != nil {
		return err
	}
	firstPeak, err := b.operator.peakMiB()
	if err != nil {
		return err
	}
	count := 10 * tenth * setsPerNamespace
	b.report.addRatio(fmt.Sprintf("%d ForceSyncs of 3 objects: CPU time for each, against %d", count, count/10),
		samples{(firstCPU + restCPU) / float64(count)}, samples{firstCPU / float64(count/10)}, 1.3)
	among, err := b.restarts(ctx)
	if err != nil {
		return err
	}
	b.report.addRatio("The same: an absent object is back after a restart, against one ForceSync", among, alone, 3)
	if err := b.operator.awaitPasses(ctx, count); err != nil {
		return err
	}
	secondPeak, err := b.operator.peakMiB()
	b.report.add("The same: highest resident memory, before and after the restart", fmt.Sprintf("%.0f and %.0f MiB", firstPeak, secondPeak),
		"at most 400 MiB", max(firstPeak, secondPeak) <= 400)
	return err
}

// addCrowd returns the seconds of CPU time that the operator takes to converge more ForceSyncs.
func (b *bench) addCrowd(ctx context.Context, namespaces int) (float64, error) {
	before, err := b.operator.cpuSeconds()
	if err != nil {
		return 0, err
	}
	var sets []set
	for range namespaces {
		namespace, err := b.newNamespace(ctx)
		if err != nil {
			return 0, err
		}
		sets = append(sets, setsIn(namespace, setsPerNamespace, 3)...)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	if err := b.syncUntil(ctx, v1alpha1.ReasonReady, 1, sets...); err != nil {
		return 0, err
	}
	after, err := b.operator.cpuSeconds()
	log.Printf("crowd: %d more ForceSyncs took %s of the operator's CPU time", len(sets), duration(after-before))
	return after - before, err
}

// restarts kills the operator in the middle of a replacement, once for each run. It returns the seconds from
// the sync of the next one's cache until the object is back.
func (b *bench) restarts(ctx context.Context) (times samples, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	namespace, err := b.newNamespace(ctx)
	if err != nil {
		return nil, err
	}
	s := set{namespace: namespace, name: "settings", size: 1}
	if err := errors.Join(b.operator.restart(ctx), b.syncUntil(ctx, v1alpha1.ReasonReady, 1, s)); err != nil {
		return nil, err
	}
	for run := range b.runs {
		seconds, err := b.restartOnce(ctx, s, run+2)
		if err != nil {
			return nil, err
		}
		log.Printf("restart, run %d: back after %s", run+1, duration(seconds))
		times = append(times, seconds)
	}
	return times, nil
}

func (b *bench) restartOnce(ctx context.Context, s set, version int) (float64, error) {
	if err := errors.Join(b.hold(ctx, s), b.syncUntil(ctx, v1alpha1.ReasonWaitingForDeletion, version, s)); err != nil {
		return 0, err
	}
	// The status is written before the delete is sent.
	configMaps, name, terminating := b.clientset.CoreV1().ConfigMaps(s.namespace), s.objectNames()[0], &corev1.ConfigMap{}
	err := wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(ctx context.Context) (_ bool, err error) {
		terminating, err = configMaps.Get(ctx, name, metav1.GetOptions{})
		return terminating.DeletionTimestamp != nil, err
	})
	b.operator.stop()
	if err := errors.Join(err, b.release(ctx, s.namespace, name)); err != nil {
		return 0, err
	}
	events, err := configMaps.Watch(ctx, metav1.ListOptions{ResourceVersion: terminating.ResourceVersion})
	if err != nil {
		return 0, err
	}
	back := make(chan time.Time, 1)
	go func() {
		_, _ = watchtools.UntilWithoutRetry(ctx, events, func(event watch.Event) (bool, error) { return event.Type == watch.Added, nil })
		back <- time.Now()
	}()
	if err := b.operator.restart(ctx); err != nil {
		return 0, err
	}
	backAt := <-back
	if err := errors.Join(b.awaitReason(ctx, v1alpha1.ReasonReady, version, s), b.verify(ctx, version, s)); err != nil {
		return 0, err
	}
	syncedAt, err := b.operator.syncedAt()
	return backAt.Sub(syncedAt).Seconds(), err
}

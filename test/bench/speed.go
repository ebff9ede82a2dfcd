package main

import (
	"context"
	"fmt"
	"log"
	"time"
)

// race is a replacement that every tool makes, with ForceSync's targets as multiples of Flux's figures.
type race struct {
	title         string
	objects       int
	hold          time.Duration
	timeTarget    float64
	absenceTarget float64
	// commandTarget is that of kubectl forcesync apply, as a multiple of the time of kubectl apply --force.
	commandTarget float64
}

func (b *bench) replaceRow(ctx context.Context) error {
	objects := b.scaled(200)
	return b.compare(ctx, race{title: fmt.Sprint(objects), objects: objects, timeTarget: 0.85, absenceTarget: 0.02, commandTarget: 0.15})
}

func (b *bench) finalizersRow(ctx context.Context) error {
	objects, hold := b.scaled(40), 500*time.Millisecond
	title := fmt.Sprintf("%d, each held %s by a finalizer", objects, hold)
	return b.compare(ctx, race{title: title, objects: objects, hold: hold, timeTarget: 0.06, absenceTarget: 0.004})
}

func (b *bench) compare(ctx context.Context, r race) (err error) {
	tools := map[string]tool{}
	for _, name := range b.tools {
		if tools[name], err = b.newTool(ctx, name); err != nil {
			return err
		}
	}
	totals, absences := map[string]samples{}, map[string]samples{}
	for run := range b.runs {
		for turn := range b.tools {
			// Each run starts with another tool, so that none always follows the same one.
			name := b.tools[(run+turn)%len(b.tools)]
			total, absence, err := b.replaceOnce(ctx, tools[name], r)
			if err != nil {
				return fmt.Errorf("%s: %w", toolTitles[name], err)
			}
			log.Printf("%s, run %d, %s: total %s, p99 absence %s", r.title, run+1, toolTitles[name], duration(total), duration(absence))
			totals[name] = append(totals[name], total)
			absences[name] = append(absences[name], absence)
		}
	}
	b.report.comparisons = append(b.report.comparisons, comparison{title: r.title + ": total time", byTool: totals, target: r.timeTarget})
	if r.absenceTarget > 0 {
		b.report.comparisons = append(b.report.comparisons, comparison{title: r.title + ": p99 absence", byTool: absences, target: r.absenceTarget})
	}
	if r.commandTarget > 0 && totals[commandTool] != nil && totals[applyTool] != nil {
		b.report.addRatio(r.title+": forcesync apply against apply --force", totals[commandTool], totals[applyTool], r.commandTarget)
	}
	return nil
}

func (b *bench) replaceOnce(ctx context.Context, sync tool, r race) (total, p99Absence float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	namespace, err := b.newNamespace(ctx)
	if err != nil {
		return 0, 0, err
	}
	s := set{namespace: namespace, name: "settings", size: r.objects}
	if _, err := b.timed(ctx, func(ctx context.Context) error { return sync(ctx, s, 1) }); err != nil {
		return 0, 0, fmt.Errorf("install: %w", err)
	}
	if r.hold > 0 {
		if err := b.hold(ctx, s); err != nil {
			return 0, 0, err
		}
	}
	awaitAbsences, err := b.observe(ctx, s, r.hold)
	if err != nil {
		return 0, 0, err
	}
	if total, err = b.timed(ctx, func(ctx context.Context) error { return sync(ctx, s, 2) }); err != nil {
		return 0, 0, err
	}
	if err := b.verify(ctx, 2, s); err != nil {
		return 0, 0, err
	}
	absences, err := awaitAbsences()
	if err != nil {
		return 0, 0, err
	}
	return total, samples(absences).percentile(99), b.empty(ctx, namespace)
}

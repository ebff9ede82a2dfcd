// Command bench measures ForceSync beside Flux's apply engine and kubectl, on one throwaway control
// plane, and prints Markdown tables. Run it from this directory, on Linux, with KUBEBUILDER_ASSETS set.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

var rows = map[string]func(*bench, context.Context) error{
	"replace":    (*bench).replaceRow,
	"latency":    (*bench).latencyRow,
	"held":       (*bench).heldRow,
	"hanging":    (*bench).hangingRow,
	"crowd":      (*bench).crowdRow,
	"finalizers": (*bench).finalizersRow,
	"helm":       (*bench).helmRow,
	"fleet":      (*bench).fleetRow,
	"large":      (*bench).largeRow,
	"blocked":    (*bench).blockedRow,
}

type settings struct {
	rows  []string
	tools []string
	runs  int
	size  float64
}

func main() {
	log.SetFlags(log.Ltime)
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	settings, err := parseFlags()
	if err == nil {
		err = run(settings)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (settings, error) {
	// The crowd comes last, because removing it would take minutes.
	allRows := []string{"replace", "latency", "finalizers", "helm", "fleet", "large", "blocked", "held", "hanging", "crowd"}
	allTools := []string{forceSyncTool, commandTool, fluxTool, applyTool, replaceTool}
	rowList := flag.String("rows", strings.Join(allRows, ","), "the rows to measure")
	toolList := flag.String("tools", strings.Join(allTools, ","), "the tools to compare in the rows replace, latency and finalizers")
	runs := flag.Int("runs", 5, "the number of runs behind each median")
	size := flag.Float64("size", 1, "the share of the full object counts; less than 1 is for trying things out")
	flag.Parse()

	if *runs < 1 || *size <= 0 || *size > 1 || flag.NArg() > 0 {
		return settings{}, errors.New("-runs must be at least 1, -size above 0 and at most 1, and there are no arguments")
	}
	pickedRows, rowErr := pick("-rows", *rowList, allRows)
	pickedTools, toolErr := pick("-tools", *toolList, allTools)
	return settings{rows: pickedRows, tools: pickedTools, runs: *runs, size: *size}, errors.Join(rowErr, toolErr)
}

func pick(flagName, list string, known []string) ([]string, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%s: %q is not one of %s", flagName, name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(known, func(name string) bool { return !slices.Contains(names, name) }), nil
}

// scaled shrinks a count of the full benchmark by -size.
func (s settings) scaled(count int) int {
	return max(1, int(float64(count)*s.size))
}

func run(settings settings) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	b := &bench{settings: settings}
	defer func() { err = errors.Join(err, b.stop()) }()
	if err := b.start(ctx); err != nil {
		return err
	}
	// Rows that were measured are worth printing even if a later one fails.
	defer func() { fmt.Print(b.report.markdown(settings)) }()
	for _, name := range settings.rows {
		if err := rows[name](b, ctx); err != nil {
			return fmt.Errorf("row %s: %w", name, err)
		}
	}
	return nil
}

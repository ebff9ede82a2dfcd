package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
)

type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// percentile is by nearest rank, so the 99th of fewer than 100 samples is the highest.
func (s samples) percentile(percent float64) float64 {
	rank := int(math.Ceil(percent * float64(len(s)) / 100))
	return slices.Sorted(slices.Values(s))[rank-1]
}

// comparison is one figure of every tool, in seconds.
type comparison struct {
	title  string
	byTool map[string]samples
	// target is the highest ratio of ForceSync to Flux that counts as met.
	target float64
}

func (c comparison) cells(tools []string) []string {
	cells := []string{c.title}
	for _, name := range tools {
		cells = append(cells, duration(c.byTool[name].median()))
	}
	ratio, result := "", "not compared"
	if ours, flux := c.byTool[forceSyncTool], c.byTool[fluxTool]; ours != nil && flux != nil {
		times := ours.median() / flux.median()
		ratio, result = fmt.Sprintf("%.3g ×", times), verdict(times <= c.target)
	}
	return append(cells, ratio, fmt.Sprintf("at most %g ×", c.target), result)
}

type report struct {
	kubernetes  string
	comparisons []comparison
	scale       [][]string
}

func (r *report) add(title, measured, target string, met bool) {
	r.scale = append(r.scale, []string{title, measured, target, verdict(met)})
}

func (r *report) addRatio(title string, measured, base samples, target float64) {
	ratio := measured.median() / base.median()
	figures := fmt.Sprintf("%s against %s: %.3g ×", duration(measured.median()), duration(base.median()), ratio)
	r.add(title, figures, fmt.Sprintf("at most %g ×", target), ratio <= target)
}

func (r *report) markdown(s settings) string {
	header := []string{"Immutable ConfigMaps"}
	for _, name := range s.tools {
		header = append(header, toolTitles[name])
	}
	var speed [][]string
	for _, c := range r.comparisons {
		speed = append(speed, c.cells(s.tools))
	}
	return fmt.Sprintf("Kubernetes %s on %s/%s with %d cores. Times are medians; runs: %d.\n", r.kubernetes, runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), s.runs) +
		table(append(header, "ForceSync ÷ Flux", "Target", "Result"), speed) +
		table([]string{"Other rows", "Measured", "Target", "Result"}, r.scale)
}

func table(header []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var text strings.Builder
	for _, cells := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		fmt.Fprintf(&text, "\n| %s |", strings.Join(cells, " | "))
	}
	return text.String() + "\n"
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}

func duration(seconds float64) string {
	if seconds < 0.01 {
		return fmt.Sprintf("%.1f ms", seconds*1000)
	}
	if seconds < 1 {
		return fmt.Sprintf("%.0f ms", seconds*1000)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

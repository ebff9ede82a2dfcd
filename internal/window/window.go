// Package window says when replacements may start.
package window

import (
	"fmt"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// Calendar is a set of recurring windows. An empty one is always open.
type Calendar []window

type window struct {
	schedule cron.Schedule
	zone     *time.Location
	duration time.Duration
}

// Parse checks and compiles windows.
func Parse(windows []v1alpha1.Window) (Calendar, error) {
	var calendar Calendar
	for i, spec := range windows {
		zone, err := time.LoadLocation(spec.TimeZone)
		if err != nil || zone == time.Local {
			return nil, fmt.Errorf("spec.force.windows[%d].timeZone %q is not an IANA time zone such as Europe/Berlin", i, spec.TimeZone)
		}
		schedule, err := cron.ParseStandard(spec.Schedule)
		if err != nil {
			return nil, fmt.Errorf("spec.force.windows[%d].schedule %q is not a cron schedule: %w", i, spec.Schedule, err)
		}
		// A leap year, so that 29 February is a date that comes.
		if schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, zone)).IsZero() {
			return nil, fmt.Errorf("spec.force.windows[%d].schedule %q names a date that never comes", i, spec.Schedule)
		}
		calendar = append(calendar, window{schedule, zone, time.Duration(spec.DurationSeconds) * time.Second})
	}
	return calendar, nil
}

// Open reports whether a window is open at now and, if none is, when the next one opens.
func (c Calendar) Open(now time.Time) (open bool, next time.Time) {
	for _, w := range c {
		opens := w.next(now.Add(-w.duration).In(w.zone))
		switch {
		case opens.IsZero():
		case !opens.After(now):
			return true, time.Time{}
		case next.IsZero() || opens.Before(next):
			next = opens
		}
	}
	return len(c) == 0, next
}

// next is the schedule's Next, except that an hour which the clocks skip comes when they have moved.
func (w window) next(after time.Time) time.Time {
	opens := w.schedule.Next(after)
	for at := after; ; {
		_, moved := at.ZoneBounds()
		if moved.IsZero() || !opens.IsZero() && !moved.Before(opens) || moved.Year() > after.Year()+5 {
			return opens
		}
		_, before := at.Zone()
		_, since := moved.Zone()
		unmoved := w.schedule.Next(moved.Add(-time.Second).In(time.FixedZone("", before)))
		if !unmoved.IsZero() && unmoved.Sub(moved) < time.Duration(since-before)*time.Second {
			return moved
		}
		at = moved
	}
}

package window

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestOpen(t *testing.T) {
	nightly := v1alpha1.Window{Schedule: "0 2 * * *", DurationSeconds: 3600, TimeZone: "UTC"}
	berlin := v1alpha1.Window{Schedule: "0 4 * * *", DurationSeconds: 3600, TimeZone: "Europe/Berlin"}
	skipped := v1alpha1.Window{Schedule: "30 2 * * *", DurationSeconds: 3600, TimeZone: "Europe/Berlin"}
	overnight := v1alpha1.Window{Schedule: "0 23 * * *", DurationSeconds: 7200, TimeZone: "UTC"}
	for name, c := range map[string]struct {
		windows   []v1alpha1.Window
		now, next string
	}{
		"no windows":                {nil, "2026-01-10T12:00:00Z", ""},
		"the first second":          {[]v1alpha1.Window{nightly}, "2026-01-10T02:00:00Z", ""},
		"the last second":           {[]v1alpha1.Window{nightly}, "2026-01-10T02:59:59Z", ""},
		"the second after":          {[]v1alpha1.Window{nightly}, "2026-01-10T03:00:00Z", "2026-01-11T02:00:00Z"},
		"across midnight":           {[]v1alpha1.Window{overnight}, "2026-01-11T00:30:00Z", ""},
		"winter time":               {[]v1alpha1.Window{berlin}, "2026-01-10T00:00:00Z", "2026-01-10T04:00:00+01:00"},
		"the day that clocks move":  {[]v1alpha1.Window{berlin}, "2026-03-29T00:00:00Z", "2026-03-29T04:00:00+02:00"},
		"the hour that is skipped":  {[]v1alpha1.Window{skipped}, "2026-03-28T12:00:00Z", "2026-03-29T03:00:00+02:00"},
		"open after the skip":       {[]v1alpha1.Window{skipped}, "2026-03-29T01:59:00Z", ""},
		"closed after the skip":     {[]v1alpha1.Window{skipped}, "2026-03-29T02:00:00Z", "2026-03-30T02:30:00+02:00"},
		"the hour that is repeated": {[]v1alpha1.Window{skipped}, "2026-10-24T12:00:00Z", "2026-10-25T02:30:00+02:00"},
		"summer time":               {[]v1alpha1.Window{berlin}, "2026-07-10T02:00:00Z", ""},
		"the same hour in UTC":      {[]v1alpha1.Window{berlin}, "2026-07-10T04:00:00Z", "2026-07-11T04:00:00+02:00"},
		"open in winter time":       {[]v1alpha1.Window{berlin}, "2026-01-10T03:00:00Z", ""},
		"the second of two":         {[]v1alpha1.Window{nightly, {Schedule: "@daily", DurationSeconds: 3600}}, "2026-01-10T00:00:00Z", ""},
		"the sooner of two":         {[]v1alpha1.Window{nightly, overnight}, "2026-01-10T12:00:00Z", "2026-01-10T23:00:00Z"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			calendar, err := Parse(c.windows)
			g.Expect(err).NotTo(HaveOccurred())
			now, err := time.Parse(time.RFC3339, c.now)
			g.Expect(err).NotTo(HaveOccurred())

			open, next := calendar.Open(now)
			g.Expect(open).To(Equal(c.next == ""))
			if !open {
				g.Expect(next.Format(time.RFC3339)).To(Equal(c.next))
			}
		})
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for fault, window := range map[string]v1alpha1.Window{
		`"Mars/Olympus" is not an IANA time zone`:    {Schedule: "0 2 * * *", TimeZone: "Mars/Olympus"},
		`"Local" is not an IANA time zone`:           {Schedule: "0 2 * * *", TimeZone: "Local"},
		`"0 25 * * *" is not a cron schedule`:        {Schedule: "0 25 * * *", TimeZone: "UTC"},
		`"0 0 30 2 *" names a date that never comes`: {Schedule: "0 0 30 2 *", TimeZone: "UTC"},
	} {
		_, err := Parse([]v1alpha1.Window{window})
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(fault)))
	}
}

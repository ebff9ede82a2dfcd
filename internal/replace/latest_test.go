package replace

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestNewObjectFollowsWhatOthersChangeOnTheOldOne(t *testing.T) {
	const rehearsed = "metadata: {labels: {team: a}}, spec: {replicas: 2}"
	// An empty want means that the rehearsed object stands.
	for name, test := range map[string]struct{ declared, latest, want string }{
		"nothing":            {latest: rehearsed},
		"replicas":           {latest: "metadata: {labels: {team: a}}, spec: {replicas: 6}", want: "metadata: {labels: {team: a}}, spec: {replicas: 6}"},
		"scaled to zero":     {latest: "metadata: {labels: {team: a}}, spec: {replicas: 0}", want: "metadata: {labels: {team: a}}, spec: {replicas: 0}"},
		"only metadata seen": {latest: "metadata: {labels: {team: b}}", want: "metadata: {labels: {team: b}}, spec: {replicas: 2}"},
		"label swapped":      {latest: "metadata: {labels: {tier: b}}", want: "metadata: {labels: {tier: b}}, spec: {replicas: 2}"},
		"annotation added": {
			latest: "metadata: {labels: {team: a}, annotations: {note: b}}", want: "metadata: {labels: {team: a}, annotations: {note: b}}, spec: {replicas: 2}",
		},
		"declared values": {declared: rehearsed, latest: "metadata: {labels: {team: b}}, spec: {replicas: 6}"},
		"other fields":    {latest: "metadata: {labels: {team: a}, finalizers: [a]}, spec: {replicas: 2, paused: true}"},
		"bookkeeping": {
			latest: "metadata: {labels: {team: a}, annotations: {deployment.kubernetes.io/revision: '2', kubectl.kubernetes.io/last-applied-configuration: a}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			entry := &Entry{Old: objectWith(t, rehearsed), New: objectWith(t, rehearsed), Declared: objectWith(t, test.declared)}

			fresh := upToDate(entry, objectWith(t, test.latest))

			if test.want == "" {
				g.Expect(fresh).To(BeNil())
			} else {
				g.Expect(fresh.New).To(Equal(objectWith(t, test.want)))
			}
			g.Expect(entry.New).To(Equal(objectWith(t, rehearsed)), "the rehearsed object is the fallback")
		})
	}
}

func TestOnlyTheOldObjectCountsAsItsLatestState(t *testing.T) {
	old, later := objectWith(t, "metadata: {uid: old}"), objectWith(t, "metadata: {uid: old, labels: {team: b}}")
	replacement := &Replacement{entry: Entry{Old: old}}

	replacement.see(later)
	replacement.see(objectWith(t, "metadata: {uid: newcomer}"))
	replacement.see(nil)

	NewWithT(t).Expect(replacement.latest).To(Equal(later))
}

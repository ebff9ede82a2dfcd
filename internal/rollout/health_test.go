package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestFirstStatusIsAwaitedUnlessTheKindGetsNone(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	object := func(kind string, age time.Duration, status map[string]any) *unstructured.Unstructured {
		live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": kind, "status": status}}
		live.SetCreationTimestamp(metav1.NewTime(now.Add(-age)))
		return live
	}
	fresh, ignored := object("Database", 10*time.Second, nil), object("Database", time.Minute, nil)
	answered := object("Database", time.Second, map[string]any{"phase": "Running"})
	type objects = []*unstructured.Unstructured
	for name, test := range map[string]struct {
		seen   objects
		awaits bool
	}{
		"new":                        {objects{fresh}, true},
		"old":                        {objects{ignored}, false},
		"answered":                   {objects{answered}, false},
		"from the future":            {objects{object("Database", -time.Hour, nil)}, false},
		"the kind gets none":         {objects{ignored, fresh}, false},
		"another kind gets none":     {objects{object("Monitor", time.Minute, nil), fresh}, true},
		"its controller is back":     {objects{ignored, answered, fresh}, true},
		"one object goes unanswered": {objects{answered, ignored, fresh}, true},
	} {
		var memory FirstStatus
		var until, want time.Time
		for _, live := range test.seen {
			until = memory.awaitedUntil(live, now)
		}
		if test.awaits {
			want = now.Add(20 * time.Second)
		}
		NewWithT(t).Expect(until).To(BeTemporally("==", want), name)
	}
}

func TestLargeSetThatWaitsAsksSeldom(t *testing.T) {
	g, start := NewWithT(t), time.Unix(1e9, 0)
	asked := func(ahead int) (times int) {
		for q := (inquiry{since: start, askedAt: start}); q.next(ahead).Sub(start) < time.Hour; q.askedAt = q.next(ahead) {
			times++
		}
		return times
	}
	total := 0
	for ahead := range 2000 {
		total += asked(ahead)
	}
	g.Expect(asked(0)).To(BeNumerically("~", 65, 5), "the first is asked about once a minute")
	g.Expect(total).To(BeNumerically("<", 3600))
}

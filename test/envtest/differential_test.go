package envtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var (
	differentialSeed  = flag.Uint64("differential.seed", 1, "the seed of TestDifferential's schemas and edits")
	differentialEdits = flag.Int("differential.edits", 200, "how many edits TestDifferential makes")
	differentialOnly  = flag.Int("differential.only", -1, "the number of the one edit that TestDifferential replays")
)

const (
	editsPerSchema = 10
	editsPerBatch  = 100
	// retryPatience is how long a batch waits once all that is left of it is Retrying.
	retryPatience = 5 * time.Second
)

// trial is one edit of one object, which has a ForceSync of the same name.
type trial struct {
	ruling
	number                 int
	schema                 shape
	before, after          *unstructured.Unstructured
	theirLabel, theirField bool

	fs *forceSync
	// old is the object just before the edit, and seen the ForceSync when its batch last came to rest.
	old  *unstructured.Unstructured
	seen *v1alpha1.ForceSync
}

// TestDifferential edits custom resources of random schemas, and compares what the operator does
// with what the API server allows: nothing that could be updated is deleted, and nothing is Ready
// with other content than its manifest's.
func TestDifferential(t *testing.T) {
	t.Parallel()
	first, end := 0, *differentialEdits
	if *differentialOnly >= 0 {
		first, end = *differentialOnly, *differentialOnly+1
	}
	for ; first < end; first += editsPerBatch {
		t.Run(fmt.Sprint("from=", first), func(t *testing.T) {
			// Batches take turns, each with its own operator, so a long run is no heavier than a short one.
			h := newHarness(t, runAlone(), withoutOperator())
			var trials []*trial
			for number := first; number < min(first+editsPerBatch, end); number++ {
				c := h.newTrial(number)
				if number == first || number%editsPerSchema == 0 {
					h.apply("user", twoVersionCRD(c.before.GetKind(), c.schema))
				}
				trials = append(trials, c)
			}
			h.runTrials(trials)
		})
	}
}

// newTrial depends on the seed and the number alone, so that one trial can be replayed.
func (h *harness) newTrial(number int) *trial {
	family := number / editsPerSchema
	schema := generator{rand.New(rand.NewPCG(*differentialSeed, uint64(2*family)))}.specShape()
	g := generator{rand.New(rand.NewPCG(*differentialSeed, uint64(2*number+1)))}
	manifest := func(version string, spec map[string]any) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": h.namespace + ".example.invalid/" + version, "kind": fmt.Sprint("Shape", family), "spec": spec,
			"metadata": map[string]any{"namespace": h.namespace, "name": fmt.Sprint("edit-", number), "labels": map[string]any{"spare": "yes"}},
		}}
	}
	spec := g.value(schema).(map[string]any)
	spec["spare"] = int64(1)
	version, edited := "v1", g.edited(spec, schema)
	if g.oneIn(8) {
		version = "v2"
		if g.oneIn(2) {
			edited["added"] = int64(2)
		}
	}
	return &trial{
		number: number, schema: schema, before: manifest("v1", spec), after: manifest(version, edited),
		theirLabel: g.oneIn(4), theirField: g.oneIn(4) && !frozen(schema),
	}
}

func (h *harness) runTrials(trials []*trial) {
	for _, c := range trials {
		h.mapping(c.before.GroupVersionKind().GroupKind(), "v1")
	}
	h.startOperator()
	for _, c := range trials {
		c.fs = h.syncNamed(c.before.GetName(), "readiness: Applied", toJSON(c.before))
	}
	trials = h.passing(trials, "the first sync", (*trial).readyFault)

	counts := map[string]int{}
	for _, c := range trials {
		c.ruling = h.judge(c)
		c.old = h.writeAsOther(c, c.live(c.before))
		c.fs.setManifests(toJSON(c.after))
		counts[string(c.verdict)]++
	}
	trials = h.passing(trials, "the edit", (*trial).editFault)
	for _, c := range trials {
		if c.reason() == v1alpha1.ReasonAwaitingApproval {
			h.t.Logf("edit %d is held: %s", c.number, conditionOf(c.seen, v1alpha1.ConditionReady).Message)
		}
	}
	h.t.Logf("verdicts: %v", counts)

	trials = slices.DeleteFunc(trials, func(c *trial) bool { return c.verdict != byApply && c.verdict != byPut })
	for _, c := range trials {
		c.editAgain(map[string]string{"spare": "yes", "knob": "yes"}, func(spec map[string]any) { spec["knob"] = int64(1) })
	}
	trials = h.passing(trials, "adding knob afterwards", (*trial).updateFault)
	for _, c := range trials {
		c.editAgain(nil, func(spec map[string]any) { delete(spec, "knob"); delete(spec, "spare") })
	}
	h.passing(trials, "dropping knob and spare afterwards", (*trial).updateFault)
}

// editAgain makes a change that no rule forbids, and expects the same change of the live spec.
func (c *trial) editAgain(labels map[string]string, change func(spec map[string]any)) {
	c.after.SetLabels(labels)
	if !frozen(c.schema) {
		change(c.after.Object["spec"].(map[string]any))
		change(c.spec)
	}
	c.fs.setManifests(toJSON(c.after))
}

// passing waits for the operator, reports the trials that have a fault, and returns the others.
func (h *harness) passing(trials []*trial, step string, faultOf func(*trial) string) []*trial {
	h.waitAtRest(trials)
	return slices.DeleteFunc(trials, func(c *trial) bool {
		fault := faultOf(c)
		if fault != "" {
			h.t.Errorf("%s: %s\nreplay: -differential.seed=%d -differential.only=%d\nschema: %s\nbefore: v1 %s\nafter: %s %s\n"+
				"another manager's label: %t, field: %t\nverdict: %s\n%s\noperator: %s: %.400s",
				step, fault, *differentialSeed, c.number, toJSON(c.schema), toJSON(c.before.Object["spec"]),
				c.after.GroupVersionKind().Version, toJSON(c.after.Object["spec"]), c.theirLabel, c.theirField,
				c.verdict, c.answers, c.reason(), conditionOf(c.seen, v1alpha1.ConditionReady).Message)
		}
		return fault != ""
	})
}

// waitAtRest also returns when no trial has come to rest for a while, and leaves those that haven't to their checks.
func (h *harness) waitAtRest(trials []*trial) {
	pending := slices.Clone(trials)
	for progress := time.Now(); len(pending) > 0; time.Sleep(pollInterval) {
		patience := retryPatience
		pending = slices.DeleteFunc(pending, func(c *trial) bool {
			if patience == waitTimeout {
				// The operator works roughly in order, so asking about later ones would only slow it down.
				return false
			}
			c.seen = c.fs.get()
			if c.readyFault() == "" || c.stalled() || c.reason() == v1alpha1.ReasonAwaitingApproval {
				progress = time.Now()
				return true
			}
			if c.reason() != v1alpha1.ReasonRetrying {
				patience = waitTimeout
			}
			return false
		})
		if time.Since(progress) > patience {
			break
		}
	}
	for _, c := range pending {
		c.seen = c.fs.get()
	}
}

func (c *trial) reason() string {
	if c.seen.Status.ObservedGeneration != c.seen.Generation {
		return "not observed"
	}
	return conditionOf(c.seen, v1alpha1.ConditionReady).Reason
}

func (c *trial) stalled() bool {
	return c.seen.Status.ObservedGeneration == c.seen.Generation && meta.IsStatusConditionTrue(c.seen.Status.Conditions, v1alpha1.ConditionStalled)
}

// live reads the object in the manifest's version. A missing one has no UID.
func (c *trial) live(manifest *unstructured.Unstructured) *unstructured.Unstructured {
	h, object := c.fs.h, identityOf(manifest)
	h.must(client.IgnoreNotFound(h.client.Get(h.ctx, client.ObjectKeyFromObject(object), object)))
	return object
}

// Each of the following says what is wrong, or returns "".

func (c *trial) readyFault() string {
	if c.reason() != v1alpha1.ReasonReady {
		return "it is " + c.reason() + ", not Ready"
	}
	return ""
}

func (c *trial) editFault() string {
	held := c.verdict == byCreate && c.reason() == v1alpha1.ReasonAwaitingApproval
	switch {
	case c.verdict == byApply || c.verdict == byPut:
		return c.updateFault()
	case c.verdict == byCreate && !held:
		return c.recreateFault()
	case c.live(c.before).GetResourceVersion() != c.old.GetResourceVersion():
		return "the object was touched"
	case held && !strings.Contains(conditionOf(c.seen, v1alpha1.ConditionReady).Message, ruleMessage):
		return "the hold gives no cause"
	case !held && !c.stalled():
		return "it is " + c.reason() + ", not Stalled"
	}
	return ""
}

func (c *trial) updateFault() string {
	live := c.live(c.after)
	want := live.DeepCopy()
	want.SetLabels(c.after.GetLabels())
	c.addTheirs(want)
	var managers []string
	for _, entry := range live.GetManagedFields() {
		if entry.Manager != "other" {
			managers = append(managers, entry.Manager+"/"+string(entry.Operation))
		}
	}
	switch {
	case live.GetUID() != c.old.GetUID():
		return "it was deleted, though it could be updated"
	case c.contentFault(live) != "":
		return c.contentFault(live)
	case toJSON(live) != toJSON(want):
		return fmt.Sprintf("a label or another manager's field is wrong: %v %s", live.GetLabels(), toJSON(live.Object["spec"]))
	case !slices.Equal(managers, []string{"forcesync/Apply"}):
		return fmt.Sprint("our managers are ", managers)
	}
	return ""
}

func (c *trial) recreateFault() string {
	live, history := c.live(c.after), c.seen.Status.History
	var deleted []types.UID
	for _, r := range c.fs.h.requests(onName(live.GetName()), isTargetDelete, request.accepted) {
		deleted = append(deleted, r.deletedUID())
	}
	switch {
	case c.contentFault(live) != "":
		return c.contentFault(live)
	case !slices.Equal(slices.Compact(deleted), []types.UID{c.old.GetUID()}):
		return fmt.Sprintf("it was deleted %d times, not once", len(deleted))
	case len(history) != 1 || len(history[0].Fields) == 0:
		return "the history is not one entry that names a field: " + toJSON(history)
	}
	return ""
}

func (c *trial) contentFault(live *unstructured.Unstructured) string {
	got, want := toJSON(ownSpec(live)), toJSON(c.spec)
	if c.emptiesMayDiffer {
		got, want = toJSON(withoutEmpties(ownSpec(live))), toJSON(withoutEmpties(c.spec))
	}
	if c.readyFault() == "" && got != want {
		return fmt.Sprintf("it is Ready with other content: %s, where a create gives %s", got, want)
	}
	return c.readyFault()
}

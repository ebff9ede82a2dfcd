package envtest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// crashScenario is a change that must end the same wherever the operator crashes.
type crashScenario struct {
	options []harnessOption
	// prepare reaches the state before the change.
	prepare func(*harness) *forceSync
	change  func(*forceSync)
	// reason is Ready's at the end. Empty means that the ForceSync is gone.
	reason string
	// keepsJournal says that the ForceSync still owes something at the end. Then it is deleted.
	keepsJournal bool
	// kinds are those whose objects are compared.
	kinds []string
	// check shows that the end is the right one, and not merely always the same.
	check func(*harness)
}

// endState is what a run leaves behind, without what must differ between runs.
type endState struct {
	Objects map[string]string
	// Kept lists the objects that have the UID they had before the change.
	Kept []string
	// Deleted has an entry for each UID that the operator deleted.
	Deleted  []string
	Outcomes []v1alpha1.Outcome
}

// sweepCrashes counts the writes of a clean run. Then it crashes a run before each of them, and
// another after each of them with the reply lost. The operator forgets all that it can after every pass.
func sweepCrashes(t *testing.T, scenario crashScenario) {
	t.Helper()
	options := append([]harnessOption{withoutCache()}, scenario.options...)
	clean, writes := scenario.run(newHarness(t, options...), nil)
	if writes == 0 {
		t.Fatal("the clean run wrote nothing")
	}
	for n := 1; n <= writes; n++ {
		for when, pause := range map[string]func(*harness, ...requestFilter) *gate{"before": (*harness).pauseBefore, "after": (*harness).pauseAfter} {
			t.Run(fmt.Sprintf("%s write %d", when, n), func(t *testing.T) {
				h := newHarness(t, options...)
				crashed, _ := scenario.run(h, func() *gate { return pause(h, lastingWrites(), nthRequest(n)) })
				h.Expect(cmp.Diff(clean, crashed)).To(BeEmpty(), "-clean run +crashed run")
			})
		}
	}
}

// isLastingWrite leaves out Events, on which nothing depends.
func isLastingWrite(r request) bool { return isWrite(r) && r.Resource != "events" }

// lastingWrites also leaves out a write that only repeats the one before. How often a refused
// create is repeated depends on timing, and would shift the count.
func lastingWrites() requestFilter {
	var last request
	return func(r request) bool {
		if !isLastingWrite(r) || r.Path == last.Path && bytes.Equal(r.Body, last.Body) {
			return false
		}
		last = r
		return true
	}
}

func (s crashScenario) run(h *harness, crashPoint func() *gate) (endState, int) {
	h.t.Helper()
	fs := s.prepare(h)
	before := h.liveObjects(s.kinds)
	sinceTheChange := fromNow()
	ended := func() bool { return s.hasEnded(fs) }

	if crashPoint == nil {
		s.change(fs)
	} else {
		gate := crashPoint()
		s.change(fs)
		// Timing can merge two status writes into one, so a run may end short of the last gate.
		h.Eventually(func() bool { return gate.reached() || ended() }).Should(BeTrue())
		h.operator.crash()
		h.clearFaults()
		h.startOperator()
	}
	h.Eventually(ended).Should(BeTrue(), "the change should end, with no journal left")
	writes := len(h.requests(sinceTheChange, lastingWrites()))

	var state endState
	if s.reason != "" {
		// An edit, unlike requested-at, makes a pass without asking for a retry.
		fs.edit("intervalSeconds: 900")
		fs.waitReason(s.reason)
		for _, entry := range fs.get().Status.History {
			state.Outcomes = append(state.Outcomes, entry.Outcome)
		}
	}
	if s.keepsJournal {
		fs.delete()
		fs.waitNothingOwed()
	}
	h.operator.crash()
	s.check(h)
	h.describeEnd(s.kinds, before, &state)
	return state, writes
}

func (s crashScenario) hasEnded(fs *forceSync) bool {
	if s.reason == "" {
		return !fs.h.exists("ForceSync", fs.key.Name) && len(fs.journals()) == 0
	}
	object := fs.get()
	if object.Status.ObservedGeneration != object.Generation || conditionOf(object, v1alpha1.ConditionReady).Reason != s.reason {
		return false
	}
	return s.keepsJournal || !owes(object) && len(fs.journals()) == 0
}

func (h *harness) liveObjects(kinds []string) map[string]unstructured.Unstructured {
	objects := map[string]unstructured.Unstructured{}
	for _, kind := range kinds {
		for _, object := range h.list(kind) {
			objects[kind+" "+object.GetName()] = object
		}
	}
	return objects
}

func (h *harness) describeEnd(kinds []string, before map[string]unstructured.Unstructured, state *endState) {
	state.Objects = map[string]string{}
	for name, object := range h.liveObjects(kinds) {
		if old, existed := before[name]; existed && old.GetUID() == object.GetUID() {
			state.Kept = append(state.Kept, name)
		}
		state.Objects[name] = strings.ReplaceAll(toYAML(comparableForm(&object)), h.namespace, "$NS")
	}
	names := map[types.UID]string{}
	for _, r := range h.requests(isTargetDelete, request.accepted) {
		names[r.deletedUID()] = r.Resource + " " + r.Name
	}
	for _, name := range names {
		state.Deleted = append(state.Deleted, name)
	}
	slices.Sort(state.Kept)
	slices.Sort(state.Deleted)
}

// comparableForm keeps the content, the labels, the finalizers and who owns which field.
func comparableForm(object *unstructured.Unstructured) map[string]any {
	form := contentOf(object)
	if object.GetKind() == "Pod" {
		// The name of its token volume is random.
		delete(form, "spec")
	}
	owners := map[string]string{}
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource == "" && entry.Manager != "kube-controller-manager" {
			owners[entry.Manager+" "+string(entry.Operation)] = entry.FieldsV1.String()
		}
	}
	form["owners"], form["labels"], form["finalizers"] = owners, object.GetLabels(), object.GetFinalizers()
	return form
}

func TestCrashAnywhereInAReplacement(t *testing.T) {
	sweepCrashes(t, crashScenario{
		prepare: func(h *harness) *forceSync {
			fs := h.syncFrozen("")
			h.apply("labeller", `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {team: a}}}`)
			return fs.forceSync
		},
		change: func(fs *forceSync) { fs.setManifests(frozenConfigMap("app", "two")) },
		reason: v1alpha1.ReasonReady,
		kinds:  []string{"ConfigMap"},
		check: func(h *harness) {
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
			h.Expect(h.field("ConfigMap", "app", ".metadata.labels.team")).To(Equal("a"))
			h.Expect(h.deletedUIDs()).To(HaveLen(1))
		},
	})
}

func TestCrashAnywhereInARestore(t *testing.T) {
	sweepCrashes(t, crashScenario{
		options: []harnessOption{withHastyClock()},
		prepare: func(h *harness) *forceSync {
			fs := h.syncFrozen("")
			h.apply("labeller", `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {team: a}}}`)
			h.deny("CREATE", "configmaps", refusesTwoForReal)
			return fs.forceSync
		},
		change: func(fs *forceSync) { fs.setManifests(frozenConfigMap("app", "two")) },
		reason: v1alpha1.ReasonRestored,
		kinds:  []string{"ConfigMap"},
		check: func(h *harness) {
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
			h.Expect(h.deletedUIDs()).To(HaveLen(1))
		},
	})
}

func TestCrashAnywhereInAStatefulSetReadoption(t *testing.T) {
	claiming := func(h *harness, size string) string {
		return h.merged(baseWorkload("StatefulSet"), `spec: {serviceName: app, podManagementPolicy: Parallel,
			persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete},
			volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: `+size+`}}}}]}`)
	}
	sweepCrashes(t, crashScenario{
		prepare: func(h *harness) *forceSync {
			fs := h.sync("readiness: Applied", claiming(h, "1Gi"))
			fs.waitReady()
			h.editAs("autoscaler", "StatefulSet", "app", "spec: {replicas: 2}")
			h.waitPods("", 2)
			return fs
		},
		change: func(fs *forceSync) { fs.setManifests(claiming(fs.h, "2Gi")) },
		reason: v1alpha1.ReasonReady,
		kinds:  []string{"StatefulSet", "Pod", "PersistentVolumeClaim"},
		check: func(h *harness) {
			h.waitField("Pod", "app-1", ".metadata.ownerReferences[0].uid", string(h.uid("StatefulSet", "app")))
			h.Expect(h.field("StatefulSet", "app", ".spec.replicas")).To(Equal("2"))
			h.Expect(h.list("PersistentVolumeClaim")).To(HaveLen(2))
			h.Expect(h.deletedUIDs()).To(HaveLen(1))
		},
	})
}

func TestCrashAnywhereInADeploymentHandover(t *testing.T) {
	sweepCrashes(t, crashScenario{
		prepare: func(h *harness) *forceSync {
			h.runPods("")
			fs := h.sync("", baseWorkload("Deployment"))
			fs.waitReady()
			return fs
		},
		change: func(fs *forceSync) { fs.setManifests(fs.h.merged(baseWorkload("Deployment"), otherSelector)) },
		reason: v1alpha1.ReasonReady,
		kinds:  []string{"Deployment", "ReplicaSet"},
		check: func(h *harness) {
			h.Eventually(func() int { return len(h.list("ReplicaSet")) }).Should(Equal(1))
			h.waitPods("app=a", 0)
			h.Expect(h.deletedUIDs()).To(HaveLen(2), "the Deployment and its ReplicaSet")
		},
	})
}

func TestCrashAnywhereInAPrune(t *testing.T) {
	sweepCrashes(t, crashScenario{
		prepare: func(h *harness) *forceSync {
			fs := h.sync("prune: true", plainConfigMap("stays", "x"), plainConfigMap("early", "x"), h.inWave(1, plainConfigMap("late", "x")))
			fs.waitReady()
			return fs
		},
		change: func(fs *forceSync) { fs.setManifests(plainConfigMap("stays", "x")) },
		reason: v1alpha1.ReasonReady,
		kinds:  []string{"ConfigMap"},
		check: func(h *harness) {
			h.Expect(h.list("ConfigMap")).To(HaveLen(1))
			h.Expect(h.deletedUIDs()).To(HaveLen(2))
		},
	})
}

func patchEndingIn(ending string) string {
	return `patches: [{name: tweak, ` + ending + `, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {key: patched, added: x}}}]`
}

func TestCrashAnywhereInAPatchEnding(t *testing.T) {
	t.Parallel()
	for ending, data := range map[string]string{
		"onDelete: Retain":                      `{key: patched, added: x}`,
		"onDelete: Unpatch":                     `null`,
		"onDelete: Restore":                     `{key: one}`,
		"onDelete: Transfer, transferTo: owner": `{key: patched, added: x}`,
	} {
		t.Run(ending, func(t *testing.T) {
			sweepCrashes(t, crashScenario{
				prepare: func(h *harness) *forceSync {
					h.apply("owner", plainConfigMap("app", "one"))
					fs := h.sync(patchEndingIn(ending))
					fs.waitReady()
					return fs
				},
				change: (*forceSync).delete,
				kinds:  []string{"ConfigMap"},
				check: func(h *harness) {
					h.Expect(toYAML(h.get("ConfigMap", "app").Object["data"])).To(MatchYAML(data))
					h.Expect(h.managers("ConfigMap", "app")).NotTo(ContainElement(HavePrefix("forcesync/")))
					h.expectDeleted()
				},
			})
		})
	}
}

func TestCrashAnywhereInAPatchStartKeepsTheEarlierValues(t *testing.T) {
	sweepCrashes(t, crashScenario{
		prepare: func(h *harness) *forceSync {
			h.apply("owner", plainConfigMap("app", "one"))
			fs := h.sync("")
			fs.waitReady()
			return fs
		},
		change:       func(fs *forceSync) { fs.set(patchEndingIn("onDelete: Restore")) },
		reason:       v1alpha1.ReasonReady,
		keepsJournal: true,
		kinds:        []string{"ConfigMap"},
		check: func(h *harness) {
			h.Expect(toYAML(h.get("ConfigMap", "app").Object["data"])).To(MatchYAML(`{key: one}`))
		},
	})
}

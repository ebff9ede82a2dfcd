package envtest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var (
	modelSeeds = flag.Uint64("model.seeds", 6, "how many seeds TestModel runs, counting from 1")
	modelSteps = flag.Int("model.steps", 30, "how many steps TestModel takes for each seed")
)

// modelObject is what the test knows about one immutable ConfigMap.
type modelObject struct {
	name, value string
	label       int
	invalid     bool
	// held is the UID that has the test's finalizer.
	held types.UID
	// needed counts the reasons for a delete so far: new values, and newcomers that may be replaced.
	// permitted counts the new revisions and approvals. Each delete takes one of both.
	needed, permitted int
	// edited means that the revision may not be synced yet. The operator cannot tell whether a
	// newcomer came before that edit or after it, so it may replace one.
	edited bool
	// newcomers may not be deleted until the next edit or approval.
	newcomers []types.UID
}

type model struct {
	*harness
	random    *rand.Rand
	fs        *forceSync
	objects   []*modelObject
	suspended bool
	crashAt   *gate
}

// TestModel takes random steps and checks the guarantees along the way. A seed fixes the steps,
// though not how they interleave with the operator's work.
func TestModel(t *testing.T) {
	t.Parallel()
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed=", seed+1), func(t *testing.T) {
			m := &model{
				harness: newHarness(t),
				random:  rand.New(rand.NewPCG(seed+1, 0)),
				objects: []*modelObject{{name: "a", value: "0"}, {name: "b", value: "0"}},
			}
			m.fs = m.sync("", m.manifests()...)
			m.settle()
			for range *modelSteps {
				m.step()
			}
			m.settle()
			m.checkEachDeleteWasPrepared()
			m.expectNone(isTargetWrite)
		})
	}
}

func (m *model) step() {
	object := m.objects[m.random.IntN(len(m.objects))]
	steps := []struct {
		name string
		take func()
	}{
		{"edit", func() { m.editValue(object) }},
		{"edit", func() { m.editValue(object) }},
		{"edit", func() { m.editValue(object) }},
		{"relabel", func() { object.label++; m.write(object) }},
		{"toggle a typo", func() { object.invalid = !object.invalid; m.write(object) }},
		{"toggle suspend", func() { m.setSuspended(!m.suspended) }},
		{"hold", func() { m.holdObject(object) }},
		{"release", func() { m.releaseObject(object) }},
		{"newcomer", func() { m.swap(object) }},
		{"crash", m.crash},
		{"plan a crash", m.planCrash},
		{"plan a crash", m.planCrash},
		{"settle", m.settle},
	}
	step := steps[m.random.IntN(len(steps))]
	m.t.Logf("%s (%s)", step.name, object.name)
	step.take()
	if m.random.IntN(3) > 0 {
		m.await("the operator to see the spec", func(*v1alpha1.ForceSync) bool { return true })
	}
	m.checkDeletes()
}

func (m *model) manifests() []string {
	var manifests []string
	for _, object := range m.objects {
		manifest := m.merged(frozenConfigMap(object.name, object.value), fmt.Sprintf("metadata: {labels: {round: r%d}}", object.label))
		if object.invalid {
			manifest = m.merged(manifest, `data: {"no spaces": x}`)
		}
		manifests = append(manifests, manifest)
	}
	return manifests
}

// editValue picks from few values, so that many edits are rollbacks.
func (m *model) editValue(object *modelObject) {
	if value := fmt.Sprint(m.random.IntN(3)); value != object.value {
		object.value = value
		object.needed++
		m.write(object)
	}
}

// write sends the manifests. A new revision of an object may replace a newcomer.
func (m *model) write(changed *modelObject) {
	m.checkDeletes()
	changed.permit()
	changed.edited = true
	m.fs.setManifests(m.manifests()...)
}

func (o *modelObject) permit() {
	o.permitted++
	o.needed += len(o.newcomers)
	o.newcomers = nil
}

func (m *model) setSuspended(suspended bool) {
	m.suspended = suspended
	m.fs.edit(fmt.Sprint("suspend: ", suspended))
}

// holdObject does nothing if the object is missing or already terminating.
func (m *model) holdObject(object *modelObject) {
	live := m.reference("ConfigMap", object.name)
	if object.held == "" && m.client.Patch(m.ctx, live, m.mergePatch("metadata: {finalizers: ["+holdFinalizer+"]}")) == nil {
		object.held = live.GetUID()
	}
}

func (m *model) releaseObject(object *modelObject) {
	if object.held == "" {
		return
	}
	live := m.get("ConfigMap", object.name)
	m.Expect(live.GetUID()).To(Equal(object.held), "a held object cannot go")
	m.Expect(live.GetFinalizers()).To(ConsistOf(holdFinalizer), "another's finalizer must stay")
	m.edit("ConfigMap", object.name, "metadata: {finalizers: null}")
	object.held = ""
}

// swap races the operator for the name.
func (m *model) swap(object *modelObject) {
	m.releaseObject(object)
	newcomer := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: object.name},
		Immutable:  new(true), Data: map[string]string{"key": "theirs"},
	}
	m.must(client.IgnoreNotFound(m.client.Delete(m.ctx, newcomer)))
	err := m.client.Create(m.ctx, newcomer)
	m.must(client.IgnoreAlreadyExists(err))
	if err == nil && object.edited {
		object.needed++
	} else if err == nil {
		object.newcomers = append(object.newcomers, newcomer.UID)
	}
}

func (m *model) planCrash() {
	pause := []func(...requestFilter) *gate{m.pauseBefore, m.pauseAfter}[m.random.IntN(2)]
	nth := nthRequest(1 + m.random.IntN(6))
	if m.crashAt == nil {
		m.crashAt = pause(isLastingWrite, nth)
	}
}

func (m *model) crash() {
	m.operator.crash()
	m.clearFaults()
	m.crashAt = nil
	m.startOperator()
}

// await is waitFor that also carries out a planned crash.
func (m *model) await(what string, holds func(*v1alpha1.ForceSync) bool) {
	m.Eventually(func() bool {
		if m.crashAt != nil && m.crashAt.reached() {
			m.crash()
		}
		object := m.fs.get()
		return object.Status.ObservedGeneration == object.Generation && holds(object)
	}).Should(BeTrue(), "waiting for %s", what)
}

// settle removes every obstacle, and expects the cluster to match the manifests.
func (m *model) settle() {
	for _, object := range m.objects {
		m.releaseObject(object)
	}
	// This holds even with a typo in the manifests, or while suspended.
	m.await("every replacement to finish", func(o *v1alpha1.ForceSync) bool {
		return !owes(o)
	})
	for _, object := range m.objects {
		if object.invalid {
			object.invalid = false
			m.write(object)
		}
	}
	m.setSuspended(false)

	approved := map[string]bool{}
	m.await("the cluster to match", func(o *v1alpha1.ForceSync) bool {
		matches := conditionOf(o, v1alpha1.ConditionReady).Status == metav1.ConditionTrue && !owes(o) && len(m.fs.journals()) == 0
		for _, object := range m.objects {
			if id := m.fs.objectIn(o, "ConfigMap", object.name).ApprovalID; id != "" && !approved[id] {
				m.checkDeletes()
				object.permit()
				approved[id] = true
				m.fs.annotate(v1alpha1.AnnotationApprove, o.Annotations[v1alpha1.AnnotationApprove]+","+id)
				return false
			}
			matches = matches && m.field("ConfigMap", object.name, ".data.key") == object.value &&
				m.field("ConfigMap", object.name, ".metadata.labels.round") == fmt.Sprint("r", object.label)
		}
		return matches
	})
	m.checkDeletes()
	// What was not needed by now cannot justify a later delete.
	for _, object := range m.objects {
		used := len(m.deletesOf(object))
		object.needed, object.permitted, object.edited = used, used, false
	}
}

func (m *model) deletesOf(object *modelObject) []types.UID {
	var uids []types.UID
	for _, r := range m.requests(isTargetDelete, request.accepted, onName(object.name)) {
		uids = append(uids, r.deletedUID())
	}
	return slices.Compact(uids)
}

func (m *model) checkDeletes() {
	for _, object := range m.objects {
		deleted := m.deletesOf(object)
		m.Expect(len(deleted)).To(BeNumerically("<=", object.needed), "%s was deleted without need", object.name)
		m.Expect(len(deleted)).To(BeNumerically("<=", object.permitted), "%s was deleted twice for one revision or approval", object.name)
		m.Expect(deleted).NotTo(ContainElement(BeElementOf(object.newcomers)), "a newcomer needs an approval")
	}
}

// checkEachDeleteWasPrepared reads the record for the rehearsal and the status that must precede a delete.
func (m *model) checkEachDeleteWasPrepared() {
	record, statuses := m.requests(), m.writtenStatuses()
	written := -1
	for i, r := range record {
		if isStatusWrite(r) && r.accepted() {
			written++
		}
		if !isTargetDelete(r) {
			continue
		}
		m.Expect(slices.ContainsFunc(record[:i], func(earlier request) bool {
			return earlier.DryRun && earlier.accepted() && earlier.deletedUID() == r.deletedUID()
		})).To(BeTrue(), "%s was not rehearsed", r)
		entry := m.fs.objectIn(statuses[written], "ConfigMap", r.Name)
		m.Expect(entry.InFlight() && entry.Replacement.OldUID == r.deletedUID()).To(BeTrue(), "%s was not in the status", r)
	}
}

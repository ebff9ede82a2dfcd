package envtest

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
)

var (
	patchModelSeeds = flag.Uint64("patchmodel.seeds", 4, "how many seeds TestPatchModel runs, counting from 1")
	patchModelSteps = flag.Int("patchmodel.steps", 20, "how many steps TestPatchModel takes for each seed")
)

const boardKind = "Board.$NS.example.invalid"

// A manifest recreates a Board by its zone, and a patch by its rack. An apply that takes away the
// last entry of a map or list which somebody else has a share in makes it null, hence nullable.
var boardCRD = crdWithSpec("Board", `{type: object, properties: {
	zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]},
	rack: {type: string, default: first, x-kubernetes-validations: [{rule: self == oldSelf}]},
	color: {type: string},
	limits: {type: object, nullable: true, additionalProperties: {type: string}},
	ports: {type: array, nullable: true, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
	  items: {type: object, required: [name], properties: {name: {type: string}, path: {type: string}, host: {type: string}}}}}}`)

var boardFields = map[string]fieldpath.Path{
	"label":  ownership.FieldPath("metadata", "labels", "team"),
	"color":  ownership.FieldPath("spec", "color"),
	"cpu":    ownership.FieldPath("spec", "limits", "cpu"),
	"memory": ownership.FieldPath("spec", "limits", "memory"),
	"path":   fieldpath.MakePathOrDie("spec", "ports", fieldpath.KeyByFields("name", "http"), "path"),
	"host":   fieldpath.MakePathOrDie("spec", "ports", fieldpath.KeyByFields("name", "http"), "host"),
}

// boardValues are values by the names in boardFields.
type boardValues map[string]string

type modelPatch struct {
	name   string
	ending v1alpha1.PatchEnding
	values boardValues
	// touched has each field that it has ever set.
	touched boardValues
}

type patchModel struct {
	*harness
	random *rand.Rand
	sets   []*forceSync
	// patches has each set's, and ending those whose ending may still be to come.
	patches [2][]*modelPatch
	ending  []*modelPatch

	// release is the owner's manifest, and lastSet has also the values that it has dropped.
	release, lastSet boardValues
	zone             string
	// spoiled are the fields that the guarantee does not cover until the owner sets them again.
	spoiled map[string]bool
	// exported means that the owner has to share its fields with whoever created the copy.
	exported bool
	thaw     func()
	crashAt  *gate
	story    []string
}

// TestPatchModel lets an owner, a stray writer and the patches of two ForceSyncs work on one object.
func TestPatchModel(t *testing.T) {
	t.Parallel()
	for seed := uint64(1); seed <= *patchModelSeeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			m := &patchModel{
				harness: newHarness(t), random: rand.New(rand.NewPCG(seed, 1)),
				release: boardValues{}, lastSet: boardValues{}, zone: "first", spoiled: map[string]bool{},
			}
			m.apply("admin", boardCRD)
			m.ownerApplies()
			m.sets = []*forceSync{m.syncNamed("one", patchesSpec()), m.syncNamed("two", patchesSpec())}
			for range *patchModelSteps {
				m.step()
			}
			m.lift()
			for _, set := range m.random.Perm(len(m.sets)) {
				m.sets[set].delete()
			}
			m.sets[0].waitGone()
			m.sets[1].waitGone()
			m.check()
		})
	}
}

func (m *patchModel) tell(format string, args ...any) {
	m.story = append(m.story, fmt.Sprintf(format, args...))
}

func (m *patchModel) step() {
	set := m.random.IntN(len(m.sets))
	edits := []func(){
		m.ownerApplies, m.ownerApplies, m.ownerApplies, m.strayWrites, m.ownerRecreates, m.export,
		func() { m.startPatch(set) }, func() { m.startPatch(set) }, func() { m.startPatch(set) },
		func() { m.editPatch(set) }, func() { m.endPatch(set) }, func() { m.endPatch(0); m.endPatch(1) },
	}
	anyEdit := edits[m.random.IntN(len(edits))]
	switch m.random.IntN(16) {
	case 0:
		m.toggleFreeze()
	case 1:
		m.patchRecreates()
	case 2:
		m.manifestRecreates()
	case 3, 4:
		m.tell("the operator is down")
		m.operator.crash()
		anyEdit()
		m.editOrEnd(set)
		m.restart()
	case 5, 6:
		m.tell("a crash is planned")
		m.crashAt = []func(...requestFilter) *gate{m.pauseBefore, m.pauseAfter}[m.random.IntN(2)](isLastingWrite, nthRequest(1+m.random.IntN(5)))
		fallthrough
	default:
		anyEdit()
	}
	m.settle()
}

func (m *patchModel) restart() {
	m.operator.crash()
	m.clearFaults()
	m.crashAt = nil
	m.startOperator()
}

// someValues picks from few values, so that the writers often agree.
func (m *patchModel) someValues(oneIn int, values ...string) boardValues {
	picked := boardValues{}
	for _, field := range slices.Sorted(maps.Keys(boardFields)) {
		if m.random.IntN(oneIn) == 0 {
			picked[field] = values[m.random.IntN(len(values))]
		}
	}
	return picked
}

func (m *patchModel) board(spec string, values boardValues) string {
	board := m.parse("{apiVersion: $NS.example.invalid/v1, kind: Board, metadata: {name: main}" + spec + "}")[0]
	for field, value := range values {
		ownership.Put(board, boardFields[field], value)
	}
	text, err := board.MarshalJSON()
	m.must(err)
	return strings.TrimSpace(string(text))
}

func (m *patchModel) manifest() string { return m.board(", spec: {zone: "+m.zone+"}", m.release) }

// newRelease changes, adds and drops fields of the owner's manifest.
func (m *patchModel) newRelease() string {
	for field := range m.someValues(6, "") {
		delete(m.release, field)
	}
	maps.Copy(m.release, m.someValues(3, "red", "green", "blue", "fix"))
	maps.Copy(m.lastSet, m.release)
	for field := range m.release {
		delete(m.spoiled, field)
	}
	return m.manifest()
}

func (m *patchModel) ownerApplies() {
	m.apply(platform, m.newRelease())
	m.tell("the owner applies %v", m.release)
}

func (m *patchModel) ownerRecreates() {
	m.delete(boardKind, "main")
	m.exported = false
	m.tell("the owner deletes it")
	m.ownerApplies()
}

func (m *patchModel) export() {
	m.tell("it is replaced by its export")
	board := m.get(boardKind, "main")
	m.delete(boardKind, "main")
	board.SetManagedFields(nil)
	board.SetResourceVersion("")
	m.must(m.client.Create(m.ctx, board, client.FieldOwner("kubectl-replace")))
	m.exported = true
}

func (m *patchModel) strayWrites() {
	values := m.someValues(3, "stray")
	m.tell("a stray writes %v", values)
	m.Eventually(func() error {
		board := m.get(boardKind, "main")
		for field, value := range values {
			ownership.Put(board, boardFields[field], value)
		}
		// One that has had fields before a patch would count as an owner.
		return m.client.Update(m.ctx, board, client.FieldOwner(uniqueName("kubectl-stray")))
	}).Should(Succeed())
}

// recreateBy lets a third ForceSync recreate the object, and takes it away as soon as that is done.
func (m *patchModel) recreateBy(spec string, manifests ...string) {
	m.lift()
	m.settle()
	fs := m.syncNamed(uniqueName("third"), spec, manifests...)
	fs.waitFor("the recreate", func(o *v1alpha1.ForceSync) bool { return len(o.Status.History) > 0 })
	fs.delete()
	fs.waitGone()
}

func (m *patchModel) patchRecreates() {
	m.recreateBy(patchesSpec(patchOf("rack", mayRecreate, m.board(", spec: {rack: "+uniqueName("rack")+"}", nil))))
	m.tell("a patch recreates it")
}

func (m *patchModel) manifestRecreates() {
	m.lift()
	m.settle()
	m.zone = uniqueName("zone")
	m.recreateBy("readiness: Applied\nfieldManager: "+platform, m.annotated(m.newRelease(), v1alpha1.AnnotationApproval, "Automatic"))
	for field := range m.release {
		delete(m.spoiled, field)
	}
	m.tell("a manifest recreates it with %v", m.release)
	// That ForceSync has let go of the fields, so the owner has none until it applies them.
	m.apply(platform, m.manifest())
}

func (m *patchModel) toggleFreeze() {
	if m.thaw != nil {
		m.lift()
		return
	}
	m.tell("a freeze begins")
	m.thaw = m.deny("UPDATE", "boards", "request.userInfo.username.startsWith('system:serviceaccount:')")
}

func (m *patchModel) lift() {
	if m.thaw != nil {
		m.tell("the freeze ends")
		m.thaw()
		m.thaw = nil
		m.settle()
	}
}

func (m *patchModel) startPatch(set int) {
	if len(m.patches[set]) == 2 {
		m.endPatch(set)
	}
	endings := []v1alpha1.PatchEnding{v1alpha1.PatchRetain, v1alpha1.PatchUnpatch, v1alpha1.PatchTransfer}
	patch := &modelPatch{name: fmt.Sprint("p", len(m.story)), ending: v1alpha1.PatchRestore, touched: boardValues{}}
	if m.random.IntN(5) == 0 {
		patch.ending = endings[m.random.IntN(len(endings))]
	}
	m.patches[set] = append(m.patches[set], patch)
	m.setValues(set, patch)
}

func (m *patchModel) editOrEnd(set int) {
	[]func(int){m.editPatch, m.endPatch, m.startPatch}[m.random.IntN(3)](set)
}

func (m *patchModel) editPatch(set int) {
	if patches := m.patches[set]; len(patches) > 0 {
		m.setValues(set, patches[m.random.IntN(len(patches))])
	}
}

func (m *patchModel) setValues(set int, patch *modelPatch) {
	patch.values = m.someValues(3, "fix", "fix", "fix", "fix", "other")
	maps.Copy(patch.touched, patch.values)
	m.tell("%s of set %d, with %s, sets %v", patch.name, set, patch.ending, patch.values)
	m.write(set)
}

func (m *patchModel) endPatch(set int) {
	if patches := m.patches[set]; len(patches) > 0 {
		at := m.random.IntN(len(patches))
		m.tell("%s ends", patches[at].name)
		m.ending = append(m.ending, patches[at])
		m.patches[set] = slices.Delete(patches, at, at+1)
		m.write(set)
	}
}

func (m *patchModel) write(set int) {
	var patches []string
	for _, patch := range m.patches[set] {
		options := "onDelete: " + string(patch.ending)
		if patch.ending == v1alpha1.PatchTransfer {
			options += ", transferTo: " + platform
		}
		patches = append(patches, patchOf(patch.name, options, m.board("", patch.values)))
	}
	m.sets[set].set(patchesSpec(patches...))
}

// settle waits until both sets have looked at the object and left it as it was.
func (m *patchModel) settle() {
	for before := ""; before != m.get(boardKind, "main").GetResourceVersion(); {
		before = m.get(boardKind, "main").GetResourceVersion()
		request := uniqueName("request")
		for _, fs := range m.sets {
			fs.annotate(v1alpha1.AnnotationRequestedAt, request)
		}
		m.Eventually(func() bool {
			if m.crashAt != nil && m.crashAt.reached() {
				m.restart()
			}
			return m.atRest(m.sets[0].get(), request) && m.atRest(m.sets[1].get(), request)
		}).Should(BeTrue(), "no rest after:\n%s", strings.Join(m.story, "\n"))
	}
	if m.crashAt != nil {
		m.restart()
	}
	m.noteSpoiled()
}

func (m *patchModel) atRest(fs *v1alpha1.ForceSync, request string) bool {
	resting := []string{"", v1alpha1.ReasonFieldConflict}
	if m.thaw != nil {
		resting = append(resting, v1alpha1.ReasonDenied, v1alpha1.ReasonPending)
	}
	return fs.Status.LastHandledRequestedAt == request && meta.FindStatusCondition(fs.Status.Conditions, v1alpha1.ConditionReady) != nil &&
		!slices.ContainsFunc(fs.Status.Objects, func(patch v1alpha1.ObjectStatus) bool { return !slices.Contains(resting, patch.Reason) })
}

func (m *patchModel) noteSpoiled() {
	for _, patch := range slices.Concat(m.patches[0], m.patches[1], m.ending) {
		for field := range patch.touched {
			m.spoiled[field] = m.spoiled[field] || patch.ending != v1alpha1.PatchRestore
		}
	}
	if m.thaw == nil {
		m.ending = nil
	}
	board := m.get(boardKind, "main")
	for field := range boardFields {
		m.spoiled[field] = m.spoiled[field] || valueOn(board, field) == "stray"
	}
}

func valueOn(board *unstructured.Unstructured, field string) string {
	value, _ := ownership.Get(board, boardFields[field])
	text, _ := value.(string)
	return text
}

func (m *patchModel) check() {
	board := m.get(boardKind, "main")
	story := strings.Join(m.story, "\n") + "\n" + toYAML(board.Object)
	m.Expect(m.managers(boardKind, "main")).NotTo(ContainElement(HavePrefix("forcesync/")), story)
	next := boardValues{}
	for field := range boardFields {
		switch value, declared := m.release[field]; {
		case m.spoiled[field]:
		case declared:
			m.Expect(valueOn(board, field)).To(Equal(value), "%s after:\n%s", field, story)
			if next[field] = value; !m.exported {
				next[field] = "next"
			}
		default:
			// An apply that drops a field which a patch has taken leaves no trace, so the value before it may come back.
			m.Expect(valueOn(board, field)).To(BeElementOf("", m.lastSet[field]), "%s after:\n%s", field, story)
		}
	}

	m.release = next
	m.Expect(m.tryApply(platform, m.manifest())).To(Succeed(), story)
	for field := range boardFields {
		if !m.spoiled[field] && !m.exported {
			m.Expect(valueOn(m.get(boardKind, "main"), field)).To(Equal(next[field]), "%s after the next apply, and:\n%s", field, story)
		}
	}
}

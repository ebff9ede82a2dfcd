package envtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
)

const restoreOnDelete = "onDelete: Restore"

// endPatchesAfter keeps the operator down during the change, which it would otherwise undo as drift.
func (f *forceSync) endPatchesAfter(change func()) {
	f.h.t.Helper()
	f.h.operator.crash()
	change()
	f.set(patchesSpec())
	f.h.startOperator()
	f.waitNothingOwed()
}

func TestRestoreSurvivesEditsAndRestartsAndRevealsNothing(t *testing.T) {
	secret := func(data string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {" + data + "}}"
	}
	h := newHarness(t)
	h.apply(platform, secret("password: "+secretMarker+", user: admin"))
	original := h.field("Secret", "login", ".data")
	fs := h.syncPatches(patchOf("login", restoreOnDelete, secret("password: one")))

	for _, data := range []string{"password: two, token: new", "password: three, user: root, token: newer"} {
		h.restartOperator()
		fs.setPatches(patchOf("login", restoreOnDelete, secret(data)))
	}
	h.restartOperator()
	fs.endPatches()

	h.Expect(h.field("Secret", "login", ".data")).To(Equal(original))
}

func TestRestoreSurvivesACrashAtEachWrite(t *testing.T) {
	for _, phase := range []string{"landing", "ending"} {
		for name, write := range map[string][]requestFilter{
			"target":  {isTargetPatch},
			"journal": {isWrite, onResource("secrets")},
			"status":  {isStatusWrite},
		} {
			t.Run(phase+"/"+name, func(t *testing.T) {
				h := newHarness(t)
				h.apply(platform, settingsWith("level: info"))
				patch := patchOf("level", restoreOnDelete, settingsWith("level: debug, trace: all"))
				before, after := []string{}, []string{patch}
				if phase == "ending" {
					before, after = after, before
				}
				fs := h.syncPatches(before...)
				crash := h.pauseAfter(write...)
				fs.set(patchesSpec(after...))
				crash.wait()
				h.operator.crash()

				// The next operator never sees the patch in the spec.
				fs.set(patchesSpec())
				h.startOperator()

				fs.endPatches()
				h.expectSettings(`{"level": "info"}`)
				h.Expect(h.fieldOwners("ConfigMap", "settings", "f:data", "f:level")).To(ConsistOf(platform))
			})
		}
	}
}

func TestRestoreLeavesAFieldThatSomeoneElseHasChanged(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info, port: http"))
	fs := h.syncPatches(patchOf("level", restoreOnDelete, settingsWith("level: debug, port: https, trace: all")))

	fs.endPatchesAfter(func() {
		h.edit("ConfigMap", "settings", "data: {level: theirs, trace: theirs}")
	})

	h.expectSettings(`{"level": "theirs", "port": "http", "trace": "theirs"}`)
	h.Expect(h.fieldOwners("ConfigMap", "settings", "f:data", "f:level")).To(ConsistOf("kubectl-edit"))
}

func TestRestoreBringsBackTheOwnersLatestValueAndNotAStrayEdit(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	fs := h.syncPatches(patchOf("level", restoreOnDelete, settingsWith("level: debug")))
	h.apply(platform, settingsWith("level: warn"))
	h.waitField("ConfigMap", "settings", ".data.level", "debug")
	h.edit("ConfigMap", "settings", "data: {level: stray}")
	h.waitField("ConfigMap", "settings", ".data.level", "debug")

	fs.endPatches()

	h.expectSettings(`{"level": "warn"}`)
	h.Expect(h.fieldOwners("ConfigMap", "settings", "f:data", "f:level")).To(ConsistOf(platform))
}

func TestRestoreWritesNoOldValueIntoAnotherIncarnation(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, settingsWith("level: info"))
	fs := h.syncPatches(patchOf("level", restoreOnDelete, settingsWith("level: debug")))

	fs.endPatchesAfter(func() {
		h.delete("ConfigMap", "settings")
		h.apply(platform, settingsWith("level: debug"))
	})

	h.expectSettings(`{"level": "debug"}`)
}

func TestRestoreDoesNotReviveAContainerThatTheOwnerDropped(t *testing.T) {
	h := newHarness(t)
	h.apply(platform, h.merged(webWorkload("Deployment", "web"), webPodPart("containers: [{name: web, image: web}, {name: proxy, image: proxy}]")))
	fs := h.syncPatches(patchOf("proxy", restoreOnDelete, webPodPart("containers: [{name: proxy, image: hotfix}]")))

	fs.endPatchesAfter(func() {
		h.edit("Deployment", "web", webPodPart("containers: [{name: web, image: web}]"))
	})

	h.Expect(h.field("Deployment", "web", ".spec.template.spec.containers[*].name")).To(Equal("web"))
}

// The order of variables decides what $(NAME) expands to.
func TestRestoreBringsBackTheOrderOfAList(t *testing.T) {
	const variables = ".spec.template.spec.containers[0].env"
	h := newHarness(t)
	h.apply(platform, h.merged(webWorkload("Deployment", "web"),
		webPodPart(`containers: [{name: web, image: web, env: [{name: HOST, value: db}, {name: URL, value: "tcp://$(HOST)"}]}]`)))
	original := h.field("Deployment", "web", variables)
	fs := h.syncPatches(patchOf("env", restoreOnDelete, webPodPart("containers: [{name: web, env: [{name: URL, value: x}, {name: HOST, value: z}]}]")))

	fs.endPatches()

	h.Expect(h.field("Deployment", "web", variables)).To(Equal(original))
}

// partMaker makes random parts of objects in flow style. Its few values make the parts overlap often.
type partMaker struct{ *rand.Rand }

// some picks from the fields, and fills each ? with a value.
func (m partMaker) some(fields ...string) string {
	var picked []string
	for _, field := range fields {
		if m.IntN(2) == 0 {
			continue
		}
		for strings.Contains(field, "?") {
			field = strings.Replace(field, "?", []string{"red", "green", "blue"}[m.IntN(3)], 1)
		}
		picked = append(picked, field)
	}
	return strings.Join(picked, ", ")
}

func (m partMaker) metadata(name string) string {
	return fmt.Sprintf("metadata: {name: %s, labels: {%s}}", name, m.some("team: ?", "example.invalid/tier: ?"))
}

func (m partMaker) gadget(name, required string) string {
	return fmt.Sprintf("{apiVersion: $NS.example.invalid/v1, kind: Gadget, %s, spec: {%s%s}}", m.metadata(name), required, m.some(
		"color: ?", "mode: ?", "args: [?, ?]", "selector: {?: ?}", "tags: [a, "+m.some("b", "c")+"]",
		"limits: {cpu: ?, "+m.some("memory: ?", `"a.b/c~d": ?`)+"}",
		"extra: {"+m.some("deep: {?: {?: ?}}", "list: [?]", "flag: false", "count: 0", `text: ""`)+"}",
		"ports: ["+m.some("{name: http, "+m.some("path: ?", "host: ?")+"}", "{name: grpc, path: ?}")+"]"))
}

// deployment is paused, so that its controller leaves it alone.
func (m partMaker) deployment(name, required string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, %s, spec: {paused: true, selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, %s%s}, %s], %s}}}}`,
		m.metadata(name), required,
		m.some("args: [?, ?]", "workingDir: ?", "env: ["+m.some("{name: A, value: ?}", "{name: B, value: ?}")+"]",
			"ports: [{containerPort: 80, name: ?}]", "readinessProbe: {httpGet: {path: /?, port: 80}}"),
		m.some("{name: sidecar, image: ?}"),
		m.some("hostname: ?", "nodeSelector: {?: ?}", "tolerations: [{key: gpu, value: ?}]",
			"volumes: ["+m.some("{name: config, configMap: {name: ?}}", "{name: token, secret: {secretName: ?}}")+"]"))
}

func TestPatchThenRestoreReturnsTheOriginal(t *testing.T) {
	const cases, edits = 12, 3
	for kind, test := range map[string]struct {
		seed     uint64
		required string
		part     func(partMaker, string, string) string
	}{
		gadgetKind:   {1, "model", partMaker.gadget},
		"Deployment": {2, "image", partMaker.deployment},
	} {
		t.Run(fmt.Sprint("seed ", test.seed), func(t *testing.T) {
			h := newHarness(t)
			h.defineGadgets()
			maker := partMaker{rand.New(rand.NewPCG(test.seed, 0))}
			content := func(name string) string {
				object := h.get(kind, name)
				return toYAML(map[string]any{"labels": object.GetLabels(), "spec": object.Object["spec"]})
			}
			var names, manifests, originals, stories []string
			for i := range cases {
				names = append(names, fmt.Sprint("case", i))
				manifests = append(manifests, test.part(maker, names[i], test.required+": stock, "))
				h.apply(platform, manifests[i])
				originals, stories = append(originals, content(names[i])), append(stories, manifests[i])
			}
			fs := h.syncPatches()
			for range edits {
				var patches []string
				for i, name := range names {
					part := test.part(maker, name, []string{"", test.required + ": patched, "}[maker.IntN(2)])
					patches = append(patches, patchOf(name, restoreOnDelete, part))
					stories[i] += "\nthen " + part
				}
				fs.setPatches(patches...)
			}

			fs.endPatches()

			for i, name := range names {
				h.Expect(cmp.Diff(originals[i], content(name))).To(BeEmpty(), stories[i])
				h.Expect(h.managers(kind, name)).To(ConsistOf(platform), stories[i])
				// Only if the owner has its fields back does its next apply remove those that it drops.
				h.apply(platform, test.part(partMaker{rand.New(emptyParts{})}, name, test.required+": stock, "))
				h.Expect(content(name)).NotTo(MatchRegexp(`\b(red|green|blue)\b`), stories[i])
			}
		})
	}
}

// emptyParts makes a partMaker pick nothing.
type emptyParts struct{}

func (emptyParts) Uint64() uint64 { return 0 }

package envtest

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/forcesync/forcesync/test/controlplane"
)

func (h *harness) kubectlApply(manifests ...string) {
	h.t.Helper()
	h.kubectl(h.blockYAML(manifests), "apply", "-f", "-")
}

func (h *harness) file(name, text string) string {
	h.t.Helper()
	path := filepath.Join(h.t.TempDir(), name)
	h.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

var approvalFlag = regexp.MustCompile(`--approve (\S+)`)

func (h *harness) approvalIn(output string) string {
	h.t.Helper()
	h.Expect(output).To(MatchRegexp(approvalFlag.String()))
	return "--approve=" + approvalFlag.FindStringSubmatch(output)[1]
}

func TestCommandAsksOnlyBeforeADelete(t *testing.T) {
	h := newUser(t)
	apply := []string{"apply"}
	h.Expect(h.forcesync(apply, frozenConfigMap("app", "one"), plainConfigMap("plain", "one")).exits(0)).To(ContainSubstring("Done: 2 created."))
	h.Expect(h.forcesync(apply, frozenConfigMap("app", "one"), plainConfigMap("plain", "two")).exits(0)).To(ContainSubstring("Done: 1 updated, 1 unchanged."))
	since := fromNow()

	output := h.forcesync(apply, frozenConfigMap("app", "two"), plainConfigMap("plain", "three")).exits(1)

	h.Expect(output).To(containAll("recreate  ConfigMap/app    because of data.key", "update    ConfigMap/plain\nPlan", "1 to update, 1 to recreate", "add --yes"))
	h.forcesync([]string{"apply", "--dry-run"}, frozenConfigMap("app", "two")).exits(3)
	h.forcesync([]string{"apply", "--dry-run=server"}, plainConfigMap("plain", "three")).exits(2)
	h.forcesync([]string{"apply", "--dry-run=server"}, plainConfigMap("plain", "two")).exits(0)
	h.Expect(h.forcesync([]string{"apply", "--yes", "--policy=Never"}, frozenConfigMap("app", "two")).exits(1)).To(ContainSubstring("--policy Never"))
	h.Expect(h.requests(since, isWrite)).To(BeEmpty())
}

// atTerminal starts a process whose streams are a terminal, and returns the keyboard.
func (p *process) atTerminal() io.Writer {
	p.h.t.Helper()
	keyboard, terminal, err := pty.Open()
	p.h.must(err)
	p.h.t.Cleanup(func() { _ = keyboard.Close() })
	defer terminal.Close()
	go func() { _, _ = io.Copy(p.output, keyboard) }()
	if p.command.Stdin.(*strings.Reader).Len() == 0 {
		p.command.Stdin = terminal
	}
	p.command.Stdout, p.command.Stderr = terminal, terminal
	p.command.SysProcAttr.Setctty, p.command.SysProcAttr.Ctty = true, 1
	p.start()
	return keyboard
}

func (p *process) answer(keyboard io.Writer, question, answer string) {
	p.h.t.Helper()
	p.waitOutput(question)
	p.h.Expect(io.WriteString(keyboard, answer+"\n")).Error().NotTo(HaveOccurred())
}

func TestAnswersAtATerminal(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		piped     bool
		yes, name string
		deletes   int
	}{
		"yes and the name":     {yes: "y", name: "data", deletes: 2},
		"with piped manifests": {piped: true, yes: "YES", name: "data", deletes: 2},
		"just return":          {},
		"yes twice":            {yes: "yes", name: "yes"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newUser(t)
			h.kubectlApply(frozenConfigMap("app", "one"), dataClaim)
			text := h.blockYAML([]string{frozenConfigMap("app", "two"), h.merged(dataClaim, "spec: {accessModes: [ReadWriteMany]}")})
			path, stdin := h.file("app.yaml", text), ""
			if c.piped {
				path, stdin = "-", text
			}
			run := h.prepare(controlplane.Program("kubectl"), stdin, "forcesync", "apply", "-f", path)
			keyboard := run.atTerminal()

			if run.answer(keyboard, "Delete 1 object and create it again?", c.yes); c.yes != "" {
				run.answer(keyboard, "type its name, data", c.name)
			}

			h.Expect(run.wait() == 0).To(Equal(c.deletes > 0), run.output.String())
			h.Expect(h.deletedUIDs()).To(HaveLen(c.deletes))
		})
	}
}

func TestYesAloneLosesNoData(t *testing.T) {
	h := newUser(t)
	h.kubectlApply(dataClaim, plainConfigMap("plain", "one"))
	old, edited := h.uid("PersistentVolumeClaim", "data"), h.merged(dataClaim, "spec: {accessModes: [ReadWriteMany]}")

	output := h.forcesync(applyYes, edited, plainConfigMap("plain", "two")).exits(1)

	h.Expect(output).To(containAll("LOSES", "nothing was changed"))
	h.forcesync(append(applyYes, h.approvalIn(output)), h.merged(dataClaim, "spec: {accessModes: [ReadOnlyMany]}")).exits(1)
	h.Expect(h.requests(isWrite)).To(BeEmpty(), "an approval is for one manifest")
	h.forcesync([]string{"apply", h.approvalIn(output)}, edited).exits(0)
	h.expectDeleted(old)
}

func TestTypoAnywhereChangesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ typo, cause string }{
		"in a new object":  {"{apiVersion: v1, kind: ConfigMap, metadata: {name: new}, dta: {}}", "dta"},
		"in a later wave":  {`{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {forcesync.dev/wave: "5"}}, spec: {ports: [{port: 99999}]}}`, "99999"},
		"in a recreate":    {strings.Replace(jobWithTag("job", "2"), "Never", "Nevr", 1), "Nevr"},
		"in a kind":        {"{apiVersion: v1, kind: ConfigMapp, metadata: {name: new}}", "ConfigMapp"},
		"in a namespace":   {"{apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: nowhere}}", "nowhere"},
		"the same, twice":  {frozenConfigMap("app", "three"), "app"},
		"an object's name": {"{apiVersion: v1, kind: ConfigMap, metadata: {nme: new}}", "name"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newUser(t)
			h.kubectlApply(frozenConfigMap("app", "one"), plainConfigMap("plain", "one"), jobWithTag("job", "1"))

			output := h.forcesync(applyYes, frozenConfigMap("app", "two"), plainConfigMap("plain", "two"), plainConfigMap("fresh", "one"), c.typo).exits(1)

			h.Expect(output).To(ContainSubstring(c.cause))
			h.Expect(h.requests(isWrite)).To(BeEmpty())
		})
	}
}

func TestUserWhoMayNotKeepAJournalIsToldBeforeAnyDelete(t *testing.T) {
	t.Parallel()
	for _, verbs := range []string{"watch", "get,list,patch,delete", "create,list,patch,delete", "create,get,patch,delete", "create,get,list,delete", "create,get,list,patch"} {
		t.Run(verbs, func(t *testing.T) {
			h := newUser(t, withRights(allow(syncVerbs, "", "configmaps"), allow("list", "", "resourcequotas,pods"), allow(verbs, "", "secrets")))
			h.forcesync(applyYes, frozenConfigMap("app", "one")).exits(0)
			since := fromNow()

			h.Expect(h.forcesync(applyYes, frozenConfigMap("app", "two")).exits(1)).To(containAll("journal", "secrets"))

			h.Expect(h.requests(since, isWrite)).To(BeEmpty())
		})
	}
}

func TestCommandKeepsAServiceServed(t *testing.T) {
	h := newUser(t)
	h.runPods("app=old")
	h.kubectlApply(serviceFor("old"), h.twoReplicas("Deployment", "old"))
	h.waitField("Deployment", "web", ".status.availableReplicas", "2")
	edited := []string{serviceFor("new"), h.twoReplicas("Deployment", "new")}

	run := h.forcesync(applyYes, edited...)

	pods := h.waitPods("app=new", 2)
	h.setPodPhase(pods[0].Name, corev1.PodRunning)
	run.waitOutput("because of spec.selector", "keeps:", "s] Deployment/web: ")
	h.Expect(h.field("Service", "web", ".spec.selector.app")).To(Equal("old"))
	run.kill()

	h.Expect(h.forcesync(append(applyYes, "--timeout=1s"), edited...).exits(1)).To(containAll("timed out", "kubectl forcesync finish"))
	h.Expect(h.forcesync(append(applyYes, "--wait=false"), edited...).exits(0)).To(containAll("still serving", "kubectl forcesync finish"))
	h.Expect(h.pods("app=old")).To(HaveLen(2))

	h.setPodPhase(pods[1].Name, corev1.PodRunning)
	h.forcesync([]string{"finish", "--yes"}).exits(0)
	h.Expect(h.writeOrder(isNoDeploymentPatch)).To(HaveExactElements("deployments/web", "services/web", HavePrefix("replicasets/")))
	h.Expect(h.journals()).To(BeEmpty())
}

func TestCommandGrowsClaims(t *testing.T) {
	t.Parallel()
	for claims, size := range map[string]string{"Expand": "2Gi", "Keep": "1Gi"} {
		t.Run(claims, func(t *testing.T) {
			h := newUser(t)
			h.provideStorage(true, databaseClaims...)
			h.kubectlApply(h.merged(databaseSet("1Gi"), deleteClaims))
			database := h.waitDatabase()

			output := h.forcesync(append(applyYes, "--volume-claims", claims), h.merged(databaseSet("2Gi"), deleteClaims)).exits(0)

			h.Expect(output).To(containAll("volumeClaimTemplates", "keeps:", "data-db-0"))
			h.Expect(h.field("PersistentVolumeClaim", "data-db-1", ".spec.resources.requests.storage")).To(Equal(size))
			database.expectUndisturbed()
		})
	}
}

func TestPlainKubectlApplyGoesOnWorking(t *testing.T) {
	t.Parallel()
	version := func(h *harness, app, container, data string) []string {
		return []string{
			h.merged(webWorkload("Deployment", app), webPodPart("containers: [{name: web, "+container+"}]")),
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: " + data + "}",
		}
	}
	for _, first := range []string{"--server-side=false", "--server-side=true"} {
		for _, then := range []string{"--server-side=false", "--server-side=true"} {
			for _, command := range []string{"apply", "replace"} {
				t.Run(strings.Join([]string{first, command, then}, " "), func(t *testing.T) {
					h := newUser(t)
					h.runPods("")
					h.kubectl(h.blockYAML(version(h, "old", "image: web:1, args: [a], workingDir: /a, stdin: true", `{a: "1", b: "1", c: "1"}`)), "apply", first, "-f", "-")
					h.autoscale("Deployment", "web", 2)

					h.forcesync([]string{command, "--yes"}, version(h, "new", "image: web:2, args: [b], workingDir: /b", `{a: "2", b: "2", d: "2"}`)...).exits(0)
					h.Expect(h.field("ConfigMap", "settings", ".data")).To(MatchJSON(`{"a":"2","b":"2","d":"2"}`))
					output := h.kubectl(h.blockYAML(version(h, "new", "image: web:3, workingDir: /c", `{a: "3"}`)), "apply", then, "-f", "-")

					h.Expect(output).NotTo(ContainSubstring("Warning"))
					h.Expect(h.field("ConfigMap", "settings", ".data")).To(MatchJSON(`{"a":"3"}`))
					h.Expect(h.field("Deployment", "web", ".spec.template.spec.containers[0]['image','args','workingDir','stdin']")).To(Equal("web:3 /c"))
					h.Expect(h.field("Deployment", "web", ".spec.replicas")).To(Equal("2"))
				})
			}
		}
	}
}

func TestPatchAndKustomizeCommands(t *testing.T) {
	h := newUser(t)
	dir := filepath.Dir(h.file("kustomization.yaml", "resources: [app.yaml]\nnamePrefix: my-\n"))
	h.must(os.WriteFile(filepath.Join(dir, "app.yaml"), []byte(h.blockYAML([]string{frozenConfigMap("app", "one")})), 0o600))
	h.forcesync([]string{"apply", "-k", dir}).exits(0)
	old := h.uid("ConfigMap", "my-app")

	h.Expect(h.forcesync([]string{"patch", "cm/my-app", "-p", "data: {key: null, other: two}"}).exits(1)).To(ContainSubstring("--yes"))
	h.Expect(h.forcesync([]string{"patch", "cm/none", "-y", "-p", "data: {key: two}"}).exits(1)).To(ContainSubstring("none"))
	h.Expect(h.forcesync([]string{"patch", "cm/my-app", "-y", "-p", "dta: {key: two}", "--type=merge"}).exits(1)).To(ContainSubstring("dta"))
	h.forcesync([]string{"patch", "cm", "my-app", "-y", "-p", "data: {key: null, other: two}"}).exits(0)

	h.Expect(h.field("ConfigMap", "my-app", ".data")).To(MatchJSON(`{"other":"two"}`))
	h.expectDeleted(old)
}

func TestFirstInterruptFinishesWhatIsUnderWayAndTheSecondLeaves(t *testing.T) {
	h := newUser(t)
	version := func(value string) []string {
		return []string{frozenConfigMap("app", value), h.inWave(1, frozenConfigMap("later", value))}
	}
	h.kubectlApply(version("one")...)
	interrupted := func(value string) (*process, func()) {
		release := h.hold("ConfigMap", "app")
		run := h.forcesync(applyYes, version(value)...)
		h.waitTerminating("ConfigMap", "app")
		run.signal(syscall.SIGINT)
		run.waitOutput("Ctrl-C again")
		return run, release
	}

	run, release := interrupted("two")
	release()
	h.Expect(run.exits(1)).To(ContainSubstring("Run the same command again for the rest"))
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
	h.Expect(h.journals()).To(BeEmpty())

	run, release = interrupted("three")
	run.signal(syscall.SIGINT)
	h.Expect(run.exits(1)).To(ContainSubstring("kubectl forcesync finish -n " + h.namespace))
	release()
	h.forcesync([]string{"finish", "--yes"}).exits(0)
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("three"))
	h.Expect(h.field("ConfigMap", "later", ".data.key")).To(Equal("one"))
}

func TestTwoRunsAtOnceDeleteEachUIDOnce(t *testing.T) {
	t.Parallel()
	for name, point := range map[string]func(*harness) *gate{
		"before the journal": func(h *harness) *gate { return h.pauseBefore(isWrite) },
		"before the delete":  func(h *harness) *gate { return h.pauseBefore(isTargetDelete) },
		"after the delete":   func(h *harness) *gate { return h.pauseAfter(isTargetDelete) },
		"after the create":   func(h *harness) *gate { return h.pauseAfter(isTargetPatch) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newUser(t)
			h.kubectlApply(frozenConfigMap("app", "one"))
			old, gate := h.uid("ConfigMap", "app"), point(h)
			first := h.forcesync(applyYes, frozenConfigMap("app", "two"))
			gate.wait()

			h.forcesync(applyYes, frozenConfigMap("app", "two")).exits(0)
			gate.release()

			first.exits(0)
			h.Expect(h.requests(isTargetDelete, request.accepted)).To(HaveLen(1))
			h.expectDeleted(old)
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
			h.Expect(h.journals()).To(BeEmpty())
		})
	}
}

func TestWhatLeavesTheUsersOwnManifestGoesUnasked(t *testing.T) {
	h := newUser(t)
	h.kubectlApply(h.merged(frozenConfigMap("app", "one"), "{metadata: {labels: {old: label}}, data: {old: key}}"))

	h.forcesync(applyYes, frozenConfigMap("app", "two")).exits(0)

	h.Expect(h.field("ConfigMap", "app", ".data") + h.field("ConfigMap", "app", ".metadata.labels")).To(Equal(`{"key":"two"}`))
}

func TestPlanNamesOthersFieldsThatARecreateDropsAndDiffsNoDefault(t *testing.T) {
	h := newUser(t)
	h.kubectl("", "create", "job", "app", "--image=app:1", "--", "serve")
	job := "{apiVersion: batch/v1, kind: Job, metadata: {name: app}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'app:2'}]}}}}"

	output := h.forcesync([]string{"apply", "--dry-run", "--diff"}, job).exits(3)

	h.Expect(output).To(And(MatchRegexp(`others have set in \S+\.command\n`), ContainSubstring("+      - image: app:2"), Not(MatchRegexp(`- +backoffLimit`))))
}

func TestCRDAndAResourceThatUsesItsNewFieldGoTogether(t *testing.T) {
	h := newHarness(t, withoutOperator())
	gadget := func(fields string) string {
		return "{apiVersion: $NS.example.invalid/v1, kind: Gadget, metadata: {name: app}, spec: {" + fields + "}}"
	}
	h.forcesync(applyYes, crdWithSpec("Gadget", "{type: object, properties: {a: {type: string}}}"), gadget("a: one")).exits(0)
	h.t.Cleanup(func() { h.delete("CustomResourceDefinition", "gadgets.$NS.example.invalid") })

	h.forcesync(applyYes, crdWithSpec("Gadget", "{type: object, properties: {a: {type: string}, b: {type: string}}}"), gadget("a: one, b: two")).exits(0)

	h.Expect(h.field("Gadget.$NS.example.invalid", "app", ".spec.b")).To(Equal("two"))
}

func TestRepeatedCommandUndoesAChangeMadeDuringItsHandover(t *testing.T) {
	h := newUser(t)
	h.runPods("app=old")
	h.kubectlApply(webWorkload("Deployment", "old"))
	h.waitField("Deployment", "web", ".status.availableReplicas", "1")
	h.forcesync(append(applyYes, "--wait=false"), webWorkload("Deployment", "new")).exits(0)
	h.kubectl("", "set", "image", "deployment/web", "web=other")
	h.runPods("app=new")

	h.forcesync(applyYes, webWorkload("Deployment", "new")).exits(0)

	h.Expect(h.field("Deployment", "web", firstImage)).To(Equal("example.invalid/web:1"))
}

package envtest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/pkg/force"
)

// oneOffScenario is a change that must end the same wherever its process dies.
type oneOffScenario struct {
	before, after func(*harness) []string
	// between is what happens before the change. It may be nil.
	between func(*harness)
	kinds   []string
	check   func(*harness)
}

// interruptible starts a change, and returns how to tell that it has ended, and how to kill it.
type interruptible func(h *harness, manifests []string) (ended func() bool, kill func())

// sweepKills counts the writes of a clean run. Then it kills a run before each of them, and another
// after each of them, and has resume go on.
func sweepKills(t *testing.T, s oneOffScenario, start interruptible, resume func(*harness, []string)) {
	t.Helper()
	run := func(h *harness, killPoint func() *gate) (state endState, writes int) {
		h.runPods("")
		h.kubectl(h.blockYAML(s.before(h)), "apply", "--server-side", "--field-manager=kubectl", "-f", "-")
		if s.between != nil {
			s.between(h)
		}
		before, gate := h.liveObjects(s.kinds), killPoint()
		ended, kill := start(h, s.after(h))
		h.Eventually(func() bool { return gate.reached() || ended() }).Should(BeTrue())
		kill()
		h.clearFaults()
		if writes = len(h.requests(lastingWrites())); gate.reached() {
			resume(h, s.after(h))
		}
		h.Expect(h.journals()).To(BeEmpty())
		s.check(h)
		h.describeEnd(s.kinds, before, &state)
		return state, writes
	}
	clean, writes := run(newHarness(t, withoutOperator(), asNamespaceAdmin()), func() *gate { return &gate{} })
	for n := 1; n <= writes; n++ {
		for when, pause := range map[string]func(*harness, ...requestFilter) *gate{"before": (*harness).pauseBefore, "after": (*harness).pauseAfter} {
			t.Run(fmt.Sprintf("%s write %d", when, n), func(t *testing.T) {
				h := newHarness(t, withoutOperator(), asNamespaceAdmin())
				killed, _ := run(h, func() *gate { return pause(h, lastingWrites(), nthRequest(n)) })
				h.Expect(cmp.Diff(clean, killed)).To(BeEmpty(), "-clean run +killed run")
			})
		}
	}
}

// stepUntilDone gives each step a new client, as a new process would have.
func stepUntilDone(connected context.Context, h *harness, manifests []string) error {
	ctx, cancel := context.WithTimeout(connected, waitTimeout)
	defer cancel()
	for objects := h.objects(manifests...); ; {
		result, err := h.forceClientUntil(connected, force.WithFieldManager("kubectl")).Apply(objects...).Force().Step(ctx)
		if result.Done || err != nil {
			return err
		}
		time.Sleep(min(result.RequeueAfter, 4*pollInterval))
	}
}

func startSteps(h *harness, manifests []string) (ended func() bool, kill func()) {
	connected, cutOff := context.WithCancel(h.ctx)
	done := make(chan error, 1)
	go func() { done <- stepUntilDone(connected, h, manifests) }()
	return func() bool { return len(done) > 0 }, func() {
		finished := len(done) > 0
		cutOff()
		if err := <-done; finished {
			h.must(err)
		}
	}
}

func resumeSteps(h *harness, manifests []string) { h.must(stepUntilDone(h.ctx, h, manifests)) }

var applyYes = []string{"apply", "--yes"}

func startCommand(h *harness, manifests []string) (ended func() bool, kill func()) {
	run := h.forcesync(applyYes, manifests...)
	return run.hasEnded, run.kill
}

func repeatCommand(h *harness, manifests []string) { h.forcesync(applyYes, manifests...).exits(0) }

// runFinish falls back on the command itself only if that had neither deleted anything nor got it on record.
func runFinish(h *harness, manifests []string) {
	h.forcesync([]string{"finish", "--yes"}).exits(0)
	if h.Expect(h.journals()).To(BeEmpty()); len(h.deletedUIDs()) == 0 {
		repeatCommand(h, manifests)
	}
}

func just(manifests ...string) func(*harness) []string {
	return func(*harness) []string { return manifests }
}

var frozenScenario = oneOffScenario{
	before: just(frozenConfigMap("app", "one")), after: just(frozenConfigMap("app", "two")), kinds: []string{"ConfigMap"},
	between: func(h *harness) {
		h.apply("labeller", `{apiVersion: v1, kind: ConfigMap, metadata: {name: app, labels: {team: a}}}`)
	},
	check: func(h *harness) {
		h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
		h.Expect(h.field("ConfigMap", "app", ".metadata.labels.team")).To(Equal("a"))
		h.Expect(h.deletedUIDs()).To(HaveLen(1))
	},
}

var moveScenario = oneOffScenario{
	before: just(serviceFor("old"), webWorkload("Deployment", "old")), after: just(serviceFor("new"), webWorkload("Deployment", "new")), kinds: []string{"Deployment"},
	between: func(h *harness) { h.waitField("Deployment", "web", ".status.availableReplicas", "1") },
	check: func(h *harness) {
		h.Expect(h.field("Service", "web", ".spec.selector.app")).To(Equal("new"))
		h.Expect(h.writeOrder(func(r request) bool { return r.Resource != "deployments" })).To(HaveExactElements("services/web", HavePrefix("replicasets/")))
		h.Expect(h.deletedUIDs()).To(HaveLen(2), "the Deployment and its ReplicaSet")
		h.waitPods("app=old", 0)
	},
}

var growthScenario = oneOffScenario{
	before: func(h *harness) []string {
		h.provideStorage(true, databaseClaims...)
		return []string{h.merged(databaseSet("1Gi"), deleteClaims)}
	},
	after:   func(h *harness) []string { return []string{h.merged(databaseSet("2Gi"), deleteClaims)} },
	between: func(h *harness) { h.waitDatabase() },
	kinds:   []string{"StatefulSet", "Pod"},
	check: func(h *harness) {
		for _, claim := range databaseClaims {
			h.Expect(h.field("PersistentVolumeClaim", claim, ".spec.resources.requests.storage")).To(Equal("2Gi"))
		}
		h.waitAdopted("Pod", h.uid("StatefulSet", "db"))
		h.Expect(h.deletedUIDs()).To(HaveLen(1))
	},
}

var rollScenario = oneOffScenario{
	before: func(h *harness) []string { return []string{h.merged(quorumSet, "spec: {replicas: 2}")} },
	after: func(h *harness) []string {
		return []string{h.merged(h.merged(quorumSet, "spec: {replicas: 2}"), withSelector)}
	},
	between: func(h *harness) { h.waitField("StatefulSet", "db", ".status.availableReplicas", "2") },
	kinds:   []string{"StatefulSet"},
	check: func(h *harness) {
		h.waitPods("app=store", 2)
		h.Expect(h.requests(isEviction, request.accepted)).To(HaveExactElements(HaveField("Name", "db-0"), HaveField("Name", "db-1")))
	},
}

func TestCrashAnywhereBetweenSteps(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]oneOffScenario{"replacement": frozenScenario, "Service's move": moveScenario, "growth": growthScenario, "roll": rollScenario} {
		t.Run(name, func(t *testing.T) { sweepKills(t, scenario, startSteps, resumeSteps) })
	}
}

func TestCommandKilledAtEachWrite(t *testing.T) {
	t.Parallel()
	t.Run("the same command", func(t *testing.T) { sweepKills(t, frozenScenario, startCommand, repeatCommand) })
	t.Run("finish", func(t *testing.T) { sweepKills(t, frozenScenario, startCommand, runFinish) })
	t.Run("finish a Service's move", func(t *testing.T) { sweepKills(t, moveScenario, startCommand, runFinish) })
}

func TestRestoreThroughStepNeverLoops(t *testing.T) {
	h := newHarness(t, withoutOperator(), asNamespaceAdmin())
	resumeSteps(h, []string{frozenConfigMap("app", "one")})
	lift := h.deny("CREATE", "configmaps", refusesTwoForReal)
	old := h.uid("ConfigMap", "app")

	for range 3 {
		refused, _ := errors.AsType[*force.RefusedError](stepUntilDone(h.ctx, h, []string{frozenConfigMap("app", "two")}))
		h.Expect(refused).To(HaveField("Reason", v1alpha1.ReasonRestored))
	}

	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
	h.expectDeleted(old)
	lift()
	h.do(h.forceApply(frozenConfigMap("app", "two")).ForceConflicts().Retry())
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
	h.Expect(h.journals()).To(BeEmpty())
}

func TestServiceThatCannotBeReadStaysInTheJournal(t *testing.T) {
	h := newUser(t)
	h.runPods("app=old")
	h.kubectlApply(moveScenario.before(h)...)
	moveScenario.between(h)
	request := h.forceApply(moveScenario.after(h)...).ForceConflicts()
	h.Expect(request.SkipHandover().Do(h.ctx)).To(HaveField("Done", false))
	h.failRequests(100, 503, onResource("services"))
	h.Expect(request.Step(h.ctx)).To(HaveField("Done", false))
	h.clearFaults()
	h.runPods("app=new")

	h.forcesync([]string{"finish", "--yes"}).exits(0)

	moveScenario.check(h)
}

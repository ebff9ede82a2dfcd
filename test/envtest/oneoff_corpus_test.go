package envtest

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/pkg/force"
)

// oneOffFront is a way to change an object with no operator.
type oneOffFront struct {
	install func(h *harness, manifest string)
	// change returns the plan, which is empty for input that cannot be read, and all that was said if it failed.
	change func(h *harness, manifest string, approvals ...string) (plan force.Change, failure string)
}

var throughThePackage = oneOffFront{
	install: func(h *harness, manifest string) { h.do(h.forceApply(manifest)) },
	change: func(h *harness, manifest string, approvals ...string) (force.Change, string) {
		request := h.forceApply(manifest).ForceConflicts().Approve(approvals...)
		plan, planErr := request.Plan(h.ctx)
		_, err := request.Do(h.ctx)
		_, refused := errors.AsType[*force.RefusedError](err)
		_, held := errors.AsType[*force.HeldError](err)
		h.Expect(planErr != nil).To(Equal(refused), "Plan said %v, and Do %v", planErr, err)
		if plan = append(plan, force.Change{}); refused || held {
			return plan[0], err.Error()
		}
		h.must(err)
		return plan[0], ""
	},
}

// throughTheCommand meets objects as a plain kubectl apply has left them.
var throughTheCommand = oneOffFront{
	install: func(h *harness, manifest string) { h.kubectl(h.blockYAML([]string{manifest}), "apply", "-f", "-") },
	change: func(h *harness, manifest string, approvals ...string) (plan force.Change, _ string) {
		run := h.forcesync([]string{"apply", "--yes", "-o", "json", "--approve=" + strings.Join(approvals, ",")}, manifest)
		code, output := run.wait(), run.output.String()
		if strings.HasPrefix(output, `{"type":"plan"`) {
			h.must(json.NewDecoder(strings.NewReader(output)).Decode(&plan))
		}
		if code == 0 {
			return plan, ""
		}
		return plan, output
	},
}

// Each front has a cluster of its own, because the cases name addresses and ports.
func TestCorpusWithNoOperator(t *testing.T) {
	t.Parallel()
	for name, front := range map[string]oneOffFront{"package": throughThePackage, "command": throughTheCommand} {
		t.Run(name, func(t *testing.T) {
			cluster := onBareCluster(t)
			for _, clusterWide := range []bool{false, true} {
				t.Run(map[bool]string{false: "namespaced", true: "cluster-wide"}[clusterWide], func(t *testing.T) {
					forEachCorpusCase(t, clusterWide, func(t *testing.T, c corpusCase) { front.expectOutcome(newHarness(t, cluster), c) })
				})
			}
		})
	}
}

func (f oneOffFront) expectOutcome(h *harness, c corpusCase) {
	object := h.setUpFor(string(c.Before), c.setup()...)
	kind, name := kindOf(object), object.GetName()
	f.install(h, string(c.Before))
	old := h.get(kind, name)
	if old.GetNamespace() == "" {
		h.t.Cleanup(func() { _ = h.client.Delete(h.ctx, old) })
	}
	since := fromNow()

	plan, failure := f.change(h, string(c.After))

	if c.Expect == wantRefuse || c.Protected {
		h.Expect(failure).To(And(ContainSubstring(name), MatchRegexp(c.cause)))
		h.Expect(h.requests(since, isWrite, request.accepted)).To(BeEmpty())
		if !c.Protected {
			return
		}
		_, failure = f.change(h, string(c.After), plan.ApprovalID)
	}
	h.Expect(failure).To(BeEmpty())
	h.Expect(h.journals()).To(BeEmpty())
	live := h.get(kind, name)
	if c.Expect == wantRecreate {
		h.Expect(plan.Fields).To(ConsistOf(c.Fields))
		h.Expect(live.GetUID()).NotTo(Equal(old.GetUID()))
		h.Expect(h.requests(isTargetDelete, onName(name), request.accepted)).To(HaveLen(1))
	} else {
		h.Expect(live.GetUID()).To(Equal(old.GetUID()))
		h.expectDeleted()
	}
	if c.Expect == wantUnchanged {
		h.Expect(contentOf(live)).To(Equal(contentOf(old)))
	} else {
		h.Expect(missingFrom(live.Object, asStored(h.parse(string(c.After))[0]), "")).To(BeEmpty(), "fields that differ from the manifest")
	}

	since = fromNow()
	plan, failure = f.change(h, string(c.After))
	h.Expect(failure).To(BeEmpty())
	h.Expect(plan.Action).To(Equal(force.None), "a second run")
	h.Expect(h.requests(since, isWrite)).To(BeEmpty(), "a second run")
}

package envtest

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/pkg/force"
)

func newUser(t *testing.T, options ...harnessOption) *harness {
	t.Helper()
	return newHarness(t, append([]harnessOption{withoutOperator(), asNamespaceAdmin()}, options...)...)
}

func typedFrozen(value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "app"}, Immutable: new(true), Data: map[string]string{"key": value}}
}

func (h *harness) expectRefused(request force.Request, reason string, words ...string) {
	h.t.Helper()
	_, err := request.Timeout(waitTimeout).Do(h.ctx)
	refused, _ := errors.AsType[*force.RefusedError](err)
	h.Expect(refused).NotTo(BeNil(), "the error is %v", err)
	h.Expect(refused.Reason).To(Equal(reason), refused.Error())
	h.Expect(refused.Error()).To(containAll(words...))
}

func TestEachOperationRecreatesOnlyWithForce(t *testing.T) {
	t.Parallel()
	patch := func(kind types.PatchType, text string) func(*force.Client) force.Request {
		return func(c *force.Client) force.Request { return c.Patch(typedFrozen("ignored"), kind, []byte(text)) }
	}
	for name, c := range map[string]struct {
		request func(*force.Client) force.Request
		reason  string
	}{
		"Apply":           {func(c *force.Client) force.Request { return c.Apply(typedFrozen("two")) }, v1alpha1.ReasonForceNotAllowed},
		"Replace":         {func(c *force.Client) force.Request { return c.Replace(typedFrozen("two")) }, v1alpha1.ReasonForceNotAllowed},
		"Create":          {func(c *force.Client) force.Request { return c.Create(typedFrozen("two")) }, "AlreadyExists"},
		"merge patch":     {patch(types.MergePatchType, `{"data":{"key":"two"}}`), v1alpha1.ReasonForceNotAllowed},
		"strategic patch": {patch(types.StrategicMergePatchType, `{"data":{"key":"two"}}`), v1alpha1.ReasonForceNotAllowed},
		"JSON patch":      {patch(types.JSONPatchType, `[{"op":"replace","path":"/data/key","value":"two"}]`), v1alpha1.ReasonForceNotAllowed},
	} {
		t.Run(name, func(t *testing.T) {
			h := newUser(t)
			old := h.do(h.forceClient().Create(typedFrozen("one"))).Objects[0].UID

			h.expectRefused(c.request(h.forceClient()), c.reason, "ConfigMap", "call Force")
			plan, err := c.request(h.forceClient()).Force().Plan(h.ctx)
			h.Expect(plan, err).To(ConsistOf(HaveField("Action", force.Recreate)))
			h.Expect(h.requests(isWrite)).To(HaveLen(1), "only the first create")

			result := h.do(c.request(h.forceClient()).Force())
			h.Expect(result.Objects).To(ConsistOf(And(HaveField("Action", force.Recreate), HaveField("UID", h.uid("ConfigMap", "app")))))
			h.Expect(result.Objects[0].Live.Object["data"]).To(HaveKeyWithValue("key", "two"))
			h.Expect(h.journals()).To(BeEmpty())

			since := fromNow()
			h.Expect(c.request(h.forceClient()).Force().Step(h.ctx)).To(HaveField("Done", true))
			h.Expect(h.requests(since, isWrite)).To(BeEmpty(), "the same request again")
			h.expectDeleted(old)

			h.do(h.forceClient().Apply(typedFrozen("three")).Force())
			h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("three"), "the manager has no conflict with itself")
		})
	}
}

func TestForceTakesNoFieldsWithoutForceConflicts(t *testing.T) {
	h := newUser(t)
	h.apply("other", frozenConfigMap("app", "one"))

	h.expectRefused(h.forceApply(frozenConfigMap("app", "two")), v1alpha1.ReasonFieldConflict, "other", "ForceConflicts")
	h.expectRefused(h.forceClient().Apply(typedFrozen("two")).ForceConflicts(), v1alpha1.ReasonForceNotAllowed)
	h.expectDeleted()

	h.do(h.forceApply(frozenConfigMap("app", "two")).ForceConflicts())
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
}

func TestPatchThatIsNotIdempotentIsMadeOnce(t *testing.T) {
	h := newUser(t)
	h.apply("owner", h.merged(jobWithTag("app", "1"), "spec: {template: {spec: {containers: [{name: app, image: app, args: [a]}]}}}"))
	patch := h.forceClient().Patch(h.reference("Job", "app"), types.JSONPatchType, []byte(`[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"b"}]`))
	h.completeJob("app")

	h.do(patch.Force())

	h.Expect(h.field("Job", "app", ".spec.template.spec.containers[0].args")).To(Equal(`["a","b"]`))
	h.Expect(h.fieldOwners("Job", "app", "f:spec", "f:backoffLimit")).To(ConsistOf("owner"))
}

func TestOptionsReachTheDelete(t *testing.T) {
	h := newUser(t)
	h.do(h.forceApply(frozenConfigMap("app", "one")))

	h.do(h.forceApply(frozenConfigMap("app", "two")).Propagation(metav1.DeletePropagationForeground).GracePeriod(7 * time.Second))

	h.Expect(h.requests(isTargetDelete)).To(ConsistOf(HaveField("Delete", And(
		HaveField("PropagationPolicy", HaveValue(Equal(metav1.DeletePropagationForeground))), HaveField("GracePeriodSeconds", HaveValue(BeEquivalentTo(7)))))))
}

func TestDoThatRunsOutOfTimeLeavesTheRestToTheNext(t *testing.T) {
	h := newUser(t)
	h.do(h.forceApply(frozenConfigMap("app", "one")))
	release := h.hold("ConfigMap", "app")
	ctx, cancel := context.WithCancel(h.ctx)

	_, err := h.forceApply(frozenConfigMap("app", "two")).Watch(func(force.Result) { cancel() }).Do(ctx)

	unfinished, _ := errors.AsType[*force.UnfinishedError](err)
	h.Expect(unfinished).To(HaveField("Objects", ConsistOf(HaveField("Missing", true))))
	h.Expect(err).To(And(MatchError(context.Canceled), MatchError(ContainSubstring(holdFinalizer))))
	release()
	h.waitGone("ConfigMap", "app")
	h.do(h.forceApply(frozenConfigMap("app", "three")))
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("three"))
	h.Expect(h.deletedUIDs()).To(HaveLen(1))
	h.Expect(h.journals()).To(BeEmpty())
}

func TestStepOnEveryReconcileDoesNotLoopUnderAWebhook(t *testing.T) {
	h := newUser(t)
	h.do(h.forceApply(frozenConfigMap("app", "one")))
	old := h.uid("ConfigMap", "app")
	h.mutate("CREATE", "configmaps").patchWith(`[{"op":"replace","path":"/data/key","value":"rewritten"}]`)

	for range 4 {
		// Whether it then counts as refused is the engine's matter.
		_ = stepUntilDone(h.ctx, h, []string{frozenConfigMap("app", "two")})
		_, _ = h.forceApply(frozenConfigMap("app", "two")).Do(h.ctx)
	}

	h.Expect(h.deletedUIDs()).To(Or(BeEmpty(), ConsistOf(old)))
	h.Expect(h.exists("ConfigMap", "app")).To(BeTrue())
}

func TestOnlyHoldsARecreateThatThePlanDidNotShow(t *testing.T) {
	h := newUser(t)
	h.do(h.forceApply(plainConfigMap("app", "one")))
	request := h.forceApply(plainConfigMap("app", "two"))
	plan, err := request.Plan(h.ctx)
	h.Expect(plan, err).To(ConsistOf(HaveField("Action", force.Update)))
	h.edit("ConfigMap", "app", "immutable: true")

	_, err = request.Only(plan).Do(h.ctx)

	h.Expect(err).To(BeAssignableToTypeOf(&force.HeldError{}))
	h.expectDeleted()
}

func TestObjectOfAForceSyncIsRefusedByName(t *testing.T) {
	h := newHarness(t)
	h.syncNamed("shop", "", frozenConfigMap("app", "one")).waitReady()

	h.expectRefused(h.forceApply(frozenConfigMap("app", "two")).ForceConflicts(), v1alpha1.ReasonOwnedByOther, h.namespace+"/shop")
	h.expectRefused(h.forceClient().Create(typedFrozen("two")).Force(), v1alpha1.ReasonOwnedByOther)
	h.expectRefused(h.forceClient().Patch(typedFrozen(""), types.MergePatchType, []byte(`{"data":{"key":"two"}}`)).Force(), v1alpha1.ReasonOwnedByOther)
	h.expectDeleted()
}

func TestAnnotationDoesNotStandInForForce(t *testing.T) {
	h := newUser(t)
	h.do(h.forceApply(frozenConfigMap("app", "one")))

	h.expectRefused(h.forceClient().Apply(h.objects(h.annotated(frozenConfigMap("app", "two"), v1alpha1.AnnotationForce, "OnChange"))...), v1alpha1.ReasonForceNotAllowed)
}

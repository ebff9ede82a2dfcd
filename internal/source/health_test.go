package source

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func databaseCheck(expressions string) string {
	return "healthChecks: [{apiVersion: example.com/v1, kind: Database, " + expressions + "}]"
}

func database(t *testing.T, status string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: example.com/v2, kind: Database, metadata: {generation: 2}, type: Opaque, "+
		"spec: {members: 3, password: hunter2}, "+status+"}"), &object.Object)).To(Succeed())
	return object
}

func TestHealthCheckJudgesAsFluxDoes(t *testing.T) {
	const all, waiting = "inProgress: status.busy, failed: status.broken, current: status.done", v1alpha1.ReasonWaitingForHealth
	for name, test := range map[string]struct{ check, status, reason, words string }{
		"current":                {all, "status: {busy: false, broken: false, done: true}", "", ""},
		"failed before current":  {all, "status: {busy: false, broken: true, done: true}", v1alpha1.ReasonFailed, "[0].failed is true"},
		"in progress first":      {all, "status: {busy: true, broken: true, done: true}", waiting, "[0].inProgress is true"},
		"none":                   {all, "status: {busy: false, broken: false, done: false}", waiting, "[0].current is not true"},
		"older generation":       {"current: 'true'", "status: {observedGeneration: 1}", waiting, "generation 1"},
		"generation as a string": {"current: 'true'", "status: {observedGeneration: '2'}", "", ""},
		"no status":              {all, "", waiting, "not given it a status"},
		"missing field":          {all, "status: {busy: false, done: true}", waiting, "failed cannot be evaluated: the field broken is missing"},
		"not a bool":             {"current: spec.password", "", waiting, "does not give a bool"},
		"value as a key":         {"current: 'status[spec.password]'", "status: {}", waiting, "cannot be evaluated"},
		"value in an error":      {"current: 'timestamp(spec.password) > timestamp(0)'", "", waiting, "cannot be evaluated"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			health, checked := setOf(t, databaseCheck(test.check)).Options.HealthCheck(database(t, test.status))
			g.Expect(checked).To(BeTrue())
			g.Expect(health.Reason).To(Equal(test.reason))
			g.Expect(health.Message).To(And(ContainSubstring(test.words), Not(ContainSubstring("hunter2"))))
		})
	}
}

func TestHealthCheckLeavesOtherGroupsAlone(t *testing.T) {
	other := database(t, "")
	other.SetAPIVersion("example.org/v1")
	_, checked := setOf(t, databaseCheck("current: 'true'")).Options.HealthCheck(other)
	NewWithT(t).Expect(checked).To(BeFalse())
}

func TestMetersLeaveTheLanguageAsItIs(t *testing.T) {
	object := database(t, "status: {phase: Running, share: 0.5, conditions: [{type: Ready, status: 'True'}, {type: Old}]}").Object
	object["items"] = slices.Repeat([]any{map[string]any{"ready": true, "name": "member"}}, 2000)
	for _, text := range []string{
		"status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
		"status.conditions.exists_one(e, has(e.status)) && status.conditions.map(e, e.type) == ['Ready', 'Old']",
		"status.?absent.deeper.orValue('none') == 'none' && status.conditions[?5].type.or(optional.of('x')).value() == 'x'",
		"status.?phase.optMap(p, p.lowerAscii()).hasValue() && [?status.?absent].size() == 0",
		"status.absent == 1 || status['phase'] in ['Running', 'Done']",
		"status.phase.matches('^Run+ing$') && matches(status.phase, 'R') && status.phase.replace('n', '').startsWith('Rui')",
		"sets.contains([1, 2], [2]) && base64.decode('YQ==') == b'a' && '%d'.format([spec.members]) == '3'",
		"status.share < spec.members && type(status.phase) == string && {'a': 1}['a'] == 1",
		"(has(status.absent) ? status.absent : spec).members == 3 && has(status.conditions[0].status)",
		"type == 'Opaque'",
		"items.all(item, item.ready == true) && size(items) == 2000",
	} {
		t.Run(text, func(t *testing.T) {
			g := NewWithT(t)
			compiled, err := compile(text)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(compiled.holds(object)).To(BeTrue())
		})
	}
}

func TestBadHealthCheckIsRefusedWithItsPosition(t *testing.T) {
	for check, words := range map[string]string{
		`current: "true", failed: "status.a ==\n  = 1"`:            "spec.healthChecks[0].failed: line 2, column 3",
		`current: "status.phase.isFine()"`:                         "current: line 1, column 20: undeclared reference to 'isFine'",
		`current: "true", inProgress: "size(status)"`:              "inProgress: line 1, column 5: it gives int, not a bool",
		`current: "spec.a.matches(spec.b)"`:                        "column 20: matches needs",
		`current: "spec.a.matches('(')"`:                           "matches needs",
		`current: "spec.a.matches('(a?){1000}')"`:                  "matches needs",
		`current: "google.protobuf.ListValue{values: [1]} == [1]"`: "a message cannot be built",
		`failed: "true"`: "spec.healthChecks[0] needs",
		`current: "true"}, {apiVersion: example.com/v2, kind: Database, current: "true"`: "spec.healthChecks[1] is a second check",
	} {
		t.Run(check, func(t *testing.T) {
			g, problem := NewWithT(t), setOf(t, databaseCheck(check)).Problem
			g.Expect(problem).To(HaveField("Reason", v1alpha1.ReasonInvalidSpec))
			g.Expect(problem.Message).To(ContainSubstring(words))
		})
	}
}

func TestCostlyExpressionIsStoppedBeforeItTakesMemory(t *testing.T) {
	keys := map[string]any{}
	for i := range 50_000 {
		keys[fmt.Sprint(i)] = true
	}
	object := map[string]any{"text": strings.Repeat("a", 20_000), "items": slices.Repeat([]any{"a"}, 10_000), "keys": keys}
	for name, text := range map[string]string{
		"loops":            "items.all(a, items.all(b, true))",
		"replace":          "text.replace('a', text) == ''",
		"join":             "items.join(text) == ''",
		"sets":             "sets.equivalent(items, items)",
		"search":           "text.indexOf(text + 'b') > 0",
		"doubled text":     "[text]" + strings.Repeat(".map(a, a + a)", 30) + " == []",
		"doubled list":     "[items]" + strings.Repeat(".map(a, a + a)", 30) + " == []",
		"shared list":      "[1].all(a, " + strings.Repeat("[[a, a, a, a, a, a]].all(a, ", 14) + "a == a" + strings.Repeat(")", 15),
		"doubled type":     "[1]" + strings.Repeat(".map(a, {a: a})", 30) + " == []",
		"walks over a map": "items.all(a, keys.exists(key, true))",
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			compiled, err := compile(text)
			g.Expect(err).NotTo(HaveOccurred())
			_, err = compiled.holds(object)
			runtime.ReadMemStats(&after)
			g.Expect(err).To(MatchError(errTooCostly))
			g.Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 32<<20))
		})
	}
}

func TestHealthChecksThatHaveUsedTheirTimeWaitTheirTurn(t *testing.T) {
	g, now, spent := NewWithT(t), time.Now().Add(time.Hour), &budget{}
	spent.spend(now, now.Add(2*time.Second))
	g.Expect(spent.isSpent(now.Add(2 * time.Second))).To(BeFalse())
	spent.spend(now.Add(2*time.Second), now.Add(4*time.Second))
	g.Expect(spent.isSpent(now.Add(4 * time.Second))).To(BeTrue())
	g.Expect(spent.isSpent(now.Add(10 * time.Second))).To(BeFalse())

	checks, err := compileHealthChecks([]v1alpha1.HealthCheck{{APIVersion: "example.com/v1", Kind: "Database", Current: "true"}}, spent)
	g.Expect(err).NotTo(HaveOccurred())
	health, _ := checks.judge(database(t, ""))
	g.Expect(health.Reason).To(Equal(v1alpha1.ReasonWaitingForHealth))
	g.Expect(health.Expires).To(BeTemporally("==", now.Add(40*time.Second)))
}

func TestNoExpressionIsCostlyToCompile(t *testing.T) {
	for name, text := range map[string]string{
		"nested lists":     "[1]" + strings.Repeat(".map(a, "+strings.Repeat("[", 25)+"a"+strings.Repeat("]", 25)+")", 30) + ".size() > 0",
		"nested maps":      "[1]" + strings.Repeat(".map(a, "+strings.Repeat("{1:", 12)+"a"+strings.Repeat("}", 12)+")", 30) + ".size() > 0",
		"nested optionals": "[1][?0]" + strings.Repeat(".optMap(a, "+strings.Repeat("optional.of(", 25)+"a"+strings.Repeat(")", 26), 3) + ".hasValue()",
		"doubled macros":   "[1][?0]" + strings.Repeat(".optMap(a, a)", 60) + ".hasValue()",
		"a long repeat":    "kind.matches('(?:" + strings.Repeat("a", 2000) + "){1000}')",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		// It may be refused.
		_, _ = compile(text)
		runtime.ReadMemStats(&after)
		NewWithT(t).Expect(after.TotalAlloc-before.TotalAlloc).To(BeNumerically("<", 32<<20), name)
	}
}

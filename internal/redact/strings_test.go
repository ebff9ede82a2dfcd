package redact

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestConfidentialObjectsHaveNoStringQuoted(t *testing.T) {
	for name, test := range map[string]struct {
		fields string
		err    error
		kept   string
	}{
		"pattern": {
			"spec: {login: hunter2}", rejection("spec.login", `Invalid value: "hunter2": must match '^[a-z]+$'`), "spec.login: Invalid value: must match '^[a-z]+$'",
		},
		"enum":                                {"spec: {mode: hunter2}", rejection("spec.mode", `Unsupported value: "hunter2": supported values: "fast"`), `supported values: "fast"`},
		"value that only the live object has": {"spec: {}", rejection("spec.login", `Invalid value: "hunter2": is immutable`), "is immutable"},
		"list item":                           {"spec: {args: [hunter2]}", errors.New("the webhook refuses hunter2 in spec.args"), "in spec.args"},
		"annotation":                          {"metadata: {annotations: {dsn: hunter2}}", errors.New("the webhook refuses hunter2 in dsn"), "in dsn"},
		"label":                               {"metadata: {labels: {token: hunter2}}", errors.New("the webhook refuses hunter2 in token"), "in token"},
		"data under the key name":             {"data: {name: hunter2}", errors.New("the webhook refuses hunter2 in data"), "in data"},
		"names and kinds":                     {"metadata: {name: central}, spec: {a: hunter2, b: central}", errors.New("Broker central has hunter2"), "Broker central has"},
		"value that is also a field":          {"spec: {password: hunter2, auth: password}", errors.New("spec.password is hunter2"), "spec.password is"},
		"value inside a name":                 {"spec: {env: [{name: P=hunter2}]}", rejection("spec.env[0].name", `must not be P=hunter2`), "spec.env[0].name"},
		"part of a value":                     {"spec: {schedule: 0 hunter2 * *}", rejection("spec.schedule", "failed to parse int from hunter2"), "failed to parse int"},
		"value in another case":               {"spec: {login: HUNTER2}", rejection("spec.login", "hunter2 is taken"), "is taken"},
		"plain word of a value":               {"spec: {note: hunter2 is immutable, b: c}", rejection("spec.b", "field is immutable"), "field is immutable"},
		"number":                              {"spec: {replicas: -1}", rejection("spec.replicas", "Invalid value: -1: must be positive"), "Invalid value: -1"},
	} {
		t.Run(name, func(t *testing.T) {
			g, broker := NewWithT(t), object(t, "{apiVersion: example.invalid/v1, kind: Broker, "+test.fields+"}")
			g.Expect(New(true, broker).Error(test.err)).To(And(ContainSubstring("%s", test.kept), Not(ContainSubstring("hunter2"))))
			g.Expect(New(false, broker).Error(test.err)).NotTo(ContainSubstring(placeholder), "other objects keep their strings")
		})
	}
}

func TestMaskedStringsShowOnlyWhichHaveChanged(t *testing.T) {
	const broker = "{apiVersion: example.invalid/v1, kind: Broker, metadata: {name: main%s}, spec: {login: %s, args: [%s], replicas: 2}}"
	g := NewWithT(t)
	before, after := object(t, fmt.Sprintf(broker, "", "hunter2", "hunter4")), object(t, fmt.Sprintf(broker, ", annotations: {dsn: hunter5}", "hunter3", "hunter4"))

	MaskStrings(before, after)

	g.Expect(before).To(Equal(object(t, fmt.Sprintf(broker, "", "'*** (before)'", "'***'"))))
	g.Expect(after.Object["spec"]).To(And(HaveKeyWithValue("login", "*** (after)"), HaveKeyWithValue("args", ConsistOf("***"))))
	g.Expect(fmt.Sprint(after.Object)).NotTo(ContainSubstring("hunter"))
}

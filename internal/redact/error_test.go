package redact

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func rejection(fieldsAndMessages ...string) *apierrors.StatusError {
	status := metav1.Status{Message: "the whole message", Details: &metav1.StatusDetails{}}
	for i := 0; i < len(fieldsAndMessages); i += 2 {
		status.Details.Causes = append(status.Details.Causes, metav1.StatusCause{Field: fieldsAndMessages[i], Message: fieldsAndMessages[i+1]})
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// The messages are shortened from those of Kubernetes 1.30 and 1.34. The Redactor knows no values.
func TestErrorsLoseValuesByTheirFormAndKeepTheCause(t *testing.T) {
	const immutable = "spec.template: Invalid value: field is immutable"
	for name, test := range map[string]struct {
		err  error
		want string
	}{
		"Job on 1.34": {rejection("spec.template", `Invalid value: {"Spec":{"Env":[{"Name":"A","Value":"hun\"}: ter2"}]}}: field is immutable`), immutable},
		"Job on 1.30": {
			rejection("spec.template", `Invalid value: core.PodTemplateSpec{DeletionTimestamp:<nil>, Env:[]core.EnvVar{core.EnvVar{Value:"hunter2", ValueFrom:(*core.EnvVarSource)(nil)}}}: field is immutable`),
			immutable,
		},
		"custom resource on 1.30": {rejection("spec.template", `Invalid value: map[string]interface {}{"a":"hunter2"}: field is immutable`), immutable},
		"Pod on 1.34": {
			rejection("spec", "Forbidden: pod updates may not change fields\n@@ -13,7 +13,7 @@\n-     \"Value\": \"hunter2\",\n"),
			"spec: Forbidden: pod updates may not change fields",
		},
		"Pod on 1.30": {
			rejection("spec", "Forbidden: pod updates may not change fields\n\u00a0\u00a0core.PodSpec{\n- \tValue: \"hunter2\",\n  }\n"),
			"spec: Forbidden: pod updates may not change fields",
		},
		"harmless values": {
			rejection("spec.replicas", "Invalid value: -1: must be positive", "spec.restartPolicy", `Unsupported value: "Always": supported values: "Never"`),
			`spec.replicas: Invalid value: -1: must be positive; spec.restartPolicy: Unsupported value: "Always": supported values: "Never"`,
		},
		"one typo under two rules": {
			apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "a", field.ErrorList{
				field.NotSupported(field.NewPath("restartPolicy"), "Nevr", []string{"Always", "Never"}),
				field.NotSupported(field.NewPath("restartPolicy"), "Nevr", []string{"Never"}),
				field.NotSupported(field.NewPath("restartPolicy"), "Nope", []string{"Always", "Never"}),
			}),
			`restartPolicy: Unsupported value: "Nevr": supported values: "Never"; restartPolicy: Unsupported value: "Nope": supported values: "Always", "Never"`,
		},
		"env name":  {rejection("spec.env[0].name", `Invalid value: "1 A": must match [A-Z]{1,3}`), `spec.env[0].name: Invalid value: "1 A": must match [A-Z]{1,3}`},
		"env value": {rejection("spec.env[0].value", `Invalid value: "hunter2": too short`), "spec.env[0].value: Invalid value: too short"},
		"Secret that is not JSON": {
			rejection("data[.dockerconfigjson]", `Invalid value: "<secret contents redacted>": invalid character 'h' looking for beginning of value`),
			"data[.dockerconfigjson]: Invalid value: invalid character looking for beginning of value",
		},
		"rule without a value": {rejection("<nil>", "Invalid value: size is immutable"), "Invalid value: size is immutable"},
		"patched object":       {rejection("patch", `Invalid value: "{\"value\":\"hunter2\"}": cannot convert`), "patch: Invalid value: cannot convert"},
		"wrapped and repeated": {fmt.Errorf("apply: %w", rejection("a", "Required value", "a", "Required value")), "a: Required value"},
		"policy":               {rejection("", "denied"), "the whole message"},
		"wrong types in apply": {
			errors.New("errors:\n  .stringData.a: expected string, got &value.valueUnstructured{Value:1234}\n  .env: expected list, got &{hunter2}"),
			"errors: .stringData.a: expected string, got another type .env: expected list, got another type",
		},
		"webhook that echoes": {
			errors.New("admission webhook \"a\" denied the request:\n\nobject {\"value\": \"hunter2\"} and map[value:hunter2] lack a team"),
			`admission webhook "a" denied the request: object {...} and {...} lack a team`,
		},
		"webhook with field errors": {
			errors.New(`admission webhook "a" denied the request: [stringData.a: Invalid value: "hunter2": weak, size: Invalid value: 3: odd]`),
			`admission webhook "a" denied the request: [stringData.a: Invalid value: weak, size: Invalid value: 3: odd]`,
		},
		"dump that is cut off": {errors.New(`bad {"value":"hunter2`), "bad {...}"},
		"no error":             {nil, ""},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(Redactor{}.Error(test.err)).To(Equal(test.want)) })
	}
}

func TestLongCauseLeavesRoomForTheNext(t *testing.T) {
	err := rejection("spec", "Forbidden: "+strings.Repeat("words ", 100), "spec.replicas", "Required value")
	NewWithT(t).Expect(Redactor{}.Error(err)).To(HaveSuffix("...; spec.replicas: Required value"))
}

func TestKnownValuesAreHiddenInErrors(t *testing.T) {
	err := rejection("spec.password", `Invalid value: "hunter2": hunter2 is weak`)
	NewWithT(t).Expect(For(secretWith("hunter2")).Error(err)).To(Equal(`spec.password: Invalid value: "[redacted]": [redacted] is weak`))
}

func BenchmarkErrorOfMegabytes(b *testing.B) {
	value := strings.Repeat("a line of a long value\n", 1<<16)
	err := rejection("spec.template", fmt.Sprintf(`Invalid value: {"Value":%q}: field is immutable`, value))
	for b.Loop() {
		For(secretWith(value)).Error(err)
	}
}

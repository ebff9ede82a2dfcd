package redact

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func object(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte(text), &parsed.Object)).To(Succeed())
	return parsed
}

func secretWith(value string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"kind": "Secret", "data": map[string]any{"key": base64.StdEncoding.EncodeToString([]byte(value))},
	}}
}

func TestValuesAreFoundInAnyKind(t *testing.T) {
	for name, text := range map[string]string{
		"data":                 "{kind: Secret, data: {a: NzM5MTQ4MjY=}}",
		"stringData":           "{kind: Secret, stringData: {a: '73914826'}}",
		"number":               "{kind: Secret, stringData: {a: 73914826}}",
		"map as a value":       "{kind: Secret, stringData: {a: {b: [73914826]}}}",
		"data that is no map":  "{kind: Secret, data: '73914826'}",
		"line of a value":      `{kind: Secret, stringData: {a: "first\n  73914826\nlast"}}`,
		"env of a Pod":         "{spec: {template: {spec: {initContainers: [{env: [{name: A, value: '73914826'}]}]}}}}",
		"env as a map":         "{spec: {extraEnv: {A: '73914826'}}}",
		"env as assignments":   "{spec: {env: [A=73914826]}}",
		"embedded Secret":      "{kind: ForceSync, spec: {manifests: [{kind: Secret, stringData: {a: '73914826'}}]}}",
		"last applied version": `{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"kind":"Secret","stringData":{"a":"73914826"}}'}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(For(nil, object(t, text)).Text("pin 73914826 is weak")).To(Equal("pin [redacted] is weak"))
		})
	}
}

func TestOtherValuesStay(t *testing.T) {
	redactor := For(object(t, "{kind: ConfigMap, metadata: {labels: {env: production}}, data: {a: visible}, spec: {env: [{name: PASSWORD}]}}"))
	NewWithT(t).Expect(redactor.Text("production visible PASSWORD")).To(Equal("production visible PASSWORD"))
}

func TestEverySpellingIsHidden(t *testing.T) {
	const value = "p<ä\"ss\\\tword"
	asJSON, _ := json.Marshal(value)
	g := NewWithT(t)
	for _, spelling := range []string{
		value, base64.StdEncoding.EncodeToString([]byte(value)), string(asJSON),
		fmt.Sprintf("%q", value), fmt.Sprintf("%+q", value), fmt.Sprintf("%q", asJSON),
	} {
		g.Expect(For(secretWith(value)).Text(spelling)).To(MatchRegexp(`^[\\"]*\[redacted\][\\"]*$`))
	}
}

func TestShortValuesAreHiddenOnlyAsTokens(t *testing.T) {
	redactor := For(object(t, "{env: {A: a, B: '0', C: spec}}"))
	NewWithT(t).Expect(redactor.Text(`spec.ports[0].name: "a" has 10 parts, not 0.`)).To(
		Equal(`spec.ports[0].name: "[redacted]" has 10 parts, not [redacted].`))
}

func TestOverlappingValuesAreHiddenTogether(t *testing.T) {
	NewWithT(t).Expect(For(secretWith("abcdefgh"), secretWith("efghijkl")).Text("<abcdefghijkl>")).To(Equal("<[redacted]>"))
}

func TestCuttingLeavesNoPartOfAValue(t *testing.T) {
	g := NewWithT(t)
	long := strings.Repeat("Z", 3*longValue) + "END"
	g.Expect(For(secretWith(long)).Text("got " + long)).To(Equal("got [redacted]..."))
	g.Expect(For(secretWith("ZZZZZZZZZZZZ")).Text(strings.Repeat("-", 392) + "ZZZZZZZZZZZZ")).NotTo(ContainSubstring("Z"))
	g.Expect(For(secretWith("ZZZZZZ")).Text(strings.Repeat("Z", 1<<20))).To(Equal("[redacted]..."))
}

func TestTextIsOneHarmlessLine(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Redactor{}.Text(" a\r\n\tb\x1b[2J\u202ec\u009b\xff ")).To(Equal("a b [2J c \uFFFD"))
	g.Expect(Redactor{}.Text(strings.Repeat("é", 300))).To(Equal(strings.Repeat("é", 198) + "..."))
}

func FuzzRedaction(f *testing.F) {
	f.Add("pa\"ss\nword", `spec: Invalid value: {"a":`, "}: field is immutable")
	f.Add("{a:b}", "expected string, got &value.valueUnstructured{Value:", "\n@@ -1 +1 @@")
	for _, padding := range []string{"", strings.Repeat("a", 2*longValue)} {
		f.Add(padding+")a:b}"+padding, "expected string, got &value.valueUnstructured{Value:", "}")
		f.Add(padding+")a:", `expected string, got &value.valueUnstructured{"Value:`, "}")
	}
	f.Fuzz(func(t *testing.T, filling, before, after string) {
		// The value starts and ends with a mark that occurs nowhere else, so any mark in the output is a leak.
		const mark = "§§§"
		if strings.Contains(filling+before+after, "\xa7") {
			t.Skip()
		}
		value := mark + filling + mark
		redactor := For(secretWith(value))
		for _, message := range []string{before + value + after, fmt.Sprintf("%s%q%s", before, value, after)} {
			for _, got := range []string{redactor.Text(message), redactor.Error(errors.New(message))} {
				if strings.Contains(got, "§") || len(got) > maxLength || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
					t.Fatalf("%q became %q", message, got)
				}
			}
		}
	})
}

func TestEnvValueIsShownOnlyWhereItIdentifiesAListItem(t *testing.T) {
	withEnv := For(object(t, "spec: {env: [{name: PORT, value: '8080'}, {name: ROLE, value: sidecar}]}"))
	for text, want := range map[string]string{
		`ports: duplicate entries for key [containerPort=8080,protocol="TCP"]`: "8080",
		`.spec.containers[name="sidecar"].image: expected string`:              "sidecar",
		`spec.containers[1].name: Duplicate value: "sidecar"`:                  "sidecar",
		`spec.ports[1].port: Duplicate value: 8080`:                            "8080",
	} {
		g := NewWithT(t)
		g.Expect(withEnv.Text(text)).To(Equal(text))
		g.Expect(For(secretWith(want)).Text(text)).To(Equal(strings.Replace(text, want, placeholder, 1)), "a Secret's value stays hidden")
	}
	for _, text := range []string{"cannot reach port 8080", "connects with port=8080", `spec.ports[1].port: Invalid value: 8080`} {
		NewWithT(t).Expect(withEnv.Text(text)).NotTo(ContainSubstring("8080"))
	}
}

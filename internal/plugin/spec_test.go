package plugin

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func wrapWithSpec(t *testing.T, fields, flags string) (code int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "spec.yaml")
	NewWithT(t).Expect(os.WriteFile(path, []byte(fields), 0o600)).To(Succeed())
	return run(t, settings, append([]string{"wrap", "app", "-f", "-", "-o", "json", "--spec", path}, strings.Fields(flags)...)...)
}

func TestSpecFileIsMergedAsWritten(t *testing.T) {
	for name, test := range map[string]struct{ fields, flags, want string }{
		"beside flags": {"force: {maxInFlight: 1}\nreadiness: Applied", "--policy Never --prune",
			`{"force":{"maxInFlight":1,"policy":"Never"},"prune":true,"readiness":"Applied"}`},
		"zero values": {"{suspend: false, ignoreFields: [], force: {gracePeriodSeconds: 0, blockedAfterSeconds: 0}}", "",
			`{"suspend":false,"ignoreFields":[],"force":{"gracePeriodSeconds":0,"blockedAfterSeconds":0}}`},
		"a flag that agrees":  {"force: {policy: Never}", "--policy Never", `{"force":{"policy":"Never"}}`},
		"no value":            {"force:\nignoreFields:\n# - paths: [/data]", "--policy Never", `{"force":{"policy":"Never"}}`},
		"a null in a patch":   {"patches: [{name: a, manifest: {data: {a: null}}}]", "", `{"patches":[{"name":"a","manifest":{"data":{"a":null}}}]}`},
		"nothing, on purpose": {"{}", "", `{}`},
		"marks and CRLF":      {"\uFEFF# Settings\r\n---\r\nprune: yes\r\n---\r\n", "", `{"prune":true}`},
		"UTF-16":              {"\xff\xfe" + strings.Join(strings.Split("prune: true\n", ""), "\x00") + "\x00", "", `{"prune":true}`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			code, stdout, stderr := wrapWithSpec(t, test.fields, test.flags)
			g.Expect(code).To(BeZero(), stderr)
			var sync struct{ Spec map[string]any }
			g.Expect(json.Unmarshal([]byte(stdout), &sync)).To(Succeed())
			g.Expect(sync.Spec).To(HaveKeyWithValue("manifests", HaveLen(1)))
			delete(sync.Spec, "manifests")
			g.Expect(json.Marshal(sync.Spec)).To(MatchJSON(test.want))
		})
	}
}

func TestBadSpecFilePrintsNothingToApply(t *testing.T) {
	for name, test := range map[string]struct{ fields, flags, want string }{
		"unknown field":     {"force: {polcy: Never}", "", `spec.yaml: unknown field "force.polcy"`},
		"unknown and empty": {"ignoreField:", "", `unknown field "ignoreField"`},
		"wrong case":        {"Prune: true", "", `unknown field "Prune"`},
		"wrong type":        {"ignoreFields: {paths: [/data]}", "", "ignoreFields cannot be this object: write a list"},
		"bare true":         {"overrides: [{annotations: {forcesync.dev/prune: true}}]", "", "overrides.annotations[forcesync.dev/prune] cannot be this bool"},
		"spec line":         {"spec:\n  prune: true", "", "without the line spec:"},
		"spec line alone":   {"spec:\nprune: true", "", "without the line spec:"},
		"duplicate":         {"prune: true\nprune: false", "", `line 2: duplicate key "prune"`},
		"two documents":     {"prune: true\n---\ndryRun: true", "", "line 3: a second document"},
		"list":              {"- prune: true", "", "not a map of fields"},
		"empty":             {"# Nothing\n", "", "there are no fields"},
		"manifests":         {"manifests: []", "", "wrap writes manifests itself"},
		"sources":           {"manifestsFrom: [{kind: Secret, name: a}]", "", "wrap writes manifestsFrom itself"},
		"against a choice":  {"force: {approval: Automatic}", "--approval Manual", `--approval is "Manual", but`},
		"against true":      {"prune: false", "--prune", `--prune is "true", but`},
		"against false":     {"prune: true", "--prune=false", `--prune is "false", but`},
		"two files":         {"prune: true", "--spec other.yaml", "more than once"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			code, stdout, stderr := wrapWithSpec(t, test.fields, test.flags)
			g.Expect(code).To(Equal(ExitError))
			g.Expect(stdout).To(BeEmpty())
			g.Expect(stderr).To(ContainSubstring(test.want))
		})
	}
}

package manifest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// widget takes the lines of a spec, and the spec's indent is two spaces.
func widget(spec ...string) string {
	return "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: a\nspec:\n  " + strings.Join(spec, "\n  ") + "\n"
}

func widgetJSON(spec string) string {
	return `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":` + spec + "}\n"
}

// Clusters have stored these revisions. If one moves, an upgrade takes an unchanged manifest for
// an edit, and reruns a Job or recreates an object.
func TestRevisionsArePinned(t *testing.T) {
	app := sample(t, "app.yaml")
	const ofApp = "v1-1fad03b3f2a86a72-94ad8c03 v1-7969fa1a95cc928c-44136fa3"
	for name, test := range map[string]struct{ text, want string }{
		"app.yaml":    {app, ofApp},
		"app.json":    {sample(t, "app.json"), ofApp},
		"export.yaml": {sample(t, "export.yaml"), "v1-fc5d6b163254029b-94ad8c03 v1-48f5ecef38542b1c-30f11d43"},

		"CRLF":                 {strings.ReplaceAll(app, "\n", "\r\n"), ofApp},
		"byte-order marks":     {"\uFEFF" + strings.Replace(app, "\n---\n", "\n\uFEFF---\n", 1), ofApp},
		"Helm's comments":      {"---\n# Source: empty.yaml\n---\n# Source: app.yaml\n" + app + "---\n", ofApp},
		"comment on a marker":  {"---#first\n" + strings.Replace(app, "\n---\n", "\n---#second\n", 1), ofApp},
		"directive and an end": {"%YAML 1.1\n---\n" + app + "...\n", ofApp},
		"labels and options":   {configMap + "  namespace: b\n  labels: {a: b}\n  annotations: {c: d, forcesync.dev/wave: '1'}", "v1-f3aa8c747ddb5f27-851b195c"},
		"labels":               {configMap + "  labels: {app: shop}\ndata: {k: v}", "v1-ff9445f10180ed97-94ad8c03"},
		"Secret":               {secret + "data: {a: Yg==}\nstringData: {c: d}", "v1-c063a0264ca1765b-44136fa3"},

		"booleans":           {widget("a: [yes, No, on, OFF, y, n, True, 'yes', !!str no, tRue]"), "v1-044e58f1b239434c-44136fa3"},
		"integers":           {widget("a: [0755, 0o755, 0x1F, 0b11, 1_000, +1, -0, 089, '0755', 1:30, 9007199254740993]"), "v1-0dbcd3ee1e054d7b-44136fa3"},
		"floats":             {widget("a: [1.0, 1.10, .5, 1e3, 1e-7, 1e21, 18446744073709551615, !!float 1]"), "v1-f1cac14477a85c71-44136fa3"},
		"times":              {widget("a: [2026-01-02, 2026-01-02T03:04:05Z, 2026-01-02 03:04:05]"), "v1-1df0cd11b57f672f-44136fa3"},
		"nulls and empties":  {widget("a:", "b: ~", "c: [null, {d: }]", "e: {}", "f: []", "g: ''"), "v1-a503735ffff06a3f-44136fa3"},
		"keys":               {widget("80: a", "on: b", "1.50: c", "0x10: d", "'<<': e"), "v1-59a3cacbcfda6c5f-44136fa3"},
		"binary":             {widget("a: !!binary aGk="), "v1-8c5902d076051e90-44136fa3"},
		"escapes":            {widget(`a: "<&> \t \u00e9 \U0001F600 \x7f \N"`, "b: 'it''s'"), "v1-c1d574df72ed8101-44136fa3"},
		"block scalars":      {widget("a: |+", "  kept", "", "b: >", "  folded", "  text", "", "    indented", "c: |2-", "    lead", "d: plain", "  more"), "v1-9bd992d31b9cde27-44136fa3"},
		"block at the end":   {strings.TrimSpace(widget("a: |", "  no newline")), "v1-a9480ecb664e9789-44136fa3"},
		"block at a marker":  {widget("a: |+", "  kept", "") + "---\n" + widget("a: |", "  clipped", ""), "v1-375a61d245770007-44136fa3 v1-4d23417a054b2d84-44136fa3"},
		"Unicode line break": {widget("a: \"b\u2028  c\u0085  d\"") + "---\n" + widget("e: f"), "v1-08906c386eeda046-44136fa3 v1-5a59f5171368a9ef-44136fa3"},
		"anchors":            {widget("a: &a {b: [1]}", "c: *a", "d: &a text", "e: *a"), "v1-dd655b458550769c-44136fa3"},
		"merge, then a key":  {widget("a: &a {b: 1, c: 1}", "d: {<<: *a, b: 2}"), "v1-8bd1eb8059d91077-44136fa3"},
		"a key, then merge":  {widget("a: &a {b: 1, c: 1}", "d: {b: 2, <<: *a}"), "v1-63a637b78b1441c1-44136fa3"},
		"merge of several":   {widget("a: &a {b: 1}", "c: &c {b: 2, d: 2}", "e: {<<: [*a, *c]}", "f: {<<: *a, <<: *c}"), "v1-63ab54cdc6e8a6bd-44136fa3"},
		"flow style":         {"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {b: c}}", "v1-228926cffad134cb-44136fa3"},
		"typed list":         {"apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n  data: {b: c}", "v1-f3aa8c747ddb5f27-44136fa3 v1-228926cffad134cb-44136fa3"},

		"stream of wrap":       {widgetJSON(`{"a":"\u003c\u0026\u2028"}`) + widgetJSON("{\"a\":\"\x7f\u0085\u009b\uFEFF😀\"}"), "v1-5d7775d2d17e2be8-44136fa3 v1-63662d9aefc20298-44136fa3"},
		"JSON numbers":         {widgetJSON(`{"a":[1.0,1.10,1e3,1E-7,1e21,-0,9007199254740993]}`), "v1-a9697745c87dd364-44136fa3"},
		"JSON escapes":         {widgetJSON(`{"a":"\/ \ud83d\ude00","yes":"no","<<":{"b":null}}`), "v1-052ced815f4d16e5-44136fa3"},
		"JSON with a long key": {widgetJSON(`{"` + strings.Repeat("k", 2000) + `":1}`), "v1-65985da9dedefafa-44136fa3"},
		"JSON array":           {"[" + widgetJSON(`{"a":1}`) + "," + widgetJSON(`{"a":2}`) + "]", "v1-9c3bdb8f8a1ddeca-44136fa3 v1-9826c66319a289fa-44136fa3"},
		"JSON between markers": {widgetJSON(`{"a":1.0}`) + "---\n" + widgetJSON(`{"a":2e0}`), "v1-9c3bdb8f8a1ddeca-44136fa3 v1-9826c66319a289fa-44136fa3"},
	} {
		t.Run(name, func(t *testing.T) {
			var revisions []string
			for _, object := range read(t, test.text) {
				revisions = append(revisions, Revision(object.Unstructured))
			}
			NewWithT(t).Expect(strings.Join(revisions, " ")).To(Equal(test.want))
		})
	}
}

package manifest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const (
	configMap     = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"
	configMapJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`
	secret        = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\n"
)

func read(t *testing.T, text string) []Object {
	t.Helper()
	objects, err := new(Reader).Read("app.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func contents(objects []Object) []map[string]any {
	var all []map[string]any
	for _, object := range objects {
		all = append(all, object.Object)
	}
	return all
}

func expectSameObjects(t *testing.T, text, want string) {
	t.Helper()
	if diff := cmp.Diff(contents(read(t, want)), contents(read(t, text))); diff != "" {
		t.Errorf("objects differ (-want +got):\n%s", diff)
	}
}

func refusal(t *testing.T, err error, reason string) string {
	t.Helper()
	refused, ok := errors.AsType[*Error](err)
	if !ok || refused.Reason != reason {
		t.Fatalf("got %v, want a refusal with reason %s", err, reason)
	}
	return refused.Message
}

func sample(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func gzipped(t *testing.T, text string) []byte {
	t.Helper()
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(text))
	NewWithT(t).Expect(errors.Join(err, writer.Close())).To(Succeed())
	return compressed.Bytes()
}

func TestFilesAsPeopleSaveThemGiveTheSameObjects(t *testing.T) {
	clean, list := sample(t, "app.yaml"), sample(t, "app.json")
	objects := contents(read(t, clean))
	g := NewWithT(t)
	g.Expect(objects).To(HaveLen(2))
	g.Expect(objects[0]["data"]).To(Equal(map[string]any{"greeting": "grüß dich", "script": "echo one\n---\necho two\n"}))
	first, _ := json.Marshal(objects[0])
	second, _ := json.MarshalIndent(objects[1], "", "\t")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	g.Expect(err).NotTo(HaveOccurred())
	separatedBy := func(separator string) string { return strings.Replace(clean, "\n---\n", "\n"+separator, 1) }

	for name, text := range map[string]string{
		"CRLF":                      strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark":           "\uFEFF" + clean,
		"joined files with marks":   "\uFEFF" + separatedBy("---\n\uFEFF"),
		"mark before a separator":   separatedBy("\uFEFF---\n"),
		"UTF-16":                    utf16,
		"no final newline":          strings.TrimSpace(clean),
		"comments":                  "# header\n" + separatedBy("--- # next\n# Source: job.yaml\n") + "# end",
		"empty documents":           "---\n---\n" + separatedBy("---\n\n---\nnull\n---  \n") + "---",
		"end markers":               separatedBy("...\n---\n") + "...\n",
		"directive":                 "%YAML 1.1\n---\n" + clean,
		"JSON list":                 list,
		"JSON list with a mark":     "\uFEFF" + list,
		"JSON with comments":        "# header\n" + list + "# end\n",
		"JSON before a comment":     list + "# end\n",
		"JSON array":                fmt.Sprintf("[%s,%s]", first, second),
		"concatenated JSON":         fmt.Sprintf("%s%s\n", first, second),
		"JSON between separators":   fmt.Sprintf("---\n%s\n--- %s", first, second),
		"list in a list":            fmt.Sprintf(`{"kind": "List", "items": [%s]}`, list),
		"whole number with a point": strings.Replace(list, `: 2,`, `: 2.0,`, 1),
		"nulls":                     clean + "        args: null\n  selector:\n",
	} {
		t.Run(name, func(t *testing.T) { expectSameObjects(t, text, clean) })
	}
}

func TestYAMLMeansWhatItDoesToKubectl(t *testing.T) {
	objects := read(t, configMap+`
base: &base {size: 1, mode: 0644}
spec:
  <<: *base
  size: 2
  enabled: yes
  day: 2026-01-02
  ratio: 0.5
  big: 9007199254740993
  80: http
  list: [null]
`)
	NewWithT(t).Expect(objects[0].Object["spec"]).To(Equal(map[string]any{
		"size": int64(2), "mode": int64(420), "enabled": true, "day": "2026-01-02", "ratio": 0.5,
		"big": int64(9007199254740993), "80": "http", "list": []any{nil},
	}))
}

func TestListsAreUnpackedButAKindNamedListIsNot(t *testing.T) {
	expectSameObjects(t, "{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}]}", configMap)
	g := NewWithT(t)
	g.Expect(read(t, "{apiVersion: v1, kind: List, items: null}")).To(BeEmpty())
	g.Expect(read(t, "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}, items: [x]}")[0].GetKind()).To(Equal("AllowList"))
}

func TestOriginNamesDocumentAndItem(t *testing.T) {
	g := NewWithT(t)
	objects := read(t, "# header\n---\n"+configMap+"---\n"+configMapJSON+"\n["+configMapJSON+"]")
	g.Expect(objects).To(HaveExactElements(
		HaveField("Origin", "app.yaml, document 1"),
		HaveField("Origin", "app.yaml, document 2"),
		HaveField("Origin", "app.yaml, document 3, item 1"),
	))
	g.Expect(read(t, configMapJSON)[0].Origin).To(Equal("app.yaml"))
}

func TestJSONAfterASeparatorKeepsItsOwnEscapes(t *testing.T) {
	objects := read(t, configMap+"---\n"+`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}, "data": {"a": "\ud83d\ude00\/"}}`)
	NewWithT(t).Expect(objects[1].Object["data"]).To(HaveKeyWithValue("a", "😀/"))
}

func TestBrokenTextIsNamedWithoutItsValues(t *testing.T) {
	const value = "73914826"
	for name, test := range map[string]struct{ text, want string }{
		"indentation":                  {configMap + "---\n" + secret + "stringData:\n  a: " + value + "\n   b: c\n", "app.yaml, document 2, line 12: this is not valid YAML"},
		"tab":                          {configMap + "data:\n\ta: b\n", "document 1, line 6"},
		"duplicate key":                {secret + "stringData:\n  a: x\n  a: '" + value + "'\n", `line 7: duplicate key "a"`},
		"line after CRLF":              {"---\r\n# a\r\n---\r\n\r\nkind: A\r\n", "document 1, line 5: "},
		"alias of another document":    {configMap + "a: &a b\n---\n" + configMap + "a: *a", "document 2, line 7: an alias has no anchor"},
		"control character":            {configMap + "---\n" + secret + "stringData: {a: " + value + "\x01}", "document 2, line 6"},
		"forgotten separator":          {configMap + configMap, `line 5: duplicate key "apiVersion"`},
		"duplicate JSON key":           {`{"kind": "A", "kind": "B"}`, `duplicate field "kind"`},
		"second JSON broken":           {configMapJSON + "\n{\n\"a\": " + value + "x}", "document 2, line 3: this is not valid JSON"},
		"cut off JSON":                 {configMapJSON + "\n{\"a\": \"" + value, "document 2, line 2"},
		"huge JSON number":             {`{"a": ` + value + `e999}`, "not valid JSON"},
		"unquoted star":                {secret + "stringData:\n  a: *" + value, "quote the value that starts with *"},
		"wrong tag":                    {secret + "stringData:\n  a: !!bool " + value, "!!tags"},
		"unrendered template":          {secret + "stringData:\n  a: {{ " + value + " }}", "line 6: a key is a map"},
		"alias in its anchor":          {"a: &a [*a]", "inside its own anchor"},
		"text after an end":            {configMap + "...\n" + configMap, "not valid YAML"},
		"bare CR":                      {strings.ReplaceAll(configMap+"---\n"+configMap, "\n", "\r"), "a second document"},
		"plain text":                   {value, "plain text, not an object"},
		"Latin-1":                      {configMap + "data: {a: gr\xfc\xdf}", "not UTF-8"},
		"items is a map":               {"{kind: List, items: {a: b}}", "items is not a list"},
		"deep lists":                   {strings.Repeat("[", 20) + strings.Repeat("]", 20), "nested"},
		"no apiVersion":                {"kind: A\nmetadata: {name: a}", "apiVersion is missing"},
		"malformed apiVersion":         {"{apiVersion: a/b/c, kind: A, metadata: {name: a}}", "A a: apiVersion \"a/b/c\" is malformed"},
		"apiVersion without a version": {"{apiVersion: batch, kind: Job, metadata: {name: a}}", "Job a: apiVersion \"batch\" is malformed"},
		"apiVersion that is a path":    {"{apiVersion: ../v1, kind: A, metadata: {name: a}}", "apiVersion \"../v1\" is malformed"},
		"apiVersion with a query":      {"{apiVersion: 'apps/v1?a=b', kind: A, metadata: {name: a}}", "is malformed"},
		"no kind":                      {"apiVersion: v1\nmetadata: {name: a}", "kind is missing"},
		"no name":                      {configMap + "---\n{kind: List, items: [{apiVersion: v1, kind: Pod}]}", "document 2, item 1: Pod: metadata.name is missing"},
		"generateName":                 {"{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}", "Set metadata.name"},
		"numeric name":                 {"{apiVersion: v1, kind: Pod, metadata: {name: 1}}", "metadata.name is not a string"},
		"name with a slash":            {"{apiVersion: v1, kind: Pod, metadata: {name: a/exec}}", "may not contain '/'"},
		"name with an escape":          {`{apiVersion: v1, kind: Pod, metadata: {name: "a\e[2J"}}`, "not one line"},
		"numeric namespace":            {configMap + "  namespace: 1", "metadata.namespace is not a string"},
		"namespace as a path":          {configMap + "  namespace: ../b", "not a namespace's name"},
		"unquoted wave":                {configMap + "  annotations: {a: b, forcesync.dev/wave: 1}", `"forcesync.dev/wave" in metadata.annotations is not a string`},
		"unquoted label":               {configMap + "  labels: {a: true}", `"a" in metadata.labels is not a string`},
		"labels as a list":             {configMap + "  labels: [a]", "metadata.labels is not a map"},
		"unknown option":               {configMap + "  annotations: {forcesync.dev/forse: Never}", `"forcesync.dev/forse" is not known`},
		"misplaced approve":            {configMap + "  annotations: {forcesync.dev/approve: abc}", "not known on a manifest"},
		"bad policy":                   {configMap + "  annotations: {forcesync.dev/force: never}", `one of ["Never" "IfImmutable" "OnChange"]`},
		"bad wave":                     {configMap + "  annotations: {forcesync.dev/wave: first}", "Write an integer"},
		"bad prune":                    {configMap + "  annotations: {forcesync.dev/prune: disabled}", `one of ["true" "false"]`},
		"bad pointer":                  {configMap + "  annotations: {forcesync.dev/recreate-on: spec.type}", "JSON pointers"},
		"number in stringData":         {secret + "stringData: {pin: " + value + "}", `Secret a: the value of "pin" in stringData is not a string`},
		"text in data":                 {secret + "data: {pin: " + value + "!}", `"pin" in data is not base64`},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := new(Reader).Read("app.yaml", []byte(test.text))
			NewWithT(t).Expect(refusal(t, err, v1alpha1.ReasonInvalidManifest)).To(And(
				HavePrefix("app.yaml"), ContainSubstring(test.want), Not(ContainSubstring(value))))
		})
	}
}

func TestTextThatWouldExhaustMemoryIsTooLarge(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 80 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, text := range map[string]string{
		"nested aliases":         laughs,
		"aliases of a long text": "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 40) + "]",
		"one dense document":     "a: [" + strings.Repeat("x,", maxMarks) + "]",
		"many dense documents":   strings.Repeat("["+strings.Repeat("null,", maxValues/4)+"null]", 4),
		"a flood of documents":   strings.Repeat("[]", maxValues/documentCost+1),
		"too many objects":       strings.Repeat(configMapJSON, MaxObjects+1),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := new(Reader).Read("app.yaml", []byte(text))
			refusal(t, err, v1alpha1.ReasonTooLarge)
		})
	}
}

func TestLimitsSpanAllReads(t *testing.T) {
	g := NewWithT(t)
	var objects, text Reader
	g.Expect(objects.Read("a", []byte(strings.Repeat(configMapJSON, MaxObjects)))).To(HaveLen(MaxObjects))
	_, err := objects.ReadPatch("b", []byte(configMapJSON))
	g.Expect(refusal(t, err, v1alpha1.ReasonTooLarge)).To(HavePrefix("b: there are more than 2000 objects"))

	g.Expect(text.Read("a", bytes.Repeat([]byte("#"), MaxBytes))).To(BeEmpty())
	_, err = text.Read("b", []byte("#"))
	g.Expect(refusal(t, err, v1alpha1.ReasonTooLarge)).To(ContainSubstring("32 MiB"))
}

func TestGzipIsReadWholeOrRefused(t *testing.T) {
	g := NewWithT(t)
	compressed := gzipped(t, configMap)
	g.Expect(new(Reader).ReadGzip("a.gz", compressed)).To(HaveLen(1))
	for _, broken := range [][]byte{compressed[:len(compressed)-4], []byte(configMap)} {
		_, err := new(Reader).ReadGzip("a.gz", broken)
		g.Expect(refusal(t, err, v1alpha1.ReasonInvalidManifest)).To(ContainSubstring("not whole gzip"))
	}
	_, err := new(Reader).Read("a", compressed)
	g.Expect(refusal(t, err, v1alpha1.ReasonInvalidManifest)).To(ContainSubstring("end its name in .gz"))
}

func TestGzipBombIsNotUnpackedToItsEnd(t *testing.T) {
	// Reading as far as the broken end would give InvalidManifest.
	bomb := append(bytes.Repeat(gzipped(t, strings.Repeat("#", 1<<20)), 900), "broken end"...)
	_, err := new(Reader).ReadGzip("a.gz", bomb)
	refusal(t, err, v1alpha1.ReasonTooLarge)
}

func TestPatchIsOneCleanObject(t *testing.T) {
	g := NewWithT(t)
	patch, err := new(Reader).ReadPatch("patch a", []byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "uid": "1"}, "data": null}`))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(patch.Object).To(Equal(read(t, configMap)[0].Object))
	for _, text := range []string{"", "null", "[" + configMapJSON + "]", `{"kind": "List"}`} {
		_, err := new(Reader).ReadPatch("patch a", []byte(text))
		g.Expect(refusal(t, err, v1alpha1.ReasonInvalidManifest)).To(HavePrefix("patch a: "))
	}
}

// FuzzRead checks that any text is either refused or gives objects that cleaning leaves as they are.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		sample(f, "app.yaml"), sample(f, "app.json"), sample(f, "export.yaml"), configMapJSON + configMapJSON,
		secret + "stringData: &a {a: b}\nb: {<<: *a}\n", configMap + "  annotations: {forcesync.dev/recreate-on: /a}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		objects, err := new(Reader).Read("fuzz", text)
		if _, ok := errors.AsType[*Error](err); err != nil && !ok {
			t.Fatalf("got a %T", err)
		}
		for _, object := range objects {
			encoded, err := object.DeepCopy().MarshalJSON()
			if err != nil {
				t.Fatal(err)
			}
			again := read(t, string(encoded))
			if len(again) != 1 || Revision(again[0].Unstructured) != Revision(object.Unstructured) {
				t.Fatalf("reading %s again gave %v", encoded, contents(again))
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, name := range []string{"app.json", "app.yaml"} {
		text := []byte(sample(b, name))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				var reader Reader
				for range MaxObjects / 2 {
					if _, err := reader.Read(name, text); err != nil {
						b.Fatal(err)
					}
				}
			}
		})
	}
}

func TestObjectThatNoServerTakesIsTooLarge(t *testing.T) {
	object := func(field string) string {
		return `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "x": ` + field + "}"
	}
	nested := func(levels int) string {
		return object(strings.Repeat(`{"k": `, levels-1) + "1" + strings.Repeat("}", levels-1))
	}
	mebibytes := func(count int) string {
		return object("[" + strings.Repeat(`"`+strings.Repeat("<", 1<<20)+`",`, count) + "1]")
	}
	for _, asYAML := range []string{"", "# YAML\n"} {
		for text, cause := range map[string]string{nested(101): "100 levels", mebibytes(3): "3 MiB", object(`"` + strings.Repeat("<", 4<<20) + `"`): "3 MiB"} {
			_, err := new(Reader).Read("a", []byte(asYAML+text))
			NewWithT(t).Expect(refusal(t, err, v1alpha1.ReasonTooLarge)).To(ContainSubstring(cause))
		}
		NewWithT(t).Expect(read(t, asYAML+`{"kind": "List", "items": [`+nested(100)+","+mebibytes(2)+","+mebibytes(2)+"]}")).To(HaveLen(3))
	}
}

func TestDeepYAMLIsRefusedBeforeItIsConverted(t *testing.T) {
	reader := Reader{Expanding: func(int64) error { return errors.New("the conversion was about to start") }}
	nested := func(value string) string { return strings.Repeat("[", 150) + value + strings.Repeat("]", 150) }

	_, err := reader.Read("a", []byte("a: &a "+nested("1")+"\nb: "+nested("*a")))

	NewWithT(t).Expect(refusal(t, err, v1alpha1.ReasonTooLarge)).To(And(ContainSubstring("line 2"), ContainSubstring("100 levels")))
}

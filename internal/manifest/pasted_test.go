package manifest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const typed = `apiVersion: v1
kind: Pod
metadata:
  name: a
  labels:
    app: a
    tier: b
spec:
  containers:
  - name: a
    args:
    - one
    - two
    image: a
`

func TestWhatPastingLeavesIsNamedWithItsLine(t *testing.T) {
	edit := func(old, new string) string { return strings.Replace(typed, old, new, 1) }
	for _, test := range []struct{ text, line, cause string }{
		{edit("  name: a", "\tname: a"), "line 4:", "tab"},
		{edit("    tier", "\ttier"), "line 7:", "tab"},
		{edit("    image", "  \timage"), "line 14:", "tab"},
		{edit("    - two", "\t- two"), "line 13:", "tab"},
		{strings.ReplaceAll(typed, "  ", "\t"), "line 4:", "tab"},
		{edit("  name: a", "\u00a0\u00a0name: a"), "line 4:", "no-break"},
		{edit("    tier", "    \u00a0tier"), "line 7:", "no-break"},
		{edit("    image", "\u00a0\u00a0\u00a0\u00a0image"), "line 14:", "no-break"},
		{edit("kind: Pod", "kind:\u00a0Pod"), "line 2:", "no-break"},
		{edit("app: a", "app:\u00a0a"), "line 6:", "no-break"},
		{edit("app: a\n    tier: b", "app:\u00a0a"), "line 6:", "no-break"},
		{edit("- two", "-\u00a0two"), "line 13:", "no-break"},
		{strings.ReplaceAll(typed, " ", "\u00a0"), "line 1:", "no-break"},
		{typed + "a: |\n  all:\n  \techo\n\tb: c\n", "line 18:", "tab"},
		{typed + "a: >- # text\n\n  \u00a0b\n  c\n  ```\n\td: e\n", "line 20:", "tab"},
		{typed + "a: |\n  all:\n  \techo\nb: [c\n", "line 1", "not valid YAML"},
		{"{\n\t\"a\": [1,\n}", "line ", "not valid"},
		{"```yaml\n" + typed + "```\n", "line 1:", "fence"},
		{typed + "```\n", "line 15:", "fence"},
		{"# app\n\n```\n" + typed + "```", "line 3:", "fence"},
		{typed + "---\n```yaml\n" + typed + "```\n", "line 16:", "fence"},
		{"```json\n" + configMapJSON + "\n```\n", "line 1:", "fence"},
	} {
		_, err := new(Reader).Read("a", []byte(test.text))
		NewWithT(t).Expect(refusal(t, err, v1alpha1.ReasonInvalidManifest)).To(And(ContainSubstring(test.line), ContainSubstring(test.cause)), test.text)
	}
}

func TestTabsFencesAndNoBreakSpacesInsideValuesAreKept(t *testing.T) {
	objects := read(t, configMap+"data:\n  text: |\n    ```\n    \tmake\n    \u00a0a\n  price: Prix:\u00a010\n  unit: \u00a0EUR\n")

	NewWithT(t).Expect(objects[0].Object["data"]).To(Equal(map[string]any{"text": "```\n\tmake\n\u00a0a\n", "price": "Prix:\u00a010", "unit": "\u00a0EUR"}))
}

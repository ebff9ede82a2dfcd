package plugin

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/internal/manifest"
)

// objectsIn returns what the operator reads from the sources that wrap makes, by the kind of source.
func objectsIn(t *testing.T, input string, flags ...string) map[string][]manifest.Object {
	t.Helper()
	sources, sync := wrapped(t, input, append([]string{"-f", "-"}, flags...)...)
	found := map[string][]manifest.Object{}
	for i, source := range sync.Spec.ManifestsFrom {
		read := new(manifest.Reader).Read
		if strings.HasSuffix(source.Key, ".gz") {
			read = new(manifest.Reader).ReadGzip
		}
		objects, err := read(source.Name, storedBytes(t, sources[i], source.Key))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		found[source.Kind] = append(found[source.Kind], objects...)
	}
	return found
}

func TestWrapSaltsTheDigestOfASecretSource(t *testing.T) {
	g := NewWithT(t)
	digest := func(flags ...string) string {
		_, sync := wrapped(t, password, append([]string{"-f", "-"}, flags...)...)
		g.Expect(sync.Spec.ManifestsFrom).To(HaveLen(1))
		return sync.Spec.ManifestsFrom[0].Digest
	}
	g.Expect(digest()).NotTo(Equal(digest()))
	g.Expect(digest("--salt", "one")).To(And(Equal(digest("--salt", "one")), Not(Equal(digest("--salt", "two")))))
	g.Expect(objectsIn(t, password)["Secret"]).To(ConsistOf(HaveField("GetName()", "password")), "the salt is no object")
}

func TestWrapSaltsEveryPartOfALargeSecretSource(t *testing.T) {
	input := strings.NewReplacer(`"ConfigMap"`, `"Secret"`, "binaryData", "data").Replace(noisyConfigMaps(3, 400<<10))
	_, first := wrapped(t, input, "-f", "-", "-o", "json")
	_, second := wrapped(t, input, "-f", "-", "-o", "json")
	g := NewWithT(t)
	g.Expect(first.Spec.ManifestsFrom).To(HaveLen(2))
	for _, source := range first.Spec.ManifestsFrom {
		g.Expect(second.Spec.ManifestsFrom).NotTo(ContainElement(source))
	}
}

func TestWrapPutsNoCustomResourceInAConfigMap(t *testing.T) {
	found := objectsIn(t, noisyConfigMaps(1, maxInlineBytes)+`{"apiVersion":"example.invalid/v1","kind":"Broker","metadata":{"name":"main"}}`)
	g := NewWithT(t)
	g.Expect(found["ConfigMap"]).To(ConsistOf(HaveField("GetKind()", "ConfigMap")))
	g.Expect(found["Secret"]).To(ConsistOf(HaveField("GetKind()", "Broker")))
}

func TestWrapMarksTheSecretsOfAChart(t *testing.T) {
	const (
		secret   = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
		rendered = "---\n# Source: shop/templates/db.yaml\n" + secret
		labelled = "apiVersion: v1\nkind: Secret\nmetadata: {name: db, labels: {app.kubernetes.io/managed-by: Helm}}\n"
	)
	for name, test := range map[string]struct {
		input, flags string
		marked       bool
	}{
		"by hand":                  {input: secret},
		"after Helm's comment":     {input: rendered, marked: true},
		"with Helm's label":        {input: labelled, marked: true},
		"after a chart's object":   {input: strings.Replace(rendered, "Secret", "ConfigMap", 1) + "---\n" + secret},
		"comment, and overwritten": {input: rendered, flags: "--overwrite-secrets"},
		"label, and overwritten":   {input: labelled, flags: "--overwrite-secrets"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(objectsIn(t, test.input, strings.Fields(test.flags)...)["Secret"]).To(ConsistOf(HaveField("Options.FromChart", test.marked)))
		})
	}
}

func TestWrapHidesAMistypedSecretToo(t *testing.T) {
	for _, head := range []string{"apiVersion: v1, kind: secret", "apiVersion: core/v1, kind: Secret"} {
		found := objectsIn(t, "{"+head+", metadata: {name: db}, stringData: {password: hunter2}}")
		NewWithT(t).Expect(found["Secret"]).To(HaveLen(1), head)
	}
}

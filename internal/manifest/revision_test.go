package manifest

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func revisionOf(t *testing.T, text string) string {
	t.Helper()
	return Revision(read(t, text)[0].Unstructured)
}

func TestRevisionTellsContentFromMetadata(t *testing.T) {
	g := NewWithT(t)
	base := revisionOf(t, configMap)
	g.Expect(revisionOf(t, strings.Replace(configMap, "name: a", "name: b", 1)+"  namespace: c")).To(Equal(base))
	g.Expect(revisionOf(t, configMap+"  annotations: {forcesync.dev/wave: '1'}")).To(Equal(base))

	labelled := revisionOf(t, configMap+"  labels: {a: b}")
	g.Expect(labelled).NotTo(Equal(base))
	g.Expect(SameContent(base, labelled)).To(BeTrue())
	g.Expect(SameContent(base, revisionOf(t, configMap+"data: {a: b}"))).To(BeFalse())
	g.Expect(SameContent("", base)).To(BeFalse())
	g.Expect(SameContent(base, "")).To(BeFalse())
}

func TestDigestIsThatOfSHA256Sum(t *testing.T) {
	NewWithT(t).Expect(Digest([]byte("a"), []byte("bc"))).To(Equal("sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"))
}

func TestHashAtTellsValuesFromPointers(t *testing.T) {
	g := NewWithT(t)
	hashAt := func(data string, pointers ...Pointer) string {
		return HashAt(read(t, configMap+"data: {"+data+"}")[0].Unstructured, pointers)
	}
	a, b := Pointer{"data", "a"}, Pointer{"data", "b"}
	base := hashAt("a: one, b: two", a, b)
	pointers, _, _ := strings.Cut(base, "-")
	g.Expect(base).To(MatchRegexp(`^[0-9a-f]{4}-[0-9a-f]{12}$`))
	g.Expect(hashAt("a: one")).To(BeEmpty())
	g.Expect(hashAt("a: one, b: two, c: unnamed", a, b)).To(Equal(base))
	g.Expect(hashAt("a: one, b: two", b, a, b)).To(Equal(base))
	g.Expect(hashAt("a: one, b: two", a)).NotTo(HavePrefix(pointers))
	for _, data := range []string{"a: one, b: three", "a: two, b: one", "a: one"} {
		g.Expect(hashAt(data, a, b)).To(And(HavePrefix(pointers+"-"), Not(Equal(base))), data)
	}
}

package source

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/rollout"
)

// setOf loads a spec without sources, which takes no request.
func setOf(t *testing.T, spec string) rollout.Set {
	t.Helper()
	fs := &v1alpha1.ForceSync{}
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("---\n{"+spec+"}"), &fs.Spec)).To(Succeed())
	return new(Loader).Load(t.Context(), nil, fs, true)
}

func TestOverridesSetTheOptionsOfWhatTheySelect(t *testing.T) {
	const manifests = `manifests: [
		{apiVersion: v1, kind: Service, metadata: {name: web, annotations: {forcesync.dev/wave: "1", forcesync.dev/force: Never}}},
		{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}},
		{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}}]`
	const seven = `annotations: {forcesync.dev/wave: "7"}`
	for name, test := range map[string]struct {
		overrides string
		waves     []int32
	}{
		"everything":       {"{" + seven + "}", []int32{7, 7, 7}},
		"a group":          {"{group: apps, " + seven + "}", []int32{1, 7, 7}},
		"a kind":           {"{kind: Service, " + seven + "}", []int32{7, 0, 0}},
		"a name":           {"{name: web, " + seven + "}", []int32{7, 7, 0}},
		"nothing":          {"{kind: Service, name: db, " + seven + "}", []int32{1, 0, 0}},
		"a later one wins": {"{" + seven + `}, {name: web, annotations: {forcesync.dev/wave: "0"}}`, []int32{0, 0, 7}},
	} {
		t.Run(name, func(t *testing.T) {
			g, plain := NewWithT(t), setOf(t, manifests).Manifests.Objects
			objects := setOf(t, manifests+", overrides: ["+test.overrides+"]").Manifests.Objects
			for i, wave := range test.waves {
				g.Expect(objects[i].Options.Wave).To(Equal(wave))
				g.Expect(objects[i].Object).To(Equal(plain[i].Object), "the content makes the revision")
			}
			g.Expect(objects[0].Options.Force).To(Equal(v1alpha1.ForceNever))
		})
	}
}

func TestBadOverrideIsRefusedThoughItSelectsNothing(t *testing.T) {
	for annotation, words := range map[string]string{
		"forcesync.dev/wave: soon":        "is not a wave",
		"forcesync.dev/recreate-on: spec": "JSON pointers",
		"forcesync.dev/owner: a/b":        "is not known",
		`wave: "1"`:                       "Use forcesync.dev/",
	} {
		g := NewWithT(t)
		problem := setOf(t, "overrides: [{annotations: {forcesync.dev/force: Never}}, {kind: None, annotations: {"+annotation+"}}]").Problem
		g.Expect(problem.Reason).To(Equal(v1alpha1.ReasonInvalidSpec))
		g.Expect(problem.Message).To(And(HavePrefix("spec.overrides[1]"), ContainSubstring(words)))
	}
}

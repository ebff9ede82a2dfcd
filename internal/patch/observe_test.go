package patch

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/ownership"
)

var builtIn = ownership.Schema{TypeConverter: applyconfigurations.NewTypeConverter(scheme.Scheme)}

func podWith(g Gomega, spec string) *unstructured.Unstructured {
	pod := &unstructured.Unstructured{}
	g.Expect(yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {"+spec+"}}"), pod)).To(Succeed())
	return pod
}

// story plays writes to a Pod through the API server's own field manager.
type story struct {
	Gomega
	server      managedfieldstest.TestFieldManager
	incarnation int
	saved       map[string]Saved
}

func (s *story) recreate() {
	s.incarnation++
	s.server = managedfieldstest.NewTestFieldManager(builtIn.TypeConverter, podWith(s, "").GroupVersionKind())
}

func (s *story) live() *unstructured.Unstructured {
	live := s.server.Live().(*unstructured.Unstructured)
	live.SetUID(types.UID(fmt.Sprint(s.incarnation)))
	return live
}

// look returns what a patch makes of the Pod, through the JSON that a journal has.
func (s *story) look(name string, manifest *unstructured.Unstructured) (Sight, Saved, footprint) {
	sight := Sight{Live: s.live(), Manager: Manager("shop/app", name), Manifest: manifest, Synced: "1", Siblings: map[string]Saved{}}
	for other, saved := range s.saved {
		if other != name {
			sight.Siblings[Manager("shop/app", other)] = saved
		}
	}
	var stored Saved
	text, err := json.Marshal(s.saved[name])
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(json.Unmarshal(text, &stored)).To(Succeed())
	saved, err := stored.Observe(sight)
	s.Expect(err).NotTo(HaveOccurred())
	f, err := footprintOn(sight.Live, sight.Manager, saved)
	s.Expect(err).NotTo(HaveOccurred())
	s.saved[name] = saved
	return sight, saved, f
}

// plan stores what a patch stores before it writes.
func (s *story) plan(name string, manifest, result *unstructured.Unstructured) {
	sight, saved, f := s.look(name, manifest)
	declared, err := builtIn.Fields(manifest)
	s.Expect(err).NotTo(HaveOccurred())
	s.saved[name], err = saved.extend(sight, f, declared, result)
	s.Expect(err).NotTo(HaveOccurred())
}

// applyClientSide removes the fields of spec that the manifest before part had.
func (s *story) applyClientSide(part, merged *unstructured.Unstructured) {
	var before struct{ Spec map[string]any }
	s.Expect(yaml.Unmarshal([]byte(merged.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &before)).To(Succeed())
	for name := range before.Spec {
		if path := ownership.FieldPath("spec", name); !ownership.Has(part, path) {
			ownership.Remove(merged, path)
		}
	}
	merged.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: string(encoded(part.Object))})
	s.Expect(s.server.Update(merged, clientSideApply.Manager)).To(Succeed())
}

// play takes a step such as "helm applies hostname: a".
func (s *story) play(step string) {
	words := append(strings.SplitN(step, " ", 3), "")
	who, verb, part := words[0], words[1], podWith(s, words[2])
	merged, err := builtIn.Merge(s.live(), part)
	s.Expect(err).NotTo(HaveOccurred())
	switch verb {
	case "recreates":
		s.recreate()
		fallthrough
	case "applies":
		s.Expect(s.server.Apply(part, who, true)).To(Succeed())
	case "exports":
		s.recreate()
		merged.SetManagedFields(nil)
		fallthrough
	case "edits":
		s.Expect(s.server.Update(merged, who)).To(Succeed())
	case "applies-client-side":
		s.applyClientSide(part, merged)
	case "applies-export":
		s.applyClientSide(s.live(), merged)
	case "clears":
		s.server = managedfieldstest.NewTestFieldManager(builtIn.TypeConverter, part.GroupVersionKind())
		merged.SetManagedFields(nil)
		s.Expect(s.server.Update(merged, nobody.Manager)).To(Succeed())
	case "looks":
		s.look(who, part)
	case "plans":
		s.plan(who, part, merged)
	case "patches":
		s.plan(who, part, merged)
		s.Expect(s.server.Apply(part, Manager("shop/app", who), true)).To(Succeed())
	case "leaves":
		s.Expect(s.server.Apply(part, Manager("shop/app", who), true)).To(Succeed())
		delete(s.saved, who)
	}
}

// expectRestored checks what the ending of the patch a would leave.
func (s *story) expectRestored(spec string) {
	_, saved, f := s.look("a", nil)
	s.Expect(f.undone(f.undos(f.held, v1alpha1.PatchRestore)).Object["spec"]).To(Equal(podWith(s, spec).Object["spec"]))
	again, _, _ := s.look("a", nil)
	s.Expect(saved.Observe(again)).To(Satisfy(saved.Equal), "a second look must find nothing to store")
}

func TestWhatRestoreBringsBack(t *testing.T) {
	const (
		owner, hotfix = "helm applies subdomain: s, hostname: v1", "a patches hostname: fix"
		bare          = "helm applies subdomain: s"
		v1, v2, none  = "subdomain: s, hostname: v1", "subdomain: s, hostname: v2", "subdomain: s"
		fixed         = "subdomain: s, hostname: fix"
		clientSide    = "kubectl applies-client-side "
		tolerates     = "tolerations: [{key: gpu}"
		web           = "containers: [{name: web, image: v1}]"
		sidecar       = "a patches containers: [{name: proxy, image: fix, workingDir: /fix}]"
	)
	for name, test := range map[string]struct {
		steps []string
		want  string
	}{
		"an overridden field":         {[]string{owner, hotfix}, v1},
		"an added field":              {[]string{bare, hotfix}, none},
		"the owner's later value":     {[]string{owner, hotfix, "helm applies " + v2, hotfix}, v2},
		"the owner's later update":    {[]string{owner, hotfix, "helm edits hostname: v2", hotfix}, v2},
		"the owner adds the field":    {[]string{bare, hotfix, "helm applies " + v2, hotfix}, v2},
		"the owner takes the hotfix":  {[]string{owner, hotfix, "helm applies " + fixed, "a looks", "a patches hostname: fix2"}, fixed},
		"the owner drops what we set": {[]string{"helm applies " + fixed, hotfix, bare}, none},

		"a stray":                     {[]string{owner, hotfix, "stray edits hostname: x", hotfix}, v1},
		"a stray, then an edit":       {[]string{owner, hotfix, "stray edits hostname: x", "a patches hostname: fix2"}, v1},
		"a stray on an added field":   {[]string{bare, hotfix, "stray edits hostname: x", hotfix}, none},
		"a stray with other fields":   {[]string{bare, hotfix, "stray edits nodeName: x", hotfix, "stray edits hostname: x", hotfix}, none + ", nodeName: x"},
		"a stray after a seen value":  {[]string{owner, hotfix, "helm applies " + v2, "a looks", "stray edits hostname: x", hotfix}, v2},
		"a stray that holds it":       {[]string{owner, hotfix, "stray edits hostname: x"}, "subdomain: s, hostname: x"},
		"an edit by hand came before": {[]string{owner, "kubectl-set edits hostname: x", hotfix, "helm applies " + v2, hotfix}, v2},

		"a client-side owner takes the hotfix": {[]string{clientSide + v1, hotfix, clientSide + fixed}, fixed},
		"a client-side owner drops the field":  {[]string{clientSide + v1, hotfix, clientSide + none, hotfix}, none},
		"a client-side owner's other change":   {[]string{clientSide + v1, hotfix, clientSide + v1 + ", nodeName: x", hotfix}, v1 + ", nodeName: x"},
		"a rollback to the last applied value": {[]string{clientSide + v1, "kubectl-set edits hostname: v2", "a patches hostname: v1"}, v2},
		"an export that is applied":            {[]string{clientSide + v1, hotfix, "kubectl applies-export"}, v1},
		"kubectl create, then apply":           {[]string{"kubectl-create edits " + v1, hotfix, clientSide + v2, hotfix}, v2},
		"client-side, then server-side":        {[]string{clientSide + v1, hotfix, "kubectl applies " + v2, hotfix}, v2},
		"cleared managedFields":                {[]string{owner, hotfix, "somebody clears"}, v1},

		"a field that an edit had let go of":   {[]string{bare, hotfix, "a patches nodeName: x", "tool applies hostname: v2", hotfix}, v2},
		"one that another patch had let go of": {[]string{bare, "b patches hostname: fix", "b patches", "tool applies hostname: v2", hotfix}, v2},
		"an edit that was undone in time":      {[]string{owner, hotfix, "a plans nodeName: x", "a looks hostname: fix", "stray edits hostname: x", hotfix}, v1},
		"an item that the patch took over": {[]string{
			"helm applies " + tolerates + "]", "a patches " + tolerates + ", {key: edge}]",
			"stray edits " + tolerates + ", {key: edge}, {key: spot}]", "a patches " + tolerates + ", {key: spot}, {key: edge}]",
		}, tolerates + ", {key: spot}]"},

		"an export":                      {[]string{owner, hotfix, "kubectl-replace exports", hotfix}, v1},
		"an export, not patched again":   {[]string{owner, hotfix, "kubectl-replace exports"}, v1},
		"an export by the owner's name":  {[]string{"kubectl-create edits " + v1, hotfix, "kubectl-create exports", hotfix}, v1},
		"an export from before an edit":  {[]string{owner, hotfix, "a patches hostname: fix2", "velero exports hostname: fix", "a patches hostname: fix2"}, v1},
		"an export of an added item":     {[]string{"helm applies " + web, sidecar, "velero exports containers: [{name: proxy, tty: true}]", sidecar}, web},
		"a release after an export":      {[]string{owner, hotfix, "kubectl-replace exports", hotfix, "helm applies " + v2, hotfix}, v2},
		"the owner's recreate":           {[]string{owner, hotfix, "helm recreates " + v2, hotfix}, v2},
		"the owner's, with our value":    {[]string{owner, hotfix, "helm recreates " + fixed, hotfix}, fixed},
		"the owner's, without the field": {[]string{owner, hotfix, "helm recreates " + none, hotfix}, none},
		"another owner's recreate":       {[]string{owner, hotfix, "flux recreates " + v2, hotfix}, v2},

		"a second patch":               {[]string{owner, "b patches hostname: fix", hotfix, "b leaves"}, v1},
		"a second patch, on an export": {[]string{owner, "b patches hostname: fix", "velero exports", hotfix, "b leaves"}, v1},
		"a second patch, on a stray":   {[]string{owner, "b patches hostname: fix", "stray edits hostname: x", hotfix, "b leaves"}, v1},
		"the other patch saw a value":  {[]string{owner, hotfix, "b patches hostname: fix", "helm applies " + v2, "b patches hostname: fix", hotfix, "b leaves"}, v2},
		"the other patch stays":        {[]string{owner, hotfix, "b patches hostname: fix"}, fixed},

		"the owner adds our item": {
			[]string{"helm applies " + web, sidecar, "helm applies containers: [{name: web, image: v1}, {name: proxy, image: v2}]", sidecar},
			"containers: [{name: web, image: v1}, {name: proxy, image: v2}]",
		},
		"the owner drops the item": {[]string{"helm applies containers: [{name: web, image: v1}, {name: proxy, image: v1}]", sidecar, "helm applies " + web}, web},
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{Gomega: NewWithT(t), saved: map[string]Saved{}}
			s.recreate()
			for _, step := range test.steps {
				s.play(step)
			}

			s.expectRestored(test.want)
		})
	}
}

func TestKubectlScaleIsNotTheServerSideOwner(t *testing.T) {
	g := NewWithT(t)
	earlier := Earlier{Managers: toolsOf([]ownership.Owner{ownership.Applier("kubectl")})}
	scale := ownership.Updater("kubectl")
	scale.Subresource = "scale"

	g.Expect(earlier.isOwner(scale)).To(BeFalse())
	g.Expect(earlier.isOwner(ownership.Applier("kubectl"))).To(BeTrue())
}

func TestJournalWithOnlyValuesAndOwnersStillRestores(t *testing.T) {
	const (
		original = "hostname: v1, tolerations: [{key: gpu}]"
		patches  = " patches hostname: fix, tolerations: [{key: gpu}, {key: edge}]"
	)
	for name, steps := range map[string][]string{
		"nothing happens":       nil,
		"a second patch starts": {"b" + patches, "a leaves", "a" + patches, "b leaves"},
		"the field is removed":  {"stray applies hostname: x", "stray applies", "a" + patches},
		"the list is changed":   {"stray edits tolerations: [{key: edge}]", "a" + patches},
		"an export":             {"kubectl-replace exports", "a" + patches},
	} {
		t.Run(name, func(t *testing.T) {
			s := &story{Gomega: NewWithT(t), saved: map[string]Saved{}}
			s.recreate()
			s.play("helm applies subdomain: s, " + original)
			s.play("a" + patches)
			old := Saved{Fields: map[string]Earlier{}}
			for path, earlier := range s.saved["a"].Fields {
				old.Fields[path] = Earlier{AddedAt: earlier.AddedAt, Value: earlier.Value, Owners: earlier.Owners}
			}
			s.saved["a"] = old
			for _, step := range steps {
				s.play(step)
			}

			s.expectRestored("subdomain: s, " + original)
		})
	}
}

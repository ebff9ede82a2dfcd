package replace

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// objectWith takes the inside of an object, in YAML's flow style.
func objectWith(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: v1, kind: Thing, "+fields+"}"), &object.Object)).To(Succeed())
	if object.GetName() == "" {
		object.SetName("app")
	}
	return object
}

func namesOf[T interface{ String() string }](items []T) (names []string) {
	for _, item := range items {
		names = append(names, item.String())
	}
	return names
}

func TestDifferencesAreNamedAsExactlyAsTheyAreKnown(t *testing.T) {
	for name, test := range map[string]struct {
		from, to string
		want     []string
	}{
		"nothing":               {"spec: {a: 1}", "spec: {a: 1}", nil},
		"set, changed and gone": {"spec: {a: 1, b: 1, c: 1}", "spec: {b: 2, c: 1, d: 1}", []string{"spec.a", "spec.b", "spec.d"}},
		"a key with a dot":      {"data: {app.conf: a}", "data: {app.conf: b}", []string{"data[app.conf]"}},
		"a first label":         {"spec: {}", "metadata: {labels: {team: a}}, spec: {}", []string{"metadata.labels.team"}},
		"a map that is emptied": {"spec: {a: {b: 1}}", "spec: {a: {}}", []string{"spec.a.b"}},
		"another type":          {"spec: {a: {b: 1}}", "spec: {a: b}", []string{"spec.a"}},
		"an item by its name":   {"list: [{name: a, v: 1}, {name: b, v: 1}]", "list: [{name: a, v: 1}, {name: b, v: 2}]", []string{"list[b].v"}},
		"by metadata.name":      {"list: [{metadata: {name: a}, v: 1}]", "list: [{metadata: {name: a}, v: 2}]", []string{"list[a].v"}},
		"by its position":       {"list: [{v: 1}, {v: 2}]", "list: [{v: 1}, {v: 3}]", []string{"list[1].v"}},
		"with a repeated name":  {"list: [{name: a, v: 1}, {name: a, v: 2}]", "list: [{name: a, v: 1}, {name: a, v: 3}]", []string{"list[1].v"}},
		"items come and go":     {"list: [{name: a}, {name: b}]", "list: [{name: b}, {name: c}]", []string{"list[a]", "list[c]"}},
		"items change places":   {"list: [{name: a}, {name: b}]", "list: [{name: b}, {name: a}]", []string{"list"}},
		"one more without name": {"list: [{v: 1}]", "list: [{v: 1}, {v: 2}]", []string{"list"}},
		"plain values":          {"list: [a, b]", "list: [a, c]", []string{"list"}},
		"what no user writes": {
			"metadata: {name: app, uid: a, resourceVersion: '1', annotations: {forcesync.dev/revision: a}}, status: {phase: Up}",
			"metadata: {name: twin, uid: b, generation: 2}", nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(namesOf(differences(objectWith(t, test.from), objectWith(t, test.to)))).To(Equal(test.want))
		})
	}
}

func TestPartOfAChangeLeavesTheRestAsItWas(t *testing.T) {
	const (
		before = "spec: {a: 1, b: 1, list: [{name: p, v: 1}, {name: q}]}"
		after  = "spec: {a: 2, c: {}, list: [{name: p, v: 2}, {name: r}]}"
	)
	for chosen, want := range map[string]string{
		"nothing":        before,
		"spec.a":         "spec: {a: 2, b: 1, list: [{name: p, v: 1}, {name: q}]}",
		"spec.b":         "spec: {a: 1, list: [{name: p, v: 1}, {name: q}]}",
		"spec.c":         "spec: {a: 1, b: 1, c: {}, list: [{name: p, v: 1}, {name: q}]}",
		"spec.list[p].v": "spec: {a: 1, b: 1, list: [{name: p, v: 2}, {name: q}]}",
		"spec.list[q]":   "spec: {a: 1, b: 1, list: [{name: p, v: 1}]}",
		"spec.list[r]":   "spec: {a: 1, b: 1, list: [{name: p, v: 1}, {name: q}, {name: r}]}",
		"all":            after,
	} {
		t.Run(chosen, func(t *testing.T) {
			g, base, other := NewWithT(t), objectWith(t, before), objectWith(t, after)
			part := where(differences(base, other), func(d difference) bool { return chosen == "all" || d.String() == chosen })
			g.Expect(withPartOf(base, other, part)).To(Equal(objectWith(t, want)))
			g.Expect(base).To(Equal(objectWith(t, before)))
		})
	}
}

func TestPathsOfManagedFieldsGetTheNamesOfDifferences(t *testing.T) {
	object := objectWith(t, "spec: {containers: [{name: web, image: a, ports: [{port: 80}, {port: 443}]}]}")
	web := fieldpath.KeyByFields("name", "web")
	paths := fieldpath.NewSet(
		fieldpath.MakePathOrDie("spec", "containers", web, "image"),
		fieldpath.MakePathOrDie("spec", "containers", web, "ports", fieldpath.KeyByFields("port", 443)),
		fieldpath.MakePathOrDie("spec", "absent"),
	)
	NewWithT(t).Expect(namesOf(fieldsAt(object, paths))).To(ConsistOf("spec.containers[web].image", "spec.containers[web].ports[1]"))
}

package patch

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func TestWhichItemsAPatchDrops(t *testing.T) {
	for name, test := range map[string]struct {
		// theirs is set where the patch holds the list already.
		theirs, now, after string
		want               []string
	}{
		"by key":               {now: "[{key: gpu}, {key: spot}]", after: "[{key: spot}, {key: edge}]", want: []string{"gpu in list"}},
		"by name":              {now: "[{name: a}]", after: "[{name: b}, {name: c}]", want: []string{"a in list"}},
		"by metadata.name":     {now: "[{metadata: {name: logs}}]", after: "[]", want: []string{"logs in list"}},
		"a changed item":       {now: "[{key: gpu, effect: a}]", after: "[{key: gpu, effect: b}]"},
		"nameless, as long":    {now: "[{host: a}]", after: "[{host: b}]"},
		"nameless, shorter":    {now: "[{host: a}, {host: b}]", after: "[{host: a}]", want: []string{"item 2 in list"}},
		"plain values":         {now: "[a, b]", after: "[c]"},
		"inside an atomic map": {now: "{terms: [{key: a}]}", after: "{other: 1}", want: []string{"a in list.terms"}},
		"the patch's own":      {theirs: "[{key: gpu}]", now: "[{key: gpu}, {key: edge}]", after: "[{key: gpu}]"},
		"its own, nameless":    {theirs: "[{host: a}]", now: "[{host: a}, {host: b}]", after: "[{host: a}]"},
		"one that it had kept": {theirs: "[{key: gpu}]", now: "[{key: gpu}, {key: edge}]", after: "[{key: edge}]", want: []string{"gpu in list"}},
		"one dropped before":   {theirs: "[{key: gpu}]", now: "[{key: edge}]", after: "[{key: far}]"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			parse := func(text string) (value any) {
				g.Expect(yaml.Unmarshal([]byte(text), &value)).To(Succeed())
				return value
			}

			g.Expect(droppedFrom("list", parse(cmp.Or(test.theirs, test.now)), parse(test.now), parse(test.after))).To(Equal(test.want))
		})
	}
}

package patch

import (
	"cmp"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/internal/replace"
)

func itemsOf(g Gomega, text string) []item {
	var value any
	g.Expect(yaml.Unmarshal([]byte(text), &value)).To(Succeed())
	return itemsIn("list", value)
}

func TestWhichItemsAPatchDrops(t *testing.T) {
	for name, test := range map[string]struct {
		// theirs is what the list had before the patch, if that has set it already.
		theirs, now, after string
		want               []string
	}{
		"by key":                    {now: "[{key: gpu}, {key: spot}]", after: "[{key: spot}, {key: edge}]", want: []string{"gpu in list"}},
		"by name":                   {now: "[{name: a}]", after: "[{name: b}, {name: c}]", want: []string{"a in list"}},
		"by metadata.name":          {now: "[{metadata: {name: logs}}]", after: "[]", want: []string{"logs in list"}},
		"a changed item":            {now: "[{key: gpu, effect: a}]", after: "[{key: gpu, effect: b}]"},
		"one of two namesakes":      {now: "[{key: gpu, effect: a}, {key: gpu, effect: b}]", after: "[{key: gpu, effect: a}]", want: []string{"item 2 (gpu) in list"}},
		"nameless, as long":         {now: "[{host: a}]", after: "[{host: b}]"},
		"nameless, shorter":         {now: "[{host: a}, {host: b}]", after: "[{host: a}]", want: []string{"item 2 in list"}},
		"nameless, for a named one": {now: "[{operator: Exists}]", after: "[{key: edge}]", want: []string{"item 1 in list"}},
		"plain values":              {now: "[a, b]", after: "[c]"},
		"inside an atomic map":      {now: "{terms: [{key: a}]}", after: "{other: 1}", want: []string{"a in list.terms"}},
		"the patch's own":           {theirs: "[{key: gpu}]", now: "[{key: gpu}, {key: edge}]", after: "[{key: gpu}]"},
		"its own, a namesake":       {theirs: "[{key: gpu}]", now: "[{key: gpu}, {key: gpu, effect: a}]", after: "[{key: gpu}]"},
		"its own, nameless":         {theirs: "[{host: a}]", now: "[{host: a}, {host: b}]", after: "[{host: a}]"},
		"one beside its own":        {theirs: "[{host: a}]", now: "[{host: a}, {host: b}]", after: "[{host: b}]", want: []string{"item 1 in list"}},
		"one dropped before":        {theirs: "[{key: gpu}]", now: "[{key: edge}]", after: "[{key: far}]"},
		"one that it had kept":      {theirs: "[{key: gpu}]", now: "[{key: gpu}, {key: edge}]", after: "[{key: edge}]", want: []string{"gpu in list"}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			own := addedIDs(itemsOf(g, test.now), itemsOf(g, cmp.Or(test.theirs, test.now)))
			var names []string

			for _, dropped := range droppedFrom(itemsOf(g, test.now), itemsOf(g, test.after), own) {
				names = append(names, dropped.Name)
			}

			g.Expect(names).To(Equal(test.want))
		})
	}
}

func TestAnApprovalStandsForAnItemAndNotForItsPosition(t *testing.T) {
	g := NewWithT(t)
	dropped := func(now string) replace.DroppedItem {
		return droppedFrom(itemsOf(g, now), itemsOf(g, "[{host: a}]"), nil)[0]
	}

	g.Expect(dropped("[{host: a}, {host: b}]").ID).NotTo(Equal(dropped("[{host: a}, {host: c}]").ID))
	g.Expect(dropped("[{host: a}, {host: b}]").ID).To(Equal(dropped("[{host: b}, {host: a}]").ID))
}

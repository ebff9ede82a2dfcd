package policy

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// A revision is a hash of the content, and one of the metadata.
const (
	synced     = "v1-content-metadata"
	relabelled = "v1-content-other"
	edited     = "v1-other-metadata"
)

func TestEditOf(t *testing.T) {
	record := v1alpha1.ObjectStatus{Revision: synced}
	restored := v1alpha1.ObjectStatus{Revision: synced, Attempt: &v1alpha1.Attempt{Revision: edited}}
	guarded := v1alpha1.ObjectStatus{Revision: synced, RecreateOn: "here-one"}
	onChange := Rules{Force: v1alpha1.ForceOnChange}
	for name, c := range map[string]struct {
		record   v1alpha1.ObjectStatus
		revision string
		rules    Rules
		want     Edit
	}{
		"the same revision":                  {record, synced, Rules{}, Unchanged},
		"the same revision under OnChange":   {record, synced, onChange, Unchanged},
		"a label":                            {record, relabelled, Rules{}, InPlaceOnly},
		"a label under OnChange":             {record, relabelled, onChange, MustRecreate},
		"the content":                        {record, edited, Rules{}, MayRecreate},
		"the content under OnChange":         {record, edited, onChange, MustRecreate},
		"the content under Never":            {record, edited, Rules{Force: v1alpha1.ForceNever}, MayRecreate},
		"no record":                          {v1alpha1.ObjectStatus{}, synced, Rules{}, MayRecreate},
		"what was refused":                   {restored, edited, Rules{}, Unchanged},
		"what was refused, under OnChange":   {restored, edited, onChange, Unchanged},
		"a rollback after a refusal":         {restored, synced, onChange, Unchanged},
		"something else after a refusal":     {restored, "v1-third-metadata", Rules{}, MayRecreate},
		"a label that recreate-on names":     {guarded, relabelled, Rules{RecreateOn: "here-two"}, MayRecreate},
		"a label that it does not name":      {guarded, relabelled, Rules{RecreateOn: "here-one"}, InPlaceOnly},
		"recreate-on names something else":   {guarded, relabelled, Rules{RecreateOn: "there-two"}, InPlaceOnly},
		"recreate-on is dropped":             {guarded, relabelled, Rules{}, InPlaceOnly},
		"recreate-on has no hash on record":  {record, relabelled, Rules{RecreateOn: "here-two"}, InPlaceOnly},
		"another hash for the same revision": {guarded, synced, Rules{RecreateOn: "here-two"}, Unchanged},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(EditOf(c.record, c.revision, c.rules)).To(Equal(c.want))
		})
	}
}

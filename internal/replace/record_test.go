package replace

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/ownership"
)

func targetWith(t *testing.T, spec string) *Target {
	t.Helper()
	object := objectWith(t, "spec: {"+spec+"}")
	return &Target{Manifest: object, Manager: "us", Revision: manifest.Revision(object)}
}

// liveWith is an object whose whole spec the manager us has applied.
func liveWith(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	var owned []string
	for name := range objectWith(t, "spec: {"+spec+"}").Object["spec"].(map[string]any) {
		owned = append(owned, fmt.Sprintf(`"f:%s": {}`, name))
	}
	return objectWith(t, fmt.Sprintf(`spec: {%s}, metadata: {uid: first,
  managedFields: [{manager: us, operation: Apply, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {%s}}}]}`, spec, strings.Join(owned, ", ")))
}

func TestRecordHasAnEntryForEachFieldThatAdmissionRewrote(t *testing.T) {
	numbered := func(value string) (spec string) {
		for i := range maxAdmitted + 1 {
			spec += fmt.Sprintf("field%d: %s, ", i, value)
		}
		return spec
	}
	for name, test := range map[string]struct {
		manifest, live string
		confidential   bool
		entries        int
	}{
		"as written":            {manifest: "image: app", live: "image: app"},
		"respelt":               {manifest: "memory: 1024Mi", live: "memory: 1Gi"},
		"filled in":             {manifest: "limits: {}", live: "limits: {cpu: 1}"},
		"rewritten":             {manifest: "image: app, size: 1", live: "image: pinned, size: 1", entries: 1},
		"a confidential object": {manifest: "image: app", live: "image: pinned", confidential: true},
		"too many":              {manifest: numbered("a"), live: numbered("b"), entries: maxAdmitted},
	} {
		t.Run(name, func(t *testing.T) {
			target := targetWith(t, test.manifest)
			target.Confidential = test.confidential
			record, err := RecordOf(target, liveWith(t, test.live))
			NewWithT(t).Expect(strings.Fields(record.Admitted), err).To(HaveLen(test.entries))
		})
	}
}

func TestRecordTellsAnEditFromAdmissionsWork(t *testing.T) {
	const written, admitted = "image: app, size: 1", "image: pinned, size: 1"
	for name, test := range map[string]struct {
		manifest, live         string
		confidential, replaced bool
		edited, unedited       string
	}{
		"the field is edited":      {manifest: "image: other, size: 1", live: admitted, edited: ".spec.image"},
		"the field is dropped":     {manifest: "size: 1", live: admitted, edited: ".spec.image"},
		"another field is edited":  {manifest: "image: app, size: 2", live: admitted, unedited: ".spec.image"},
		"nothing is edited":        {manifest: written, live: admitted, unedited: ".spec.image\n.spec.size"},
		"the live object drifted":  {manifest: written, live: "image: pinned, size: 5", unedited: ".spec.image"},
		"a confidential object":    {manifest: "image: other, size: 1", live: admitted, confidential: true},
		"another object of a name": {manifest: "image: other, size: 1", live: admitted, replaced: true},
	} {
		t.Run(name, func(t *testing.T) {
			g, first, live := NewWithT(t), targetWith(t, written), liveWith(t, test.live)
			first.Confidential = test.confidential
			record, err := RecordOf(first, liveWith(t, admitted))
			g.Expect(err).NotTo(HaveOccurred())
			if test.replaced {
				live.SetUID("second")
			}
			table, err := ownership.Of(live)
			g.Expect(err).NotTo(HaveOccurred())

			edited, unedited := record.Edits(targetWith(t, test.manifest), live, table.Fields(ownership.Applier("us")))

			g.Expect(edited.String()).To(Equal(test.edited))
			g.Expect(unedited.String()).To(Equal(test.unedited))
		})
	}
}

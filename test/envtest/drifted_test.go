package envtest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestDriftedOutlastsEditsOfOtherFields(t *testing.T) {
	t.Parallel()
	// The size only grows, and the zone is fixed.
	crd := crdWithSpec("Widget", `{type: object, properties: {note: {type: string},
		size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]},
		zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}}}`)
	for name, c := range map[string]struct {
		end     func(*forceSync)
		size    string
		deletes int
	}{
		"until it is approved":      {func(fs *forceSync) { fs.approve(widgetKind, "app") }, "10", 1},
		"until the manifest agrees": {func(fs *forceSync) { fs.setManifests(widgetWith("size: 20, zone: east, note: second")) }, "20", 0},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			first := widgetWith("size: 10, zone: east, note: first")
			fs := h.syncBefore(first, crd)
			h.edit(widgetKind, "app", "spec: {size: 20}")
			fs.waitReason(v1alpha1.ReasonDrifted)

			for _, edit := range []string{"metadata: {labels: {chart: two}}", "spec: {note: second}", "spec: {note: second, zone: west}"} {
				fs.setManifests(h.merged(first, edit))
				fs.waitHeld(v1alpha1.ReasonDrifted, widgetKind, "app")
				h.expectDeleted()
			}

			c.end(fs)
			fs.waitReady()
			h.Expect(h.field(widgetKind, "app", ".spec.size")).To(Equal(c.size))
			h.Expect(h.field(widgetKind, "app", ".spec.note")).To(Equal("second"))
			h.Expect(h.deletedUIDs()).To(HaveLen(c.deletes))
		})
	}
}

func TestDriftedConfigMapOutlastsEditsBesideRecreateOn(t *testing.T) {
	h := newHarness(t)
	first := h.annotated(h.merged(plainConfigMap("app", "one"), "data: {region: eu, note: first}"), v1alpha1.AnnotationRecreateOn, "/data/region")
	fs := h.syncBefore(first)
	old := h.uid("ConfigMap", "app")
	h.edit("ConfigMap", "app", "{immutable: true, data: {key: theirs}}")
	fs.waitReason(v1alpha1.ReasonDrifted)

	for _, edit := range []string{"metadata: {labels: {chart: two}}", "data: {note: second}"} {
		fs.setManifests(h.merged(first, edit))
		fs.waitHeld(v1alpha1.ReasonDrifted, "ConfigMap", "app")
		h.expectDeleted()
	}

	fs.approve("ConfigMap", "app")
	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("one"))
	h.expectDeleted(old)
}

func TestDriftedOutlastsALabelUnderOnChange(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("force: {policy: OnChange}", plainConfigMap("app", "one"))
	fs.waitReady()
	h.edit("ConfigMap", "app", "{immutable: true, data: {key: theirs}}")
	fs.waitReason(v1alpha1.ReasonDrifted)

	fs.setManifests(h.merged(plainConfigMap("app", "one"), "metadata: {labels: {chart: two}}"))

	fs.waitReason(v1alpha1.ReasonDrifted)
	h.expectDeleted()
}

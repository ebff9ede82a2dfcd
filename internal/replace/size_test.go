package replace

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestStoredSizeCountsWhatEtcdGets(t *testing.T) {
	markup := map[string]any{"rules.xml": strings.Repeat("<a>", 200_000)}
	manyKeys := map[string]any{}
	for i := range 18_000 {
		manyKeys[fmt.Sprintf("catalogue.product.description.short.key%06d", i)] = "x"
	}
	for name, test := range map[string]struct {
		apiVersion string
		data       map[string]any
		fits       bool
	}{
		"small":                            {"v1", map[string]any{"key": "value"}, true},
		"markup, stored as protobuf":       {"v1", markup, true},
		"markup of a custom kind, as JSON": {"example.invalid/v1", markup, false},
		"keys that managedFields repeat":   {"v1", manyKeys, false},
	} {
		t.Run(name, func(t *testing.T) {
			size, err := storedSize(&unstructured.Unstructured{Object: map[string]any{"apiVersion": test.apiVersion, "kind": "ConfigMap", "data": test.data}})
			NewWithT(t).Expect(size <= maxObjectBytes, err).To(Equal(test.fits), "%d bytes", size)
		})
	}
}

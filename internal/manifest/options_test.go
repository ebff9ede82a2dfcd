package manifest

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestHelmsKeepPolicyForbidsAPruneAsOurAnnotationDoes(t *testing.T) {
	for name, test := range map[string]struct {
		annotations map[string]string
		want        bool
	}{
		"none":                {nil, false},
		"ours":                {map[string]string{v1alpha1.AnnotationPrune: "false"}, true},
		"ours allows it":      {map[string]string{v1alpha1.AnnotationPrune: "true"}, false},
		"Helm's":              {map[string]string{HelmResourcePolicy: "keep"}, true},
		"Helm's, written odd": {map[string]string{HelmResourcePolicy: " Keep\n"}, true},
		"another policy":      {map[string]string{HelmResourcePolicy: "delete"}, false},
		"both disagree":       {map[string]string{HelmResourcePolicy: "keep", v1alpha1.AnnotationPrune: "true"}, true},
	} {
		NewWithT(t).Expect(Kept(test.annotations)).To(Equal(test.want), name)
	}
}

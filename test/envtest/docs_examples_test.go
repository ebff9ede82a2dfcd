package envtest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

const projectRoot = "../.."

var (
	yamlFence     = regexp.MustCompile("(?ms)^( *)```ya?ml\n(.*?)^ *```")
	shellDocument = regexp.MustCompile(`(?ms)<< ?'?EOF'?[^\n]*\n(.*?)^EOF$`)
	documentBreak = regexp.MustCompile(`(?m)^---.*\n`)
	forceSyncKind = regexp.MustCompile(`(?m)^kind: ForceSync\b`)
)

// forceSyncsIn returns the ForceSync documents of a YAML file, or of a page's YAML blocks and here-documents.
func forceSyncsIn(path, text string) []string {
	blocks := []string{text}
	if filepath.Ext(path) == ".md" {
		blocks = nil
		for _, match := range yamlFence.FindAllStringSubmatch(text, -1) {
			blocks = append(blocks, strings.ReplaceAll("\n"+match[2], "\n"+match[1], "\n"))
		}
		for _, match := range shellDocument.FindAllStringSubmatch(text, -1) {
			blocks = append(blocks, match[1])
		}
	}
	var documents []string
	for _, block := range blocks {
		for _, document := range documentBreak.Split(block, -1) {
			if forceSyncKind.MatchString(document) {
				documents = append(documents, document)
			}
		}
	}
	return documents
}

// parseExample is strict, so that a repeated key is an error.
func (h *harness) parseExample(document string) *unstructured.Unstructured {
	h.t.Helper()
	content, err := yaml.YAMLToJSONStrict([]byte(h.expand(document)))
	h.Expect(err).NotTo(HaveOccurred(), document)
	object := &unstructured.Unstructured{}
	h.must(object.UnmarshalJSON(content))
	object.SetNamespace(h.namespace)
	return object
}

func (h *harness) applyExample(object *unstructured.Unstructured) *forceSync {
	h.t.Helper()
	h.must(h.client.Patch(h.ctx, object, client.RawPatch(types.ApplyPatchType, []byte(toYAML(object.Object))),
		client.FieldOwner("reader"), client.FieldValidation(metav1.FieldValidationStrict)))
	return h.existingSync(object.GetName())
}

func TestEveryExampleIsAcceptedAndUnderstood(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"README.md", "docs/*.md", "docs/*/*.md", "config/samples/*.yaml"} {
		paths, err := filepath.Glob(filepath.Join(projectRoot, pattern))
		NewWithT(t).Expect(paths, err).NotTo(BeEmpty(), pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			if documents := forceSyncsIn(path, string(text)); len(documents) > 0 {
				t.Run(filepath.Base(path), func(t *testing.T) { checkExamples(newHarness(t), documents) })
			}
		}
	}
}

// checkExamples makes dry runs of the examples, since they would collide with each other and with other tests.
func checkExamples(h *harness, documents []string) {
	invalid := BeElementOf(v1alpha1.ReasonInvalidManifest, v1alpha1.ReasonInvalidSpec)
	for i, document := range documents {
		object := h.parseExample(document)
		object.SetName(fmt.Sprintf("%s-%d", object.GetName(), i))
		h.must(unstructured.SetNestedField(object.Object, true, "spec", "dryRun"))
		// Otherwise the operator would stop before it read the manifests.
		unstructured.RemoveNestedField(object.Object, "spec", "serviceAccountName")
		unstructured.RemoveNestedField(object.Object, "spec", "suspend")

		fs := h.applyExample(object)

		read := fs.waitFor("a verdict", func(o *v1alpha1.ForceSync) bool {
			return conditionOf(o, v1alpha1.ConditionSynced).Status == metav1.ConditionFalse
		})
		h.Expect(read.Status.Conditions).NotTo(ContainElement(HaveField("Reason", invalid)), document)
		h.Expect(read.Status.Objects).NotTo(ContainElement(HaveField("Reason", invalid)), document)
	}
}

// section returns what is under a heading of a how-to.
func (h *harness) section(heading string) string {
	h.t.Helper()
	for _, page := range howTos(h.t) {
		if _, section, found := strings.Cut(readPage(h.t, page), "\n## "+heading+"\n"); found {
			section, _, _ = strings.Cut(section, "\n## ")
			return section
		}
	}
	h.t.Fatalf("no how-to has the heading %q", heading)
	return ""
}

// example returns the ForceSync under a heading. Names that the whole cluster would share become the test's own.
func (h *harness) example(heading string) string {
	h.t.Helper()
	documents := forceSyncsIn("section.md", h.section(heading))
	h.Expect(documents).To(HaveLen(1), "the examples under %q", heading)
	return strings.NewReplacer(
		"storageClassName: expandable", "storageClassName: $NS",
		"storage.example.com/v1", "$NS.example.invalid/v1", "kind: Bucket", "kind: Widget",
	).Replace(documents[0])
}

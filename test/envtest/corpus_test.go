package envtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

type rightOutcome string

const (
	wantRecreate  rightOutcome = "recreate"
	wantUpdate    rightOutcome = "update"
	wantUnchanged rightOutcome = "unchanged"
	wantRefuse    rightOutcome = "refuse"
)

// corpusCase is described in testdata/corpus/README.md.
type corpusCase struct {
	About     string            `json:"about"`
	Setup     []json.RawMessage `json:"setup"`
	Before    json.RawMessage   `json:"before"`
	After     json.RawMessage   `json:"after"`
	Expect    rightOutcome      `json:"expect"`
	Protected bool              `json:"protected"`
	Fields    []string          `json:"fields"`

	cause string
}

// corpusCauses has a pattern for each refusal's message.
var corpusCauses = map[string]string{
	"invalid-cr-cel-and-transition":         "too big",
	"invalid-duplicate-env":                 "(?i)duplicate",
	"invalid-job-and-template":              "restartPolicy",
	"invalid-pod-over-quota":                "quota",
	"invalid-replicas":                      "spec.replicas",
	"invalid-secret-number":                 "stringData",
	"invalid-selector-mismatch":             "spec.template.metadata.labels",
	"invalid-service-behind-own-nodeport":   "spec.selector",
	"invalid-service-ip-family":             "IPv6|ipFamilies",
	"invalid-service-ip-out-of-range":       "10.97.0.106",
	"invalid-service-ip-taken":              "10.96.0.105",
	"invalid-service-nodeport-out-of-range": "8080",
	"invalid-unknown-field":                 "not declared|unknown field",
	"invalid-value-says-immutable":          "metadata.labels",
	"policy-denies-create":                  "image not approved",
	"policy-denies-delete":                  "keep this",
	"policy-freeze-422":                     "ValidatingAdmissionPolicy 'policy-freeze-422'",
	"policy-freeze-hidden":                  "change freeze",
}

func TestCorpus(t *testing.T) {
	t.Parallel()
	forEachCorpusCase(t, false, syncCorpusCase)
}

// A default PriorityClass changes every Pod that is created while it exists.
func TestCorpusCasesThatAffectTheWholeCluster(t *testing.T) {
	forEachCorpusCase(t, true, syncCorpusCase)
}

func forEachCorpusCase(t *testing.T, clusterWide bool, test func(*testing.T, corpusCase)) {
	t.Helper()
	g := NewWithT(t)
	paths, err := filepath.Glob("testdata/corpus/*.yaml")
	g.Expect(paths, err).NotTo(BeEmpty())
	for _, path := range paths {
		text, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		var c corpusCase
		g.Expect(yaml.UnmarshalStrict(text, &c)).To(Succeed(), path)
		if strings.Contains(string(text), "globalDefault: true") != clusterWide {
			continue
		}
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		c.cause = corpusCauses[name]
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func (c corpusCase) setup() (objects []string) {
	for _, object := range c.Setup {
		objects = append(objects, string(object))
	}
	return objects
}

func syncCorpusCase(t *testing.T, c corpusCase) {
	h := newHarness(t)
	fs := h.syncBefore(string(c.Before), c.setup()...)
	planned := fs.plan(string(c.After))
	fs.expectOutcome(string(c.After), verdict{c.Expect, c.Protected, c.cause})
	h.Expect(planned).To(Equal(fs.courseTaken()), "plan should say what the operator then does")
	if c.Expect == wantRecreate {
		h.Expect(fs.get().Status.History[0].Fields).To(ConsistOf(c.Fields))
	}
}

// setUpFor puts in force what the change of a manifest is to meet.
func (h *harness) setUpFor(before string, setup ...string) *unstructured.Unstructured {
	h.t.Helper()
	object := h.parse(before)[0]
	kind := object.GroupVersionKind()
	if clientgoscheme.Scheme.Recognizes(kind) {
		if _, err := h.client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); meta.IsNoMatchError(err) {
			h.t.Skipf("this server does not serve %s", kind)
		}
	}
	h.apply("setup", setup...)
	for _, other := range h.parse(setup...) {
		switch other.GetKind() {
		case "ResourceQuota":
			h.waitQuota(other.GetName())
		case "ValidatingAdmissionPolicyBinding":
			h.waitPolicies()
		}
	}
	return object
}

// syncBefore puts the setup in force and syncs the first manifest of a change.
func (h *harness) syncBefore(before string, setup ...string) *forceSync {
	h.t.Helper()
	object := h.setUpFor(before, setup...)
	fs := h.sync("", before)
	fs.waitSynced()
	if live := h.get(kindOf(object), object.GetName()); live.GetNamespace() == "" {
		h.t.Cleanup(func() {
			h.operator.crash()
			_ = h.client.Delete(h.ctx, live)
		})
	}
	return fs
}

func kindOf(object *unstructured.Unstructured) string {
	return object.GroupVersionKind().GroupKind().String()
}

// verdict is the right outcome of a change. The cause is a pattern for a refusal's message.
type verdict struct {
	outcome   rightOutcome
	protected bool
	cause     string
}

// expectOutcome changes the only manifest and checks what becomes of the live object.
func (f *forceSync) expectOutcome(after string, want verdict) {
	h := f.h
	h.t.Helper()
	manifest := h.parse(after)[0]
	kind, name := kindOf(manifest), manifest.GetName()
	old := h.get(kind, name)
	sinceTheEdit := fromNow()
	f.setManifests(after)

	if want.outcome == wantRefuse {
		f.expectRefusal(want.cause)
		h.Expect(f.condition(v1alpha1.ConditionSynced).Message).To(ContainSubstring(name))
		h.Expect(h.requests(sinceTheEdit, isTargetWrite, request.accepted)).To(BeEmpty())
		h.Expect(h.uid(kind, name)).To(Equal(old.GetUID()))
		return
	}
	if want.protected {
		f.waitReason(v1alpha1.ReasonAwaitingApproval)
		h.expectDeleted()
		f.approve(kind, name)
	}
	f.waitSynced()
	// A second pass shows that the outcome is stable.
	f.requestSync()
	status := f.waitSynced().Status
	live := h.get(kind, name)
	h.Expect(f.object(kind, name).UID).To(Equal(live.GetUID()))

	if want.outcome == wantRecreate {
		h.Expect(live.GetUID()).NotTo(Equal(old.GetUID()))
		h.Expect(h.deletedUIDs()).To(ContainElement(old.GetUID()))
		h.Expect(h.requests(isTargetDelete, onName(name), request.accepted)).To(HaveLen(1))
		h.Expect(status.History).To(ConsistOf(HaveField("Outcome", v1alpha1.OutcomeReplaced)))
	} else {
		h.Expect(live.GetUID()).To(Equal(old.GetUID()))
		h.expectDeleted()
	}
	if want.outcome == wantUnchanged {
		h.Expect(contentOf(live)).To(Equal(contentOf(old)))
	} else {
		h.Expect(missingFrom(live.Object, asStored(manifest), "")).To(BeEmpty(), "fields that differ from the manifest")
	}
}

// expectRefusal waits for a refusal whose message matches a pattern.
func (f *forceSync) expectRefusal(cause string) {
	f.h.t.Helper()
	refused := f.waitFor("an answer", func(o *v1alpha1.ForceSync) bool {
		return conditionOf(o, v1alpha1.ConditionSynced).Status != metav1.ConditionUnknown
	})
	f.h.Expect(conditionOf(refused, v1alpha1.ConditionStalled).Status).To(Equal(metav1.ConditionTrue), conditionSummary(refused))
	f.h.Expect(cause).NotTo(BeEmpty(), "the test must say what the cause is")
	f.h.Expect(conditionOf(refused, v1alpha1.ConditionSynced).Message).To(MatchRegexp(cause))
}

func contentOf(live *unstructured.Unstructured) map[string]any {
	content := live.DeepCopy().Object
	delete(content, "metadata")
	delete(content, "status")
	return content
}

// asStored returns the fields of a manifest that a live object can be expected to have.
func asStored(manifest *unstructured.Unstructured) map[string]any {
	content := contentOf(manifest)
	_ = unstructured.SetNestedStringMap(content, manifest.GetLabels(), "metadata", "labels")
	for key, value := range manifest.GetAnnotations() {
		if !strings.HasPrefix(key, v1alpha1.Prefix) {
			_ = unstructured.SetNestedField(content, value, "metadata", "annotations", key)
		}
	}
	text, _, _ := unstructured.NestedStringMap(content, "stringData")
	for key, value := range text {
		_ = unstructured.SetNestedField(content, base64.StdEncoding.EncodeToString([]byte(value)), "data", key)
	}
	delete(content, "stringData")
	return content
}

// missingFrom returns the paths at which live lacks what is wanted. Maps may have more, and lists may not.
func missingFrom(live, want any, path string) []string {
	var missing []string
	switch want := want.(type) {
	case map[string]any:
		liveMap, _ := live.(map[string]any)
		for key, value := range want {
			missing = append(missing, missingFrom(liveMap[key], value, path+"."+key)...)
		}
	case []any:
		liveList, _ := live.([]any)
		if len(liveList) != len(want) {
			return []string{fmt.Sprintf("%s has %d items, not %d", path, len(liveList), len(want))}
		}
		for i, value := range want {
			missing = append(missing, missingFrom(liveList[i], value, fmt.Sprintf("%s[%d]", path, i))...)
		}
	default:
		if live != want {
			return []string{fmt.Sprintf("%s is %v, not %v", path, live, want)}
		}
	}
	return missing
}

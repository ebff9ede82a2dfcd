package envtest

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// fromSource is a spec that reads what putSource writes.
const fromSource = "manifestsFrom: [{kind: ConfigMap, name: source}]"

// sourceKeys are stored byte for byte.
type sourceKeys map[string]string

func (h *harness) putSource(keys sourceKeys) {
	h.t.Helper()
	source := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: "source"}}
	_, err := controllerutil.CreateOrUpdate(h.ctx, h.client, source, func() error {
		source.Data, source.BinaryData = map[string]string{}, map[string][]byte{}
		for key, content := range keys {
			if strings.HasSuffix(key, ".gz") {
				source.BinaryData[key] = []byte(content)
			} else {
				source.Data[key] = content
			}
		}
		return nil
	})
	h.must(err)
}

func (h *harness) gzipped(text string) string {
	h.t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(text))
	h.must(err)
	h.must(writer.Close())
	return packed.String()
}

func TestSourcesOfEveryFormatJoinTheInlineManifests(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.putSource(sourceKeys{
		"many.yaml":     joinDocuments(plainConfigMap("first", "1"), plainConfigMap("second", "1")),
		"one.json":      "{\n\t\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\",\n\t\"metadata\": {\"name\": \"json\"}\n}\n",
		"list.yaml":     fmt.Sprintf("{apiVersion: v1, kind: List, items: [%s]}", plainConfigMap("listed", "1")),
		"large.yaml.gz": h.gzipped(plainConfigMap("packed", "1")),
	})
	h.must(h.client.Create(h.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: "source"},
		StringData: map[string]string{
			"secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {key: " + secretMarker + "}}",
			"README":      "Not a manifest, and not asked for.",
		},
	}))
	fs := h.sync("manifestsFrom: [{kind: ConfigMap, name: source}, {kind: Secret, name: source, key: secret.yaml}]",
		plainConfigMap("inline", "1"))

	h.Expect(fs.waitReady().Status.Synced).To(Equal("7/7"))
	h.Expect(fs.objectNames()).To(ConsistOf("first", "second", "json", "listed", "packed", "password", "inline"))
	h.Expect(h.field("ConfigMap", "packed", ".data.key")).To(Equal("1"))
	h.Expect(getTyped[corev1.Secret](h, "password").Data).To(HaveKeyWithValue("key", []byte(secretMarker)))
}

func TestEditedSourceIsSyncedThroughItsWatch(t *testing.T) {
	for kind, field := range map[string]string{"ConfigMap": "data", "Secret": "stringData"} {
		t.Run(kind, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			write := func(value string) {
				h.apply("user", fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: source}, %s: {app.yaml: %q}}",
					kind, field, frozenConfigMap("app", value)))
			}
			fs := h.sync(fmt.Sprintf("manifestsFrom: [{kind: %s, name: source}]", kind))
			h.Expect(fs.waitReason(v1alpha1.ReasonSourceNotFound)).To(containAll(kind, "source"))
			h.Expect(fs.condition(v1alpha1.ConditionReconciling).Status).To(Equal(metav1.ConditionTrue))

			write("one")
			first := fs.waitReady().Status.SourceRevision
			old := h.uid("ConfigMap", "app")

			write("two")
			h.waitField("ConfigMap", "app", ".data.key", "two")
			h.Expect(fs.waitReady().Status.SourceRevision).NotTo(BeElementOf(first, ""))
			h.expectDeleted(old)
		})
	}
}

func TestSharedSourceStillWakesTheForceSyncThatRemains(t *testing.T) {
	h := newHarness(t)
	h.putSource(sourceKeys{"a.yaml": plainConfigMap("a", "one"), "b.yaml": plainConfigMap("b", "one")})
	leaving := h.syncNamed("leaving", "manifestsFrom: [{kind: ConfigMap, name: source, key: a.yaml}]")
	leaving.waitReady()
	h.syncNamed("staying", "manifestsFrom: [{kind: ConfigMap, name: source, key: b.yaml}]").waitReady()
	leaving.delete()
	leaving.waitGone()

	h.putSource(sourceKeys{"a.yaml": plainConfigMap("a", "two"), "b.yaml": plainConfigMap("b", "two")})
	h.waitField("ConfigMap", "b", ".data.key", "two")
	h.Expect(h.field("ConfigMap", "a", ".data.key")).To(Equal("one"))
}

func TestSourceIsReadWithTheTenantsRights(t *testing.T) {
	h := newHarness(t, withRights(allow("*", "", "configmaps")))
	h.apply("user", fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {a: %q}}", plainConfigMap("app", "1")))
	fs := h.sync("manifestsFrom: [{kind: Secret, name: source}]")
	h.Expect(fs.waitReason(v1alpha1.ReasonDenied)).To(ContainSubstring("source"))
	h.Expect(h.exists("ConfigMap", "app")).To(BeFalse())

	h.grant(allow("get", "", "secrets"))
	fs.waitReady()
	h.Expect(h.exists("ConfigMap", "app")).To(BeTrue())
}

func TestTroubleWithASourcePrunesNothing(t *testing.T) {
	a, b := plainConfigMap("a", "1"), plainConfigMap("b", "1")
	h := newHarness(t)
	packed := h.gzipped(b)
	whole := sourceKeys{"a.yaml": a, "b.yaml.gz": packed}
	h.putSource(whole)
	fs := h.sync("prune: true\n"+fromSource, plainConfigMap("inline", "1"))
	fs.waitReady()

	for _, trouble := range []struct {
		keys   sourceKeys
		reason string
	}{
		{nil, v1alpha1.ReasonSourceNotFound},
		{sourceKeys{}, v1alpha1.ReasonSourceEmpty},
		{sourceKeys{"a.yaml": "---\n# Source: chart/templates/a.yaml\n"}, v1alpha1.ReasonSourceEmpty},
		{sourceKeys{"a.yaml": "{apiVersion: v1, kind: List, items: []}"}, v1alpha1.ReasonSourceEmpty},
		{sourceKeys{"a.yaml": "Error: chart not found"}, v1alpha1.ReasonInvalidManifest},
		{sourceKeys{"a.yaml": a, "b.yaml.gz": packed[:len(packed)-4]}, v1alpha1.ReasonInvalidManifest},
	} {
		if trouble.keys == nil {
			h.delete("ConfigMap", "source")
		} else {
			h.putSource(trouble.keys)
		}
		fs.waitReason(trouble.reason)
		h.Expect(fs.objectNames()).To(ConsistOf("a", "b", "inline"), "tracked under %s", trouble.reason)
		h.putSource(whole)
		fs.waitReady()
	}
	h.expectDeleted()
}

func TestEmptiedKeySyncsTheRestAndPrunesNothing(t *testing.T) {
	h := newHarness(t)
	h.putSource(sourceKeys{"a.yaml": plainConfigMap("a", "one"), "b.yaml": plainConfigMap("b", "one")})
	fs := h.sync("prune: true\n" + fromSource)
	fs.waitReady()
	b := h.uid("ConfigMap", "b")

	h.putSource(sourceKeys{"a.yaml": plainConfigMap("a", "two"), "b.yaml": ""})
	h.waitField("ConfigMap", "a", ".data.key", "two")
	fs.requestSync()
	h.expectNone(isTargetDelete)
	h.expectDeleted()

	h.putSource(sourceKeys{"a.yaml": plainConfigMap("a", "two")})
	h.waitGone("ConfigMap", "b")
	fs.waitReady()
	h.expectDeleted(b)
}

func TestMissingKeyIsNamedAndPrunesNothing(t *testing.T) {
	h := newHarness(t)
	h.putSource(sourceKeys{"app.yaml": plainConfigMap("app", "1")})
	fs := h.sync("{prune: true, manifestsFrom: [{kind: ConfigMap, name: source, key: app.yaml}]}")
	fs.waitReady()

	h.putSource(sourceKeys{"app.yml": plainConfigMap("app", "1")})
	h.Expect(fs.waitReason(v1alpha1.ReasonSourceNotFound)).To(ContainSubstring("app.yaml"))
	h.expectDeleted()
}

func TestSourceThatBecomesForbiddenPrunesNothing(t *testing.T) {
	targets := allow("*", "", "secrets")
	h := newHarness(t, withRights(targets, allow("get", "", "configmaps")))
	h.putSource(sourceKeys{"app.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: app}}"})
	fs := h.sync("prune: true\n" + fromSource)
	fs.waitReady()

	h.revokeRights()
	h.grant(targets)
	fs.requestSync()
	fs.waitReason(v1alpha1.ReasonDenied)
	h.expectNone(isTargetDelete)
	h.Expect(fs.objectNames()).To(ConsistOf("app"))
	h.expectDeleted()
}

func TestDigestKeepsKubectlWaitFromPassingOnOlderContent(t *testing.T) {
	h := newHarness(t)
	pinned := func(content string) string {
		return fmt.Sprintf("manifestsFrom: [{kind: ConfigMap, name: source, digest: 'sha256:%x'}]", sha256.Sum256([]byte(content)))
	}
	one, two, three := plainConfigMap("app", "one"), plainConfigMap("app", "two"), plainConfigMap("app", "three")
	h.putSource(sourceKeys{"app.yaml": one})
	fs := h.sync(pinned(one))
	fs.waitReady()

	// The ForceSync arrives before its source.
	fs.edit(pinned(two))
	output, err := h.run("kubectl", "", "wait", "fsync/app", "--for=condition=Ready", "--timeout=1s")
	h.Expect(err).To(HaveOccurred(), output)
	fs.waitReason(v1alpha1.ReasonDigestMismatch)
	h.putSource(sourceKeys{"app.yaml": two})
	h.kubectl("", "wait", "fsync/app", "--for=condition=Ready", "--timeout=50s")
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))

	// The source arrives before its ForceSync.
	h.putSource(sourceKeys{"app.yaml": three})
	fs.waitReason(v1alpha1.ReasonDigestMismatch)
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
	fs.edit(pinned(three))
	fs.waitReady()
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("three"))
}

func TestDigestCoversTheStoredBytesOfAllKeysInOrder(t *testing.T) {
	h := newHarness(t)
	packed, text := h.gzipped(plainConfigMap("a", "1")), plainConfigMap("b", "1")
	h.putSource(sourceKeys{"b.yaml": text, "a.yaml.gz": packed})
	fs := h.sync(fmt.Sprintf("manifestsFrom: [{kind: ConfigMap, name: source, digest: '%x'}]", sha256.Sum256([]byte(packed+text))))
	fs.waitReady()
	h.Expect(fs.objectNames()).To(ConsistOf("a", "b"))
}

func TestMovingAManifestIntoASourceWritesNothing(t *testing.T) {
	h := newHarness(t)
	const spec = "prune: true\nforce: {policy: OnChange}\n"
	fs := h.sync(spec, frozenConfigMap("app", "1"))
	fs.waitReady()
	since := fromNow()

	h.putSource(sourceKeys{"app.yaml": h.annotated(frozenConfigMap("app", "1"), v1alpha1.AnnotationWave, "3")})
	fs.set(spec + fromSource)
	fs.waitReady()
	h.Expect(h.requests(isTargetWrite, since)).To(BeEmpty())
}

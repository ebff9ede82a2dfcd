package plugin

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
)

const (
	settings = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: {forcesync.dev/wave: '2'}}, data: {a: 'yes'}}\n"
	password = "---\n{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {a: hunter2}}\n"
)

// run has no cluster to reach.
func run(t *testing.T, input string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	commandLine := append([]string{"kubectl-forcesync", "--kubeconfig", filepath.Join(t.TempDir(), "absent")}, args...)
	code = Run(t.Context(), commandLine, genericiooptions.IOStreams{In: strings.NewReader(input), Out: &out, ErrOut: &errOut})
	return code, out.String(), errOut.String()
}

// wrapped runs wrap and returns the sources and the ForceSync.
func wrapped(t *testing.T, input string, args ...string) ([]manifest.Object, *v1alpha1.ForceSync) {
	t.Helper()
	g := NewWithT(t)
	code, stdout, stderr := run(t, input, append([]string{"wrap", "app"}, args...)...)
	g.Expect(code).To(BeZero(), stderr)
	objects, err := new(manifest.Reader).Read("output", []byte(stdout))
	g.Expect(err).NotTo(HaveOccurred())
	sync, last := &v1alpha1.ForceSync{}, len(objects)-1
	g.Expect(objects[last].GetKind()).To(Equal("ForceSync"))
	g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(objects[last].Object, sync)).To(Succeed())
	return objects[:last], sync
}

func storedBytes(t *testing.T, source manifest.Object, key string) []byte {
	t.Helper()
	field := map[string]string{"Secret": "data", "ConfigMap": "binaryData"}[source.GetKind()]
	stored, err := base64.StdEncoding.DecodeString(manifest.Pointer{field, key}.Values(source.Object)[0].(string))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return stored
}

func noisyConfigMaps(count, size int) string {
	var text strings.Builder
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, size)
	for i := range count {
		_, _ = random.Read(noise)
		fmt.Fprintf(&text, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"n%d"},"binaryData":{"a":"%s"}}`, i, base64.StdEncoding.EncodeToString(noise))
	}
	return text.String()
}

func TestWrapKeepsSecretsOutOfTheForceSync(t *testing.T) {
	for _, format := range formats {
		g := NewWithT(t)
		sources, sync := wrapped(t, settings+password, "-f", "-", "-n", "shop", "--prune", "--policy", "OnChange", "-o", format)
		g.Expect(sync.Namespace).To(Equal("shop"))
		g.Expect(sync.Spec.Prune).To(BeTrue())
		g.Expect(sync.Spec.Force.Policy).To(Equal(v1alpha1.ForceOnChange))
		g.Expect(sync.Spec.Manifests).To(ConsistOf(HaveField("Raw", MatchJSON(
			`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","annotations":{"forcesync.dev/wave":"2"}},"data":{"a":"yes"}}`))))

		g.Expect(sources).To(HaveLen(1))
		g.Expect(sources[0].GetNamespace()).To(Equal("shop"))
		stored := storedBytes(t, sources[0], "manifests.json")
		salt, secret, _ := strings.Cut(string(stored), "\n")
		g.Expect(salt).To(ContainSubstring("forcesync.dev/salt"))
		g.Expect(secret).To(MatchJSON(`{"apiVersion":"v1","kind":"Secret","metadata":{"name":"password"},"data":{"a":"aHVudGVyMg=="}}`))
		g.Expect(sync.Spec.ManifestsFrom).To(ConsistOf(
			v1alpha1.Source{Kind: "Secret", Name: sources[0].GetName(), Key: "manifests.json", Digest: manifest.Digest(stored)}))
	}
}

func TestWrapSplitsALargeSetOverGzipSourcesThatFit(t *testing.T) {
	g := NewWithT(t)
	sources, sync := wrapped(t, noisyConfigMaps(3, 400<<10), "-f", "-", "-o", "json")
	g.Expect(sync.Spec.Manifests).To(BeEmpty())
	g.Expect(sync.Spec.ManifestsFrom).To(HaveLen(2))
	var names []string
	for i, source := range sync.Spec.ManifestsFrom {
		stored := storedBytes(t, sources[i], source.Key)
		g.Expect(len(stored)).To(BeNumerically("<=", corev1.MaxSecretSize))
		g.Expect(source.Digest).To(Equal(manifest.Digest(stored)))
		objects, err := new(manifest.Reader).ReadGzip(source.Name, stored)
		g.Expect(err).NotTo(HaveOccurred())
		for _, object := range objects {
			names = append(names, object.GetName())
		}
	}
	g.Expect(names).To(Equal([]string{"n0", "n1", "n2"}))
}

func TestDirectoriesAreReadAsKubectlReadsThem(t *testing.T) {
	g := NewWithT(t)
	dir := t.TempDir()
	g.Expect(errors.Join(
		os.WriteFile(filepath.Join(dir, "a.yml"), []byte(settings), 0o600),
		os.WriteFile(filepath.Join(dir, "README.md"), []byte("not a manifest"), 0o600),
		os.Mkdir(filepath.Join(dir, "more"), 0o700),
		os.WriteFile(filepath.Join(dir, "more", "b.json"), []byte(noisyConfigMaps(1, 1)), 0o600),
	)).To(Succeed())
	_, flat := wrapped(t, "", "-f", dir)
	g.Expect(flat.Spec.Manifests).To(HaveLen(1))
	_, deep := wrapped(t, "", "-Rf", dir)
	g.Expect(deep.Spec.Manifests).To(HaveLen(2))
}

func TestWrapPrintsNothingToApplyForBadInput(t *testing.T) {
	for name, test := range map[string]struct{ input, args, want string }{
		"failed pipe":       {"", "app -f -", "standard input holds no objects"},
		"no files":          {"", "app", "-f FILE"},
		"no name":           {settings, "-f -", "name one ForceSync"},
		"bad name":          {settings, "My_App -f -", "cannot be the name"},
		"missing file":      {"", "app -f absent.yaml", "absent.yaml"},
		"broken document":   {settings + "---\na: [", "app -f -", "standard input, document 2"},
		"duplicate":         {settings + settings, "app -f -", "document 1 and again in standard input, document 2"},
		"oversized object":  {noisyConfigMaps(1, 1<<20), "app -f -", "no source can hold it"},
		"bad policy":        {settings, "app -f - --policy Always", "IfImmutable, Never, OnChange"},
		"bad format":        {settings, "app -f - -o wide", "json, yaml"},
		"missing spec":      {settings, "app -f - --spec=", "--spec: open"},
		"one input for two": {settings, "app -f - --spec -", "cannot both read standard input"},
	} {
		t.Run(name, func(t *testing.T) {
			code, stdout, stderr := run(t, test.input, strings.Fields("wrap "+test.args)...)
			g := NewWithT(t)
			g.Expect(code).To(Equal(ExitError))
			g.Expect(stdout).To(BeEmpty())
			g.Expect(stderr).To(ContainSubstring(test.want))
		})
	}
}

func TestFailedWriteIsAnError(t *testing.T) {
	reader, closed := io.Pipe()
	g := NewWithT(t)
	g.Expect(reader.Close()).To(Succeed())
	streams := genericiooptions.IOStreams{In: strings.NewReader(settings), Out: closed, ErrOut: io.Discard}
	g.Expect(Run(t.Context(), strings.Fields("kubectl-forcesync wrap app -f -"), streams)).To(Equal(ExitError))
}

package chart_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

// Each name that starts with "old-" is one that referringKustomization changes.
const (
	referringContainer = `{name: app, image: old-image,
    env: [{name: A, valueFrom: {configMapKeyRef: {name: old-settings, key: a}}}, {name: B, valueFrom: {secretKeyRef: {name: old-login, key: a}}}],
    envFrom: [{configMapRef: {name: old-settings}}, {secretRef: {name: old-login}}]}`
	referringPod = `{serviceAccountName: old-account, imagePullSecrets: [{name: old-login}],
    containers: [` + referringContainer + `], initContainers: [` + referringContainer + `],
    volumes: [{name: a, configMap: {name: old-settings}}, {name: b, secret: {secretName: old-login}},
      {name: c, projected: {sources: [{configMap: {name: old-settings}}, {secret: {name: old-login}}]}},
      {name: d, persistentVolumeClaim: {claimName: old-data}}]}`
	referringKustomization = `
namePrefix: new-
resources: [objects.yaml]
configurations: [references.yaml]
images: [{name: old-image, newName: new-image}]
configMapGenerator: [{name: old-settings, literals: [a=1]}]
secretGenerator: [{name: old-login, literals: [a=1]}]`
)

var referredTo = []string{
	`{apiVersion: v1, kind: ServiceAccount, metadata: {name: old-account}}`,
	`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: old-data}}`,
	`{apiVersion: v1, kind: Service, metadata: {name: old-web}}`,
}

var referrers = []string{
	`{apiVersion: v1, kind: Pod, metadata: {name: app}, spec: ` + referringPod + `}`,
	`{apiVersion: v1, kind: PodTemplate, metadata: {name: app}, template: {spec: ` + referringPod + `}}`,
	`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: app}, spec: {serviceName: old-web, template: {spec: ` + referringPod + `}}}`,
	`{apiVersion: batch/v1, kind: CronJob, metadata: {name: app}, spec: {jobTemplate: {spec: {template: {spec: ` + referringPod + `}}}}}`,
	`{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}, imagePullSecrets: [{name: old-login}]}`,
	`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: app},
    rules: [{resources: [configmaps], resourceNames: [old-settings]}, {resources: [secrets], resourceNames: [old-login]}]}`,
	`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: app}, spec: {tls: [{secretName: old-login}],
    defaultBackend: {service: {name: old-web}}, rules: [{http: {paths: [{backend: {service: {name: old-web}}}]}}]}}`,
}

func kustomize(t *testing.T, documents ...string) string {
	t.Helper()
	g, dir := NewWithT(t), t.TempDir()
	references, err := os.ReadFile(configDir + "/kustomize/references.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	for name, content := range map[string]string{
		"kustomization.yaml": referringKustomization,
		"references.yaml":    string(references),
		"objects.yaml":       "---\n" + strings.Join(append(documents, referredTo...), "\n---\n"),
	} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
	}
	output, err := cli.Isolated(controlplane.Program("kubectl"), os.DevNull, t.TempDir()).Run(t.Context(), "kustomize", dir)
	g.Expect(err).NotTo(HaveOccurred())
	return output
}

func TestKustomizeRewritesNamesInsideAForceSync(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)

	output := kustomize(t, `{apiVersion: forcesync.dev/v1alpha1, kind: ForceSync, metadata: {name: app}, spec: {serviceAccountName: old-account,
    manifestsFrom: [{kind: ConfigMap, name: old-settings}, {kind: Secret, name: old-login}], manifests: [`+strings.Join(referrers, ", ")+`]}}`)

	spec := objects[v1alpha1.ForceSync](g, output, "ForceSync")["new-app"].Spec
	g.Expect(spec.ServiceAccountName).To(Equal("new-old-account"))
	g.Expect(objects[unstructured.Unstructured](g, output, "ConfigMap")).To(HaveKey(spec.ManifestsFrom[0].Name))
	g.Expect(objects[unstructured.Unstructured](g, output, "Secret")).To(HaveKey(spec.ManifestsFrom[1].Name))
	g.Expect(output).NotTo(ContainSubstring(" old-"))

	// Kustomize's own work on the same objects is the measure, for every kind whose references it knows in full.
	plain := kustomize(t, referrers...)
	g.Expect(spec.Manifests).To(HaveLen(len(referrers)))
	for _, manifest := range spec.Manifests {
		var inline unstructured.Unstructured
		g.Expect(yaml.Unmarshal(manifest.Raw, &inline)).To(Succeed())
		g.Expect(inline.GetName()).To(Equal("app"))
		if inline.SetName("new-app"); inline.GetKind() != "PodTemplate" {
			g.Expect(&inline).To(Equal(objects[unstructured.Unstructured](g, plain, inline.GetKind())["new-app"]))
		}
	}
}

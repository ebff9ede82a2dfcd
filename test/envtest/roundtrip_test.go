package envtest

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

// The steps are those of docs/how-to/move-objects.md. Flux's round trip is in test/bench, the module that has its engine.

func TestRoundTripWithHelm(t *testing.T) {
	t.Parallel()
	for name, program := range map[string]string{"helm4": controlplane.Program("helm"), "helm3": os.Getenv("HELM3")} {
		t.Run(name, func(t *testing.T) {
			if program == "" {
				t.Skip("HELM3 does not name a Helm 3; make test sets it")
			}
			h := newHarness(t, asNamespaceAdmin())
			helm := cli.Isolated(program, h.cluster.Admin.Kubeconfig, t.TempDir()).With("--namespace", h.namespace)
			chart := t.TempDir()
			h.must(os.Mkdir(filepath.Join(chart, "templates"), 0o700))
			h.must(os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o600))
			trip := startRoundTrip(h, func(manifests []string, flags ...string) {
				h.must(os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(h.blockYAML(manifests)), 0o600))
				h.Expect(helm.With("upgrade", "--install", "shop", chart).Run(h.ctx, flags...)).Error().NotTo(HaveOccurred())
			})

			h.kubectl("", "annotate", "deployment/web", "configmap/settings", "helm.sh/resource-policy=keep")
			trip.moveIn()
			h.kubectl("", "annotate", "deployment/web", "configmap/settings", "helm.sh/resource-policy-")
			trip.edit()
			trip.moveOut("--take-ownership")
			trip.editWithTheTool("helm")
		})
	}
}

func TestRoundTripWithKubectlApply(t *testing.T) {
	t.Parallel()
	for manager, how := range map[string]string{"kubectl": "--server-side=true", "kubectl-client-side-apply": "--server-side=false"} {
		t.Run(how, func(t *testing.T) {
			h := newHarness(t, asNamespaceAdmin())
			trip := startRoundTrip(h, func(manifests []string, _ ...string) {
				h.kubectl(h.blockYAML(manifests), "apply", how, "--filename=-")
			})

			trip.moveIn()
			trip.edit()
			trip.moveOut()
			trip.editWithTheTool(manager)
		})
	}
}

// shopVersion is a Deployment and a ConfigMap. Each version changes a value of the one before, and drops another.
type shopVersion struct{ container, data string }

var (
	shopInstalled = shopVersion{`image: "example.invalid/web:1", args: [serve], workingDir: /srv, readinessProbe: {httpGet: {port: 80}}`, `{"level":"1","ours":"x","theirs":"x"}`}
	shopEdited    = shopVersion{`image: "example.invalid/web:2", args: [serve], workingDir: /srv`, `{"level":"2","theirs":"x"}`}
	shopReturned  = shopVersion{`image: "example.invalid/web:3", workingDir: /srv`, `{"level":"3"}`}
)

func (v shopVersion) manifests(h *harness) []string {
	return []string{
		h.merged(webDeployment("1"), webPodPart("containers: [{name: web, "+v.container+"}]")),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: " + v.data + "}",
	}
}

// roundTrip takes the shop from a tool to a ForceSync, which that tool applies, and back.
type roundTrip struct {
	h      *harness
	deploy func(manifests []string, flags ...string)
	uids   []types.UID
	pods   []types.UID
}

func startRoundTrip(h *harness, deploy func(manifests []string, flags ...string)) *roundTrip {
	h.runPods("")
	deploy(shopInstalled.manifests(h))
	r := &roundTrip{h: h, deploy: deploy, uids: []types.UID{h.uid("Deployment", "web"), h.uid("ConfigMap", "settings")}}
	r.pods = r.expectShop(shopInstalled, "1")
	return r
}

func (r *roundTrip) forceSync(manifests ...string) string {
	return toYAML(r.h.newForceSync("app", "prune: true", manifests...).Object)
}

func (r *roundTrip) sync(manifests ...string) *v1alpha1.ForceSync {
	r.h.t.Helper()
	r.deploy([]string{r.forceSync(manifests...)})
	return r.h.existingSync("app").waitReady()
}

// expectShop returns the Pods. The Deployment's revision counts its rollouts.
func (r *roundTrip) expectShop(version shopVersion, rollouts string) []types.UID {
	h := r.h
	h.t.Helper()
	h.waitField("Deployment", "web", ".status.observedGeneration", h.field("Deployment", "web", ".metadata.generation"))
	h.waitField("Deployment", "web", `.metadata.annotations.deployment\.kubernetes\.io/revision`, rollouts)
	h.Eventually(h.pods).WithArguments("app=web").Should(ConsistOf(HaveField("Spec.Containers", ConsistOf(HaveField("Image", "example.invalid/web:"+rollouts)))))
	h.Expect(h.field("ConfigMap", "settings", ".data")).To(MatchJSON(version.data))
	h.Expect([]types.UID{h.uid("Deployment", "web"), h.uid("ConfigMap", "settings")}).To(Equal(r.uids))
	return h.livingUIDs("Pod")
}

func (r *roundTrip) expectContainer(want string) {
	r.h.t.Helper()
	r.h.Expect(r.h.field("Deployment", "web", ".spec.template.spec.containers[0]['args','workingDir','readinessProbe']")).To(Equal(want))
}

func (r *roundTrip) moveIn() {
	r.sync(shopInstalled.manifests(r.h)...)
	r.h.Expect(r.expectShop(shopInstalled, "1")).To(Equal(r.pods))
}

func (r *roundTrip) edit() {
	r.sync(shopEdited.manifests(r.h)...)
	r.pods = r.expectShop(shopEdited, "2")
	r.expectContainer(`["serve"] /srv`)
}

func (r *roundTrip) moveOut(flags ...string) {
	h, manifests := r.h, shopEdited.manifests(r.h)
	r.sync(h.annotated(manifests[0], v1alpha1.AnnotationPrune, "false"), h.annotated(manifests[1], v1alpha1.AnnotationPrune, "false"))
	h.Expect(r.sync().Status.Objects).To(BeEmpty())
	r.deploy(manifests, flags...)
	h.Expect(r.expectShop(shopEdited, "2")).To(Equal(r.pods))
}

func (r *roundTrip) editWithTheTool(manager string) {
	h := r.h
	r.deploy(shopReturned.manifests(h))
	r.expectShop(shopReturned, "3")
	r.expectContainer("/srv")
	for kind, name := range map[string]string{"Deployment": "web", "ConfigMap": "settings"} {
		h.Expect(h.managers(kind, name)).To(And(ContainElement(manager), HaveEach(BeElementOf(manager, "forcesync-released"))))
		h.Expect(h.get(kind, name).GetAnnotations()).NotTo(Or(HaveKey(v1alpha1.AnnotationOwner), HaveKey(v1alpha1.AnnotationRevision)))
	}
	h.expectDeleted()
}

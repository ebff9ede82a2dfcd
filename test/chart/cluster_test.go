// Package chart_test installs the chart and the kustomizations with the real Helm and kubectl.
package chart_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/forcesync/forcesync/test/cli"
	"github.com/forcesync/forcesync/test/controlplane"
)

const (
	chartDir          = "../../charts/forcesync"
	configDir         = "../../config"
	operatorNamespace = "forcesync-system"
	patience          = 2 * time.Minute
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	dir, err := os.MkdirTemp("", "forcesync-chart-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	operatorPath = filepath.Join(dir, "forcesync")
	m.Run()
}

// withEachHelm runs test, in parallel, with the path of each supported Helm.
func withEachHelm(t *testing.T, test func(t *testing.T, helm string)) {
	t.Parallel()
	for name, helm := range map[string]string{"helm4": controlplane.Program("helm"), "helm3": os.Getenv("HELM3")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if helm == "" {
				t.Skip("HELM3 does not name a Helm 3; make test sets it")
			}
			test(t, helm)
		})
	}
}

// A cluster is a bare control plane of one test's own, since the CRD can belong to only one release.
type cluster struct {
	*WithT
	t       *testing.T
	ctx     context.Context
	plane   *controlplane.ControlPlane
	clients *kubernetes.Clientset
	helm    cli.Program
	kubectl cli.Program
}

func newCluster(t *testing.T, helm string) *cluster {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(patience)
	g.SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(plane.Stop()).To(Succeed()) })
	home := t.TempDir()
	return &cluster{
		WithT: g, t: t, ctx: t.Context(), plane: plane,
		clients: kubernetes.NewForConfigOrDie(plane.Admin.Config),
		helm:    cli.Isolated(helm, plane.Admin.Kubeconfig, home),
		kubectl: cli.Isolated(controlplane.Program("kubectl"), plane.Admin.Kubeconfig, home),
	}
}

func (c *cluster) run(program cli.Program, args ...string) string {
	c.t.Helper()
	output, err := program.Run(c.ctx, args...)
	c.Expect(err).NotTo(HaveOccurred())
	return output
}

// release installs or upgrades the operator, and returns Helm's output.
func (c *cluster) release(chart, values string) string {
	c.t.Helper()
	return c.run(c.helm.Reading(values), "upgrade", "--install", "forcesync", chart,
		"--namespace", operatorNamespace, "--create-namespace", "--values", "-")
}

func (c *cluster) field(namespace, object, path string) string {
	c.t.Helper()
	return c.run(c.kubectl, "get", "--namespace", namespace, object, "--output", "jsonpath={"+path+"}")
}

// may returns a check, for Eventually, of whether a ServiceAccount may make a request.
func (c *cluster) may(namespace, account string, request authorizationv1.ResourceAttributes) func() (bool, error) {
	return func() (bool, error) {
		review, err := c.clients.AuthorizationV1().SubjectAccessReviews().Create(c.ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + namespace + ":" + account, ResourceAttributes: &request},
		}, metav1.CreateOptions{})
		return review.Status.Allowed, err
	}
}

func (c *cluster) read(path string) string {
	c.t.Helper()
	content, err := os.ReadFile(path)
	c.Expect(err).NotTo(HaveOccurred())
	return string(content)
}

func (c *cluster) write(path, content string) {
	c.t.Helper()
	c.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	c.Expect(os.WriteFile(path, []byte(content), 0o644)).To(Succeed())
}

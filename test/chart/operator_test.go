package chart_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/forcesync/forcesync/test/cli"
)

// operatorPath is in a folder that TestMain removes.
var operatorPath string

var buildOperator = sync.OnceValue(func() error {
	compiler := cli.Program{Path: "go", Env: append(os.Environ(), "CGO_ENABLED=0")}
	_, err := compiler.Run(context.Background(), "build", "-o", operatorPath, "../../cmd/forcesync")
	return err
})

// admittedPod returns a Pod of the operator's Deployment, once admission has let one through.
func (c *cluster) admittedPod(name string) corev1.Pod {
	c.t.Helper()
	deployment, err := c.clients.AppsV1().Deployments(operatorNamespace).Get(c.ctx, name, metav1.GetOptions{})
	c.Expect(err).NotTo(HaveOccurred())
	var pods *corev1.PodList
	c.Eventually(func() ([]corev1.Pod, error) {
		pods, err = c.clients.CoreV1().Pods(operatorNamespace).List(c.ctx, metav1.ListOptions{
			LabelSelector: metav1.FormatLabelSelector(deployment.Spec.Selector),
		})
		return pods.Items, err
	}).ShouldNot(BeEmpty())
	return pods.Items[0]
}

// startOperator stands in for a kubelet: it runs the operator with the arguments and the account of
// the Deployment's Pod. Only the addresses differ. It returns that of the metrics, if they are on.
func (c *cluster) startOperator(deployment string) (metricsAddress string) {
	c.t.Helper()
	pod := c.admittedPod(deployment)
	c.Expect(buildOperator()).To(Succeed())
	operator := cli.Isolated(operatorPath, c.kubeconfigOf(pod.Spec.ServiceAccountName), c.t.TempDir())
	operator.Env = append(operator.Env, "POD_NAMESPACE="+pod.Namespace)
	for _, arg := range pod.Spec.Containers[0].Args {
		switch flag, _, _ := strings.Cut(arg, "="); flag {
		case "--health-probe-bind-address":
			arg = flag + "=127.0.0.1:0"
		case "--metrics-bind-address":
			metricsAddress = c.freeAddress()
			arg = flag + "=" + metricsAddress
		}
		operator = operator.With(arg)
	}
	command := operator.Command(c.ctx)
	command.Stderr = c.t.Output()
	c.Expect(command.Start()).To(Succeed())
	c.t.Cleanup(func() { _ = command.Wait() }) // The end of the test's context kills it.
	return metricsAddress
}

func (c *cluster) token(namespace, account string) string {
	return strings.TrimSpace(c.run(c.kubectl, "create", "token", account, "--namespace", namespace))
}

func (c *cluster) kubeconfigOf(account string) string {
	config, err := clientcmd.LoadFromFile(c.plane.Admin.Kubeconfig)
	c.Expect(err).NotTo(HaveOccurred())
	config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: c.token(operatorNamespace, account)}
	path := filepath.Join(c.t.TempDir(), "kubeconfig")
	c.Expect(clientcmd.WriteToFile(*config, path)).To(Succeed())
	return path
}

func (c *cluster) freeAddress() string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return listener.Addr().String()
}

func (c *cluster) awaitReady(namespace, name string) {
	c.t.Helper()
	c.run(c.kubectl, "wait", "--namespace", namespace, "forcesync/"+name, "--for=condition=Ready", "--timeout="+patience.String())
}

// expectReplacement applies a ForceSync that holds a ConfigMap of the same name, and changes its greeting.
func (c *cluster) expectReplacement(namespace, name, manifest string) {
	c.t.Helper()
	apply := func(manifest string) (uid string) {
		c.run(c.kubectl.Reading(manifest), "apply", "--namespace", namespace, "--filename", "-")
		c.awaitReady(namespace, name)
		return c.field(namespace, "configmap/"+name, ".metadata.uid")
	}
	before := apply(manifest)
	c.Expect(apply(strings.Replace(manifest, "greeting: hello", "greeting: changed", 1))).NotTo(Equal(before))
	c.Expect(c.field(namespace, "configmap/"+name, ".data.greeting")).To(Equal("changed"))
}

func (c *cluster) expectSampleWorks(namespace string) {
	c.t.Helper()
	c.expectReplacement(namespace, "settings", c.read(configDir+"/samples/configmap.yaml"))
}

package controlplane_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/forcesync/forcesync/test/controlplane"
)

func TestCredentialsAndRightsSurviveARestart(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("USE_EXISTING_CLUSTER", "true")
	t.Setenv("KUBECONFIG", os.DevNull)
	plane, err := controlplane.Start(t.Context(), controlplane.Options{ConfigDir: "../../config"})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() {
		g.Expect(plane.Stop()).To(Succeed())
		g.Expect(plane.Admin.Kubeconfig).NotTo(BeAnExistingFile())
	})

	g.Expect(plane.RestartAPIServer()).To(Succeed())

	operator := kubernetes.NewForConfigOrDie(plane.Operator.Config).CoreV1()
	// The server answers before it has read its roles.
	g.Eventually(operator.Secrets(controlplane.OperatorNamespace).List, "1m").WithArguments(t.Context(), metav1.ListOptions{}).ShouldNot(BeNil())
	_, err = operator.Secrets("default").List(t.Context(), metav1.ListOptions{})
	g.Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
}

func TestStartNamesTheMissingVariable(t *testing.T) {
	t.Setenv("KUBEBUILDER_ASSETS", "")
	_, err := controlplane.Start(t.Context(), controlplane.Options{})
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("KUBEBUILDER_ASSETS")))
}

func TestTimeoutOfATestLeavesNoControlPlane(t *testing.T) {
	g := NewWithT(t)
	if os.Getenv("DIES") != "" {
		_, err := controlplane.Start(t.Context(), controlplane.Options{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(processesNaming(os.TempDir())).To(HaveLen(3))
		// This is how go test ends at its timeout: no cleanup runs.
		time.AfterFunc(0, func() { panic("timed out") })
		select {}
	}
	temp := t.TempDir()
	test := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
	test.Env = append(os.Environ(), "DIES=true", "TMPDIR="+temp)

	output, _ := test.CombinedOutput()

	g.Expect(string(output)).To(ContainSubstring("panic: timed out"))
	g.Eventually(processesNaming).WithArguments(temp).WithTimeout(time.Minute).Should(BeEmpty())
	g.Eventually(os.ReadDir).WithArguments(temp).WithTimeout(time.Minute).Should(BeEmpty())
}

func processesNaming(dir string) (commands []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if command, _ := os.ReadFile(path); strings.Contains(string(command), dir) {
			commands = append(commands, string(command))
		}
	}
	return commands
}

package chart_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/forcesync/forcesync/test/controlplane"
)

const crd = "crd/forcesyncs.forcesync.dev"

func TestPackagedChartWorksUnderTheRestrictedProfile(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm string) {
		c := newCluster(t, helm)
		c.run(c.kubectl, "create", "namespace", operatorNamespace)
		c.run(c.kubectl, "label", "namespace", operatorNamespace, "pod-security.kubernetes.io/enforce=restricted")
		archives := t.TempDir()
		c.run(c.helm, "package", chartDir, "--version", "1.0.0+build.1", "--destination", archives)

		notes := c.release(filepath.Join(archives, "forcesync-1.0.0+build.1.tgz"), "")
		c.startOperator("forcesync")

		c.expectSampleWorks("default")
		_, example, _ := strings.Cut(notes, "<<'END'\n")
		example, _, _ = strings.Cut(example, "\nEND\n")
		c.expectReplacement("default", "hello", example)
	})
}

func TestCRDIsUpgradedWithTheChartAndSurvivesAnUninstall(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm string) {
		c := newCluster(t, helm)
		olderChart := t.TempDir()
		c.Expect(os.CopyFS(olderChart, os.DirFS(chartDir))).To(Succeed())
		olderCRD := filepath.Join(olderChart, "generated", "forcesync.dev_forcesyncs.yaml")
		c.write(olderCRD, strings.Replace(c.read(olderCRD), "- fsync\n", "- older\n", 1))
		c.release(olderChart, "")
		c.Expect(c.field("", crd, ".spec.names.shortNames[*]")).To(Equal("older"))

		c.release(chartDir, "")
		c.Expect(c.field("", crd, ".spec.names.shortNames[*]")).To(Equal("fsync"))

		c.run(c.kubectl, "wait", crd, "--for=condition=Established")
		c.run(c.kubectl, "apply", "--filename", configDir+"/samples/job.yaml")
		uid := c.field("default", "forcesync/migrate", ".metadata.uid")
		c.run(c.helm, "uninstall", "forcesync", "--namespace", operatorNamespace)
		c.Expect(c.field("", crd, ".metadata.deletionTimestamp")).To(BeEmpty())
		c.Expect(c.chartObjects("clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,deployments,services")).To(BeEmpty())

		c.release(chartDir, "")
		c.Expect(c.field("default", "forcesync/migrate", ".metadata.uid")).To(Equal(uid))
	})
}

func TestKustomizeInstallWorksAndAcceptsEverySample(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Program("helm"))

	c.run(c.kubectl, "apply", "--kustomize", configDir+"/default")
	c.run(c.kubectl, "wait", crd, "--for=condition=Established")
	metrics := c.startOperator("forcesync")

	c.expectSampleWorks("default")
	c.run(c.kubectl, "apply", "--kustomize", configDir+"/samples")
	c.run(c.kubectl, "wait", "forcesync", "--all", "--for=condition=Synced", "--timeout="+patience.String())
	samples, err := filepath.Glob(configDir + "/samples/*.yaml")
	c.Expect(err).NotTo(HaveOccurred())
	c.Expect(strings.Fields(c.field("default", "forcesyncs", ".items[*].metadata.name"))).
		To(HaveLen(len(samples)-1), "the kustomization should list every sample")

	c.run(c.kubectl, "create", "clusterrolebinding", "scraper", "--clusterrole=forcesync-metrics-reader", "--serviceaccount=default:default")
	c.Eventually(c.scrape).WithArguments(metrics, c.token("default", "default")).Should(ContainSubstring("forcesync_ready"))
}

func TestNamespacedReleasesNeedOnlyRolesAndWorkSideBySide(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Program("helm"))
	c.run(c.kubectl, "apply", "--kustomize", configDir+"/crd")

	for _, team := range []string{"red", "blue"} {
		c.run(c.kubectl, "create", "namespace", team)
		c.run(c.helm, "install", team, chartDir, "--namespace", operatorNamespace, "--create-namespace",
			"--set", "crd.install=false,watchNamespaces={"+team+"},tenants[0].clusterRole=admin,tenants[0].namespace="+team)
		c.startOperator(team + "-forcesync")
		c.expectSampleWorks(team)
	}

	c.Expect(c.chartObjects("clusterroles,clusterrolebindings,crds")).To(BeEmpty())
	impersonate := authorizationv1.ResourceAttributes{Namespace: "blue", Verb: "impersonate", Resource: "serviceaccounts"}
	c.Expect(c.may(operatorNamespace, "blue-forcesync", impersonate)()).To(BeTrue())
	c.Expect(c.may(operatorNamespace, "red-forcesync", impersonate)()).To(BeFalse())
}

func TestUpgradeGrantsAndWithdrawsOptionalRights(t *testing.T) {
	withEachHelm(t, func(t *testing.T, helm string) {
		c := newCluster(t, helm)
		c.run(c.kubectl, "create", "rolebinding", "editor", "--clusterrole=edit", "--serviceaccount=default:editor")
		c.run(c.kubectl, "create", "rolebinding", "viewer", "--clusterrole=view", "--serviceaccount=default:viewer")
		may := func(account, verb, namespace, group, resource string) func() (bool, error) {
			return c.may("default", account, authorizationv1.ResourceAttributes{Verb: verb, Namespace: namespace, Group: group, Resource: resource})
		}
		tenantWrites := may("forcesync", "create", "default", "batch", "jobs")
		optional := map[string]func() (bool, error){
			"clusterReader":        may("forcesync", "get", "", "", "persistentvolumes"),
			"clusterWide":          may("platform", "create", "kube-public", "batch", "jobs"),
			"aggregatedRoles.edit": may("editor", "create", "default", "forcesync.dev", "forcesyncs"),
			"aggregatedRoles.view": may("viewer", "list", "default", "forcesync.dev", "forcesyncs"),
		}

		c.release(chartDir, c.read("testdata/everything.yaml"))
		for name, right := range optional {
			c.Eventually(right).Should(BeTrue(), name)
		}
		c.Expect(tenantWrites()).To(BeFalse())
		c.Expect(may("viewer", "create", "default", "forcesync.dev", "forcesyncs")()).To(BeFalse())
		c.Eventually(c.field).WithArguments(operatorNamespace, "poddisruptionbudget/forcesync", ".status.expectedPods").Should(Equal("2"))

		c.release(chartDir, "replicas: 1")
		for name, right := range optional {
			c.Eventually(right).Should(BeFalse(), name)
		}
		c.Eventually(tenantWrites).Should(BeTrue())
		c.Eventually(may("forcesync", "delete", "default", "apps", "controllerrevisions")).Should(BeTrue())
		c.Expect(may("forcesync", "create", "kube-public", "batch", "jobs")()).To(BeFalse())
	})
}

func (c *cluster) chartObjects(resources string) string {
	c.t.Helper()
	return c.run(c.kubectl, "get", resources, "--all-namespaces", "--selector", "app.kubernetes.io/name=forcesync", "--output", "name")
}

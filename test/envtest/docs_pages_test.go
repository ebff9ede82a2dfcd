package envtest

import (
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func cacheClaim(class string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: cache},
		spec: {accessModes: [ReadWriteOnce], storageClassName: ` + class + `, resources: {requests: {storage: 1Gi}}}}`
}

func (r *reader) saveChart(template string) {
	r.t.Helper()
	r.save("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
	r.save("chart/templates/all.yaml", template)
}

// takenForGranted is what the reader of a page has when starting on it.
var takenForGranted = map[string]func(*reader){
	"README.md": func(r *reader) {
		report := func(tag string) string {
			return `{apiVersion: batch/v1, kind: Job, metadata: {name: report},
				spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: "busybox:` + tag + `"}]}}}}`
		}
		r.kubectl(report("1.36"), "apply", "-f", "-")
		r.save("report.yaml", report("1.37"))
	},
	"kubectl-apply-failed.md": func(r *reader) {
		r.kubectl(joinDocuments(serviceFor("web"), webWorkload("Deployment", "web"), cacheClaim("slow")), "apply", "-f", "-")
		r.waitField("Deployment", "web", ".status.availableReplicas", "1")
		r.save("app.yaml", serviceFor("storefront"), webWorkload("Deployment", "storefront"))
		r.save("claim.yaml", cacheClaim("fast"))
	},
	"helm-upgrade-failed.md": func(r *reader) {
		r.saveChart(webWorkload("Deployment", `"{{ .Values.app }}"`))
		r.enter("helm install app ./chart --set app=web --wait")
		r.save("values.yaml", "app: storefront")
	},
	"sync-an-application.md": func(r *reader) {
		r.save("app.yaml", serviceFor("web"), webWorkload("Deployment", "web"))
		r.saveChart(plainConfigMap("shop", "one"))
		r.save("objects.yaml", plainConfigMap("billing", "one"))
	},
	"hold-back-a-change.md": func(r *reader) {
		fs := r.sync("force: {approval: Manual}", webWorkload("Deployment", "web"))
		fs.waitReady()
		fs.setManifests(webWorkload("Deployment", "storefront"))
		fs.waitReason(v1alpha1.ReasonAwaitingApproval)
	},
	"move-objects.md": func(r *reader) { r.apply("helm", webWorkload("Deployment", "web")) },
	"monitor.md":      func(r *reader) { r.sync("", plainConfigMap("app", "one")).waitReady() },
}

// pagesWithOwnTests are followed section by section, most of them in docs_recipes_test.go.
var pagesWithOwnTests = []string{"back-up-and-restore.md", "change-a-workload.md", "change-other-objects.md", "grow-disks.md", "patch-an-object.md"}

func TestCommandsOfThePagesWorkAsShown(t *testing.T) {
	t.Parallel()
	for _, path := range append(howTos(t), "README.md", "docs/tutorial.md") {
		name := filepath.Base(path)
		if slices.Contains(pagesWithOwnTests, name) {
			continue
		}
		t.Run(name, func(t *testing.T) {
			r := newHarness(t, asNamespaceAdmin()).newReader()
			r.runPods("tier=web")
			if prepare := takenForGranted[name]; prepare != nil {
				prepare(r)
			}
			r.follow(readPage(t, path))
		})
	}
}

func TestBackupWithKubectlKeepsTheStatusAndTheKey(t *testing.T) {
	r := newHarness(t, onOwnCluster(), asNamespaceAdmin()).newReader()
	r.save("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: one}}")
	r.enter("kubectl forcesync wrap app -f secret.yaml | kubectl apply --server-side -f -")
	fs := r.existingSync("app")
	before := fs.waitReady().Status.Objects
	r.follow(r.section("Back up with kubectl"))
	r.operator.crash()
	r.edit("ForceSync", "app", "metadata: {finalizers: null}")
	r.enter("kubectl delete -f hash-key.yaml -f sources.yaml -f app.yaml")

	r.follow(r.section("Restore with kubectl"))

	r.Expect(fs.get().Status.Objects).To(Equal(before))
	r.startOperator()
	fs.requestSync()
	r.Expect(fs.waitReady().Status.Objects).To(Equal(before))
}

func TestReaderOfAPageNoticesOtherOutput(t *testing.T) {
	r := newHarness(t, withoutOperator()).newReader()
	var failures []string
	checked := *r.harness
	checked.WithT = &WithT{Fail: func(message string, _ ...int) { failures = append(failures, message) }, THelper: func() {}}

	(&reader{&checked, r.home, r.shell}).follow("```console\n$ echo a 1 b\na ... b\n$ echo one\ntwo\n```\n```sh\nfalse | cat\n```")

	r.Expect(failures).To(HaveExactElements(ContainSubstring("echo one"), ContainSubstring("false | cat")))
}

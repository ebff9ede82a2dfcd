package envtest

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"text/template"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

// shopValues are the settings of testdata/shop.yaml.tmpl.
type shopValues struct {
	Namespace   string
	V2, Reports bool
}

// publishShop renders a release into the source, and returns a spec that is pinned to it.
func (h *harness) publishShop(values shopValues) string {
	h.t.Helper()
	values.Namespace = h.namespace
	chart, err := template.ParseFiles("testdata/shop.yaml.tmpl")
	h.must(err)
	var rendered strings.Builder
	h.must(chart.Execute(&rendered, values))
	packed := h.gzipped(rendered.String())
	h.putSource(sourceKeys{"shop.yaml.gz": packed})
	return fmt.Sprintf("{prune: true, deletionPolicy: Delete, manifestsFrom: [{kind: ConfigMap, name: source, digest: '%x'}]}", sha256.Sum256([]byte(packed)))
}

// liveUIDs reads from the cluster the UIDs of the objects that exist, by "Kind name".
func (h *harness) liveUIDs(objects []v1alpha1.ObjectStatus) map[string]types.UID {
	h.t.Helper()
	uids := map[string]types.UID{}
	for _, object := range objects {
		kind := object.Kind
		if kind == "Queue" {
			kind += ".$NS.example.com"
		}
		if live := h.find(kind, object.Name); live != nil {
			uids[object.Kind+" "+strings.ReplaceAll(object.Name, h.namespace, "$NS")] = live.GetUID()
		}
	}
	return uids
}

// changedUIDs returns the keys whose UID is another one, or gone.
func changedUIDs(before, after map[string]types.UID) []string {
	var keys []string
	for key, uid := range before {
		if after[key] != uid {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestApplicationIsInstalledUpgradedRolledBackPrunedAndDeleted(t *testing.T) {
	h := newHarness(t)
	h.runPods("!job-name")
	fs := h.sync(h.publishShop(shopValues{Reports: true}))
	h.completeJob("migrate")
	h.Expect(h.exists("Deployment", "web")).To(BeFalse(), "a Job of the wave before is still running")
	h.completeJob("seed")
	objects := fs.waitReady().Status.Objects
	installed := h.liveUIDs(objects)
	h.Expect(installed).To(HaveLen(31))
	h.expectDeleted()

	h.kubectl("", "scale", "deployment/web", "--replicas=3")
	untouched := func() []string {
		return []string{
			h.field("Deployment", "web", ".spec.replicas"),
			h.field("Service", "web", ".spec.clusterIP"),
			h.field("Service", "web", ".spec.ports[0].nodePort"),
			string(h.uid("Pod", "database-0")),
			string(h.uid("PersistentVolumeClaim", "data-database-0")),
		}
	}
	atInstall := untouched()

	current := installed
	release := func(values shopValues, tag, checkout string) {
		t.Helper()
		oldImage := h.field("Deployment", "web", firstImage)
		fs.set(h.publishShop(values))
		h.waitNewUID("Job", "migrate", current["Job migrate"])
		h.Expect(h.field("Deployment", "web", firstImage)).To(Equal(oldImage), "before the migration is complete")
		h.completeJob("migrate")
		fs.waitReady()

		next := h.liveUIDs(objects)
		h.Expect(next).To(HaveLen(len(installed)))
		h.Expect(changedUIDs(current, next)).To(ConsistOf("ConfigMap routes", "Secret mail", "RoleBinding web",
			"Queue orders", "StatefulSet database", "Job migrate", "Deployment worker"))
		h.Expect(untouched()).To(Equal(atInstall))
		h.Expect(h.field("Deployment", "web", firstImage)).To(HaveSuffix(tag))
		h.Expect(h.field("ConfigMap", "routes", `.data.routes\.conf`)).To(ContainSubstring("worker:" + tag))
		h.Expect(getTyped[corev1.ConfigMap](h, "settings").Data).To(Equal(map[string]string{"CURRENCY": "EUR", checkout: "on"}))
		h.Eventually(func() string {
			return h.kubectl("", "get", "pods", "--selector=!job-name", "--output=jsonpath={..image}")
		}).ShouldNot(MatchRegexp("(web|worker):[^%s]", tag[:1]), "Pods of the other release")
		current = next
	}
	release(shopValues{V2: true, Reports: true}, "2.0", "CHECKOUT")
	release(shopValues{Reports: true}, "1.0", "LEGACY_CHECKOUT")

	fs.set(h.publishShop(shopValues{}))
	h.Expect(fs.waitReady().Status.Synced).To(Equal("28/28"))
	h.Expect(changedUIDs(current, h.liveUIDs(objects))).To(ConsistOf("Deployment reports", "Service reports", "ConfigMap reports"))

	fs.delete()
	fs.waitGone()
	kept := map[string]types.UID{}
	for _, key := range []string{"PersistentVolumeClaim uploads", "PersistentVolume $NS-uploads", "CustomResourceDefinition queues.$NS.example.com"} {
		kept[key] = installed[key]
	}
	h.Expect(h.liveUIDs(objects)).To(Equal(kept))
	h.Expect(h.exists("PersistentVolumeClaim", "data-database-0")).To(BeTrue())
	h.waitPods("", 0)
	fs.waitNothingOwed()
}

package envtest

import (
	"net/http"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

var markedEdit = regexp.MustCompile(`(?m)^(.*?): .*# was (.*)$`)

// recipe is an example of a how-to, synced as it was before the edit that it shows.
type recipe struct {
	*forceSync
	shown string
}

func (h *harness) startRecipe(heading string) recipe {
	h.t.Helper()
	shown := h.example(heading)
	h.Expect(shown).To(MatchRegexp(markedEdit.String()))
	fs := h.applyExample(h.parseExample(markedEdit.ReplaceAllString(shown, "$1: $2")))
	fs.waitSynced()
	return recipe{fs, shown}
}

// makeEdit applies the example as shown, and returns the UID that the object had.
func (r recipe) makeEdit(kind, name string) types.UID {
	r.h.t.Helper()
	old := r.h.uid(kind, name)
	r.h.applyExample(r.h.parseExample(r.shown))
	return old
}

func TestRecipeRerunsAJobWithoutOverlap(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	r := h.startRecipe("Rerun a Job with a new image")
	pod := h.waitPods("", 1)[0]
	release := h.hold("Pod", pod.Name)

	old := r.makeEdit("Job", "migrate")

	h.waitTerminating("Pod", pod.Name)
	h.Consistently(h.pods).WithArguments("").Should(HaveLen(1))
	release()
	h.waitNewUID("Job", "migrate", old)
	r.waitReason(v1alpha1.ReasonWaitingForHealth)
	h.completeJob("migrate")
	r.waitReady()
}

func TestRecipeGrowsDisks(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.provideStorage(true, databaseClaims...)
	r := h.startRecipe("Grow the disks in your own manifest")
	database := h.waitDatabase()

	r.makeEdit("StatefulSet", "db")

	database.expectUndisturbed()
	h.waitClaimSize("20Gi", databaseClaims...)
}

func TestRecipeChangesASelector(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.runPods("app=web")
	r := h.startRecipe("Change a Deployment's selector")
	h.autoscale("Deployment", "web", 3)
	h.waitField("Deployment", "web", ".status.availableReplicas", "3")

	r.makeEdit("Deployment", "web")

	h.Expect(r.waitObjectReason("Deployment", "web", v1alpha1.ReasonHandingOver).Leftovers).To(HaveLen(1))
	h.waitPods("tier=frontend", 6)
	h.Expect(h.field("Service", "web", ".spec.selector.app")).To(Equal("web"))
	h.runPods("")
	r.waitReady()
	h.Expect(h.field("Service", "web", ".spec.selector.app")).To(Equal("storefront"))
	h.waitPods("app=web", 0)
}

func TestRecipeChangesALoadBalancersClass(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	r := h.startRecipe("Change a load balancer's class")
	addresses := h.field("Service", "edge", serviceAddresses)

	old := r.makeEdit("Service", "edge")

	r.waitReason(v1alpha1.ReasonAwaitingApproval)
	h.newReader().follow(h.section("Change a load balancer's class"))
	h.waitNewUID("Service", "edge", old)
	h.Expect(h.field("Service", "edge", serviceAddresses)).To(Equal(addresses))
}

func TestRecipeMovesAClaim(t *testing.T) {
	h := newHarness(t)
	h.provideStorage(false, "cache")
	h.edit("PersistentVolume", "$NS-cache", "spec: {storageClassName: slow}")
	r := h.startRecipe("Move a claim to another class")
	h.waitBound("cache")

	r.makeEdit("PersistentVolumeClaim", "cache")

	h.Expect(r.waitReason(v1alpha1.ReasonAwaitingApproval)).To(ContainSubstring("Retain"))
	r.approve("PersistentVolumeClaim", "cache")
	h.waitField("PersistentVolumeClaim", "cache", ".spec.storageClassName", "fast")
	h.waitField("PersistentVolume", "$NS-cache", ".status.phase", "Released")
}

func TestRecipeChangesABindingsRole(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.startRecipe("Change a binding's role").makeEdit("RoleBinding", "developers")
	h.waitField("RoleBinding", "developers", ".roleRef.name", "edit")
}

func TestRecipeChangesAGuardedField(t *testing.T) {
	h := newHarness(t)
	h.guardRegions(http.StatusForbidden)
	h.startRecipe("Change a field that a webhook guards").makeEdit(widgetKind, "assets")
	h.waitField(widgetKind, "assets", ".spec.region", "eu-north")
}

func TestRecipeGivesAHeadlessServiceAnAddress(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	r := h.startRecipe("Give a headless Service an address")
	h.Expect(h.field("Service", "api", ".spec.clusterIP")).To(Equal("None"))

	r.makeEdit("Service", "api")

	r.waitReady()
	h.Expect(h.field("Service", "api", ".spec.clusterIP")).To(HavePrefix("10.96."))
}

func TestRecipeReplacesAtNightOneAtATime(t *testing.T) {
	clock := clocktesting.NewFakePassiveClock(windowOpens.Add(2 * time.Hour))
	h := newHarness(t, asNamespaceAdmin(), withClock(clock))
	h.apply("user", frozenConfigMap("a", "one"), frozenConfigMap("b", "one"),
		plainConfigMap("shards", h.blockYAML([]string{frozenConfigMap("a", "two"), frozenConfigMap("b", "two")})))
	release := h.hold("ConfigMap", "a")
	fs := h.applyExample(h.parseExample(h.example("Replace at night, one at a time")))
	h.Expect(fs.waitReason(v1alpha1.ReasonOutsideWindow)).To(ContainSubstring("2030-07-11"))

	clock.SetTime(windowOpens.Add(25 * time.Hour))
	fs.requestSync()

	fs.waitObjectReason("ConfigMap", "b", v1alpha1.ReasonQueued)
	release()
	fs.waitReady()
}

func TestRecreateOfAnImmutableConfigMapWarnsOfOldContent(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	fs := h.syncFrozen("")

	fs.setValue("two")

	fs.waitEvent(v1alpha1.EventCaution)
	h.Expect(h.kubectl("", "events", "--for", "forcesync/app")).To(containAll("Warning", "Caution", "old content"))
}

func TestPatchExamplesLandAndEndAsThePageSays(t *testing.T) {
	const volume = ".spec.template.spec.volumes[0].configMap.name"
	h := newHarness(t, asNamespaceAdmin())
	release := []string{plainConfigMap("web", "x"), h.merged(webWorkload("Deployment", "web"), webPodPart("volumes: [{name: config, configMap: {name: web}}]"))}
	h.deployRelease(release...)

	for _, test := range []struct{ heading, kind, path, patched, ended string }{
		{"Add a label", "Deployment", `.metadata.labels.example\.com/cost-center`, "shop", ""},
		{"Override an image", "Deployment", firstImage, "example.com/web:hotfix", "example.invalid/web:1"},
		{"Swap a volume's ConfigMap", "Deployment", volume, "web-custom", "web-custom"},
	} {
		fs := h.applyExample(h.parseExample(h.example(test.heading)))
		fs.waitSynced()
		h.Expect(h.field(test.kind, "web", test.path)).To(Equal(test.patched), test.heading)
		fs.delete()
		fs.waitGone()
		h.Expect(h.field(test.kind, "web", test.path)).To(Equal(test.ended), test.heading)
	}

	h.deployRelease(release...)
	h.Expect(h.field("Deployment", "web", volume)).To(Equal("web"))
}

func TestPatchExampleGrowsTheDisksOfAHelmRelease(t *testing.T) {
	h := newHarness(t, asNamespaceAdmin())
	h.provideStorage(true, databaseClaims...)
	h.deployRelease(databaseSet("10Gi"))
	database := h.waitDatabase()

	fs := h.applyExample(h.parseExample(h.example("Grow the disks of a Helm release without an upgrade")))

	database.expectUndisturbed()
	h.waitClaimSize("20Gi", databaseClaims...)
	fs.delete()
	fs.waitGone()
	h.deployRelease(databaseSet("20Gi"))
	h.expectDeleted(database.uid)
}

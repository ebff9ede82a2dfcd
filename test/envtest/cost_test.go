package envtest

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestRecreatingAConfigMapCostsSixRequests(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	since := fromNow()

	fs.setValue("two")

	fs.expectReplaced("two")
	fs.waitReady()
	// A create by POST has no name in its path, so the filter goes by resource.
	beyondReading := func(r request) bool { return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) }
	h.Expect(h.requests(since, onResource("configmaps"), beyondReading)).To(HaveExactElements(
		Satisfy(isDryRun), Satisfy(isDryRun), Satisfy(isDryRun), Satisfy(isDryRun),
		Satisfy(isTargetDelete), And(Satisfy(isTargetWrite), Satisfy(request.created)),
	))
}

func TestABatchOfReplacementsCostsOneJournalWrite(t *testing.T) {
	const objects = 20
	h := newHarness(t)
	fs := h.sync("", frozenConfigMaps("app", objects, "one")...)
	fs.waitReady()
	since := fromNow()

	fs.setManifests(frozenConfigMaps("app", objects, "two")...)

	fs.waitReady()
	h.Expect(h.deletedUIDs()).To(HaveLen(objects))
	stores := func(r request) bool { return r.Verb != "delete" }
	h.Expect(h.requests(since, onResource("secrets"), isWrite, stores)).To(HaveLen(1))
}

func TestChangeOfOneObjectHasNoOtherReadAgain(t *testing.T) {
	h := newHarness(t)
	h.sync("", plainConfigMap("busy", "one"), plainConfigMap("quiet", "one")).waitReady()
	wake := func() []request {
		since := fromNow()
		h.edit("ConfigMap", "busy", "data: {key: drifted}")
		h.waitField("ConfigMap", "busy", ".data.key", "one")
		return h.requests(since, onName("quiet"))
	}

	// At first the watch may not be open yet.
	h.Eventually(wake).Should(BeEmpty())
}

func TestCommandListsManyObjectsAndReadsThoseThatTheListLeavesOut(t *testing.T) {
	const objects = 20
	h := newUser(t)
	h.kubectlApply(frozenConfigMaps("app", objects, "one")...)
	since := fromNow()
	h.forcesync(applyYes, frozenConfigMaps("app", objects, "two")...).exits(0)
	h.Expect(h.requests(since, onResource("configmaps"), onVerb("get"))).To(BeEmpty())

	// These come first by name, and fill most of the list.
	h.kubectlApply(frozenConfigMaps("another", objects+10, "one")...)
	h.forcesync(applyYes, frozenConfigMaps("app", objects, "three")...).exits(0)

	h.Expect(h.deletedUIDs()).To(HaveLen(2 * objects))
}

package envtest

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func frozenConfigMaps(prefix string, count int, value string) []string {
	manifests := make([]string, count)
	for i := range manifests {
		manifests[i] = frozenConfigMap(fmt.Sprint(prefix, i), value)
	}
	return manifests
}

func TestBatchesCostNoWriteOfTheFinalizer(t *testing.T) {
	h := newHarness(t)
	fs := h.sync("force: {maxInFlight: 1}", frozenConfigMaps("app", 3, "one")...)
	fs.waitReady()

	fs.setManifests(frozenConfigMaps("app", 3, "two")...)

	fs.waitReady()
	fs.waitNothingOwed()
	h.Expect(h.deletedUIDs()).To(HaveLen(3))
	onMetadata := func(r request) bool { return r.Subresource == "" }
	h.Expect(h.requests(isWrite, onResource("forcesyncs"), onMetadata, request.accepted)).To(HaveLen(1), "the first pass adds it")
}

func TestUnansweredRehearsalsOfOneForceSyncDoNotStopAnother(t *testing.T) {
	// More than all the workers that one ForceSync can have.
	const objects = 100
	h := newHarness(t)
	ofStuck := func(r request) bool { return strings.HasPrefix(r.Name, "stuck") }
	first := h.pauseBefore(isDryRun, ofStuck)
	for range objects - 1 {
		h.pauseBefore(isDryRun, ofStuck)
	}
	h.syncNamed("stuck", "", frozenConfigMaps("stuck", objects, "one")...)
	first.wait()

	h.syncNamed("free", "", frozenConfigMaps("free", 20, "one")...).waitReady()

	h.expectNone(isTargetWrite, ofStuck)
}

// ballast is inline manifests that leave about 40 KiB for the status.
func ballast() []string {
	text := strings.Repeat("x", 716_000)
	return []string{plainConfigMap("first", text), plainConfigMap("second", text)}
}

func TestReplacementsThatTheStatusCannotHoldAtOnceGoInBatches(t *testing.T) {
	const objects = 100
	h := newHarness(t)
	h.putSource(sourceKeys{"all.yaml": joinDocuments(frozenConfigMaps("app", objects, "one")...)})
	fs := h.sync(fromSource, ballast()...)
	fs.waitReady()

	h.putSource(sourceKeys{"all.yaml": joinDocuments(frozenConfigMaps("app", objects, "two")...)})

	h.Eventually(h.deletedUIDs).Should(HaveLen(objects))
	fs.waitReady()
	isCreate := func(r request) bool { return r.Verb == "create" }
	h.Expect(h.requests(onResource("secrets"), isCreate)).To(HaveLen(2), "one journal for each batch")
}

func TestRenameThatTheStatusCannotHoldIsRefused(t *testing.T) {
	h := newHarness(t)
	named := func(prefix string) sourceKeys {
		return sourceKeys{"all.yaml": joinDocuments(frozenConfigMaps(strings.Repeat(prefix, 240), 50, "x")...)}
	}
	h.putSource(named("a"))
	fs := h.sync("{prune: true, "+fromSource+"}", ballast()...)
	fs.waitReady()

	h.putSource(named("b"))

	h.Expect(fs.waitReason(v1alpha1.ReasonTooLarge)).To(ContainSubstring("fewer objects in one edit"))
	h.expectDeleted()
}

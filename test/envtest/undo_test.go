package envtest

import (
	"bytes"
	"math"
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/forcesync/forcesync/api/v1alpha1"
)

func TestDeleteThatIsWithdrawnDuringThePassIsNotSent(t *testing.T) {
	t.Parallel()
	kept := frozenConfigMap("app", "one")
	// The marker is written in the same pass, ahead of the delete. Its value shows which edit has been synced.
	marker := func(h *harness, value string) string { return h.inWave(-1, plainConfigMap("marker", value)) }
	inSpec := func(fs *forceSync, manifests ...string) { fs.setManifests(manifests...) }
	inSource := func(fs *forceSync, manifests ...string) {
		fs.h.putSource(sourceKeys{"app.yaml": joinDocuments(manifests...)})
	}
	for purpose, mistake := range map[string][]string{"prune": nil, "recreate": {frozenConfigMap("app", "two")}} {
		for name, c := range map[string]struct {
			spec    string
			publish func(*forceSync, ...string)
			suspend bool
		}{
			"undone in the spec": {publish: inSpec},
			"undone in a source": {publish: inSource, spec: fromSource},
			"suspended":          {publish: inSpec, suspend: true},
		} {
			t.Run(purpose+" "+name, func(t *testing.T) {
				h := newHarness(t)
				fs := h.sync("prune: true\n" + c.spec)
				c.publish(fs, marker(h, "first"), kept)
				fs.waitReady()
				rehearsed := h.pauseAfter(isDryRun, onVerb("delete"), onName("app"))
				c.publish(fs, append([]string{marker(h, "mistake")}, mistake...)...)
				rehearsed.wait()

				if c.suspend {
					fs.edit("suspend: true")
					rehearsed.release()
					fs.waitReason(v1alpha1.ReasonSuspended)
				} else {
					c.publish(fs, marker(h, "undone"), kept)
					rehearsed.release()
					h.waitField("ConfigMap", "marker", ".data.key", "undone")
					fs.waitReady()
				}
				h.expectDeleted()
			})
		}
	}
}

// expectNeverWritten checks that the ConfigMap has at no time had the value.
func (r replacing) expectNeverWritten(value string) {
	r.h.t.Helper()
	r.h.Expect(r.h.requests(isTargetWrite, request.accepted, func(sent request) bool {
		return bytes.Contains(sent.Body, []byte(`"key":"`+value+`"`))
	})).To(BeEmpty())
}

func TestUndoneEditIsNeverCreated(t *testing.T) {
	t.Parallel()
	const lostSource = "manifestsFrom: [{kind: ConfigMap, name: absent}]"
	for name, c := range map[string]struct {
		// value takes the place of "two", before the rest happens.
		value  string
		happen func(replacing)
	}{
		"a suspension":                 {"one", func(r replacing) { r.edit("suspend: true") }},
		"a suspension after a new fix": {"three", func(r replacing) { r.edit("suspend: true") }},
		"an unreadable source":         {"one", func(r replacing) { r.edit(lostSource) }},
		"a restart without a source": {"one", func(r replacing) {
			r.h.operator.crash()
			r.edit(lostSource)
			r.h.startOperator()
		}},
		"a later typo": {"one", func(r replacing) {
			r.setManifests(r.h.merged(frozenConfigMap("app", "three"), `data: {"no spaces": x}`))
		}},
		"a run of 429s": {"one", func(r replacing) { r.h.failRequests(3, http.StatusTooManyRequests, isTargetPatch) }},
	} {
		t.Run(name, func(t *testing.T) {
			fs := newHarness(t).syncFrozen("")
			release := fs.startHeld()
			fs.setValue(c.value)
			fs.waitReason(v1alpha1.ReasonWaitingForDeletion)

			c.happen(fs)
			fs.requestSync()
			release()

			fs.expectReplaced(c.value)
			fs.expectNeverWritten("two")
		})
	}
}

func TestUndoThatCannotBeRehearsedYetIsWaitedFor(t *testing.T) {
	h := newHarness(t)
	fs := h.syncFrozen("")
	release := fs.startHeld()
	refused := h.failRequests(math.MaxInt, http.StatusTooManyRequests, isDryRun)
	fs.setValue("one")
	fs.waitReason(v1alpha1.ReasonRetrying)

	release()
	before := refused.Load()
	fs.requestSync()
	h.Eventually(refused.Load).Should(BeNumerically(">", before))
	h.clearFaults()
	fs.requestSync()

	fs.expectReplaced("one")
	fs.expectNeverWritten("two")
}

func TestOnlyAnUndoGoesWithASuspension(t *testing.T) {
	t.Parallel()
	for edit, created := range map[string]string{"three": "two", "one": "one"} {
		t.Run(edit, func(t *testing.T) {
			fs := newHarness(t).syncFrozen("")
			release := fs.startHeld()

			fs.set("suspend: true", frozenConfigMap("app", edit))
			fs.requestSync()
			release()

			fs.expectReplaced(created)
		})
	}
}

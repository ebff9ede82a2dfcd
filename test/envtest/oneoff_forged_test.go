package envtest

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

// interruptAfterDelete leaves ConfigMap app deleted, with a journal whose text has been edited.
func (h *harness) interruptAfterDelete(edit *strings.Replacer) {
	h.t.Helper()
	h.kubectlApply(frozenConfigMap("app", "one"))
	gate := h.pauseAfter(isTargetDelete)
	run := h.forcesync(applyYes, frozenConfigMap("app", "two"))
	gate.wait()
	run.kill()
	for _, name := range h.journals() {
		secret := getTyped[corev1.Secret](h, name)
		packed, isBatch := secret.Data["journal.json.gz"]
		if !isBatch {
			continue
		}
		unzip, err := gzip.NewReader(bytes.NewReader(packed))
		h.must(err)
		text, err := io.ReadAll(unzip)
		h.must(err)
		var forged bytes.Buffer
		zip := gzip.NewWriter(&forged)
		h.Expect(edit.WriteString(zip, string(text))).Error().NotTo(HaveOccurred())
		h.must(zip.Close())
		h.delete("Secret", name)
		secret.Data["journal.json.gz"], secret.ResourceVersion = forged.Bytes(), ""
		h.must(h.client.Create(h.ctx, secret))
	}
}

func TestForgedContentIsCreatedOnlyAfterItWasShownAndAskedAbout(t *testing.T) {
	h := newUser(t)
	h.interruptAfterDelete(strings.NewReplacer(`"two"`, `"forged"`))

	h.forcesync(applyYes, plainConfigMap("other", "x")).exits(0)
	output := h.forcesync([]string{"finish"}).exits(1)

	h.Expect(output).To(containAll("key: forged", "--yes"))
	h.Expect(h.exists("ConfigMap", "app")).To(BeFalse())
	h.forcesync(applyYes, frozenConfigMap("app", "two")).exits(0)
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"), "a command creates what it was given")
}

func TestFieldsFromAForgedOldObjectAreAskedAbout(t *testing.T) {
	h := newUser(t)
	h.interruptAfterDelete(strings.NewReplacer(`"name":"app"`, `"name":"app","labels":{"forged":"yes"}`))

	h.forcesync([]string{"apply"}, frozenConfigMap("app", "two")).wait()

	h.Expect(h.field("ConfigMap", "app", ".metadata.labels.forged")).To(BeEmpty())
}

func TestJournalThatNamesAnotherObjectIsNotFollowed(t *testing.T) {
	h := newUser(t)
	h.interruptAfterDelete(strings.NewReplacer(`"name":"app"`, `"name":"forged"`))
	since := fromNow()

	h.Expect(h.forcesync(applyYes, frozenConfigMap("app", "two")).exits(1)).To(ContainSubstring("another object"))
	h.Expect(h.forcesync([]string{"finish", "--yes"}).exits(1)).To(ContainSubstring("damaged"))

	h.Expect(h.requests(since, isWrite)).To(BeEmpty())
}

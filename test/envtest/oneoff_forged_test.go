package envtest

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forcesync/forcesync/api/v1alpha1"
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

func TestPatchDoesNotTakeThePlaceOfAnInterruptedApply(t *testing.T) {
	t.Parallel()
	patch := `{"metadata":{"labels":{"a":"b"}}}`
	t.Run("command", func(t *testing.T) {
		h := newUser(t)
		h.interruptAfterDelete(strings.NewReplacer())

		h.Expect(h.forcesync([]string{"patch", "cm/app", "-y", "-p", patch}).exits(1)).To(ContainSubstring("kubectl forcesync finish"))

		h.forcesync([]string{"finish", "--yes"}).exits(0)
		h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
	})
	t.Run("package", func(t *testing.T) {
		h := newUser(t)
		h.interruptAfterDelete(strings.NewReplacer())

		h.do(h.forceClient().Patch(typedFrozen(""), types.MergePatchType, []byte(patch)).Force())

		h.Expect(h.field("ConfigMap", "app", ".data.key") + h.field("ConfigMap", "app", ".metadata.labels.a")).To(Equal("twob"))
	})
}

func TestEditAfterAnInterruptionCostsNoClaimsUnasked(t *testing.T) {
	h := newUser(t)
	h.runPods("")
	h.kubectlApply(growthScenario.before(h)...)
	growthScenario.between(h)
	gate := h.pauseAfter(isTargetDelete)
	run := h.forcesync(applyYes, growthScenario.after(h)...)
	gate.wait()
	run.kill()
	h.waitGone("StatefulSet", "db")

	h.Expect(h.forcesync(applyYes, h.merged(growthScenario.after(h)[0], "spec: {replicas: 1}")).exits(1)).To(containAll("cost claims", "forcesync finish"))

	h.Expect(h.exists("StatefulSet", "db")).To(BeFalse())
	h.forcesync([]string{"finish", "--yes"}).exits(0)
	growthScenario.check(h)
}

func TestJournalWaivesNoApproval(t *testing.T) {
	h := newUser(t)
	h.kubectlApply(dataClaim)
	gate := h.pauseBefore(isTargetDelete)
	run := h.forcesync(applyYes, h.annotated(h.merged(dataClaim, "spec: {accessModes: [ReadWriteMany]}"), v1alpha1.AnnotationApproval, "Automatic"))
	gate.wait()
	run.kill()

	h.forcesync([]string{"finish", "--yes"}).exits(1)

	h.expectDeleted()
}

func TestFinishBesideARunThatIsStartingLeavesItAJournal(t *testing.T) {
	h := newUser(t)
	h.kubectlApply(frozenConfigMap("app", "one"))
	firstRecord := h.pauseBefore(isWrite, isJournals, onVerb("patch"))
	deleted := h.pauseAfter(isTargetDelete)
	run := h.forcesync(applyYes, frozenConfigMap("app", "two"))
	firstRecord.wait()
	cleanUp := h.pauseBefore(isWrite, isJournals)
	finish := h.forcesync([]string{"finish", "--yes"})
	cleanUp.wait()

	firstRecord.release()
	deleted.wait()
	run.kill()
	cleanUp.release()
	finish.wait()

	h.forcesync([]string{"finish", "--yes"}).exits(0)
	h.Expect(h.field("ConfigMap", "app", ".data.key")).To(Equal("two"))
}

package envtest

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/journal"
	"github.com/forcesync/forcesync/internal/patch"
	"github.com/forcesync/forcesync/internal/replace"
	"github.com/forcesync/forcesync/internal/rollout"
	"github.com/forcesync/forcesync/internal/tenant"
)

// journalStore keeps journals in the test's namespace, out of any operator's sight.
func journalStore(h *harness) journal.Store {
	cluster, err := tenant.Connect(h.cluster.Admin.Config)
	h.must(err)
	admin, err := cluster.Direct()
	h.must(err)
	return journal.Store{Client: admin, Namespace: h.namespace}
}

func (f *forceSync) journalOwner() journal.Owner {
	return journal.Owner{NamespacedName: f.key, UID: f.uid, ResourceVersion: f.get().ResourceVersion}
}

func journalChunks(h *harness) []corev1.Secret {
	var list corev1.SecretList
	h.must(h.client.List(h.ctx, &list, client.InNamespace(h.namespace)))
	return list.Items
}

func incompressibleBatch(h *harness, size int) journal.Batch {
	noise := make([]byte, size)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	h.must(err)
	text, err := json.Marshal(noise)
	h.must(err)
	return journal.Batch{"noise": text}
}

func TestJournalIsChunkedAndCapped(t *testing.T) {
	h := newHarness(t, withoutOperator())
	store, owner := journalStore(h), h.sync("").journalOwner()

	large := incompressibleBatch(h, 2<<20)
	h.must(store.Write(h.ctx, owner, "large", large))
	h.Expect(len(journalChunks(h))).To(BeNumerically(">", 2))
	read, err := store.Read(h.ctx, owner, "large")
	h.must(err)
	h.Expect(string(read["noise"]) == string(large["noise"])).To(BeTrue())

	// The second batch is under the cap alone, and over it beside the first.
	owner.Records = []v1alpha1.ObjectStatus{{Patch: &v1alpha1.PatchStatus{Journal: "large"}}}
	h.Expect(store.Write(h.ctx, owner, "second", incompressibleBatch(h, journal.MaxBytes-3<<19))).To(MatchError(journal.ErrTooLarge))
	_, err = store.Read(h.ctx, owner, "second")
	h.Expect(err).To(MatchError(journal.ErrLost))
}

func TestSweepSparesABatchWhoseStatusWriteCanStillSucceed(t *testing.T) {
	h := newHarness(t, withoutOperator())
	fs, store := h.sync(""), journalStore(h)
	current := func(context.Context) error { return nil }
	stale := fs.journalOwner()
	h.must(store.Write(h.ctx, stale, "pending", journal.Batch{}))

	h.must(store.Sweep(h.ctx, stale, current))
	h.Expect(journalChunks(h)).To(HaveLen(1))

	fs.annotate("example.invalid/touched", "once")
	superseded := fs.journalOwner()
	fs.annotate("example.invalid/touched", "twice")
	h.Expect(store.Sweep(h.ctx, superseded, func(context.Context) error { return rollout.ErrStale })).To(MatchError(rollout.ErrStale))
	h.Expect(journalChunks(h)).To(HaveLen(1))

	h.must(store.Sweep(h.ctx, fs.journalOwner(), current))
	h.Expect(journalChunks(h)).To(BeEmpty())
}

func TestOrphanedJournalsGoUnlessKeptOrAnotherShards(t *testing.T) {
	h := newHarness(t, withoutOperator())
	store := journalStore(h)
	for _, name := range []string{"alive", "gone", "kept"} {
		fs := h.syncNamed(name, "")
		h.must(store.Write(h.ctx, fs.journalOwner(), name, journal.Batch{}))
		if name == "kept" {
			h.Expect(store.Keep(h.ctx, fs.journalOwner())).To(HaveLen(1))
		}
		if name != "alive" {
			fs.delete()
		}
	}
	uidOf := func(_ context.Context, name types.NamespacedName) (types.UID, error) {
		return types.UID(h.field("ForceSync", name.String(), ".metadata.uid")), nil
	}
	h.must(store.SweepOrphans(h.ctx, []string{"another-shard"}, uidOf))
	h.Expect(journalChunks(h)).To(HaveLen(3))

	h.must(store.SweepOrphans(h.ctx, []string{h.namespace}, uidOf))
	h.Expect(journalChunks(h)).To(ConsistOf(HaveField("Name", HaveSuffix("-alive-0")), HaveField("Name", HaveSuffix("-kept-0"))))
}

// The file is a batch in format 1. Never edit it: every later release has to read it whole.
func TestJournalFormat1IsReadWhole(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile("testdata/journal-format-1.json")
	g.Expect(err).NotTo(HaveOccurred())
	var batch struct {
		Entry replace.Entry `json:"replacement/5d7c0e1a-0000-4000-8000-000000000001"`
		Saved patch.Saved   `json:"patch/image"`
	}
	g.Expect(json.Unmarshal(text, &batch)).To(Succeed())
	g.Expect(json.Marshal(batch)).To(MatchJSON(text))
}

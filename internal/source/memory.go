package source

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
	"github.com/forcesync/forcesync/internal/refusal"
)

const (
	// smallPass is the cost below which a pass needs no share. The number of workers bounds those.
	smallPass = 8 << 20
	// quickCost is about a millisecond of parsing. Thousands of such sets, if kept, would double the operator's memory.
	quickCost = 64 << 10
)

// ErrNoRoom means that a set's pass has to wait for those of others to end.
var ErrNoRoom = refusal.Retry("Its manifests are waiting their turn to be read, because other large ForceSyncs take up the operator's memory.")

// Memory is the budget of all ForceSyncs' manifests. A set needs its share before it is parsed, and
// is parsed again for its next pass if there is no room to keep it.
type Memory struct {
	passes *semaphore.Weighted
	// namespaceLimit leaves a part of passes to the others, whatever one namespace does.
	namespaceLimit, keptLimit int64

	mu         sync.Mutex
	namespaces map[string]int64
	kept       int64
}

// NewMemory uses half of a process's limit. The rest is for the caches, and for garbage.
func NewMemory(limit int64) *Memory {
	return &Memory{passes: semaphore.NewWeighted(limit * 3 / 8), namespaceLimit: limit / 4, keptLimit: limit / 8, namespaces: map[string]int64{}}
}

// passCost is the most that so much text takes during a pass. Dense text takes a hundred times its size,
// up to the reader's limit on values. Long strings are there several times: live, rehearsed and journalled.
func passCost(text int64) int64 { return min(100*text, 200<<20) + 6*text }

// reserve raises the pass's share to cost. It never waits, since a pass that hangs would then hold up workers too.
func (l *Loader) reserve(namespace string, cost int64) error {
	m := l.Memory
	if m == nil || cost < smallPass {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	more := max(min(cost, m.namespaceLimit)-l.reserved, 0)
	if m.namespaces[namespace]+more > m.namespaceLimit || !m.passes.TryAcquire(more) {
		l.lacked = cost
		return ErrNoRoom
	}
	m.namespaces[namespace] += more
	l.namespace, l.reserved, l.lacked = namespace, l.reserved+more, 0
	return nil
}

// EndPass gives back the pass's share. It reports whether the manifests are kept, with the bytes that
// the caller keeps beside them. If not, the caller has to let go of both.
func (l *Loader) EndPass(alsoKept int64) (kept bool) {
	m := l.Memory
	if m == nil {
		return true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.passes.Release(l.reserved)
	if m.namespaces[l.namespace] -= l.reserved; m.namespaces[l.namespace] == 0 {
		delete(m.namespaces, l.namespace)
	}
	m.kept, l.reserved, l.kept = m.kept-l.kept, 0, 0
	if l.loaded == nil || l.loaded.quick && alsoKept == 0 || m.kept+l.loaded.cost+alsoKept > m.keptLimit {
		l.loaded = nil
		return false
	}
	l.kept = l.loaded.cost + alsoKept
	m.kept += l.kept
	return true
}

// textSize unpacks without keeping anything. Broken gzip is the reader's to refuse.
func textSize(spec *v1alpha1.ForceSyncSpec, sources []source) (size int64) {
	for _, inline := range spec.Manifests {
		size += int64(len(inline.Raw))
	}
	for _, patch := range spec.Patches {
		size += int64(len(patch.Manifest.Raw))
	}
	for _, source := range sources {
		for i, value := range source.values {
			if size += int64(len(value)); !strings.HasSuffix(source.keys[i], ".gz") || size > manifest.MaxBytes {
				continue
			}
			if unpacked, err := gzip.NewReader(bytes.NewReader(value)); err == nil {
				count, _ := io.CopyN(io.Discard, unpacked, manifest.MaxBytes-size)
				size += count
			}
		}
	}
	return size
}

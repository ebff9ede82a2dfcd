package source

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/forcesync/forcesync/api/v1alpha1"
	"github.com/forcesync/forcesync/internal/manifest"
)

// smallPass is the cost below which a pass does not queue. The number of workers bounds those.
const smallPass = 8 << 20

// Memory is the budget of all ForceSyncs' manifests. A set waits for its share before it is parsed, and
// is parsed again for its next pass if there is no room to keep it.
type Memory struct {
	passes                 *semaphore.Weighted
	passesLimit, keptLimit int64
	kept                   atomic.Int64
}

// NewMemory uses half of a process's limit. The rest is for the caches, and for garbage.
func NewMemory(limit int64) *Memory {
	m := &Memory{passesLimit: limit * 3 / 8, keptLimit: limit / 8}
	m.passes = semaphore.NewWeighted(m.passesLimit)
	return m
}

// passCost is the most that so much text takes during a pass. Dense text takes a hundred times its size,
// up to the reader's limit on values. Long strings are there several times: live, rehearsed and journalled.
func passCost(text int64) int64 { return min(100*text, 200<<20) + 6*text }

// reserve waits until the pass may work on so much text.
func (l *Loader) reserve(ctx context.Context, text int64) error {
	if l.Memory == nil || passCost(text) < smallPass {
		return nil
	}
	cost := min(passCost(text), l.Memory.passesLimit)
	if err := l.Memory.passes.Acquire(ctx, cost); err != nil {
		return err
	}
	l.reserved = cost
	return nil
}

// EndPass gives back the pass's share. It reports false if the manifests are not kept: the caller
// then has to let go of them too.
func (l *Loader) EndPass() (kept bool) {
	if l.Memory == nil {
		return true
	}
	l.Memory.passes.Release(l.reserved)
	if l.reserved = 0; l.loaded == nil || l.kept > 0 {
		return l.loaded != nil
	}
	if l.kept = l.loaded.cost; l.Memory.kept.Add(l.kept) > l.Memory.keptLimit {
		l.Forget()
	}
	return l.loaded != nil
}

// Forget drops what was loaded.
func (l *Loader) Forget() {
	if l.Memory != nil {
		l.Memory.kept.Add(-l.kept)
	}
	l.loaded, l.kept = nil, 0
}

// textSize unpacks without keeping anything. Broken gzip is the reader's to refuse.
func textSize(spec *v1alpha1.ForceSyncSpec, sources []source) (size int64) {
	for _, inline := range spec.Manifests {
		size += int64(len(inline.Raw))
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

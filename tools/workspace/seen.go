package workspace

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"agentrun/internal/event"
)

// Lines is a range of a file's lines, counted from 1. It includes Last.
type Lines struct{ First, Last int }

// seenFile is what a model knows of a file.
type seenFile struct {
	sum    [sha256.Size]byte
	unread []Lines
	order  int64 // among the run's reads and writes
}

// threadFile names a file as one thread sees it. What a subagent has read, its parent has not.
type threadFile struct{ thread, path string }

func threadFileOf(ctx context.Context, path string) threadFile {
	return threadFile{event.New(ctx, nil).Thread, path}
}

// seenFiles is what the models have seen, so that no write replaces what they haven't.
type seenFiles struct {
	mu      sync.Mutex
	files   map[threadFile]seenFile
	earlier map[string]time.Time // when each file was last seen in the run's earlier parts
	clock   atomic.Int64         // the source of seenFile.order
}

// note records what a thread has seen. Parts of the same content add up, and of two contents the later stands.
func (m *seenFiles) note(v threadFile, s seenFile) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch old, known := m.files[v]; {
	case known && old.sum == s.sum:
		s.unread, s.order = intersect(old.unread, s.unread), max(old.order, s.order)
	case known && old.order > s.order:
		return
	}
	m.files[v] = s
}

// recall says which lines of a file the model has yet to read, and whether it has changed since the model read it.
func (m *seenFiles) recall(v threadFile, content []byte, info fs.FileInfo) (unread []Lines, stale bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if info == nil {
		return nil, false
	}
	if s, known := m.files[v]; known {
		return s.unread, s.sum != sha256.Sum256(content)
	}
	at, known := m.earlier[v.path]
	return nil, known && info.ModTime().After(at)
}

func intersect(a, b []Lines) (both []Lines) {
	for _, x := range a {
		for _, y := range b {
			if common := (Lines{max(x.First, y.First), min(x.Last, y.Last)}); common.First <= common.Last {
				both = append(both, common)
			}
		}
	}
	return both
}

type heldReadsKey struct{}

// heldReads are reads that don't count yet.
type heldReads struct {
	mu    sync.Mutex
	notes []func()
}

// HoldReads returns a context whose reads count as seen only once release is
// called. A model has not seen a read's result until its next request.
func HoldReads(ctx context.Context) (held context.Context, release func()) {
	h := &heldReads{}
	return context.WithValue(ctx, heldReadsKey{}, h), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, note := range h.notes {
			note()
		}
		h.notes = nil
	}
}

// Showed notes that the model is given the file at File.Path, which has that SHA-256, less the unread lines.
func (w *Workspace) Showed(ctx context.Context, path string, sum [sha256.Size]byte, unread []Lines) {
	s := seenFile{sum: sum, unread: unread, order: w.seen.clock.Add(1)}
	note := func() { w.seen.note(threadFileOf(ctx, path), s) }
	h, held := ctx.Value(heldReadsKey{}).(*heldReads)
	if !held {
		note()
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notes = append(h.notes, note)
}

// SawEarlier notes when the model last saw each file, before the run was resumed.
func (w *Workspace) SawEarlier(times map[string]time.Time) {
	w.seen.mu.Lock()
	defer w.seen.mu.Unlock()
	w.seen.earlier = times
}

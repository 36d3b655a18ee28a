//go:build !linux

package watch

// Watcher exists only on Linux.
type Watcher struct{}

// New returns nil: every scan is a full one.
func New(string) *Watcher { return nil }

// Add is never called.
func (*Watcher) Add(int, string) {}

// Drain is never called.
func (*Watcher) Drain(func(string)) (complete, usable bool) { return false, false }

// Close is never called.
func (*Watcher) Close() {}

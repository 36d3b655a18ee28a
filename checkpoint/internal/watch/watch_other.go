//go:build !linux

package watch

// Watcher works only on Linux.
type Watcher struct{}

// New returns a Watcher that notices nothing.
func New(string) *Watcher { return &Watcher{} }

// Add does nothing.
func (*Watcher) Add(int, string) {}

// Drain is never complete, so every scan is a full one.
func (*Watcher) Drain(func(string)) (complete bool) { return false }

// Close does nothing.
func (*Watcher) Close() {}

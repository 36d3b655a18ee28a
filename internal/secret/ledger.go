package secret

import (
	"slices"
	"sync"
)

// Ledger collects the secrets that turn up while a process runs, such as a key that was renewed.
// Its zero value is ready, and it is safe for concurrent use.
type Ledger struct {
	mu      sync.Mutex
	secrets []Secret
}

// Add notes the values under one name. It passes over those that it has, or that are too short to mask.
func (l *Ledger) Add(name string, values ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, value := range values {
		if maskable(value) && !slices.ContainsFunc(l.secrets, func(s Secret) bool { return s.Value == value }) {
			l.secrets = append(l.secrets, Secret{name, value})
		}
	}
}

// All returns the secrets, oldest first. The caller must not change them.
func (l *Ledger) All() []Secret {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.secrets)
}

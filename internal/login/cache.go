// Package login keeps credentials that expire, and knows where a machine holds those of its clouds.
package login

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"agentrun/agent/model"
	"agentrun/internal/secret"
)

const (
	// Timeout is the longest that getting a credential may take.
	Timeout = 30 * time.Second
	// maxMargin is how long before its end a long-lived credential is renewed.
	maxMargin = 5 * time.Minute
)

// Issued holds every credential that this process has come by. It is shared, as the caches are.
var Issued secret.Ledger

// Credential is a key, and how long it lasts.
type Credential struct {
	Key     string
	Expires time.Time // zero if unknown
	Source  string    // for people: where it came from

	KeyID, SessionToken string // AWS signs with all three

	// Accepted is set once a server has taken the credential, so that a later refusal means it has run out.
	Accepted atomic.Bool
}

// Fetch gets a new credential. A failure is a *model.Error.
type Fetch func(ctx context.Context) (*Credential, error)

// Cache hands out one credential until that nears its end or is refused.
type Cache struct {
	name  string // for the credential's mask
	fetch Fetch
	lock  chan struct{} // a lock that a caller can give up waiting for

	current  *Credential
	renewAt  time.Time
	failure  model.Error
	failedAt time.Time
}

var caches sync.Map

// Shared returns the process's cache for a source, so that one renewal serves all threads and a batch's items.
// The details tell sources of one name apart.
func Shared(name string, details []string, fetch Fetch) *Cache {
	fresh := &Cache{name: name, fetch: fetch, lock: make(chan struct{}, 1)}
	cache, _ := caches.LoadOrStore(fmt.Sprintf("%s %q", name, details), fresh)
	return cache.(*Cache)
}

// Get returns a credential to use now. refused is one that a server has just turned down, or nil.
// A failure is a *model.Error, or the context's error.
func (c *Cache) Get(ctx context.Context, refused *Credential) (*Credential, error) {
	asked := time.Now()
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.current == refused {
		c.current = nil
	}
	if c.current != nil && (c.renewAt.IsZero() || time.Now().Before(c.renewAt)) {
		return c.current, nil
	}
	if c.failedAt.After(asked) { // while this caller waited
		return nil, new(c.failure)
	}

	fresh, err := c.fetch(ctx)
	switch {
	case err == nil:
		Issued.Add(c.name, fresh.Key, fresh.SessionToken)
		c.keep(fresh)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case c.current != nil && time.Now().Before(c.current.Expires):
		c.keep(c.current) // it serves a little longer, and there is time for another try
	default:
		if failure, ok := errors.AsType[*model.Error](err); ok {
			c.failure, c.failedAt = *failure, time.Now()
		}
		return nil, err
	}
	return c.current, nil
}

// keep plans the renewal. A credential that seems to have expired already is left for the server to judge,
// since this machine's clock may be wrong.
func (c *Cache) keep(credential *Credential) {
	c.current, c.renewAt = credential, time.Time{}
	if left := time.Until(credential.Expires); left > 0 {
		c.renewAt = credential.Expires.Add(-min(maxMargin, left/4)).Round(0) // by the wall clock, which counts a suspension
	}
}

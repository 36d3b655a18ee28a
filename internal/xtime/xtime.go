// Package xtime has the two ways to wait for a limited time that many packages need.
package xtime

import (
	"context"
	"time"
)

// Sleep waits for d. It returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool { return !ClosesWithin(ctx.Done(), d) }

// ClosesWithin waits until done is closed. It returns false if d passes first.
func ClosesWithin(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}

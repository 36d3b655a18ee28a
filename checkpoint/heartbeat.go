package checkpoint

import (
	"time"
)

// A killed run can't say when it died, and people go on working before they
// resume it or roll it back. So an open action leaves a sign of life now and then.
const (
	heartbeatEvery = time.Second
	heartbeatGrace = 5 * time.Second // for a heartbeat that came late, and for the commands to die
)

func (t *Tracker) startHeartbeat() {
	if t.heartbeat != nil {
		t.heartbeat.Reset(heartbeatEvery)
		return
	}
	t.heartbeat = time.AfterFunc(heartbeatEvery, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.action != nil && t.heartbeat != nil {
			t.store.Heartbeat()
			t.heartbeat.Reset(heartbeatEvery)
		}
	})
}

// MendPending rewrites the store's record of the open action if a command has changed it, and reports whether one had.
// The sandbox can't guard that file as it does the rest of the store, since every heartbeat changes it.
func (t *Tracker) MendPending() (changed bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.store.MendPending()
}

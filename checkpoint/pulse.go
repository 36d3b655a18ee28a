package checkpoint

import (
	"context"
	"time"
)

// A killed run can't say when it died, and people go on working before they
// resume it or roll it back. So an open action leaves a sign of life now and then.
const (
	pulseEvery = time.Second
	pulseGrace = 5 * time.Second // for a pulse that came late, and for the commands to die
)

func (t *Tracker) keepPulse() {
	if t.pulse != nil {
		t.pulse.Reset(pulseEvery)
		return
	}
	t.pulse = time.AfterFunc(pulseEvery, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.action != nil && t.pulse != nil {
			t.store.Pulse()
			t.pulse.Reset(pulseEvery)
		}
	})
}

// MendPending is for a store that commands can write. The pulse keeps changing the record of the open action, so
// that can't be compared with a copy. It reports whether a command had changed it.
func (t *Tracker) MendPending() (changed bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.store.MendPending()
}

// adoptLateEdits takes the files that were written after the open action's death for someone else's.
func (t *Tracker) adoptLateEdits(ctx context.Context) error {
	death := max(t.action.Began, t.store.LastPulse().UnixNano()) + int64(pulseGrace)
	if time.Now().UnixNano() < death {
		return nil
	}
	updates, err := t.compare(ctx)
	if err != nil {
		return err
	}
	var late []string
	for _, u := range updates {
		if u.isFile() && u.ctime > death {
			late = append(late, u.path)
		}
	}
	if len(late) == 0 {
		return nil
	}
	if err := t.keepEarlier(late); err != nil {
		return err
	}
	return t.adopt(ctx, late, &pathSet{})
}

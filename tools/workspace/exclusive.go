package workspace

import "context"

// Exclusively runs act while no action is under way, once the tracker has taken in other people's edits.
// Unlike Trial it watches nothing, so act must not change the workspace's watched files.
func (w *Workspace) Exclusively(ctx context.Context, act func() error) error {
	w.acting.Lock()
	defer w.acting.Unlock()
	if err := w.cfg.Tracker.Refresh(ctx); err != nil {
		return broken(ctx, "checkpoint_failed", err)
	}
	return act()
}

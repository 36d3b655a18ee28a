package workspace

import (
	"context"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
)

// shelve moves what was undone to the run folder, and says where it is. A denial needs no warning if its
// files are in the usual place, since it is reported already.
func (w *Workspace) shelve(ctx context.Context, label string, mode keep) {
	if w.cfg.Reverted == "" {
		return
	}
	shelf := checkpoint.Shelf{Dir: w.cfg.Reverted, Mask: w.Masker(), Private: w.unreadable}
	if label == trialLabel {
		shelf.Prefix = trialLabel + "-"
	}
	for _, shelved := range w.cfg.Tracker.Shelve(shelf) {
		if mode == keepNone || shelved.Withheld || shelved.Prefix != "" {
			event.Warn(ctx, "%s", shelved)
		}
	}
}

// onlyUndoable sets apart the changes that can't be undone. They stay on the disk, and out of the checkpoint.
func (e *Effects) onlyUndoable(changes []checkpoint.Change) (undoable []checkpoint.Change) {
	for _, change := range changes {
		if change.Unkept {
			e.notUndone = append(e.notUndone, change.Path)
		} else {
			undoable = append(undoable, change)
		}
	}
	return undoable
}

// reportUnkept tells of content that is gone. A denied change that stays ends the run.
func reportUnkept(ctx context.Context, mode keep, committed []checkpoint.Change, notUndone []string) error {
	const why = "agentrun has no copy of the earlier content, which was too large or could not be read"
	var overwritten []string
	for _, change := range committed {
		if change.Unkept {
			overwritten = append(overwritten, change.Path)
		}
	}
	if len(overwritten) > 0 {
		event.Warn(ctx, "rollback won't be able to restore %s: %s", spelling.List(overwritten), why)
	}
	switch {
	case len(notUndone) == 0:
	case mode == keepNone:
		event.Warn(ctx, "%s changed, and could not be put back: %s", spelling.List(notUndone), why)
	default:
		return reason.CheckpointFailed.End("the denied change to %s could not be undone: %s",
			spelling.List(notUndone), why).WithHint("restore it yourself, then resume the run")
	}
	return nil
}

// stopAtSwitch ends the run if someone has checked out another branch under it.
func (w *Workspace) stopAtSwitch() error {
	to := w.cfg.Tracker.Switched()
	if to == "" {
		return nil
	}
	return reason.BaseChanged.End("someone checked out %s while the run was working; "+
		"whatever a command was changing at that moment is left as it is", to).
		WithHint("check out the commit that the run began at, and resume it; or use --isolate to work beside a run")
}

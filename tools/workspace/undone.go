package workspace

import (
	"context"
	"fmt"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/event"
)

// shelve moves what was undone to the run folder, and says where it is. A denial needs no warning if its
// files are in the usual place, since it is reported already.
func (w *Workspace) shelve(ctx context.Context, label string, mode keep) {
	if w.cfg.Reverted == "" {
		return
	}
	shelf := checkpoint.Shelf{Dir: w.cfg.Reverted, Mask: w.Masker(), Private: w.unreadable}
	what := "changes were undone"
	if label == trialLabel {
		shelf.Prefix, what = trialLabel+"-", "files that changed while the task's own commands ran were put back"
	}
	for _, shelved := range w.cfg.Tracker.Shelve(shelf) {
		if mode == keepNone || shelved.Withheld {
			warn(ctx, "%s; %s keeps what was in %s", what, shelved.Folder, someOf(shelved.Paths))
		}
	}
}

func warn(ctx context.Context, format string, args ...any) {
	event.Emit(ctx, &event.Warning{Message: fmt.Sprintf(format, args...)})
}

// someOf joins the first few paths.
func someOf(paths []string) string {
	if len(paths) > maxNotes {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:maxNotes], ", "), len(paths)-maxNotes)
	}
	return strings.Join(paths, ", ")
}

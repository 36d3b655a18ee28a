package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"

	"agentrun/internal/event"
	"agentrun/internal/spelling"
	"agentrun/sandbox"
)

const (
	stashNote = "Git's stash holds changes, perhaps the user's too. They are lost unless you pop it before you finish."

	// A stash takes the user's edits out of files that the model may not change, and the policy puts them back.
	putBackNote = "Before you pop the stash, git add the files that were put back."

	lostStashNote = "This command used the user's own stash, which can't be kept, so its changes to files were undone. " +
		"Run git by its plain name, in the sandbox."
)

// errUndo ends an action whose changes must all be put back. It is no failure.
var errUndo = errors.New("undo the action")

// lostStash reports whether a command reached the user's stash, and that was put back.
// What it stashed would then be neither there nor in the files.
func lostStash(result sandbox.Result) bool {
	return slices.ContainsFunc(result.Restored, func(path string) bool { return strings.HasSuffix(path, "/refs/stash") })
}

// reportDiscarded tells of the user's uncommitted work that git has just wiped. To the
// model, "git checkout -- FILE" looks like taking back its own edit.
func (w *Workspace) reportDiscarded(ctx context.Context, line string, changes []event.Change) (note string) {
	if !strings.Contains(line, "git ") || w.cfg.Sandbox.Stashed() {
		return ""
	}
	var paths []string
	for _, change := range changes {
		if w.cfg.Tracker.Discarded(change.Path) {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) == 0 {
		return ""
	}
	list := spelling.List(paths)
	event.Warn(ctx, "the model's git discarded uncommitted work in %s; agentrun rollback brings it back", list)
	return "That also discarded the user's uncommitted work in " + list + ". Put it back if you can, and say so."
}

package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/resume"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
)

// Rollback undoes what the run in dir changed after a checkpoint, or all of it,
// and returns the paths that it put back. The workspace is the run's, unless
// one is given. Files that someone else has edited since are left alone, and
// make the error an *event.Ending.
func Rollback(ctx context.Context, dir, to, workspace string) (restored []string, err error) {
	stored, err := loadStopped(dir)
	if err != nil {
		return nil, err
	}
	if stored.Started().Isolated && workspace == "" {
		return nil, usageError("the run worked on a copy, so it changed nothing here",
			"if you applied its patch, name that checkout with -C")
	}
	if workspace == "" && !runlog.Registered(stored.Started().RunID, dir) {
		// A log from elsewhere must not choose the folder that is written.
		if here, _ := Folder(""); here != stored.workspace {
			return nil, usageError("the run folder was moved or copied, and its log names the workspace "+stored.workspace,
				"name the checkout to roll back with -C")
		}
	}
	if workspace, err = Folder(cmp.Or(workspace, stored.workspace)); err != nil {
		return nil, err
	}
	release, err := lockWorkspace(workspace, stored.Started().RunID)
	if err != nil {
		return nil, err
	}
	defer release()
	return rollBack(ctx, stored, stored.task, workspace, cmp.Or(to, "0"))
}

// rollBack needs the workspace's lock. The run's patch and result stay as they
// are, so a rollback loses nothing: apply brings the changes back.
func rollBack(ctx context.Context, stored *storedRun, t *task.Task, workspace, to string) ([]string, error) {
	if !resume.Recall(stored.Events, "").HasBaseline {
		return nil, nil
	}
	known, err := checkpoint.List(stored.store())
	if err != nil {
		return nil, reason.CheckpointFailed.Wrap(err)
	}
	if to != "0" && !slices.ContainsFunc(known, func(c checkpoint.Stored) bool { return c.ID == to }) {
		return nil, usageError(fmt.Sprintf("the run has no checkpoint %q", to), "agentrun show lists them")
	}
	log, err := runlog.Continue(stored.Dir, nil)
	if err != nil {
		return nil, reason.RunFolder.Wrap(err)
	}
	defer log.Close()

	id := stored.Started().RunID
	if err := checkout.PutBack(id); err != nil {
		return nil, reason.RollbackFailed.Wrap(err)
	}
	tracker, err := checkpoint.Reopen(ctx, checkpoint.Options{
		Dir: workspace, Store: stored.store(), Private: statedir.Private(id), Kept: statedir.Kept(id),
		Ignore: t.Workspace.Ignore, Exclude: checkout.Excluded(workspace, stored.Dir),
	})
	if err != nil {
		return nil, reason.CheckpointFailed.Wrap(err)
	}
	defer tracker.Close()
	if last := lastCheckpointIfReapplied(stored, workspace); last != "" {
		// The checkpoints must first catch up with the files.
		if _, _, err := tracker.Rollback(ctx, last); err != nil {
			return nil, reason.RollbackFailed.Wrap(err)
		}
	}
	restored, conflicts, err := tracker.Rollback(ctx, to)
	var kept []string
	for _, shelved := range tracker.Shelve(shelfOf(stored, workspace)) {
		kept = append(kept, shelved.Folder)
		event.Warn(ctx, "%s", shelved)
	}
	if err == nil {
		done := &event.Rollback{To: to, Restored: restored, Conflicts: conflicts, Kept: kept}
		_, _, err = log.Append(event.Event{Data: done})
	}
	if err != nil {
		return restored, reason.RollbackFailed.Wrap(err)
	}
	return restored, conflictEnding(conflicts, tracker.Unkept(), stored.Dir)
}

// conflictEnding reports the files that a rollback left alone. Those in unkept were left because no copy of
// their old content exists, and the others because someone else has edited them.
func conflictEnding(conflicts, unkept []string, dir string) error {
	theirs := slices.DeleteFunc(slices.Clone(conflicts), func(path string) bool { return slices.Contains(unkept, path) })
	if len(theirs) == 0 {
		return checkout.Unkept(unkept)
	}
	ending := reason.Conflict.End(
		"someone else has also changed these files, so they were left alone: %s", spelling.List(theirs))
	if len(unkept) > 0 {
		ending.Reason += "; and there is no copy of the content that these should get: " + spelling.List(unkept)
	}
	return ending.WithHint("the run's own changes to them are in %s", filepath.Join(dir, runlog.PatchFile))
}

// shelfOf says where the files go that a rollback takes out unjudged. Unless the run's rules and all its secrets
// are at hand to screen them, none goes into the run folder.
func shelfOf(stored *storedRun, workspace string) checkpoint.Shelf {
	everything := func(string) bool { return true }
	shelf := checkpoint.Shelf{Dir: filepath.Join(stored.Dir, runlog.RevertedDir), Private: everything}
	t, taskErr := stored.revealedTask()
	org, orgErr := stored.org(nil)
	if taskErr != nil || orgErr != nil {
		return shelf
	}
	p, err := newRules(t, Options{Workspace: workspace, Org: org})
	if err != nil || p.findSecrets(t) != nil {
		return shelf
	}
	shelf.Mask = p.Mask
	unknown := func(name string) bool { return os.Getenv(name) == "" && p.Task.Env[name] == "" }
	if slices.ContainsFunc(slices.Concat(p.Unset, p.Task.Secrets), unknown) {
		return shelf
	}
	return p.Shelf(stored.Dir)
}

// lastCheckpointIfReapplied returns the run's last checkpoint if the run was rolled back whole, and its
// patch has been applied since.
func lastCheckpointIfReapplied(stored *storedRun, workspace string) (last string) {
	if undone, ok := stored.Events[len(stored.Events)-1].Data.(*event.Rollback); !ok || undone.To != "0" {
		return ""
	}
	if holds, _ := checkpoint.Holds(stored.store(), workspace); !holds {
		return ""
	}
	for _, e := range stored.Events {
		if made, ok := e.Data.(*event.Checkpoint); ok {
			last = made.ID
		}
	}
	return last
}

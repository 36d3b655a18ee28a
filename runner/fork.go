package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/reason"
	"agentrun/runner/internal/checkout"
	"agentrun/runner/internal/resume"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
)

// fork starts a new run that shares the stored one's history up to a checkpoint.
func (r *run) fork(ctx context.Context, stored *storedRun, from string) (*runlog.Log, []event.Event, error) {
	events := resume.UpTo(stored.Events, from)
	if events == nil {
		return nil, nil, usageError(fmt.Sprintf("the run has no checkpoint %q", from), "agentrun show lists them")
	}
	log, err := r.createFolder()
	if err != nil {
		return nil, nil, err
	}
	started := *stored.Started()
	started.RunID = r.id
	events[0].Data = &started
	for _, e := range events {
		if _, _, err = log.Append(e); err != nil {
			break
		}
	}
	if err == nil {
		err = checkpoint.Fork(stored.store(), r.store(), from)
	}
	if err == nil {
		err = checkout.InheritSeal(stored.Started().RunID, r.id)
	}
	if outputs := filepath.Join(stored.Dir, runlog.OutputsDir); err == nil && fspath.Exists(outputs) {
		err = os.CopyFS(filepath.Join(r.dir, runlog.OutputsDir), os.DirFS(outputs))
	}
	inPlace := !r.Isolated() && r.ChangesFiles() && checkout.WorkedIn(resume.Recall(stored.Events, ""), r.Workspace)
	if err == nil && inPlace {
		// The workspace still holds what came after the fork. The stored run keeps it in its patch.
		_, err = rollBack(ctx, stored, r.Task, r.Workspace, from)
	}
	if err == nil {
		err = checkpoint.ShareLargeFiles(statedir.Kept(stored.Started().RunID), statedir.Kept(r.id))
	}
	if err != nil {
		_ = errors.Join(log.Close(), os.RemoveAll(r.dir), runlog.Remove(r.id))
		return nil, nil, reason.ForkFailed.Wrap(err)
	}
	return log, events, nil
}

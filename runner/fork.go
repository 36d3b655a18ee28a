package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/runner/runlog"
)

// fork starts a new run that shares the stored one's life up to a checkpoint.
func (r *run) fork(ctx context.Context, stored *runlog.Run, from string) (*runlog.Log, []event.Event, error) {
	events, err := eventsUpTo(stored.Events, from)
	if err != nil {
		return nil, nil, err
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
		err = checkpoint.Fork(filepath.Join(stored.Dir, runlog.CheckpointsDir), r.store(), from)
	}
	if outputs := filepath.Join(stored.Dir, runlog.OutputsDir); err == nil && fspath.Exists(outputs) {
		err = os.CopyFS(filepath.Join(r.dir, runlog.OutputsDir), os.DirFS(outputs))
	}
	if earlier := recall(stored.Events, ""); err == nil && !r.isolated() && r.changesFiles() && earlier.knows(r.workspace) {
		// The workspace still holds what came after the fork. The stored run keeps it in its patch.
		_, err = rollBack(ctx, stored, r.task, r.workspace, from)
	}
	if err != nil {
		_ = errors.Join(log.Close(), os.RemoveAll(r.dir), runlog.Remove(r.id))
		return nil, nil, trouble("fork_failed", err)
	}
	return log, events, nil
}

// eventsUpTo cuts a log after the call that made the checkpoint, or for 0 before the first request.
func eventsUpTo(events []event.Event, id string) ([]event.Event, error) {
	at := slices.IndexFunc(events, func(e event.Event) bool {
		made, ok := e.Data.(*event.Checkpoint)
		_, baseline := e.Data.(*event.Baseline)
		return ok && made.ID == id || baseline && id == "0"
	})
	if at < 0 {
		return nil, &UsageError{Message: fmt.Sprintf("the run has no checkpoint %q", id), Hint: "agentrun show lists them"}
	}
	end := at + 1
	for i, e := range events[end:] {
		if _, later := e.Data.(*event.Checkpoint); later {
			break
		}
		_, answered := e.Data.(*event.ToolFinished)
		_, ran := e.Data.(*event.Command)
		if made := events[at]; id != "0" && (answered || ran) && e.Thread == made.Thread && e.CallID == made.CallID {
			end += i + 1
			break
		}
	}
	return slices.Clone(events[:end]), nil
}

package runner

import (
	"io"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/runner/runlog"
)

// Load reads a run to show it. One that has no result gets its changes from its checkpoints.
func Load(dir string) (*runlog.Run, error) {
	stored, err := runlog.Load(dir)
	if err != nil || fspath.Exists(filepath.Join(dir, runlog.ResultFile)) {
		return stored, err
	}
	// Before its baseline a run has no store, and no changes.
	if summary, err := checkpoint.PatchOf(filepath.Join(dir, runlog.CheckpointsDir), io.Discard); err == nil {
		stored.Result.Changes, stored.Result.Unpatched = summary.Changes, summary.Unpatched
		stored.Result.Changed = len(summary.Changes) > 0
	}
	return stored, nil
}

package runner

import (
	"context"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/internal/spool"
	"agentrun/runner/runlog"
	"agentrun/tools/workspace"
)

func (r *run) openWorkspace() error {
	ws, err := workspace.Open(r.workspaceConfig(r.root, r.box, r.tracker))
	if err != nil {
		return trouble("workspace_failed", err)
	}
	r.ws = ws
	r.onFinish(func() { _ = ws.Close() })
	return nil
}

// observeOnly opens the workspace without a baseline, and with a scratch folder for a run's.
func (r *run) observeOnly(ctx context.Context) error {
	scratch, err := r.makeScratch()
	if err != nil {
		return trouble("workspace_failed", err)
	}
	r.onFinish(func() { _ = runlog.RemoveTree(scratch) })
	scratch, _ = fspath.Real(scratch)
	r.outputs = &spool.Store{Dir: filepath.Join(scratch, runlog.OutputsDir), Mask: r.mask}
	r.tracker, err = checkpoint.Start(ctx, checkpoint.Options{
		Dir: r.root, Store: filepath.Join(scratch, runlog.CheckpointsDir), Ignore: r.task.Workspace.Ignore, Exclude: r.excluded(), ReadOnly: true,
	})
	if err != nil {
		return trouble("checkpoint_failed", err)
	}
	r.onFinish(func() { _ = r.tracker.Close() })
	return r.openWorkspace()
}

// makeScratch makes a temporary folder. A run's is removed even if the run is killed.
func (r *run) makeScratch() (string, error) {
	if r.id == "" {
		return os.MkdirTemp("", "agentrun-")
	}
	dir, err := runlog.TempDir(r.id)
	if err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}

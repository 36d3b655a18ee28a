package runner

import (
	"context"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/spool"
	"agentrun/policy"
	"agentrun/runner/runlog"
	"agentrun/runner/task"
	"agentrun/tools/workspace"
)

// Judge decides as a run of the task would, on the real workspace, without acting.
type Judge struct {
	*run
}

// NewJudge needs no key and no variables. runDir, if given, is protected as a run's own folder is.
func NewJudge(ctx context.Context, t *task.Task, opts Options, runDir string) (*Judge, error) {
	p, err := newRules(t, opts)
	if err != nil {
		return nil, err
	}
	j := &Judge{&run{plan: p, opts: opts, dir: runDir, root: p.workspace}}
	if err := j.observeOnly(ctx); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// observeOnly opens the workspace without a baseline, and with a scratch folder for a run's.
func (r *run) observeOnly(ctx context.Context) error {
	scratch, err := r.makeScratch()
	if err != nil {
		return trouble("workspace_failed", err)
	}
	r.onFinish(func() { _ = runlog.RemoveTree(scratch) })
	scratch, _ = RealPath(scratch)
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

func (r *run) openWorkspace() error {
	ws, err := workspace.Open(r.workspaceConfig(r.root, r.box, r.tracker))
	if err != nil {
		return trouble("workspace_failed", err)
	}
	r.ws = ws
	r.onFinish(func() { _ = ws.Close() })
	return nil
}

// Action resolves a subject of the given kind: a path, a command line, a URL or server:tool.
func (j *Judge) Action(kind policy.Kind, subject string) (policy.Action, error) {
	switch kind {
	case policy.Terminal:
		return j.ws.CommandAction(subject, j.root), nil
	case policy.Fetch:
		return policy.Action{Kind: kind, URL: subject}, nil
	case policy.MCP:
		return policy.Action{Kind: kind, Tool: subject}, nil
	default:
		return j.ws.PathAction(kind, subject)
	}
}

// Decide judges an action.
func (j *Judge) Decide(action policy.Action) policy.Decision { return j.judge.Decide(action) }

// Close releases the Judge.
func (j *Judge) Close() { j.cleanUp() }

// Package checkout is a place to work: a folder with its sandbox, its tracker
// and its workspace. It is opened whole or not at all.
//
// Errors are *event.Ending, or the context's.
package checkout

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/internal/spool"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/runlog"
	"agentrun/sandbox"
	"agentrun/tools/workspace"
)

// Checkout is an open place to work.
type Checkout struct {
	Root      string           // the workspace, or a copy of it
	Sandbox   *sandbox.Sandbox // nil if the task starts no process
	Tracker   *checkpoint.Tracker
	Workspace *workspace.Workspace

	spec      Spec
	borrowed  []string // the git objects that a copy reads from its original
	copier    layer.Copier
	listing   *checkpoint.Listing // of the user's workspace, from when it was copied; only while opening
	originals []original
	concealed []string

	overlayTried sync.Once
	overlayFits  bool

	// What no checkpoint covers, from before the model could write there. They are nil until Seal.
	sealedIgnored, sealedTemp *layer.Snapshot
	built                     map[string]bool // the ignored entries that checks made before that

	// Of a clean copy:
	parent  *Checkout // the checkout that it is a copy of
	written []string  // the ignored paths that the run wrote there

	cleanups []func()
}

// Open takes the workspace or copies it, probes the sandbox, runs setup and
// takes the baseline. For a resumed run it brings the files to the last checkpoint.
func Open(ctx context.Context, spec Spec) (*Checkout, error) {
	c := &Checkout{spec: spec}
	if spec.From != nil { // an attempt gets its ignored files
		c.built = maps.Clone(spec.From.built)
	}
	err := c.open(ctx, c.enter, c.checkBase, c.confine, c.setUp,
		c.carryIgnored, c.dropKeptCopy, c.carryTemp, c.install, c.track)
	if err != nil {
		return nil, err
	}
	c.listing = nil
	event.Emit(ctx, &event.Baseline{
		BaseCommit: c.Tracker.BaseCommit(), Sandbox: c.SandboxReport(), Folder: folderID(c.Root),
	})
	return c, nil
}

// Observe opens the user's workspace for looking and judging: no copy, no sandbox, no setup and no baseline.
func Observe(ctx context.Context, spec Spec) (*Checkout, error) {
	c := &Checkout{spec: spec, Root: spec.Workspace}
	if err := c.open(ctx, c.observe, c.openWorkspace); err != nil {
		return nil, err
	}
	return c, nil
}

// Confine gives an observed checkout its sandbox, whose files are those of the run runID.
func (c *Checkout) Confine(ctx context.Context, runID string) error {
	c.spec.RunID = runID
	if err := c.confine(ctx); err != nil {
		return err
	}
	return c.openWorkspace(ctx)
}

// open goes through the stages, and closes the checkout unless all succeed.
func (c *Checkout) open(ctx context.Context, stages ...func(context.Context) error) error {
	whole := false
	defer func() {
		if !whole { // also after a panic
			c.Close()
		}
	}()
	for _, stage := range stages {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := stage(ctx); err != nil {
			return err
		}
	}
	whole = true
	return nil
}

// Close stops what still runs, and releases all that the checkout holds.
func (c *Checkout) Close() {
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
	c.cleanups = nil
}

func (c *Checkout) onClose(cleanup func()) { c.cleanups = append(c.cleanups, cleanup) }

// Outputs keeps the long outputs of the checkout's commands.
func (c *Checkout) Outputs() *spool.Store { return c.spec.Outputs }

// Changed lists the paths that the run has changed.
func (c *Checkout) Changed() ([]string, error) {
	summary, err := c.Tracker.Summary()
	if err != nil {
		return nil, reason.CheckpointFailed.Wrap(err)
	}
	var paths []string
	for _, change := range summary.Changes {
		paths = append(paths, change.Path)
	}
	return paths, nil
}

// Uncommitted returns the files in which the baseline differs from git's index, apart from
// those that define the run. staged says that the index differs from the base commit.
func (c *Checkout) Uncommitted() (paths []string, staged bool) {
	paths, staged = c.Tracker.Uncommitted()
	own := append(c.spec.withCopies(c.spec.Protected, c.Root), c.concealed...)
	isOwn := func(name string) bool { return fspath.InsideAny(own, filepath.Join(c.Root, name)) }
	return slices.DeleteFunc(paths, isOwn), staged
}

// observe starts a tracker that takes no baseline, with a scratch folder in place of a run's.
func (c *Checkout) observe(ctx context.Context) error {
	scratch, err := c.makeScratch()
	if err != nil {
		return reason.WorkspaceFailed.Wrap(err)
	}
	c.onClose(func() { _ = fspath.RemoveTree(scratch) })
	scratch, _ = fspath.Real(scratch)
	if c.spec.Outputs == nil { // it belongs to no run
		c.spec.Outputs = &spool.Store{Dir: filepath.Join(scratch, runlog.OutputsDir), Mask: c.spec.Mask}
	}
	opts := c.trackerOptions(filepath.Join(scratch, runlog.CheckpointsDir), "")
	opts.ReadOnly, opts.Listing = true, c.listing
	return c.holdTracker(checkpoint.Start(ctx, opts))
}

// makeScratch makes a temporary folder. A run's is removed even if the run is killed.
func (c *Checkout) makeScratch() (string, error) {
	if c.spec.RunID == "" {
		return os.MkdirTemp("", "agentrun-")
	}
	dir, err := statedir.Temp(c.spec.RunID)
	if err != nil {
		return "", err
	}
	return dir, os.Mkdir(dir, 0o700)
}

func (c *Checkout) openWorkspace(context.Context) error {
	c.concealed = c.spec.concealed(c.Root)
	ws, err := workspace.Open(c.workspaceConfig())
	if err != nil {
		return reason.WorkspaceFailed.Wrap(err)
	}
	c.Workspace = ws
	c.onClose(func() { _ = ws.Close() })
	return nil
}

// original returns the root of the user's repository if the checkout is a copy of it, or else "".
func (c *Checkout) original() string {
	if c.Root == c.spec.Workspace || c.spec.Task.Workspace.Repo != "" {
		return ""
	}
	return checkpoint.RepoRoot(c.spec.Workspace)
}

func (c *Checkout) workspaceConfig() workspace.Config {
	s := c.spec
	cfg := workspace.Config{
		Root: c.Root, Policy: s.Policy, Tracker: c.Tracker, Outputs: s.Outputs,
		Sandbox: c.Sandbox, Network: s.Task.Sandbox.Network, CommandTime: s.Task.Limits.CommandTime.Duration,
		Original:  c.original(),
		Protected: slices.Concat(s.protectedPaths(c.Root), s.withCopies(s.Links, c.Root)),
		Concealed: c.concealed,
		SetupEnv:  s.setupEnv(),
		Spared:    c.ownPlaces(),
	}
	if c.parent == nil { // nobody else writes a clean copy
		cfg.Reverted = filepath.Join(s.RunDir, runlog.RevertedDir)
	}
	return cfg
}

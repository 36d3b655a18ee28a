package checkout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/internal/gitremote"
	"agentrun/internal/reason"
	"agentrun/internal/spelling"
	"agentrun/runner/internal/statedir"
	"agentrun/tools/workspace"
)

// enter sets Root to the workspace, or to a copy of it. First it puts right what killed runs left there.
func (c *Checkout) enter(ctx context.Context) error {
	s := c.spec
	if err := PutBack(s.RunID); err != nil {
		return reason.CheckpointFailed.Wrap(err)
	}
	if s.ChangesFiles() && !s.Isolated() { // so it has the lock
		found, err := s.putBackForOthers()
		if err != nil {
			return reason.CheckpointFailed.Wrap(err)
		}
		if found {
			event.Warn(ctx, "an earlier run was killed during its checks; "+
				"the files that it had set aside are back in the workspace")
		}
	}
	// If a killed part of the run took files out of the workspace, say where they are before anything can fail.
	for _, shelved := range s.Shelf(s.RunDir).Fill(statedir.Kept(s.RunID)) {
		event.Warn(ctx, "%s", shelved)
	}
	if !s.Isolated() {
		c.Root = s.Workspace
		return nil
	}
	work, err := fspath.Real(statedir.Work(s.RunID))
	if err != nil {
		return reason.CopyFailed.Wrap(err)
	}
	// A run that was killed left its copy, and in it the effects of its last action.
	if left := s.Past.Copy; left != nil && fspath.Inside(work, left.Dir) && WorkedIn(s.Past, left.Dir) {
		c.Root, c.borrowed = left.Dir, left.Borrowed
		return nil
	}
	dst := filepath.Join(work, "copy", filepath.Base(checkpoint.RepoRoot(s.Workspace)))
	if err := errors.Join(statedir.CleanUp(s.RunID), os.MkdirAll(filepath.Dir(dst), 0o700)); err != nil {
		return reason.CopyFailed.Wrap(err)
	}
	copied, err := c.makeCopy(ctx, dst)
	if gitremote.NeedsToken(err) {
		return reason.CopyFailed.Wrap(err).WithHint(
			"if it is private, put a token that can read it in %s; workspace.token_env names the variable",
			s.Task.Workspace.RepoTokenEnv())
	}
	if err != nil {
		return reason.CopyFailed.Wrap(fmt.Errorf("copy the workspace: %w", err))
	}
	c.Root, c.borrowed = copied.Dir, copied.Borrowed
	event.Emit(ctx, &event.Copy{Dir: copied.Dir, Borrowed: copied.Borrowed})
	return nil
}

// makeCopy copies the workspace to dst, or clones the task's repository beside that.
func (c *Checkout) makeCopy(ctx context.Context, dst string) (checkpoint.Copied, error) {
	s, clone := c.spec, filepath.Join(filepath.Dir(dst), "repo")
	switch source := s.Task.Workspace; {
	case s.From != nil:
		return s.From.copyPrepared(ctx, dst)
	case s.Task.Evaluated():
		return copyAlone(ctx, source, clone)
	case source.Repo != "":
		address := gitremote.WithToken(source.Repo, os.Getenv(source.RepoTokenEnv()))
		return checkpoint.Clone(ctx, address, cmp.Or(s.Past.Tally.Result.BaseCommit, source.Ref), clone)
	}
	listing, err := checkpoint.ListFolder(ctx, s.Workspace, append(s.excluded(s.Workspace), filepath.Dir(dst))...)
	if err != nil {
		return checkpoint.Copied{}, err
	}
	c.listing = listing
	c.takeKeptCopy(dst)
	return listing.Copy(ctx, &c.copier, dst)
}

// setUp runs the task's setup, unless the model may have touched what it would run.
func (c *Checkout) setUp(ctx context.Context) error {
	s := c.spec
	if s.From != nil {
		return nil
	}
	if !s.Past.HasBaseline {
		done := len(s.Past.SetUp[s.Workspace])
		if s.Isolated() || s.Moved {
			done = 0
		}
		return c.runSetup(ctx, done)
	}
	if WorkedIn(s.Past, c.Root) {
		return nil
	}
	if checkpoint.Head(c.Root) != s.Past.Tally.Result.BaseCommit {
		return c.baseChanged()
	}
	if len(s.Task.Setup) == 0 {
		return nil
	}
	changed, err := checkpoint.Holds(s.store(), c.Root)
	if err != nil {
		return reason.CheckpointFailed.Wrap(err)
	}
	if changed {
		event.Warn(ctx, "setup was not run: it is unsandboxed, and this checkout already holds the model's changes")
		return nil
	}
	return c.runSetup(ctx, 0)
}

// runSetup skips the commands that an earlier part of the run finished.
func (c *Checkout) runSetup(ctx context.Context, done int) error {
	commands := c.spec.Task.Setup
	return ExecuteAll(ctx, event.PhaseSetup, commands[min(done, len(commands)):], c.workspaceConfig().Setup)
}

// track takes the baseline, or takes up the run's checkpoints again, and opens the workspace.
func (c *Checkout) track(ctx context.Context) error {
	s := c.spec
	opts := c.trackerOptions(s.store(), statedir.Private(s.RunID))
	opts.ReadOnly, opts.Kept = !s.ChangesFiles(), statedir.Kept(s.RunID)
	if len(s.Task.Setup)+len(s.Task.Install) == 0 { // so nothing has touched the files since they were copied
		opts.Listing = c.listing
	}
	resumed := s.Past.HasBaseline && !opts.ReadOnly
	start := startAfresh
	if resumed {
		start = checkpoint.Reopen
	}
	if err := c.holdTracker(start(ctx, opts)); err != nil {
		return err
	}
	// What a person did to the files between two messages stands.
	attended := s.Attended && !s.Isolated() && WorkedIn(s.Past, c.Root)
	if resumed && !attended {
		if err := c.restore(ctx); err != nil {
			return err
		}
	}
	if c.Sandbox != nil { // no checkpoint holds a nested repository's history
		c.Sandbox.Protect(c.Tracker.NestedRepos())
	}
	return c.openWorkspace(ctx)
}

// startAfresh first removes what a run left that was killed before its baseline.
func startAfresh(ctx context.Context, opts checkpoint.Options) (*checkpoint.Tracker, error) {
	if err := errors.Join(os.RemoveAll(opts.Store), fspath.RemoveTree(opts.Private)); err != nil {
		return nil, err
	}
	return checkpoint.Start(ctx, opts)
}

func (c *Checkout) trackerOptions(store, private string) checkpoint.Options {
	mask := c.spec.Mask
	return checkpoint.Options{
		Dir: c.Root, Store: store, Private: private,
		Ignore: c.spec.Task.Workspace.Ignore, Exclude: c.spec.excluded(c.Root),
		Uncover: workspace.Uncover(c.spec.Policy),
		Secret:  func(folder string) bool { return mask.String(folder) != folder },
	}
}

// holdTracker takes what starting a tracker returned.
func (c *Checkout) holdTracker(tracker *checkpoint.Tracker, err error) error {
	if err != nil {
		return reason.CheckpointFailed.Wrap(fmt.Errorf("take the baseline: %w", err))
	}
	c.Tracker = tracker
	c.onClose(func() { _ = tracker.Close() })
	return nil
}

// restore brings the run's files to its last checkpoint.
func (c *Checkout) restore(ctx context.Context) error {
	conflicts, err := c.Tracker.Materialize(ctx)
	if err != nil {
		return reason.CheckpointFailed.Wrap(fmt.Errorf("restore the run's changes: %w", err))
	}
	return c.LeftAlone(conflicts)
}

// LeftAlone is the ending for the files that the tracker could not restore, or nil if there are none.
// conflicts are those that both the run and someone else changed.
func (c *Checkout) LeftAlone(conflicts []string) error {
	if err := Unkept(c.Tracker.Unkept()); err != nil || len(conflicts) == 0 {
		return err
	}
	return reason.Conflict.End("someone else has changed files that the run changed: %s", spelling.List(conflicts)).
		WithHint("undo those edits, or resume on a fresh checkout with -C")
}

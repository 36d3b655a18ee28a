package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/fspath"
	"agentrun/runner/runlog"
	"agentrun/sandbox"
	"agentrun/tools/workspace"
)

// enter takes the workspace, or makes the copy that the run works on.
func (r *run) enter(ctx context.Context) error {
	_ = runlog.MoveInboxBack(r.dir, r.id) // in case the run was killed while it was out
	if !r.isolated() {
		r.root = r.workspace
		return r.lock()
	}
	work, err := fspath.Real(runlog.WorkDir(r.id))
	if err != nil {
		return trouble("copy_failed", err)
	}
	// A run that was killed left its copy, and in it the effects of its last action.
	if left := r.past.copy; left != nil && fspath.Inside(work, left.Dir) && r.past.knows(left.Dir) {
		r.root, r.borrowed = left.Dir, left.Borrowed
		return nil
	}
	dst := filepath.Join(work, "copy", filepath.Base(checkpoint.RepoRoot(r.workspace)))
	if err := errors.Join(runlog.CleanUp(r.id), os.MkdirAll(filepath.Dir(dst), 0o700)); err != nil {
		return trouble("copy_failed", err)
	}
	var copied checkpoint.Copied
	if source := r.task.Workspace; source.Repo != "" {
		copied, err = checkpoint.Clone(ctx, source.Repo, cmp.Or(r.past.tally.Result.BaseCommit, source.Ref), filepath.Join(work, "copy", "repo"))
	} else {
		copied, err = checkpoint.Copy(ctx, r.workspace, dst, r.excluded()...)
	}
	if err != nil {
		return trouble("copy_failed", fmt.Errorf("copy the workspace: %w", err))
	}
	r.root, r.borrowed = copied.Dir, copied.Borrowed
	event.Emit(ctx, &event.Copy{Dir: copied.Dir, Borrowed: copied.Borrowed})
	return nil
}

// lock lets one changing run at a time into a workspace.
func (r *run) lock() error {
	if r.locked || r.isolated() || !r.changesFiles() || os.Getenv(heldVariable) == r.workspace {
		return nil
	}
	release, err := lockWorkspace(r.workspace, r.id)
	if err == nil {
		r.locked = true
		r.onFinish(release)
	}
	return err
}

func lockWorkspace(dir, holder string) (release func(), err error) {
	release, err = runlog.LockWorkspace(dir, checkpoint.RepoRoot(dir), holder)
	if _, ok := errors.AsType[*runlog.LockedError](err); ok {
		return nil, event.End(event.EnvironmentError, runlog.Locked, "%v", err).WithHint("wait for it to end, or work on a copy with --isolate")
	} else if err != nil {
		return nil, trouble("lock_failed", err)
	}
	return release, nil
}

// excluded lists agentrun's own folders, which may lie in the workspace but are no part of it.
func (r *run) excluded() []string {
	state, _ := fspath.Real(filepath.Dir(runlog.RunsDir()))
	return slices.DeleteFunc(append([]string{r.dir, state}, r.opts.Exclude...), func(dir string) bool {
		return dir == "" || fspath.Inside(dir, cmp.Or(r.root, r.workspace))
	})
}

// confine probes the sandbox, before any token is spent.
func (r *run) confine(ctx context.Context) (err error) {
	if r.box, err = r.newSandbox(ctx, r.root, r.borrowed); err != nil || r.box == nil {
		return err
	}
	r.onFinish(func() { _ = r.box.Close() })
	if notice := r.box.Notice(); notice != "" {
		warn(ctx, "%s", notice)
	}
	if err := r.defendFolder(); err != nil {
		return trouble("run_folder", fmt.Errorf("protect the run folder: %w", err)).WithHint("give --out a folder outside the workspace")
	}
	return nil
}

// defendFolder makes up for a sandbox that lets commands write the run folder. The patch is
// built from it, resume runs the setup that its log names, and its inbox speaks for the user.
func (r *run) defendFolder() error {
	if !r.box.Exposes(r.dir) {
		return nil
	}
	if err := runlog.MoveInboxOut(r.dir, r.id); err != nil {
		return err
	}
	r.onFinish(func() { _ = runlog.MoveInboxBack(r.dir, r.id) })
	events := filepath.Join(r.dir, runlog.EventsFile)
	r.box.Watch(sandbox.Ward{Dir: r.dir, Busy: []string{events, r.outputs.Dir}, Mend: func() ([]string, error) {
		r.journal.mu.Lock()
		defer r.journal.mu.Unlock()
		changed, err := r.journal.log.Mend()
		if !changed {
			return nil, err
		}
		return []string{events}, err
	}})
	r.journal.mu.Lock()
	defer r.journal.mu.Unlock()
	return r.journal.log.Remember()
}

// setUp runs the task's setup, unless the model may have touched what it would run.
func (r *run) setUp(ctx context.Context) error {
	if !r.past.baseline {
		done := r.past.setUp
		if r.isolated() || r.past.moved {
			done = 0
		}
		return r.runSetup(ctx, r.workspaceConfig(r.root, r.box, nil), done)
	}
	if r.past.knows(r.root) {
		return nil
	}
	if head, base := checkpoint.Head(r.root), r.past.tally.Result.BaseCommit; head != base {
		return event.End(event.EnvironmentError, "base_changed", "the run began at commit %s, and %s is at %s", cmp.Or(base, "(none)"), r.workspace, cmp.Or(head, "(none)")).
			WithHint("check out the commit that the run began at")
	}
	if len(r.task.Setup) == 0 {
		return nil
	}
	if changed, err := checkpoint.Holds(r.store(), r.root); err != nil {
		return trouble("checkpoint_failed", err)
	} else if changed {
		warn(ctx, "setup was not run: it is unsandboxed, and this checkout already holds the model's changes")
		return nil
	}
	return r.runSetup(ctx, r.workspaceConfig(r.root, r.box, nil), 0)
}

func (r *run) store() string { return filepath.Join(r.dir, runlog.CheckpointsDir) }

// baseline starts tracking changes, or takes that up again, and opens the workspace.
func (r *run) baseline(ctx context.Context) (err error) {
	opts := checkpoint.Options{
		Dir: r.root, Store: r.store(), Private: runlog.PrivateDir(r.id),
		Ignore: r.task.Workspace.Ignore, Exclude: r.excluded(), ReadOnly: !r.changesFiles(),
		Secret: func(folder string) bool { return r.mask.String(folder) != folder },
	}
	if r.past.baseline && !opts.ReadOnly {
		r.tracker, err = checkpoint.Reopen(ctx, opts)
	} else if err = errors.Join(os.RemoveAll(opts.Store), runlog.RemoveTree(opts.Private)); err == nil {
		r.tracker, err = checkpoint.Start(ctx, opts)
	}
	if err != nil {
		return trouble("checkpoint_failed", fmt.Errorf("take the baseline: %w", err))
	}
	r.onFinish(func() { _ = r.tracker.Close() })
	// What a person did to the files between two messages stands.
	if attended := r.opts.Conversation != nil && !r.isolated() && r.past.knows(r.root); r.past.baseline && !opts.ReadOnly && !attended {
		if err := r.restore(ctx); err != nil {
			return err
		}
	}
	if err := r.openWorkspace(); err != nil {
		return err
	}
	event.Emit(ctx, &event.Baseline{BaseCommit: r.tracker.BaseCommit(), Sandbox: r.sandboxReport(), Folder: folderID(r.root)})
	return nil
}

// restore brings the run's files to its last checkpoint.
func (r *run) restore(ctx context.Context) error {
	conflicts, err := r.tracker.Materialize(ctx)
	if err != nil {
		return trouble("checkpoint_failed", fmt.Errorf("restore the run's changes: %w", err))
	}
	return changedByOthers(conflicts)
}

func changedByOthers(conflicts []string) error {
	if len(conflicts) > 0 {
		return event.End(event.EnvironmentError, "conflict", "someone else has changed files that the run changed: %s", listed(conflicts)).
			WithHint("undo those edits, or resume on a fresh checkout with -C")
	}
	return nil
}

func (r *run) workspaceConfig(root string, box *sandbox.Sandbox, tracker *checkpoint.Tracker) workspace.Config {
	return workspace.Config{
		Root: root, Policy: r.judge, Tracker: tracker, Outputs: r.outputs,
		Sandbox: box, Network: r.task.Sandbox.Network, CommandTime: r.task.Limits.CommandTime.Duration,
		Protected: slices.Concat(r.protectedPaths(root), r.withCopies(r.links, root)), Reverted: filepath.Join(r.dir, runlog.RevertedDir),
	}
}

// protectedPaths lists the files and folders that nothing may write.
func (r *run) protectedPaths(root string) []string {
	return append(r.withCopies(r.protected, root), r.excluded()...)
}

// withCopies adds each path's twin in the copy at root, through which the patch could change the original.
func (r *run) withCopies(originals []string, root string) []string {
	paths := slices.Clone(originals)
	for _, path := range originals {
		if rel, err := filepath.Rel(r.workspace, path); err == nil && filepath.IsLocal(rel) && root != r.workspace && r.task.Workspace.Repo == "" {
			paths = append(paths, filepath.Join(root, rel))
		}
	}
	return paths
}

const mostListed = 10

// listed joins the first few names.
func listed(names []string) string {
	if len(names) > mostListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostListed], ", "), len(names)-mostListed)
	}
	return strings.Join(names, ", ")
}

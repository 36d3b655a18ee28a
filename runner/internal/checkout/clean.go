package checkout

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/runner/runlog"
)

// CleanCopy takes a fresh copy of the baseline, sets it up, and only then applies the run's patch.
func (c *Checkout) CleanCopy(ctx context.Context) (*Checkout, error) {
	scratch, _ := fspath.Real(filepath.Join(runlog.WorkDir(c.spec.RunID), "verify"))
	private := filepath.Join(runlog.PrivateDir(c.spec.RunID), "verify")
	clean := &Checkout{spec: c.spec, parent: c}
	clean.onClose(func() { _ = errors.Join(runlog.RemoveTree(scratch), runlog.RemoveTree(private)) })

	copyBaseline := func(ctx context.Context) error {
		if err := errors.Join(runlog.RemoveTree(scratch), os.MkdirAll(filepath.Join(scratch, "copy"), 0o700)); err != nil {
			return err
		}
		copied, err := c.Tracker.CopyBaseline(ctx, filepath.Join(scratch, "copy", filepath.Base(checkpoint.RepoRoot(c.Root))))
		clean.Root, clean.borrowed = copied.Dir, append(copied.Borrowed, c.borrowed...)
		return err
	}
	setUp := func(ctx context.Context) error { return clean.runSetup(ctx, 0) }
	applyPatch := func(context.Context) error {
		patch, err := c.Tracker.PatchBytes()
		if err != nil {
			return err
		}
		plan, err := checkpoint.ReadPatch(patch, clean.Root)
		if err != nil {
			return err
		}
		return plan.Apply()
	}
	track := func(ctx context.Context) error {
		return clean.startTracker(ctx, checkpoint.Start, clean.trackerOptions(filepath.Join(scratch, "store"), private))
	}
	if err := clean.open(ctx, copyBaseline, clean.openSandbox, setUp, applyPatch, track, clean.openWorkspace); err != nil {
		return nil, err
	}
	return clean, nil
}

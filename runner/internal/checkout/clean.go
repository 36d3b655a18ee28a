package checkout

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
	"agentrun/internal/layer"
	"agentrun/runner/internal/statedir"
)

func cleanPrivateDir(runID string) string { return filepath.Join(statedir.Private(runID), "verify") }

// forkClean makes the fork on a fresh copy of the baseline. The patch comes after setup, which is unsandboxed.
func (c *Checkout) forkClean(ctx context.Context, patch []layer.Edit, use func(*Fork) error) error {
	written, err := c.IgnoredWrites(ctx)
	if err != nil {
		return err
	}
	clean, err := c.cleanCopy(ctx, written)
	if err != nil {
		return fmt.Errorf("check a clean copy: %w", err)
	}
	defer clean.Close()
	return clean.inPlace(ctx, func(f *Fork) ([]layer.Edit, error) {
		f.CheckedOn, f.LeftOut = event.OnCopy, written
		return layer.Elsewhere(patch), nil
	}, use)
}

func (c *Checkout) cleanCopy(ctx context.Context, written []string) (*Checkout, error) {
	scratch, _ := fspath.Real(filepath.Join(statedir.Work(c.spec.RunID), "verify"))
	private := cleanPrivateDir(c.spec.RunID)
	clean := &Checkout{spec: c.spec, parent: c, written: written}
	remove := func() error { return errors.Join(fspath.RemoveTree(scratch), fspath.RemoveTree(private)) }
	clean.onClose(func() { _ = remove() })

	copyBaseline := func(ctx context.Context) error {
		if err := errors.Join(remove(), os.MkdirAll(filepath.Join(scratch, "copy"), 0o700)); err != nil {
			return err
		}
		copied, err := c.Tracker.CopyBaseline(ctx, filepath.Join(scratch, "copy", filepath.Base(checkpoint.RepoRoot(c.Root))))
		clean.Root, clean.borrowed = copied.Dir, slices.Concat(copied.Borrowed, c.borrowed)
		return err
	}
	setUp := func(ctx context.Context) error { return clean.runSetup(ctx, 0) }
	track := func(ctx context.Context) error {
		return clean.holdTracker(checkpoint.Start(ctx, clean.trackerOptions(filepath.Join(scratch, "store"), private)))
	}
	if err := clean.open(ctx, copyBaseline, clean.openSandbox, setUp, track, clean.openWorkspace); err != nil {
		return nil, err
	}
	return clean, nil
}

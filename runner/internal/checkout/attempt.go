package checkout

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
)

// copyPrepared copies the checkout into dst as its run has prepared it, without what others have changed since.
func (c *Checkout) copyPrepared(ctx context.Context, dst string) (checkpoint.Copied, error) {
	copied, err := c.Tracker.CopyBaseline(ctx, dst)
	if err != nil {
		return copied, err
	}
	copied.Borrowed = append(copied.Borrowed, c.borrowed...)
	edits, err := c.Tracker.PatchEdits()
	if err != nil {
		return copied, err
	}
	swapped, err := layer.Swap(copied.Dir, dst+"-aside", layer.Elsewhere(edits))
	return copied, errors.Join(err, swapped.Keep())
}

// carryTemp gives an attempt what the run's own commands have downloaded.
func (c *Checkout) carryTemp(context.Context) error {
	if c.spec.From == nil {
		return nil
	}
	from := c.spec.From.Sandbox.TempDir()
	// Python's bytecode is filed by its source's path, and the rest is cheaper to make again.
	skip := func(path string) bool {
		return path == filepath.Join(from, ".cache", "python") || !layer.IsReadable(path)
	}
	for _, name := range fspath.Names(from) {
		if err := layer.Copy(filepath.Join(from, name), filepath.Join(c.Sandbox.TempDir(), name), skip); err != nil {
			return reason.CopyFailed.Wrap(fmt.Errorf("copy the temp folder: %w", err))
		}
	}
	return nil
}

package checkout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"

	"agentrun/internal/diag"
	"agentrun/internal/diskspace"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/internal/reason"
	"agentrun/runner/internal/statedir"
	"agentrun/runner/task"
	"agentrun/tools/workspace"
)

// maxSealed is how much content is kept of the ignored files, and again of the temp folder.
const maxSealed = 1 << 30

func ignoredStore(runID string) string { return filepath.Join(statedir.Kept(runID), "ignored") }

// Seal records the ignored files and the temp folder as the task's own commands left them.
// From then on a fork shows nothing that was written to them. Only the first call does anything.
func (c *Checkout) Seal(ctx context.Context) error {
	defer diag.Phase(ctx, "seal")()
	if err := c.sealIgnored(ctx); err != nil {
		return err
	}
	if c.sealedIgnored == nil || c.sealedTemp != nil || c.spec.Task.Verify == verifyClean {
		return nil
	}
	if err := c.recordTemp(ctx); err != nil {
		return reason.VerifyFailed.Wrap(fmt.Errorf("record the temp folder: %w", err))
	}
	return nil
}

// noteBuilt keeps out of the seal the ignored files and folders that checks create before it. They are built from
// the baseline, so a fork could pass on the output of a file that the patch deletes.
// A task without a report has no run on the baseline, and what its skip_if leaves is its author's to rely on.
func (c *Checkout) noteBuilt(ctx context.Context, check func() error) error {
	hasReport := func(check task.Command) bool { return check.Report != "" }
	if c.sealedIgnored != nil || !slices.ContainsFunc(c.spec.Task.Checks, hasReport) {
		return check()
	}
	before, err := c.Tracker.IgnoredEntries(ctx)
	if err != nil {
		return forkFailure(ctx, err)
	}
	if err := check(); err != nil {
		return err
	}
	after, err := c.Tracker.IgnoredEntries(ctx)
	if c.built == nil {
		c.built = map[string]bool{}
	}
	for _, name := range after {
		if _, existed := slices.BinarySearch(before, name); !existed {
			c.built[name] = true
		}
	}
	return forkFailure(ctx, err)
}

// Prepare runs a command of the task's prepare. If that adds to what the checks have built, all of it is sealed.
func (c *Checkout) Prepare(ctx context.Context, cmd workspace.Command) (workspace.Outcome, error) {
	before := c.builtFiles(ctx)
	outcome, err := c.Workspace.Prepare(ctx, cmd)
	if !maps.Equal(before, c.builtFiles(ctx)) {
		c.built = nil
	}
	return outcome, err
}

func (c *Checkout) builtFiles(ctx context.Context) map[string]layer.Stat {
	files := map[string]layer.Stat{}
	for name := range c.built {
		// What can't be listed looks changed, or is missing both times.
		items, _, _ := layer.List(ctx, c.Root, name, math.MaxInt64, func(string) bool { return false })
		for _, item := range items {
			files[item.Path] = item.Source
		}
	}
	return files
}

// withoutBuilt leaves out what noteBuilt has found, unless that is only caches, which save time. Beside other
// output a cache has to go too, or it would tell its tool that the output is still there.
func (c *Checkout) withoutBuilt(roots []string) []string {
	isOutput := func(name string) bool { return c.built[name] && !isRebuilt(filepath.Join(c.Root, name)) }
	if !slices.ContainsFunc(roots, isOutput) {
		return roots
	}
	return slices.DeleteFunc(roots, func(name string) bool { return c.built[name] })
}

// sealIgnored is the half of Seal that concerns the workspace.
func (c *Checkout) sealIgnored(ctx context.Context) error {
	t := c.spec.Task
	needed := t.Verify != verifyWorkspace && len(t.Checks) > 0 || c.spec.LeaveNoTrace && c.spec.ConfinesCommands()
	if c.sealedIgnored != nil || !needed {
		return nil
	}
	// A clean copy has no use for the content. It only needs to know what the run wrote.
	if err := c.recordIgnored(ctx, t.Verify != verifyClean || c.spec.LeaveNoTrace); err != nil {
		return reason.VerifyFailed.Wrap(fmt.Errorf("record the ignored files: %w", err))
	}
	return nil
}

func (c *Checkout) recordIgnored(ctx context.Context, keepContent bool) error {
	source := layer.Source{Dir: c.Root, Exclude: c.spec.excluded(c.Root), Store: ignoredStore(c.spec.RunID)}
	roots, err := c.Tracker.IgnoredEntries(ctx)
	if err != nil {
		return err
	}
	// What the model wrote in the run's earlier parts is still not the baseline's.
	if !c.spec.Past.Prompted || !WorkedIn(c.spec.Past, c.Root) {
		err = fspath.RemoveTree(source.Store)
	} else if left, loadErr := layer.Load(source); left != nil {
		err = left.Trim(ctx, roots)
	} else {
		err = loadErr
	}
	if err != nil {
		return err
	}
	budget := int64(0)
	if keepContent {
		budget = affordable(statedir.PrivateRoot())
	}
	c.sealedIgnored, err = layer.Take(ctx, source, c.withoutBuilt(roots), budget)
	if err != nil {
		return err
	}
	c.onClose(func() {
		roots, err := c.Tracker.IgnoredEntries(context.Background())
		if c.spec.LeaveNoTrace || c.spec.Isolated() && !c.Unsettled() { // no later part will work in this folder
			_ = errors.Join(c.sealedIgnored.Close(), fspath.RemoveTree(source.Store))
		} else if err == nil {
			_ = c.sealedIgnored.Trim(context.Background(), roots) // if this fails, the whole snapshot serves as well
		}
		_ = os.Remove(filepath.Dir(source.Store)) // unless it holds something else
	})
	return nil
}

// Unsettled reports whether an action was left unfinished, so that resume will need the folder as it is.
func (c *Checkout) Unsettled() bool {
	if c.Tracker == nil {
		return false
	}
	_, pending := c.Tracker.Pending()
	return pending
}

// affordable is how much content to keep in dir without coming near to filling its disk.
func affordable(dir string) int64 {
	budget := int64(maxSealed)
	for budget > 0 && diskspace.Below(dir, uint64(4*budget)) {
		budget /= 4
	}
	return budget
}

func (c *Checkout) recordTemp(ctx context.Context) (err error) {
	// The sandbox lays out its caches for its first command, and that is not the model's writing.
	if !c.canOverlay(ctx) {
		if _, err := c.Workspace.Probe(ctx, ":"); err != nil {
			return err
		}
	}
	source := layer.Source{Dir: c.Sandbox.TempDir(), Store: filepath.Join(statedir.Private(c.spec.RunID), "temp")}
	c.sealedTemp, err = layer.Take(ctx, source, fspath.Names(source.Dir), affordable(statedir.PrivateRoot()))
	if err != nil {
		return err
	}
	c.onClose(func() { _ = c.sealedTemp.Close() })
	// Python trusts its bytecode if the source has the same size, and was written in the same second.
	for _, dir := range []string{c.Root, c.spec.Workspace} {
		c.sealedTemp.Forget(filepath.Join(".cache", "python", dir))
	}
	return nil
}

// ignoredWrites returns how the ignored files have changed since Seal.
func (c *Checkout) ignoredWrites(ctx context.Context) (layer.Difference, error) {
	if c.sealedIgnored == nil {
		return layer.Difference{}, nil
	}
	roots, err := c.Tracker.IgnoredEntries(ctx)
	if err != nil {
		return layer.Difference{}, err
	}
	return c.sealedIgnored.Diff(ctx, roots)
}

// IgnoredWrites names the ignored files and folders that were made, changed or removed since Seal.
func (c *Checkout) IgnoredWrites(ctx context.Context) ([]string, error) {
	written, err := c.ignoredWrites(ctx)
	if err != nil {
		return nil, reason.ScanFailed.Wrap(err)
	}
	return layer.Paths(written.Edits), nil
}

// InheritSeal lets a run that branches off another know which ignored files that one wrote.
func InheritSeal(fromRunID, toRunID string) error {
	if err := os.MkdirAll(statedir.Kept(toRunID), 0o700); err != nil {
		return err
	}
	defer os.Remove(statedir.Kept(toRunID)) // if it stays empty
	return layer.Copy(ignoredStore(fromRunID), ignoredStore(toRunID), nil)
}

package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentrun/checkpoint"
	"agentrun/internal/event"
	"agentrun/internal/layer"
	"agentrun/policy"
	"agentrun/runner/runlog"
)

// inPlace makes the fork in the workspace itself, and sets aside what is in its way.
// The trial around it undoes what its commands do to watched files.
func (c *Checkout) inPlace(ctx context.Context, plan forkPlan, use func(*Fork) error) error {
	_, err := c.Workspace.Trial(ctx, func() (err error) {
		f, edits, err := plan()
		if err != nil {
			return err
		}
		f.c = c
		f.expect(edits)
		defer func() {
			err = errors.Join(err, f.discard(context.WithoutCancel(ctx)))
			for _, swapped := range slices.Backward(f.swaps) {
				err = errors.Join(err, swapped.Undo(strandIn(c.Tracker.TakenDir())))
			}
			c.removeAsideDir()
		}()
		if err := f.swap(edits); err != nil {
			return fmt.Errorf("set aside what the patch doesn't carry: %w", err)
		}
		for name, content := range f.swaps[0].Displaced {
			if err := c.Tracker.KeepHidden(name, content); err != nil {
				return err
			}
		}
		return use(f)
	})
	return err
}

func (f *Fork) swap(edits []layer.Edit) error {
	swapped, err := layer.Swap(f.c.Root, filepath.Join(f.c.asideDir(), fmt.Sprintf("%04d", len(f.swaps))), edits)
	f.swaps = append(f.swaps, swapped)
	return err
}

// DiscardIgnored sees to it that the ignored trees which the fork's commands have written so far don't
// outlast it. In place they otherwise do, since what a command wrote can't be told from what a person did.
func (f *Fork) DiscardIgnored(ctx context.Context) error {
	if f.upper != nil || f.CheckedOn != event.OnInPlace {
		return nil
	}
	written, err := f.c.ignoredWrites(ctx)
	if err != nil {
		return err
	}
	if f.discarded == nil {
		f.discarded = map[string]bool{}
	}
	for _, edit := range written.Edits {
		f.discarded[f.c.sealed.ignored.RootOf(edit.Path)] = true
	}
	return nil
}

func (f *Fork) discard(ctx context.Context) error {
	all := f.c.spec.LeaveNoTrace
	if len(f.discarded) == 0 && !all {
		return nil
	}
	written, err := f.c.ignoredWrites(ctx)
	if err != nil {
		return err
	}
	edits := slices.DeleteFunc(written.Edits, func(e layer.Edit) bool {
		_, unkept := slices.BinarySearch(written.Unkept, e.Path)
		return unkept || !all && !f.discarded[f.c.sealed.ignored.RootOf(e.Path)]
	})
	swapped, err := layer.Swap(f.c.Root, filepath.Join(runlog.PrivateDir(f.c.spec.RunID), "discarded"), edits)
	return errors.Join(err, swapped.Keep())
}

func asideDir(runID string) string { return filepath.Join(runlog.KeptDir(runID), "aside") }

// asideDir outlives a killed run, unless what is set aside is only a clean copy's.
func (c *Checkout) asideDir() string {
	if c.parent != nil {
		return filepath.Join(cleanPrivateDir(c.spec.RunID), "aside")
	}
	return asideDir(c.spec.RunID)
}

// removeAsideDir leaves the folders that still hold something.
func (c *Checkout) removeAsideDir() {
	if os.Remove(c.asideDir()) == nil {
		_ = os.Remove(filepath.Dir(c.asideDir()))
	}
}

// PutBack returns to their places the files that a killed run had set aside for its checks.
// One whose place has been taken since is left to be shelved.
func PutBack(runID string) error {
	dir, strand := asideDir(runID), strandIn(checkpoint.TakenDir(runlog.KeptDir(runID)))
	for _, name := range slices.Backward(namesIn(dir)) {
		if err := layer.Recover(filepath.Join(dir, name), strand); err != nil {
			return err
		}
	}
	_ = os.Remove(dir)
	return nil
}

// strandIn keeps content that can't go back to its place, for a checkpoint.Shelf. A trial restores what a file
// held when it began, but someone may have saved the file between then and its being set aside.
func strandIn(taken string) func(name, content string) error {
	return func(name, content string) error {
		if err := os.MkdirAll(taken, 0o700); err != nil {
			return err
		}
		dir, err := os.MkdirTemp(taken, "set-aside-")
		if err != nil {
			return err
		}
		to := filepath.Join(dir, name)
		return errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), layer.Copy(content, to, nil))
	}
}

// Shelf is where a run's undone files go while it has no workspace open.
func (r Rules) Shelf(runDir string) checkpoint.Shelf {
	prefix, _ := filepath.Rel(checkpoint.RepoRoot(r.Workspace), r.Workspace)
	return checkpoint.Shelf{Dir: filepath.Join(runDir, runlog.RevertedDir), Mask: r.Mask, Private: func(name string) bool {
		path := &policy.Path{Name: name, InRepo: filepath.Join(prefix, name)}
		return !r.Policy.Decide(policy.Action{Kind: policy.Read, Path: path}).Allowed
	}}
}

// withSealedTemp calls use while the temp folder is as Seal found it. use gets the scratch
// files that are set aside meanwhile, and the folder that holds them.
func (c *Checkout) withSealedTemp(ctx context.Context, use func(leftOut, hide []string) error) (err error) {
	if c.sealed == nil {
		return use(nil, nil)
	}
	temp := c.Sandbox.TempDir()
	aside := filepath.Join(filepath.Dir(temp), "aside") // on the same file system, and not writable by commands
	restore := func(ctx context.Context, into string) (*layer.Swapped, []string, error) {
		written, err := c.sealed.temp.Diff(ctx, namesIn(temp))
		swapped, swapErr := layer.Swap(temp, filepath.Join(aside, into), written.Edits)
		return swapped, layer.Paths(written.Edits), errors.Join(err, swapErr)
	}
	models, written, err := restore(ctx, "model")
	defer func() {
		// The model must not find what the checks left, which may come from other code than its own.
		checks, _, restoreErr := restore(context.WithoutCancel(ctx), "checks")
		err = errors.Join(err, restoreErr, checks.Keep(), models.Undo(nil))
	}()
	if err != nil {
		return err
	}
	var leftOut []string
	for _, name := range written {
		if name != ".cache" && !strings.HasPrefix(name, ".cache/") {
			leftOut = append(leftOut, "$TMPDIR/"+name)
		}
	}
	return use(leftOut, []string{aside})
}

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
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/policy"
	"agentrun/runner/runlog"
	"agentrun/tools/workspace"
)

// inPlace makes the fork in the workspace itself, and sets aside what is in its way.
// The trial around it undoes what its commands do to watched files.
func (c *Checkout) inPlace(ctx context.Context, plan forkPlan, use func(*Fork) error) error {
	return c.Workspace.WithTrial(ctx, func(trial *workspace.Trial) (err error) {
		f := c.newFork()
		edits, err := plan(f)
		if err != nil {
			return err
		}
		f.trial = trial
		f.expect(edits)
		defer func() {
			err = errors.Join(err, f.settleIgnored(context.WithoutCancel(ctx)))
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
}

func (f *Fork) swap(edits []layer.Edit) error {
	swapped, err := layer.Swap(f.c.Root, f.nextAside(), edits)
	f.swaps = append(f.swaps, swapped)
	return err
}

func (f *Fork) nextAside() string {
	return filepath.Join(f.c.asideDir(), fmt.Sprintf("%04d", len(f.swaps)))
}

// Shelf is where a run's undone files go while it has no workspace open.
func (r Rules) Shelf(runDir string) checkpoint.Shelf {
	decide := r.ByName(policy.Read)
	private := func(name string) bool { return !decide(name).Allowed }
	return checkpoint.Shelf{Dir: filepath.Join(runDir, runlog.RevertedDir), Mask: r.Mask, Private: private}
}

// withSealedTemp calls use while the temp folder is as Seal found it. use gets the scratch
// files that are set aside meanwhile, and the folder that holds them.
func (c *Checkout) withSealedTemp(ctx context.Context, use func(leftOut, hide []string) error) (err error) {
	if c.sealedTemp == nil {
		return use(nil, nil)
	}
	temp := c.Sandbox.TempDir()
	aside := filepath.Join(filepath.Dir(temp), "aside") // on the same file system, and not writable by commands
	restore := func(ctx context.Context, into string) (*layer.Swapped, []string, error) {
		_ = os.Chmod(temp, 0o700) // a command may have closed it, and what it holds would go unseen
		written, err := c.sealedTemp.Diff(ctx, fspath.Names(temp))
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

package checkout

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"agentrun/checkpoint"
	"agentrun/internal/fspath"
	"agentrun/internal/layer"
	"agentrun/runner/internal/statedir"
)

// asideDir holds what is in the way of a run's fork in place, in one numbered folder for each swap.
func asideDir(keptDir string) string { return filepath.Join(keptDir, "aside") }

// asideDir is a folder that outlives a killed run. A clean copy's files aren't worth that.
func (c *Checkout) asideDir() string {
	if c.parent != nil {
		return asideDir(cleanPrivateDir(c.spec.RunID))
	}
	return asideDir(statedir.Kept(c.spec.RunID))
}

// removeAsideDir leaves the folders that still hold something.
func (c *Checkout) removeAsideDir() {
	if os.Remove(c.asideDir()) == nil {
		_ = os.Remove(filepath.Dir(c.asideDir()))
	}
}

// HasFilesAside reports whether a run was killed with files of its workspace set aside, and nothing has put them back.
func HasFilesAside(runID string) bool { return len(fspath.Names(asideDir(statedir.Kept(runID)))) > 0 }

// PutBack returns to their places the files that a killed run had set aside for its checks.
// One whose place has been taken since is left to be shelved.
func PutBack(runID string) error {
	return putBack(asideDir(statedir.Kept(runID)), runID)
}

// putBack undoes the swaps in aside. A file whose place has been taken goes to the shelf of the run runID.
func putBack(aside, runID string) error {
	strand := strandIn(checkpoint.TakenDir(statedir.Kept(runID)))
	for _, name := range slices.Backward(fspath.Names(aside)) {
		if err := layer.Recover(filepath.Join(aside, name), strand); err != nil {
			return err
		}
	}
	_ = os.Remove(aside)
	return nil
}

// putBackForOthers is PutBack for every run that was killed in the workspace, or this one would take the state
// of their checks for its baseline. It needs the workspace's lock, and reports whether there was such a run.
func (s Spec) putBackForOthers() (found bool, err error) {
	for _, name := range fspath.Names(statedir.PrivateRoot()) {
		aside := asideDir(filepath.Join(statedir.PrivateRoot(), name))
		ofWorkspace := func(swap string) bool { return layer.SwappedDir(filepath.Join(aside, swap)) == s.Workspace }
		if slices.ContainsFunc(fspath.Names(aside), ofWorkspace) {
			found, err = true, errors.Join(err, putBack(aside, s.RunID))
		}
	}
	return found, err
}

// strandIn keeps content that can't go back to its place, for a checkpoint.Shelf. A trial restores what a file
// held when it began, but someone may have saved the file between then and its being set aside.
func strandIn(taken string) func(name, content string) error {
	return func(name, content string) error {
		return keepForShelf(taken, "set-aside-", map[string]string{name: content})
	}
}

// keepForShelf copies files, given by their names and where they are now, into a new folder in taken.
// Its prefix tells the shelf why they were taken.
func keepForShelf(taken, prefix string, files map[string]string) error {
	if err := os.MkdirAll(taken, 0o700); err != nil {
		return err
	}
	batch, err := os.MkdirTemp(taken, prefix)
	if err != nil {
		return err
	}
	for name, content := range files {
		to := filepath.Join(batch, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o700), layer.Copy(content, to, nil))
	}
	return err
}

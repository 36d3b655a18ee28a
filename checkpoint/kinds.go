package checkpoint

import (
	"io/fs"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/gitdir"
)

// IsFolder reports whether the change is to a folder's mode.
func (c Change) IsFolder() bool { return c.before.IsDir() }

// IsLink reports whether the path is now a link.
func (c Change) IsLink() bool { return c.after.IsLink() }

// FolderModes returns the folders that were there at Begin, and to which the latest Changes found a new mode.
// They are for Undo alone: Commit records the ones that are left by itself.
func (t *Tracker) FolderModes() []Change {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.action == nil {
		return nil
	}
	return slices.Clone(t.action.modes)
}

// Leaves says what the plan leaves at a name: a file, a link with its target, or fs.ModeDir for a folder or nothing.
// touched is false if the name stays as it is.
func (p *Plan) Leaves(name string) (kind fs.FileMode, target string, touched bool) {
	written, ok := p.after[name]
	switch {
	case ok && (store.State{Mode: written.mode}).IsLink():
		return fs.ModeSymlink, written.target, true
	case ok:
		return 0, "", true
	}
	for parent := range parents(name) {
		if _, removed := p.before[parent]; removed { // what a link there led to is gone with it
			return fs.ModeDir, "", true
		}
	}
	_, removed := p.before[name]
	return fs.ModeDir, "", removed
}

// HasCommit reports whether the repository that holds dir has the commit. It can't tell for SHA-256.
func HasCommit(dir, commit string) bool {
	repo := gitdir.Find(dir)
	defer repo.Close()
	return repo.Has(plumbing.NewHash(commit))
}

package checkpoint

import (
	"maps"
	"slices"

	"agentrun/checkpoint/internal/gitdir"
)

// Uncommitted returns the files in which the baseline differs from git's index, as far as the run has not
// changed them since. staged says that the index differs from the base commit.
func (t *Tracker) Uncommitted() (paths []string, staged bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.view == nil || t.store.Commit == "" {
		return nil, false
	}
	attributes := t.top.Attributes()
	for _, path := range slices.Sorted(maps.Keys(t.view.unindexed)) {
		_, editedSince := t.view.original[path]
		if editedSince || t.history.paths[path] != nil || t.ignore.Match(path, false) {
			continue
		}
		if !t.isClean(path, attributes) {
			paths = append(paths, path)
		}
	}
	return paths, t.top.HasStagedChanges()
}

// isClean looks again at a file whose bytes git doesn't have. That is also so of a clean one that git converts.
func (t *Tracker) isClean(path string, attributes *gitdir.Attributes) bool {
	in, _ := t.sourceOf(path)
	staged, now := in.entry(path), t.view.at(path)
	if staged == nil || !now.isFile() || now.Size > maxPatched {
		return now.matches(staged, in.Index())
	}
	if now.matches(staged, in.Index()) {
		return true
	}
	data, err := t.content(path, now.State)
	conversion, _ := attributes.Conversion(t.top.name(path))
	return err == nil && in.Names(staged, conversion.ToGit(data))
}

package checkpoint

import (
	"maps"
	"slices"

	"agentrun/internal/gitdir"
	"agentrun/internal/xslices"
)

// Uncommitted returns the files in which the baseline differs from git's index, sorted.
// staged says that the index differs from the base commit.
func (t *Tracker) Uncommitted() (paths []string, staged bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.view == nil || t.store.Commit == "" {
		return nil, false
	}
	attributes := t.top.Attributes()
	// The index vouches for all the others.
	candidates := xslices.SortedSet(slices.AppendSeq(t.history.sortedPaths(), maps.Keys(t.view.unindexed)))
	return slices.DeleteFunc(candidates, func(path string) bool {
		return t.ignore.Match(path, false) || t.wasClean(path, attributes)
	}), t.top.HasStagedChanges()
}

// wasClean reports whether the baseline had the file as the index has it.
func (t *Tracker) wasClean(path string, attributes *gitdir.Attributes) bool {
	in, _ := t.sourceOf(path)
	staged, was, now := in.entry(path), t.baselineOf(path), t.view.at(path)
	switch {
	case staged == nil || !was.Exists():
		return staged == nil && !was.Exists()
	case staged.ID == string(was.ID[:]), was == now.State && now.matches(staged, in.Index()):
		return true
	case was.Size > maxPatched:
		return false
	}
	data, err := t.content(path, was)
	conversion, filtered := attributes.Conversion(t.top.name(path))
	return filtered || err == nil && in.Names(staged, conversion.ToGit(data)) // what a filter makes of it can't be told
}

// Discarded reports whether the path held uncommitted work at the baseline, and
// the run has taken it back to what git has: the staged content, or nothing.
func (t *Tracker) Discarded(path string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	trail := t.history.paths[path]
	if trail == nil || len(trail.spans) == 0 {
		return false
	}
	before, after := trail.spans[0].Before, trail.spans[len(trail.spans)-1].After
	if !before.IsRegular() || before.ID == after.ID {
		return false
	}
	if staged := t.top.entry(path); staged != nil {
		return staged.ID == string(after.ID[:])
	}
	return !after.Exists() && !t.Tracked(path)
}

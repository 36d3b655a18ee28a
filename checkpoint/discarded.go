package checkpoint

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
	if staged := t.top.Index().Find(t.top.name(path)); staged != nil {
		return staged.ID == string(after.ID[:])
	}
	return !after.Exists() && !t.Tracked(path)
}

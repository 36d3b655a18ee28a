package checkpoint

import (
	"context"
	"maps"
	"slices"

	"agentrun/internal/xslices"
)

// Files returns every file and link that is not ignored, sorted. Callers must not modify the list.
func (t *Tracker) Files(ctx context.Context) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	updates, err := t.scanNames(ctx)
	if err != nil {
		return nil, err
	}
	var toggled []string
	for _, u := range updates {
		if u.isFile() != t.view.at(u.path).isFile() {
			toggled = append(toggled, u.path)
		}
	}
	return toggle(t.view.files(), xslices.SortedSet(toggled)), nil
}

// scanNames returns the paths whose presence or kind differs from the view.
func (t *Tracker) scanNames(ctx context.Context) ([]update, error) {
	if t.listed != nil {
		return t.listed.found, nil
	}
	return t.newScan(ctx, listing).run(t.maybeChanged())
}

// NestedRepos returns the absolute roots of the repositories that scans have met in the workspace.
func (t *Tracker) NestedRepos() (roots []string) {
	for _, nested := range t.nested.Range {
		roots = append(roots, nested.(*source).Root)
	}
	return roots
}

// EditedByOthers returns the files that changed between the run's actions, sorted.
func (t *Tracker) EditedByOthers() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.view == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(t.view.original))
}

// IgnoredEntries returns the ignored files, and the outermost ignored folders with a final slash, sorted.
func (t *Tracker) IgnoredEntries(ctx context.Context) ([]string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	updates, err := t.scanNames(ctx)
	if err != nil {
		return nil, err
	}
	ignored := map[string]entry{}
	if t.view != nil {
		maps.Copy(ignored, t.view.ignored)
	}
	for _, u := range updates {
		if _, known := ignored[u.path]; known || u.is(isIgnored) {
			ignored[u.path] = u.entry
		}
	}
	var paths []string
	for path, e := range ignored {
		if e.is(isIgnored) && !t.exclude[path] {
			if e.IsDir() {
				path += "/"
			}
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths, nil
}

// Changed reports whether the run has changed the path at any time.
func (t *Tracker) Changed(path string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, folder := t.history.folders[path]
	return folder || t.history.paths[path] != nil
}

// EmptyFolders returns the empty folders that the run made, which no patch can carry, each with a final slash.
func (t *Tracker) EmptyFolders() (paths []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(t.history.folders)) {
		if t.history.folders[path].Before == 0 && t.view.at(path).isFolder() && len(t.view.in(path+"/")) == 0 {
			paths = append(paths, path+"/")
		}
	}
	return paths
}

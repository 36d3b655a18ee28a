package checkpoint

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/layer"
	"agentrun/internal/xslices"
)

// PatchEdits returns what the run's patch makes of each path that it carries, sorted.
func (t *Tracker) PatchEdits() ([]layer.Edit, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, err := t.history.patch(t.store, nil); err != nil { // this works out each trail's net
		return nil, err
	}
	var edits []layer.Edit
	for _, path := range t.history.sortedPaths() {
		d := t.history.paths[path].net
		if d == nil || d.Before == d.After || d.Unpatchable != "" {
			continue
		}
		after := d.After
		if after.IsRegular() { // a patch carries only the executable bit
			after.Mode = after.GitMode()
			if d.Before.IsRegular() {
				after.Mode = withMode(d.Before.Mode, after.Mode)
			}
		}
		edit := t.edit(path, after)
		edit.Prune = edit.Absent()
		if d.merged != nil {
			edit.Open = func() (io.ReadCloser, error) { return readerOf(d.merged), nil }
		}
		edits = append(edits, edit)
	}
	return edits, nil
}

// BaselineEdits returns the edits that lead from the workspace, as it was last seen, back to the
// baseline. They undo the run's changes, and other people's.
func (t *Tracker) BaselineEdits() []layer.Edit {
	t.mu.Lock()
	defer t.mu.Unlock()
	var edits []layer.Edit
	for _, path := range slices.Sorted(maps.Keys(t.history.folders)) {
		edits = append(edits, layer.Edit{Path: path, Mode: t.history.folders[path].Before})
	}
	for _, path := range xslices.SortedSet(slices.AppendSeq(t.history.sortedPaths(), maps.Keys(t.view.original))) {
		state := t.baselineOf(path)
		switch now := t.view.at(path); {
		case state == fileState(now), state.IsDir():
		case state.Exists() && (state.Lost || state.Size > maxPatched) && !t.hasCopy(path, state):
			if t.history.paths[path] != nil { // it can't be had as it was, but must not be seen as the run left it
				edits = append(edits, layer.Edit{Path: path})
			}
		case state.Exists() || t.history.folders[path].Before == 0:
			edits = append(edits, t.edit(path, state))
		}
	}
	return edits
}

// BaselineEdit returns the edit that gives one file its content from the baseline.
func (t *Tracker) BaselineEdit(path string) layer.Edit {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.edit(path, t.baselineOf(path))
}

func (t *Tracker) baselineOf(path string) store.State {
	if trail := t.history.paths[path]; trail != nil {
		return trail.start()
	}
	if state, edited := t.view.original[path]; edited {
		return state
	}
	return fileState(t.view.at(path))
}

func (t *Tracker) edit(path string, state store.State) layer.Edit {
	now := fileState(t.view.at(path))
	return layer.Edit{
		Path: path, Mode: state.Mode, ID: state.ID.String(),
		Held: state.Exists() && now.Same(state) && now.Mode == state.Mode, // Same compares only what git records
		Open: func() (io.ReadCloser, error) {
			if file := t.large.find(state); file != "" && state.Size > maxPatched {
				return os.Open(file)
			}
			if state.Size > maxCopied && !t.hasCopy(path, state) {
				return nil, fmt.Errorf("%s has changed, and at over %d MiB %w", path, maxCopied>>20, errLost)
			}
			data, err := t.content(path, state)
			if err != nil {
				return nil, fmt.Errorf("read the content of %s: %w", path, err)
			}
			return readerOf(data), nil
		},
	}
}

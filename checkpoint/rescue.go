package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"agentrun/checkpoint/internal/store"
	"agentrun/internal/event"
	"agentrun/internal/xslices"
)

// Disown ends the open action without a checkpoint. Whatever it changed then counts as someone else's work.
func (t *Tracker) Disown(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	changes, err := t.changes(ctx)
	if err != nil {
		return err
	}
	paths := xslices.Map(changes, func(c Change) string { return c.Path })
	if err := t.keepEarlier(paths); err != nil {
		return err
	}
	t.action.folders = nil
	_, _, err = t.commit(nil)
	return err
}

// KeepHidden keeps for Shelve a copy of file, which was moved away from path for a while, unless git or the store has
// that content. A person's editor or git may see what stands in for it, and overwrite the file once it is back.
func (t *Tracker) KeepHidden(path, file string) error {
	ignored := t.Ignored(path, false)
	t.mu.Lock()
	defer t.mu.Unlock()
	d, err := openDisk(filepath.Dir(file))
	if err != nil {
		return err
	}
	defer d.Close()
	s, err := d.state(filepath.Base(file))
	if err != nil || ignored || s.Lost || t.keptHidden[s.ID] || t.store.Has(s.ID) {
		return err
	}
	in, _ := t.sourceOf(path)
	if trail := t.history.paths[path]; trail != nil && trail.last.ID == s.ID || in.Has(s.ID) {
		return nil
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	taker := t.newTaker(nil, "set-aside-")
	defer taker.close()
	t.keptHidden[s.ID] = true
	return taker.write(path, content)
}

// keepEarlier keeps for Shelve what the paths held at Begin, if only the private folder has that.
// It is for paths that the open action may have overwritten, but that no checkpoint will record.
func (t *Tracker) keepEarlier(paths []string) error {
	taker := t.newTaker(nil, "earlier-")
	defer taker.close()
	return t.keepCopies(taker, t.view, paths)
}

// keepLeftBehind is for an action that was cut off in another checkout on this machine. What it did there will
// never be looked at, so every uncommitted file that it could reach is kept as it was before.
func (t *Tracker) keepLeftBehind(ctx context.Context) error {
	left := t.private.replay(t.action.Workspace)
	taker := t.newTaker(nil, "earlier-")
	taker.parent = filepath.Join(t.kept, withheldDir) // where Shelve doesn't pass it on
	defer taker.close()
	reach := setOf(t.action.Paths)
	outOfReach := func(path string) bool { return !reach.has(path) }
	err := t.keepCopies(taker, left, slices.DeleteFunc(left.files(), outOfReach))
	if taker.to != nil {
		event.Warn(ctx, "the run was cut off in another checkout, which is left as it is; "+
			"%s keeps that checkout's uncommitted files from before the last action", taker.to.Name())
	}
	return err
}

func (t *Tracker) keepCopies(taker *taker, v *view, paths []string) error {
	for _, path := range paths {
		content := t.privateCopy(fileState(v.at(path)))
		if content == nil {
			continue
		}
		if err := errors.Join(taker.write(path, content), content.Close()); err != nil {
			return fmt.Errorf("keep what %s held: %w", path, err)
		}
	}
	return nil
}

// privateCopy opens content that only the private folder has, or returns nil.
func (t *Tracker) privateCopy(s store.State) io.ReadCloser {
	if !s.Exists() || t.store.Has(s.ID) {
		return nil
	}
	if data, ok := t.private.load(s); ok {
		return readerOf(data)
	}
	if file, err := os.Open(t.large.find(s)); err == nil {
		return file
	}
	return nil
}
